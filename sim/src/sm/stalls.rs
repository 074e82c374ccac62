//! Says why issue slots were lost.
//!
//! A scheduler that cannot issue has many warps, which wait for different things. It charges the
//! slot to one of them, and moves on to the next whenever it has issued. Over a run, causes and
//! lines are then charged in proportion to the time that warps spend waiting on them.

use super::Sm;
use crate::cycle::Cycle;
use crate::lanes::first_from;
use crate::source::Source;
use crate::stats::{Stall, Tally};
use std::hint::select_unpredictable;

impl<S: Source> Sm<'_, S> {
    /// No scheduler issues for so many cycles, in which nothing changes.
    #[inline]
    pub(super) fn count_stalls(&mut self, cycles: u64, tally: &mut Tally) {
        for port in 0..self.issue_ports.len() {
            self.count_stall(port, cycles, tally);
        }
    }

    #[inline]
    pub(super) fn count_stall(&mut self, port: usize, cycles: u64, tally: &mut Tally) {
        let port = &mut self.issue_ports[port];
        let live = self.live & port.slots;
        if live == 0 {
            tally.counters.slots_idle += cycles;
        } else if cycles > 0 {
            let slot =
                first_from(live, port.witness + usize::from(std::mem::take(&mut port.has_issued)));
            port.witness = slot;
            tally.stall(self.slots[slot].pc, self.stall(slot), cycles);
        }
    }

    /// Why a slot with threads does not issue.
    #[inline]
    pub(super) fn stall(&self, slot: usize) -> Stall {
        let if_in = |slots: u64, cause, otherwise| {
            select_unpredictable(slots >> slot & 1 != 0, cause, otherwise)
        };
        let ready = self.ready & !self.wrong_path;
        let cause = if_in(ready, Stall::UnitBusy, self.slots[slot].stall);
        let cause = if_in(
            ready & self.for_load_store | self.at_atomic | self.at_fence,
            Stall::Memory,
            cause,
        );
        if_in(self.at_barrier, Stall::Barrier, cause)
    }

    /// The SM has had no block from `empty_since` until `end`.
    pub(super) fn count_empty_cycles(&mut self, end: Cycle, tally: &mut Tally) {
        tally.counters.slots_idle += (end - self.empty_since) * self.issue_ports.len() as u64;
    }
}
