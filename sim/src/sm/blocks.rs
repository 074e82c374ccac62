//! The blocks of an SM: their start and end, their barriers, and their divergence mechanism.

use super::{SlotSet, Sm};
use crate::barriers::Barriers;
use crate::cycle::{Cycle, NEVER};
use crate::divergence::{Divergence, Event, Group};
use crate::lanes::{Threads, set_bits};
use crate::program::Flow;
use crate::source::Source;
use crate::stats::{Stall, Tally};
use crate::stuck::{LaneState, StuckBlock};

/// A block slot. It is made when first needed, and serves one block after another.
pub(super) struct Block {
    /// The block's number in the grid.
    index: u64,
    first_slot: usize,
    slots: SlotSet,
    divergence: Box<dyn Divergence>,
    barriers: Barriers,
    /// Once all threads have exited: when the last arithmetic instruction has written back.
    drained: Cycle,
}

impl<S: Source> Sm<'_, S> {
    pub fn is_empty(&self) -> bool {
        self.resident == 0
    }

    pub fn has_room(&self) -> bool {
        (self.resident.trailing_ones() as usize) < self.job.occupancy.blocks
    }

    /// Starts block `index` of the grid in the next cycle.
    pub fn start_block(&mut self, index: u64, tally: &mut Tally) {
        tracing::debug!(target: "warpsim::dispatch", now = self.clock, sm = self.index, block = index, "start");
        if self.is_empty() {
            self.count_empty_cycles(self.clock, tally);
        }
        let (block_slot, warps) =
            (self.resident.trailing_ones() as usize, self.job.occupancy.warps);
        if block_slot == self.blocks.len() {
            let first_slot = block_slot * warps;
            self.scoreboard.make_room(first_slot + warps);
            self.blocks.push(Block {
                index,
                first_slot,
                slots: SlotSet::MAX >> (SlotSet::BITS as usize - warps) << first_slot,
                divergence: self.job.config.divergence.mechanism.for_block(),
                barriers: Barriers::default(),
                drained: 0,
            });
        }
        self.source.start_block(block_slot, index);
        self.resident |= 1 << block_slot;
        let block = &mut self.blocks[block_slot];
        block.index = index;
        block.barriers.reset(&self.warp_lanes);
        block.divergence.start(&self.warp_lanes, &mut self.assignments);
        self.block_ages.push(block.slots);
        let first_slot = block.first_slot;
        while let Some((slot, group)) = self.assignments.pop() {
            self.place(first_slot + slot, &group);
            self.flush(first_slot + slot);
        }
    }

    #[inline]
    fn place(&mut self, slot: usize, group: &Group) {
        self.live |= 1 << slot;
        let state = self.slot(slot);
        (state.pc, state.uncomputed, state.stop, state.threads) =
            (group.pc, group.pc, group.stop, group.threads);
    }

    /// Takes a slot on from the instruction that it has just issued and computed.
    #[inline]
    pub(super) fn follow(&mut self, slot: usize, event: Event, now: Cycle, tally: &mut Tally) {
        let state = &self.slots[slot];
        let block = &mut self.blocks[usize::from(state.block)];
        let (jumps, barrier_opens) = match event.flow {
            Flow::Next => (false, false),
            Flow::Branch { .. } => {
                tally.branch(event.pc, state.threads.mask, event.taken);
                (true, false)
            }
            Flow::Call { .. } | Flow::Return => (true, false),
            Flow::Exit => {
                (true, block.barriers.exit(&Threads { mask: event.taken, ..state.threads }))
            }
            Flow::Barrier(_) if event.taken == 0 => (false, false),
            Flow::Barrier(barrier) => {
                self.at_barrier |= 1 << slot;
                let warp = state.threads.home(event.taken.trailing_zeros() as usize);
                (false, block.barriers.arrive(barrier, warp, event.pc))
            }
        };
        if barrier_opens {
            self.at_barrier &= !block.slots;
        }
        if jumps || state.pc == state.stop {
            self.resolve(slot, event, now);
        } else {
            self.go_on(slot, now);
        }
    }

    /// Asks the divergence mechanism who runs next.
    fn resolve(&mut self, slot: usize, event: Event, now: Cycle) {
        let block_slot = usize::from(self.slot(slot).block);
        let block = &mut self.blocks[block_slot];
        let first_slot = block.first_slot;
        block.divergence.resolve(slot - first_slot, event, &mut self.assignments);
        if block.barriers.all_exited() {
            self.exited |= 1 << block_slot;
            block.drained =
                set_bits(block.slots).map(|slot| self.slots[slot].drained).fold(0, Cycle::max);
        }
        self.live &= !(1 << slot);
        while let Some((target, group)) = self.assignments.pop() {
            let target = first_slot + target;
            self.place(target, &group);
            if target != slot {
                self.flush(target);
                continue;
            }
            self.wrong_path |= u64::from(group.pc != event.pc + 1) << slot;
            self.slot(slot).wrong_index = self.code.ops[event.pc as usize].code_index + 1;
            self.go_on(slot, now);
        }
    }

    /// Block slots whose threads have exited and whose memory accesses are over.
    fn ending_blocks(&self) -> impl Iterator<Item = usize> + use<S> {
        set_bits(self.exited & !self.load_store.busy_blocks)
    }

    pub(super) fn next_block_end(&self) -> Cycle {
        self.ending_blocks()
            .map(|block_slot| self.blocks[block_slot].drained)
            .fold(NEVER, Cycle::min)
    }

    /// Returns whether any block has ended in this cycle.
    #[inline]
    pub(super) fn end_blocks(&mut self, now: Cycle) -> bool {
        let before = self.blocks_done;
        for block_slot in self.ending_blocks() {
            if self.blocks[block_slot].drained <= now {
                self.end_block(block_slot, now);
            }
        }
        self.blocks_done != before
    }

    fn end_block(&mut self, block_slot: usize, now: Cycle) {
        let block = &self.blocks[block_slot];
        tracing::debug!(target: "warpsim::dispatch", now, sm = self.index, block = block.index, "end");
        self.block_ages.retain(|&slots| slots != block.slots);
        self.exited &= !(1 << block_slot);
        self.resident &= !(1 << block_slot);
        self.blocks_done += 1;
        if self.is_empty() {
            self.empty_since = now + 1;
            self.load_store.invalidate_l1d();
        }
    }

    /// What each warp is doing, for a launch that has to stop.
    pub fn describe_blocks(&self) -> impl Iterator<Item = StuckBlock> {
        set_bits(self.resident).map(|block_slot| {
            let block = &self.blocks[block_slot];
            let mut states = Vec::new();
            for slot in set_bits(self.live & block.slots) {
                let state = &self.slots[slot];
                for (warp, lanes) in state.threads.by_home() {
                    let (pc, doing) = block
                        .barriers
                        .describe_wait(warp)
                        .unwrap_or_else(|| (state.pc, self.describe_slot(slot).to_owned()));
                    states.push(LaneState { warp, lanes, pc, doing });
                }
            }
            for warp in 0..self.warp_lanes.len() {
                states.extend(
                    block.divergence.parked(warp).into_iter().map(|at| LaneState::parked(warp, at)),
                );
            }
            StuckBlock { index: block.index, lanes: states }
        })
    }

    fn describe_slot(&self, slot: usize) -> &'static str {
        match self.stall(slot) {
            Stall::Memory => "runs, and waits for memory",
            _ => "runs",
        }
    }
}
