//! When each slot's registers are ready, and so when its next instruction is.

use super::decode::{FIRST_REGISTER, Needs, Op, Path};
use super::{Slot, SlotSet, Sm};
use crate::cycle::{Cycle, NEVER};
use crate::host::prefetch_all;
use crate::program::Pc;
use crate::source::Source;
use crate::stats::Stall;
use std::hint::select_unpredictable;

/// A cycle and the cause of waiting for it, in one number that is ordered by cycle.
pub(super) type Stamp = u64;

/// Added to an entry for each load that will write it, whose time nobody knows yet.
const PENDING_LOAD: Stamp = 1 << 54;

/// The entries that an [`Op`] can name.
const NEAR: usize = 1 << u8::BITS;

#[inline(always)]
fn stamp(cycle: Cycle, cause: Stall) -> Stamp {
    cycle * Stall::CODES as u64 + cause as u64
}

#[inline(always)]
pub(super) fn cycle_of(stamp: Stamp) -> Cycle {
    stamp / Stall::CODES as u64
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

/// A row for each slot, with the [`Stamp`] of each register's last write. An entry needs no release:
/// it expires.
#[derive(Clone, Debug)]
pub(super) struct Scoreboard {
    /// With [`NEAR`] to spare at the end.
    written: Box<[Stamp]>,
    entries: usize,
}

impl Scoreboard {
    pub fn new(slots: usize, entries: usize) -> Self {
        Self { written: vec![0; slots * entries + NEAR].into(), entries }
    }

    /// Where the row of a slot starts.
    pub fn row(&self, slot: usize) -> u32 {
        (slot * self.entries) as u32
    }

    /// Asks the host for a row, as far as the usual kernel has one.
    pub fn prefetch(&self, row: u32) {
        prefetch_all(&self.written[row as usize..][..self.entries.min(64)]);
    }

    pub fn clear_row(&mut self, row: u32) {
        self.written[row as usize..][..self.entries].fill(0);
    }

    /// The entries of a row whose write is booked for after `cycle`, with their stamps.
    pub fn writes_after(&self, row: u32, cycle: Cycle) -> impl Iterator<Item = (u32, Stamp)> {
        let row = &self.written[row as usize..][..self.entries];
        (0..)
            .zip(row)
            .skip(FIRST_REGISTER as usize)
            .map(|(entry, written)| (entry, written % PENDING_LOAD))
            .filter(move |&(_, written)| cycle_of(written) > cycle)
    }

    /// Makes an entry wait for a booked write, besides what it waits for already.
    pub fn add_write(&mut self, row: u32, entry: u32, stamp: Stamp) {
        let written = &mut self.written[(row + entry) as usize];
        *written += stamp.saturating_sub(*written % PENDING_LOAD);
    }

    /// The start of a row, in which an [`Op`]'s entries need no check.
    #[inline(always)]
    fn near(&mut self, row: u32) -> &mut [Stamp] {
        &mut self.written[row as usize..row as usize + NEAR]
    }

    #[inline(always)]
    fn latest(&mut self, row: u32, hazards: &[u8; 4]) -> Stamp {
        let near = self.near(row);
        let of = |hazard: usize| near[usize::from(hazards[hazard])];
        of(0).max(of(1)).max(of(2).max(of(3)))
    }

    #[cold]
    #[inline(never)]
    fn latest_of_any(&self, row: u32, entries: &[u32], least: Stamp) -> Stamp {
        entries.iter().map(|&entry| self.written[(row + entry) as usize]).fold(least, Stamp::max)
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Changes each entry of a slot that an instruction writes. Unless `GENERAL`, it must
    /// not need [`Path::General`].
    #[inline(always)]
    fn update_results<const GENERAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        update: impl Fn(Stamp) -> Stamp,
    ) {
        let row = self.slot(slot).row;
        let written = &mut self.scoreboard.near(row)[usize::from(op.result)];
        *written = update(*written);
        if GENERAL && op.needs.path == Path::General {
            for &entry in &self.details[op.pc as usize].results {
                let written = &mut self.scoreboard.written[(row + entry) as usize];
                *written = update(*written);
            }
        }
    }

    /// An instruction writes its results in `cycle`.
    #[inline(always)]
    pub(super) fn write_results_at<const GENERAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        cycle: Cycle,
        cause: Stall,
    ) {
        self.update_results::<GENERAL>(slot, op, |_| stamp(cycle, cause));
        let state = self.slot_mut(slot);
        state.drained = state.drained.max(cycle);
    }

    /// Looks up what the instruction at a slot's pc waits for. It must follow each change to the pc
    /// or to the slot's scoreboard.
    #[inline(always)]
    pub(super) fn find_hazards(&mut self, slot: usize) {
        self.meet_needs(slot, &self.ops[self.slot(slot).pc as usize].needs);
    }

    /// The same for a caller that has the instruction's needs at hand.
    #[inline(always)]
    pub(super) fn meet_needs(&mut self, slot: usize, needs: &Needs) {
        self.for_pipe[needs.pipe as usize].insert(slot);
        let mut clear = self.scoreboard.latest(self.slot(slot).row, &needs.hazards);
        if needs.more_hazards {
            let &Slot { pc, row, .. } = self.slot(slot);
            clear = self.scoreboard.latest_of_any(row, &self.details[pc as usize].hazards, clear);
        }
        let state = self.slot_mut(slot);
        (state.clear, state.code_line, state.stalls[1]) =
            (clear, needs.code_line, needs.when_ready as u8);
        state.next_path = needs.path;
    }

    /// Books the cycle, `earliest` or later, in which the head of a slot's buffer is ready, unless
    /// that waits for a load. `itself` is the set of the slot, or else empty to book nothing. The
    /// host could predict neither, so it takes no branch.
    #[inline(always)]
    pub(super) fn await_buffer(&mut self, slot: usize, itself: SlotSet<N>, earliest: Cycle) {
        let state = self.slot_mut(slot);
        let ready = select_unpredictable(itself.is_empty(), 0, state.clear);
        let ready = ready.max(stamp(earliest, Stall::Fetch));
        state.stalls[0] = ready as u8;
        let day = &mut self.calendar.at(cycle_of(ready)).ready;
        *select_unpredictable(ready >= PENDING_LOAD, &mut self.wait_for_load, day) |= itself;
    }

    /// Makes a slot wait for a load. An atomic holds it until then.
    #[inline(always)]
    pub(super) fn await_load(&mut self, slot: usize, number: u32) {
        let load = &mut self.loads[number as usize];
        load.slots.insert(slot);
        let Load { pc, is_atomic, .. } = *load;
        if is_atomic {
            self.at_atomic.insert(slot);
            self.update_held();
        }
        self.slot_mut(slot).loads += 1;
        // An instruction without a result changes an entry that nobody reads, and so may wrap.
        self.update_results::<true>(slot, &self.ops[pc as usize], |written| {
            written.wrapping_add(PENDING_LOAD)
        });
    }

    #[inline(always)]
    pub(super) fn return_load(&mut self, now: Cycle, number: u32) {
        let load = std::mem::take(&mut self.loads[number as usize]);
        if load.is_atomic {
            self.at_atomic -= load.slots;
            self.update_held();
        }
        if self.plan.moves_threads {
            self.blocks[usize::from(load.block)].handover.forget_load(number);
        }
        for slot in load.slots.iter() {
            self.update_results::<true>(slot, &self.ops[load.pc as usize], |written| {
                written.wrapping_sub(PENDING_LOAD)
            });
            self.slot_mut(slot).loads -= 1;
            if self.slot(slot).clear >= PENDING_LOAD && self.live.contains(slot) {
                self.find_hazards(slot);
                if self.wait_for_load.contains(slot) {
                    self.wait_for_load.remove(slot);
                    let decoded = self.decoded[slot / 64 % N][slot % 64];
                    self.await_buffer(slot, SlotSet::of(slot), now.max(decoded));
                }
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
                self.update_held();
                self.load_store.invalidate_l1d(now);
            }
        }
    }
}
