//! Says why issue slots were lost.
//!
//! A scheduler that cannot issue has many warps, which wait for different things. It charges the
//! slot to one of them, and moves on to the next whenever it has issued. Over a run, causes and
//! lines are then charged in proportion to the time that warps spend waiting on them.

use super::Sm;
use super::issue::MAX_PORTS;
use crate::cycle::Cycle;
use crate::source::Source;
use crate::stats::{Stall, Tally};
use std::hint::select_unpredictable;

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// No scheduler issues for so many cycles, in which nothing changes.
    #[inline(always)]
    pub(super) fn count_stalls(&mut self, cycles: u64, tally: &mut Tally) {
        for port in 0..self.ports {
            self.count_stall(port, cycles, tally);
        }
    }

    /// A scheduler does not issue for so many cycles, in which nothing changes.
    #[inline(always)]
    pub(super) fn count_stall(&mut self, port: usize, cycles: u64, tally: &mut Tally) {
        let port = &mut self.issue_ports[port % MAX_PORTS];
        let unfinished = (self.live | self.vacant) & port.slots;
        if unfinished.is_empty() {
            tally.counters.slots_idle += cycles;
        } else {
            let slot = unfinished.first_from(port.witness + std::mem::take(&mut port.has_issued));
            port.witness = slot;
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
        let unheld = self.slot(slot).stalls[usize::from(self.ready.contains(slot))];
        let for_memory = self.held | self.wait_for_load;
        let cause = select_unpredictable(for_memory.contains(slot), Stall::Memory as u8, unheld);
        let for_others = self.at_barrier | self.vacant;
        select_unpredictable(for_others.contains(slot), Stall::Barrier as u8, cause)
    }

    /// The SM has had no block from `empty_since` until `end`.
    pub(super) fn count_empty_cycles(&mut self, end: Cycle, tally: &mut Tally) {
        tally.counters.slots_idle += (end - self.empty_since) * self.ports as u64;
    }
}
