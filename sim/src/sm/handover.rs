//! Makes pending writes follow threads that move from one slot to another.

use super::Sm;
use super::scoreboard::{Stamp, cycle_of};
use crate::cycle::Cycle;
use crate::divergence::Threads;
use crate::source::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Write {
    Booked { entry: u32, stamp: Stamp },
    Load(u32),
}

/// The pending writes of a block's threads that have left the slot in which they issued them.
#[derive(Clone, Debug, Default)]
pub(super) struct Handover {
    pending: Vec<(Write, Threads)>,
}

impl Handover {
    pub fn forget_load(&mut self, number: u32) {
        self.pending.retain(|(write, _)| *write != Write::Load(number));
    }

    fn add(&mut self, write: Write, threads: &Threads) {
        match self.pending.iter_mut().find(|(known, _)| *known == write) {
            None => self.pending.push((write, *threads)),
            // A load was recorded with the threads that issued it; these only travelled with them.
            Some((Write::Load(_), _)) => {}
            Some((_, known)) => *known = *known | *threads,
        }
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Records what the threads of a slot wait for, as they leave it.
    pub(super) fn hand_over(&mut self, slot: usize, now: Cycle) {
        let (state, threads) = (*self.slot(slot), &self.threads[slot]);
        let handover = &mut self.blocks[usize::from(state.block)].handover;
        handover.pending.retain(
            |(write, _)| !matches!(write, Write::Booked { stamp, .. } if cycle_of(*stamp) <= now),
        );
        for (entry, stamp) in self.scoreboard.writes_after(state.row, now + 1) {
            handover.add(Write::Booked { entry, stamp }, threads);
        }
        let loads = (0..).zip(&self.loads).filter(|(_, load)| load.slots.contains(slot));
        for (number, _) in loads.take(state.loads as usize) {
            handover.add(Write::Load(number), threads);
        }
    }

    /// Makes a slot forget what its last threads waited for.
    pub(super) fn clear_scoreboard(&mut self, slot: usize) {
        self.scoreboard.clear_row(self.slot(slot).row);
        self.at_atomic.remove(slot);
        self.at_fence.remove(slot);
        self.update_held();
        if std::mem::take(&mut self.slot_mut(slot).loads) > 0 {
            self.loads.iter_mut().for_each(|load| load.slots.remove(slot));
        }
    }

    /// Makes a slot wait for what its new threads wait for.
    pub(super) fn take_over(&mut self, slot: usize) {
        let (block, row) = (usize::from(self.slot(slot).block), self.slot(slot).row);
        for index in 0..self.blocks[block].handover.pending.len() {
            let (write, threads) = &self.blocks[block].handover.pending[index];
            match *write {
                _ if !threads.intersects(&self.threads[slot]) => {}
                Write::Booked { entry, stamp } => {
                    self.scoreboard.add_write(row, entry, stamp);
                    let state = self.slot_mut(slot);
                    state.drained = state.drained.max(cycle_of(stamp));
                }
                Write::Load(number) if self.loads[number as usize].slots.contains(slot) => {}
                Write::Load(number) => self.await_load(slot, number),
            }
        }
    }
}
