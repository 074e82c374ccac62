//! Makes pending writes follow threads that move from one slot to another.

use crate::base::cycle::Cycle;
use crate::base::threads::Threads;
use crate::sm::block::Write;
use crate::sm::scoreboard::cycle_of;
use crate::sm::state::Sm;

impl<const N: usize> Sm<N> {
    /// Records what the threads of a slot wait for, as they leave it.
    pub(super) fn hand_over(&mut self, slot: usize, now: Cycle) {
        let (state, threads) = (*self.slot(slot), self.warps.threads[slot]);
        self.hand_over_reserved(state.row, state.block.into(), &threads, now);
        let handover = &mut self.blocks.slots[usize::from(state.block)].handover;
        let loads = (0..).zip(&self.scoreboard.loads).filter(|(_, load)| load.slots.contains(slot));
        for (number, _) in loads.take(state.loads as usize) {
            handover.add(Write::Load(number), &threads);
        }
    }

    /// The same for the writes with a known time in a row of the scoreboard, and for threads of any block.
    #[inline]
    pub(super) fn hand_over_reserved(
        &mut self,
        row: u32,
        block: usize,
        threads: &Threads,
        now: Cycle,
    ) {
        let handover = &mut self.blocks.slots[block].handover;
        handover.pending.retain(
            |(write, _)| !matches!(write, Write::Reserved { stamp, .. } if cycle_of(*stamp) <= now),
        );
        for (entry, stamp) in self.scoreboard.writes_after(row, now + 1) {
            handover.add(Write::Reserved { entry, stamp }, threads);
        }
    }

    /// Makes a slot forget what its last threads waited for.
    pub(super) fn clear_scoreboard(&mut self, slot: usize) {
        self.scoreboard.clear_row(self.slot(slot).row);
        self.warps.at_atomic.remove(slot);
        self.warps.at_fence.remove(slot);
        self.warps.update_held();
        if std::mem::take(&mut self.slot_mut(slot).loads) > 0 {
            self.scoreboard.loads.iter_mut().for_each(|load| load.slots.remove(slot));
        }
    }

    /// Makes a slot wait for what its `new` threads of a block wait for.
    pub(super) fn take_over(&mut self, slot: usize, block: usize, new: &Threads) {
        let row = self.slot(slot).row;
        for index in 0..self.blocks.slots[block].handover.pending.len() {
            let (write, threads) = &self.blocks.slots[block].handover.pending[index];
            match *write {
                _ if !threads.intersects(new) => {}
                Write::Reserved { entry, stamp } => {
                    self.scoreboard.add_write(row, entry, stamp);
                    let state = self.slot_mut(slot);
                    state.drained = state.drained.max(cycle_of(stamp));
                }
                Write::Load(number)
                    if self.scoreboard.loads[number as usize].slots.contains(slot) => {}
                Write::Load(number) => self.await_load(slot, number),
            }
        }
    }
}
