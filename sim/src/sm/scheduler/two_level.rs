//! The two-level scheduler of Gebhart et al. (ISCA 2011).

use super::{Candidates, Scheduler};
use crate::config::SmConfig;
use crate::lanes::first_from;
use crate::sm::SlotSet;

pub(super) struct TwoLevel {
    capacity: u32,
    active: SlotSet,
    /// Waiting warps join the active set in rotation, from here.
    next_to_join: usize,
}

impl TwoLevel {
    pub fn new(config: &SmConfig) -> Self {
        Self { capacity: config.two_level_active, active: 0, next_to_join: 0 }
    }
}

impl Scheduler for TwoLevel {
    fn choose(
        &mut self,
        &Candidates { ready, unblocked, last, .. }: &Candidates<'_>,
    ) -> Option<usize> {
        self.active &= unblocked;
        while self.active != unblocked && self.active.count_ones() < self.capacity {
            let joining = first_from(unblocked & !self.active, self.next_to_join);
            self.active |= 1 << joining;
            self.next_to_join = joining + 1;
        }
        (ready & self.active != 0).then(|| first_from(ready & self.active, last + 1))
    }
}
