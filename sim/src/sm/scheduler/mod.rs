//! Warp schedulers. To add one, write a file like `lrr.rs` and name it in the enums here.

mod ages;
mod gto;
mod lrr;
mod two_level;

use super::SlotSet;
use crate::config::SmConfig;
pub(super) use ages::Ages;
use serde::{Deserialize, Serialize};

/// How a warp scheduler chooses among its ready warps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SchedulerPolicy {
    /// Greedy then oldest: the same warp while it can issue, and then the oldest.
    Gto,
    /// Loose round robin: the first that can issue after the last one.
    Lrr,
    /// Round robin within a small active set, which a warp leaves to wait for memory or a barrier.
    TwoLevel,
}

/// A policy with its state. A `match` lets the compiler inline it, which a trait object would not.
pub(super) enum Scheduler<const N: usize> {
    Gto,
    Lrr,
    TwoLevel(two_level::TwoLevel<N>),
}

impl<const N: usize> Scheduler<N> {
    pub fn new(config: &SmConfig) -> Self {
        match config.scheduler {
            SchedulerPolicy::Gto => Self::Gto,
            SchedulerPolicy::Lrr => Self::Lrr,
            SchedulerPolicy::TwoLevel => Self::TwoLevel(two_level::TwoLevel::new(config)),
        }
    }

    /// One of the ready slots, or `None` to let the cycle pass. `unblocked` gives the slots with a
    /// warp that waits neither for memory nor at a barrier, the ready ones among them.
    #[inline(always)]
    pub fn choose(
        &mut self,
        candidates: Candidates<'_, N>,
        unblocked: impl FnOnce() -> SlotSet<N>,
    ) -> Option<usize> {
        match self {
            Self::Gto => Some(gto::choose(candidates)),
            Self::Lrr => Some(lrr::choose(candidates)),
            Self::TwoLevel(scheduler) => {
                scheduler.choose(candidates.ready, unblocked(), candidates.last)
            }
        }
    }
}

/// What one scheduler sees of its own slots.
pub(super) struct Candidates<'a, const N: usize> {
    /// Slots that can issue now. It is never empty.
    pub ready: SlotSet<N>,
    /// The slot that issued last.
    pub last: usize,
    /// Which blocks are older than which.
    pub ages: &'a Ages<N>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// What a policy issues, given the ready and unblocked slots of each cycle. The block in slots
    /// 4 to 7 is older than that in 0 to 3.
    fn issues(policy: SchedulerPolicy, cycles: &[(u64, u64)]) -> Vec<Option<usize>> {
        let mut scheduler = Scheduler::new(&SmConfig {
            scheduler: policy,
            two_level_active: 2,
            ..Config::gtx480().sm
        });
        let mut last = 63;
        let cycle = |&(ready, unblocked)| {
            let [ready, unblocked] = [ready, unblocked].map(SlotSet::<1>::from_bits);
            let ages = &mut Ages::new();
            [0xf0, 0x0f].into_iter().for_each(|block| ages.renew(SlotSet::from_bits(block)));
            let choice = scheduler.choose(Candidates { ready, last, ages }, || unblocked);
            last = choice.unwrap_or(last);
            choice
        };
        cycles.iter().map(cycle).collect()
    }

    #[test]
    fn gto_stays_with_a_warp_and_then_takes_the_oldest() {
        let cycles = [(0x02, 0xff), (0xff, 0xff), (0x61, 0xff), (0x11, 0xff)];
        assert_eq!(issues(SchedulerPolicy::Gto, &cycles), [1, 1, 5, 4].map(Some));
    }

    #[test]
    fn lrr_goes_round() {
        assert_eq!(issues(SchedulerPolicy::Lrr, &[(0x8a, 0xff); 4]), [1, 3, 7, 1].map(Some));
    }

    #[test]
    fn two_level_replaces_an_active_warp_only_when_it_blocks() {
        let cycles =
            [(0xff, 0xff), (0xff, 0xff), (0xff, 0xff), (0xfc, 0xff), (0xfd, 0xfd), (0xff, 0xff)];
        let expected = [Some(0), Some(1), Some(0), None, Some(2), Some(0)];
        assert_eq!(issues(SchedulerPolicy::TwoLevel, &cycles), expected);
    }
}
