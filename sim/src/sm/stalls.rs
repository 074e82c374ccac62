//! Says why issue slots were lost.
//!
//! A scheduler that cannot issue has many warps, which wait for different things. It charges the
//! slot to one of them, and moves on to the next whenever it has issued. Over a run, causes and
//! lines are then charged in proportion to the time that warps spend waiting on them.

use super::Sm;
use crate::cycle::Cycle;
use crate::source::Source;
use crate::stats::{Stall, Tally};
use std::hint::select_unpredictable;

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// No scheduler issues for so many cycles, in which nothing changes.
    #[inline(always)]
    pub(super) fn count_stalls(&mut self, cycles: u64, tally: &mut Tally) {
        if cycles > 0 {
            self.watch_waits();
            (0..self.issue_ports.len()).for_each(|port| self.count_stall(port, cycles, tally));
        }
    }

    #[inline(always)]
    pub(super) fn count_stall(&mut self, port: usize, cycles: u64, tally: &mut Tally) {
        let port = &mut self.issue_ports[port];
        let unfinished = (self.live | self.vacant) & port.slots;
        if unfinished.is_empty() {
            tally.counters.slots_idle += cycles;
        } else {
            let slot = unfinished
                .first_from(port.witness + usize::from(std::mem::take(&mut port.has_issued)));
            port.witness = slot;
            tally.stall(self.slot(slot).pc, self.stall(slot), cycles);
        }
    }

    /// Why a slot does not issue.
    #[inline(always)]
    pub(super) fn stall(&self, slot: usize) -> Stall {
        let unheld = self.slot(slot).stalls[usize::from(self.ready.contains(slot))];
        let for_others = self.at_barrier | self.vacant;
        if (for_others | self.at_atomic | self.at_fence).is_empty() {
            return unheld;
        }
        let cause = select_unpredictable(
            (self.at_atomic | self.at_fence).contains(slot),
            Stall::Memory,
            unheld,
        );
        select_unpredictable(for_others.contains(slot), Stall::Barrier, cause)
    }

    /// The SM has had no block from `empty_since` until `end`.
    pub(super) fn count_empty_cycles(&mut self, end: Cycle, tally: &mut Tally) {
        tally.counters.slots_idle += (end - self.empty_since) * self.issue_ports.len() as u64;
    }
}
