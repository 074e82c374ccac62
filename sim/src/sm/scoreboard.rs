//! When each slot's registers are ready, and so when its next instruction is.

use super::Sm;
use super::decode::{Code, Pipe};
use super::load_store::Load;
use crate::cycle::{Cycle, NEVER};
use crate::lanes::set_bits;
use crate::program::Pc;
use crate::source::Source;
use crate::stats::Stall;
use std::hint::select_unpredictable;

/// Added to an entry for each load that will write it, whose time nobody knows yet.
const PENDING_LOAD: Cycle = 1 << 56;

/// For each slot and register, the cycle of its last write. An entry needs no release: it expires.
#[derive(Clone, Debug)]
pub(super) struct Scoreboard {
    written: Vec<Cycle>,
    entries: usize,
}

impl Scoreboard {
    pub fn new(entries: usize) -> Self {
        Self { written: Vec::new(), entries }
    }

    pub fn make_room(&mut self, slots: usize) {
        self.written.resize(self.written.len().max(slots * self.entries), 0);
    }

    /// When the instruction at `pc` has no hazard left.
    #[inline]
    fn clear_at(&self, slot: usize, code: &Code<'_>, pc: Pc) -> Cycle {
        let (op, row) = (&code.ops[pc as usize], slot * self.entries);
        let latest = |entries: &[u32]| {
            entries.iter().map(|&entry| self.written[row + entry as usize]).fold(0, Cycle::max)
        };
        let clear = latest(&op.hazards);
        if op.wide { clear.max(latest(&code.wide[pc as usize].hazards)) } else { clear }
    }

    /// The instruction at `pc` writes its results in `cycle`.
    #[inline]
    pub fn write_at(&mut self, slot: usize, code: &Code<'_>, pc: Pc, cycle: Cycle) {
        code.for_each_result(pc, |entry| self.written[slot * self.entries + entry] = cycle);
    }

    #[inline]
    pub fn start_load(&mut self, slot: usize, code: &Code<'_>, pc: Pc) {
        self.write_at(slot, code, pc, PENDING_LOAD);
    }

    #[inline]
    fn end_load(&mut self, slot: usize, code: &Code<'_>, pc: Pc) {
        self.write_at(slot, code, pc, 0);
    }
}

impl<S: Source> Sm<'_, S> {
    /// Books the cycle, `earliest` or later, in which the buffered instruction of a slot is ready.
    #[inline]
    pub(super) fn await_operands(&mut self, slot: usize, earliest: Cycle) {
        let (bit, pc) = (1 << slot, self.slot(slot).pc);
        let pipe = self.code.ops[pc as usize].pipe;
        self.for_sfu = self.for_sfu & !bit | u64::from(pipe == Pipe::Sfu) << slot;
        self.for_load_store =
            self.for_load_store & !bit | u64::from(pipe == Pipe::LoadStore) << slot;
        let clear = self.scoreboard.clear_at(slot, self.code, pc);
        if clear >= PENDING_LOAD {
            self.wait_for_load |= bit;
            self.slot(slot).stall = Stall::Memory;
        } else {
            self.calendar.at(clear.max(earliest)).ready |= bit;
            self.slot(slot).stall =
                select_unpredictable(clear > earliest, Stall::DataHazard, Stall::Fetch);
        }
    }

    #[inline]
    pub(super) fn return_load(&mut self, now: Cycle, load: &Load) {
        if load.is_atomic {
            self.at_atomic &= !load.slots;
        }
        for slot in set_bits(load.slots) {
            self.scoreboard.end_load(slot, self.code, load.pc);
            self.slot(slot).loads -= 1;
            if self.wait_for_load & 1 << slot != 0 {
                self.wait_for_load &= !(1 << slot);
                let decoded = self.slot(slot).decoded;
                self.await_operands(slot, now.max(decoded));
            }
        }
    }

    /// When a slot at a fence has no write pending.
    fn fence_clear(&self, slot: usize) -> Cycle {
        let slot = &self.slots[slot];
        if slot.loads == 0 { slot.drained } else { NEVER }
    }

    pub(super) fn next_fence(&self) -> Cycle {
        set_bits(self.at_fence).map(|slot| self.fence_clear(slot)).fold(NEVER, Cycle::min)
    }

    #[cold]
    pub(super) fn pass_fences(&mut self, now: Cycle) {
        for slot in set_bits(self.at_fence) {
            if self.fence_clear(slot) <= now {
                self.at_fence &= !(1 << slot);
                self.load_store.invalidate_l1d();
            }
        }
    }
}
