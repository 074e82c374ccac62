//! The two-level scheduler of Gebhart et al. (ISCA 2011).

use super::SlotSet;
use crate::config::SmConfig;

pub(in crate::sm) struct TwoLevel<const N: usize> {
    capacity: u32,
    active: SlotSet<N>,
    /// Waiting warps join the active set in rotation, from here.
    next_to_join: usize,
}

impl<const N: usize> TwoLevel<N> {
    pub fn new(config: &SmConfig) -> Self {
        Self { capacity: config.two_level_active, active: SlotSet::NONE, next_to_join: 0 }
    }

    #[inline(always)]
    pub fn choose(
        &mut self,
        ready: SlotSet<N>,
        unblocked: SlotSet<N>,
        last: usize,
    ) -> Option<usize> {
        self.active = self.active & unblocked;
        while self.active != unblocked && self.active.count() < self.capacity {
            let joining = (unblocked - self.active).first_from(self.next_to_join);
            self.active.insert(joining);
            self.next_to_join = joining + 1;
        }
        let ready = ready & self.active;
        (!ready.is_empty()).then(|| ready.first_from(last + 1))
    }
}
