//! When each slot's registers are ready, and so when its next instruction is.

use super::decode::{FIRST_REGISTER, Op};
use super::{SlotSet, Sm};
use crate::cycle::{Cycle, NEVER};
use crate::program::Pc;
use crate::source::Source;
use crate::stats::Stall;
use std::hint::select_unpredictable;

/// Added to an entry for each load that will write it, whose time nobody knows yet.
const PENDING_LOAD: Cycle = 1 << 52;

/// An entry for a write in `cycle`. Its lowest bit says whether that comes from memory.
#[inline(always)]
fn stamp(cycle: Cycle, cause: Stall) -> u64 {
    2 * cycle + u64::from(cause == Stall::Memory)
}

/// A load or an atomic that has issued and not returned.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load<const N: usize> {
    pub pc: Pc,
    pub block: u8,
    pub is_atomic: bool,
    /// The slots whose scoreboards wait for it.
    pub slots: SlotSet<N>,
}

/// A row for each slot, with the [`stamp`] of each register's last write. An entry needs no release:
/// it expires.
#[derive(Clone, Debug)]
pub(super) struct Scoreboard {
    written: Vec<Cycle>,
    entries: usize,
}

impl Scoreboard {
    pub fn new(entries: usize) -> Self {
        Self { written: Vec::new(), entries }
    }

    /// Adds a row, and returns where it starts.
    pub fn add_row(&mut self) -> u32 {
        self.written.resize(self.written.len() + self.entries, 0);
        (self.written.len() - self.entries) as u32
    }

    pub fn clear_row(&mut self, row: u32) {
        self.written[row as usize..][..self.entries].fill(0);
    }

    /// The entries of a row whose write is booked for after `cycle`, with their stamps.
    pub fn writes_after(&self, row: u32, cycle: Cycle) -> impl Iterator<Item = (u32, Cycle)> {
        let entries =
            (0..).zip(&self.written[row as usize..][..self.entries]).skip(FIRST_REGISTER as usize);
        entries
            .map(|(entry, written)| (entry, written % PENDING_LOAD))
            .filter(move |&(_, written)| written / 2 > cycle)
    }

    /// Makes an entry wait for a booked write, besides what it waits for already.
    pub fn add_write(&mut self, row: u32, entry: u32, stamp: u64) {
        let written = &mut self.written[(row + entry) as usize];
        *written += stamp.saturating_sub(*written % PENDING_LOAD);
    }

    #[inline(always)]
    fn latest(&self, row: u32, entries: &[u32]) -> Cycle {
        entries.iter().map(|&entry| self.written[(row + entry) as usize]).fold(0, Cycle::max)
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Changes each entry of a slot that the instruction at `pc` writes.
    #[inline(always)]
    fn update_results(&mut self, slot: usize, pc: Pc, op: &Op, update: impl Fn(Cycle) -> Cycle) {
        let row = self.slot(slot).row;
        let mut change = |entry: u32| {
            let written = &mut self.scoreboard.written[(row + entry) as usize];
            *written = update(*written);
        };
        change(op.result);
        if op.wide {
            self.plan.code.wide[pc as usize].results.iter().for_each(|&entry| change(entry));
        }
    }

    /// The instruction at `pc` writes its results in `cycle`.
    #[inline(always)]
    pub(super) fn write_results_at(
        &mut self,
        slot: usize,
        pc: Pc,
        op: &Op,
        cycle: Cycle,
        cause: Stall,
    ) {
        self.update_results(slot, pc, op, |_| stamp(cycle, cause));
        let state = self.slot_mut(slot);
        state.drained = state.drained.max(cycle);
    }

    /// Books the cycle, `earliest` or later, in which the buffered instruction of a slot is ready.
    #[inline(always)]
    pub(super) fn await_operands(&mut self, slot: usize, earliest: Cycle) {
        let (pc, row) = (self.slot(slot).pc as usize, self.slot(slot).row);
        let op = &self.ops[pc];
        self.for_pipe[op.pipe as usize].insert(slot);
        let mut clear = self.scoreboard.latest(row, &op.hazards);
        if op.wide {
            clear = clear.max(self.scoreboard.latest(row, &self.plan.code.wide[pc].hazards));
        }
        if clear >= PENDING_LOAD {
            self.wait_for_load.insert(slot);
            self.slot_mut(slot).stalls[0] = Stall::Memory;
        } else {
            let (clear, cause) =
                (clear / 2, if clear & 1 == 1 { Stall::Memory } else { Stall::DataHazard });
            self.calendar.at(clear.max(earliest)).ready.insert(slot);
            self.slot_mut(slot).stalls =
                [select_unpredictable(clear > earliest, cause, Stall::Fetch), op.when_ready];
        }
    }

    /// Makes a slot wait for a load. An atomic holds it until then.
    #[inline(always)]
    pub(super) fn await_load(&mut self, slot: usize, number: u32) {
        let load = &mut self.loads[number as usize];
        load.slots.insert(slot);
        let Load { pc, is_atomic, .. } = *load;
        self.at_atomic |= SlotSet::of(slot).only_if(is_atomic);
        self.slot_mut(slot).loads += 1;
        // An instruction without a result changes an entry that nobody reads, and so may wrap.
        self.update_results(slot, pc, &self.ops[pc as usize], |written| {
            written.wrapping_add(PENDING_LOAD)
        });
    }

    #[inline(always)]
    pub(super) fn return_load(&mut self, now: Cycle, number: u32) {
        let load = std::mem::take(&mut self.loads[number as usize]);
        self.at_atomic -= load.slots.only_if(load.is_atomic);
        if self.plan.moves_threads {
            self.blocks[usize::from(load.block)].handover.forget_load(number);
        }
        for slot in load.slots.iter() {
            self.update_results(slot, load.pc, &self.ops[load.pc as usize], |written| {
                written.wrapping_sub(PENDING_LOAD)
            });
            self.slot_mut(slot).loads -= 1;
            if self.wait_for_load.contains(slot) {
                self.wait_for_load.remove(slot);
                self.await_operands(slot, now.max(self.slot(slot).decoded));
            }
        }
    }

    /// When a slot at a fence has no write pending.
    fn fence_clear(&self, slot: usize) -> Cycle {
        let slot = self.slot(slot);
        if slot.loads == 0 { slot.drained } else { NEVER }
    }

    pub(super) fn next_fence(&self) -> Cycle {
        self.at_fence.iter().map(|slot| self.fence_clear(slot)).fold(NEVER, Cycle::min)
    }

    #[cold]
    pub(super) fn pass_fences(&mut self, now: Cycle) {
        for slot in self.at_fence.iter() {
            if self.fence_clear(slot) <= now {
                self.at_fence.remove(slot);
                self.load_store.invalidate_l1d();
            }
        }
    }
}
