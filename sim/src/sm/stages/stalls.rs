//! Says why issue slots were lost.
//!
//! A scheduler that cannot issue has many warps, which wait for different things. It charges the
//! slot to one of them, and moves on to the next whenever it has issued. Over a run, causes and
//! lines are then charged in proportion to the time that warps spend waiting on them.

use crate::base::stats::{Stall, Tally};
use crate::sm::config::MAX_SCHEDULERS;
use crate::sm::state::Sm;
use std::hint::select_unpredictable;

impl<const N: usize> Sm<N> {
    /// No scheduler issues for so many cycles, in which nothing changes.
    #[inline(always)]
    pub(super) fn count_stalls(&mut self, cycles: u64, tally: &mut Tally) {
        for scheduler in 0..self.schedulers.count {
            self.count_stall(scheduler, cycles, tally);
        }
    }

    /// A scheduler does not issue for so many cycles, in which nothing changes.
    #[inline(always)]
    pub(super) fn count_stall(&mut self, scheduler: usize, cycles: u64, tally: &mut Tally) {
        let scheduler = &mut self.schedulers.all[scheduler % MAX_SCHEDULERS];
        let unfinished = (self.warps.live | self.warps.vacant) & scheduler.slots;
        if unfinished.is_empty() {
            tally.counters.slots_idle += cycles;
        } else {
            let slot = unfinished.first_from(
                scheduler.blamed + usize::from(std::mem::take(&mut scheduler.has_issued)),
            );
            scheduler.blamed = slot;
            tally.stall(self.slot(slot).pc, self.stall_code(slot), cycles);
        }
    }

    /// Why a slot does not issue.
    pub(super) fn stall(&self, slot: usize) -> Stall {
        Stall::ALL[usize::from(self.stall_code(slot)) % Stall::CODES]
    }

    /// The same, in the low bits.
    #[inline(always)]
    fn stall_code(&self, slot: usize) -> u8 {
        let unheld = self.slot(slot).stalls[usize::from(self.warps.ready.contains(slot))];
        let for_memory = self.warps.held | self.warps.wait_for_load;
        let cause = select_unpredictable(for_memory.contains(slot), Stall::Memory as u8, unheld);
        let for_others = self.warps.at_barrier | self.warps.vacant;
        select_unpredictable(for_others.contains(slot), Stall::Barrier as u8, cause)
    }
}
