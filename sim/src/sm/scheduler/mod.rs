//! Warp schedulers. To add one, write a file like `lrr.rs` and name it in [`SchedulerPolicy`].

mod gto;
mod lrr;
mod two_level;

use super::SlotSet;
use crate::config::SmConfig;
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

impl SchedulerPolicy {
    pub(super) fn build<const N: usize>(self, config: &SmConfig) -> Box<dyn Scheduler<N>> {
        match self {
            Self::Gto => Box::new(gto::Gto),
            Self::Lrr => Box::new(lrr::Lrr),
            Self::TwoLevel => Box::new(two_level::TwoLevel::new(config)),
        }
    }
}

/// What one scheduler sees of its own slots.
pub(super) struct Candidates<'a, const N: usize> {
    /// Slots that can issue now. It is never empty.
    pub ready: SlotSet<N>,
    /// Slots with a warp that waits neither for memory nor at a barrier. `ready` is among them.
    pub unblocked: SlotSet<N>,
    /// The slot that issued last.
    pub last: usize,
    /// The slots of each resident block, oldest block first.
    pub blocks: &'a [SlotSet<N>],
}

pub(super) trait Scheduler<const N: usize> {
    /// One of the ready slots, or `None` to let the cycle pass.
    fn choose(&mut self, candidates: &Candidates<'_, N>) -> Option<usize>;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// What a policy issues, given the ready and unblocked slots of each cycle. The block in slots
    /// 4 to 7 is older than that in 0 to 3.
    fn issues(policy: SchedulerPolicy, cycles: &[(u64, u64)]) -> Vec<Option<usize>> {
        let mut scheduler = policy.build(&SmConfig { two_level_active: 2, ..Config::gtx480().sm });
        let mut last = 63;
        let cycle = |&(ready, unblocked)| {
            let [ready, unblocked, old, young] =
                [ready, unblocked, 0xf0, 0x0f].map(SlotSet::<1>::from_bits);
            let choice =
                scheduler.choose(&Candidates { ready, unblocked, last, blocks: &[old, young] });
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
