//! The warp schedulers of an SM, around their policy.

use super::config::{MAX_SCHEDULERS, SmConfig};
use super::warps::{SlotSet, Warps};
use crate::base::cycle::Cycle;
use crate::policy::ages::Ages;
use crate::policy::names::SchedulerPolicy;
use crate::policy::registry::Policies;
use crate::policy::{ActiveLanes, CacheAccess, Candidates, WarpScheduler, WarpSlots};

/// Schedulers that turn down ready warps so many times in a row are taken never to choose one.
const MAX_REFUSALS: u32 = 1 << 20;

#[derive(Default)]
#[repr(align(64))]
pub struct Scheduler<const N: usize> {
    /// `None` stands for greedy then oldest, which needs no call.
    pub policy: Option<Box<dyn WarpScheduler>>,
    /// The slots that it serves, and the one that issued last.
    pub slots: SlotSet<N>,
    pub last: usize,
    /// The warp that stalls are blamed on. It changes once the scheduler has issued.
    pub blamed: usize,
    pub has_issued: bool,
}

pub struct Schedulers<const N: usize> {
    /// The first `count` are in use.
    pub all: [Scheduler<N>; MAX_SCHEDULERS],
    pub count: usize,
    pub ages: Ages<N>,
    /// How often the policies have let a cycle pass since one last chose a warp.
    refusals: u32,
}

impl<const N: usize> Schedulers<N> {
    pub fn new(config: &SmConfig, policies: &Policies, sm: usize) -> Self {
        let (count, name) = (config.schedulers as usize, config.scheduler);
        let scheduler = |index| {
            if index >= count {
                return Scheduler::default();
            }
            let policy = policies.build_unless(name == SchedulerPolicy::Gto, name, sm);
            Scheduler {
                policy,
                slots: SlotSet::every(count, index),
                last: index,
                ..Scheduler::default()
            }
        };
        Self { all: std::array::from_fn(scheduler), count, ages: Ages::new(), refusals: 0 }
    }

    fn policies(&mut self) -> impl Iterator<Item = &mut Box<dyn WarpScheduler>> {
        self.all[..self.count].iter_mut().filter_map(|scheduler| scheduler.policy.as_mut())
    }

    pub fn start_block(&mut self, slots: SlotSet<N>) {
        self.ages.renew(slots);
        self.policies().for_each(|policy| policy.start_block(WarpSlots(slots.to_wide())));
    }

    pub fn observe_l1d(&mut self) -> bool {
        self.policies().any(|policy| policy.observes_l1d())
    }

    pub fn observe(&mut self, access: &CacheAccess) {
        self.policies().for_each(|policy| policy.observe(access));
    }

    /// The choice of a scheduler's policy among its `ready` slots. `memory` have a memory instruction next.
    pub fn ask(
        &mut self,
        index: usize,
        now: Cycle,
        warps: &Warps<N>,
        ready: SlotSet<N>,
        memory: SlotSet<N>,
    ) -> Option<usize> {
        let Scheduler { policy, slots, last, .. } = &mut self.all[index];
        let [ready, resident, unblocked, memory] = [ready, warps.live, warps.unblocked(), memory]
            .map(|it| WarpSlots((it & *slots).to_wide()));
        let (last, blocks) = (*last, &self.ages.blocks[..]);
        let choice = policy.as_mut()?.choose(&Candidates {
            now,
            ready,
            resident,
            unblocked,
            memory,
            last,
            blocks,
            lanes: ActiveLanes(&|slot| warps.slots[slot / 64 % N][slot % 64].lanes.count_ones()),
        });
        self.refusals = if choice.is_some() { 0 } else { self.refusals.saturating_add(1) };
        if let Some(slot) =
            choice.filter(|&slot| slot >= WarpSlots::CAPACITY || !ready.contains(slot))
        {
            panic!("the warp scheduler chose slot {slot}, but only {ready:?} are ready");
        }
        choice
    }

    pub fn refuse_for_ever(&self) -> bool {
        self.refusals >= MAX_REFUSALS
    }
}
