//! The blocks of an SM, from their start to their end.

use super::handover::Handover;
use super::{SlotSet, Sm};
use crate::barriers::Barriers;
use crate::cycle::{Cycle, NEVER};
use crate::divergence::{Divergence, Threads};
use crate::lanes::set_bits;
use crate::source::Source;
use crate::stats::{Stall, Tally};
use crate::stuck::StuckBlock;
use crate::watchdog::{Finding, Scope, Watched};

/// The place of a block. It is made when first needed, and serves one block after another.
pub(super) struct BlockSlot<const N: usize> {
    /// The block's number in the grid.
    pub index: u64,
    pub slots: SlotSet<N>,
    /// The empty ones, as its mechanism numbers them.
    pub free_slots: u64,
    pub mechanism: Box<dyn Divergence>,
    /// When the mechanism wants to be woken.
    pub timer: Cycle,
    pub handover: Handover,
    pub barriers: Barriers,
    /// When the last of what it has under way ends, as far as that is known.
    drained: Cycle,
}

impl<const N: usize> BlockSlot<N> {
    #[inline(always)]
    pub fn drain_until(&mut self, cycle: Cycle) {
        self.drained = self.drained.max(cycle);
    }
}

impl<S: Source, const N: usize> Watched for Sm<'_, S, N> {
    fn has_blocks(&self) -> bool {
        !self.is_empty()
    }

    fn watch(&mut self, scope: Option<Scope>) {
        self.source.watch(scope);
    }

    fn review(&self) -> Finding {
        let blocks = set_bits(self.resident).map(|slot| (slot, &self.blocks[slot].barriers));
        self.source.review(&Vec::from_iter(blocks), self.plan.job.patience())
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    pub fn is_empty(&self) -> bool {
        self.resident == 0
    }

    pub fn has_room(&self) -> bool {
        (self.resident.trailing_ones() as usize) < self.plan.block_slots
    }

    /// Starts block `index` of the grid in the next cycle.
    pub fn start_block(&mut self, index: u64, tally: &mut Tally) {
        tracing::debug!(target: "warpsim::dispatch", now = self.clock, sm = self.index, block = index, "start");
        if self.is_empty() {
            self.count_empty_cycles(self.clock, tally);
        }
        let block_slot = self.resident.trailing_ones() as usize;
        if block_slot == self.blocks.len() {
            self.add_block_slot();
        }
        self.source.start_block(block_slot, index);
        if let Some(herder) = &mut self.herder {
            herder.start_block(block_slot);
        }
        self.resident |= 1 << block_slot;
        let block = &mut self.blocks[block_slot];
        (block.index, block.timer) = (index, NEVER);
        block.barriers.reset(&self.plan.warp_lanes);
        self.ages.renew(block.slots);
        self.consult(block_slot, self.clock, tally, |mechanism, block, _| mechanism.start(block));
        self.place_assignments(block_slot);
    }

    fn add_block_slot(&mut self) {
        let (block_slot, count) =
            (self.blocks.len(), self.plan.warp_lanes.len() + self.plan.extra_slots);
        let mut slots = SlotSet::NONE;
        for index in 0..count {
            let slot = self.plan.slot(block_slot, index);
            let row = self.scoreboard.row(slot);
            let state = self.slot_mut(slot);
            (state.block, state.index, state.row) = (block_slot as u8, index as u8, row);
            slots.insert(slot);
            self.threads.resize(self.threads.len().max(slot + 1), Threads::default());
        }
        self.blocks.push(BlockSlot {
            index: 0,
            slots,
            free_slots: u64::MAX >> (64 - count),
            mechanism: self.plan.job.mechanism(self.index),
            timer: NEVER,
            handover: Handover::default(),
            barriers: Barriers::default(),
            drained: 0,
        });
    }

    /// Some threads of a block have exited.
    pub(super) fn note_exit(&mut self, block_slot: usize) {
        if self.blocks[block_slot].barriers.live() == 0 {
            self.exited |= 1 << block_slot;
            self.look_again();
            let block = &self.blocks[block_slot];
            let drained =
                block.slots.iter().map(|slot| self.slot(slot).drained).fold(0, Cycle::max);
            self.blocks[block_slot].drain_until(drained);
        }
    }

    /// Block slots whose threads have exited and whose memory accesses are over.
    fn ending_blocks(&self) -> u64 {
        self.exited & !self.load_store.busy_blocks
    }

    #[inline(always)]
    pub(super) fn next_block_end(&self) -> Cycle {
        set_bits(self.ending_blocks())
            .map(|block_slot| self.blocks[block_slot].drained)
            .fold(NEVER, Cycle::min)
    }

    /// Returns whether any block has ended in this cycle.
    #[inline(always)]
    pub(super) fn end_blocks(&mut self, now: Cycle) -> bool {
        let before = self.blocks_done;
        for block_slot in set_bits(self.ending_blocks()) {
            if self.blocks[block_slot].drained <= now {
                self.end_block(block_slot, now);
            }
        }
        self.blocks_done != before
    }

    fn end_block(&mut self, block_slot: usize, now: Cycle) {
        let block = &self.blocks[block_slot];
        tracing::debug!(target: "warpsim::dispatch", now, sm = self.index, block = block.index, "end");

        self.exited &= !(1 << block_slot);
        self.resident &= !(1 << block_slot);
        self.blocks_done += 1;
        if self.is_empty() {
            (self.empty_since, self.next_timer) = (now + 1, NEVER);
            self.load_store.invalidate_l1d(now);
        }
    }

    /// What each warp is doing, for a launch that has to stop.
    pub fn describe_blocks(&self) -> impl Iterator<Item = StuckBlock> {
        set_bits(self.resident).map(|block_slot| {
            let block = &self.blocks[block_slot];
            let mut stuck = StuckBlock::new(block.index);
            for slot in (self.live & block.slots).iter() {
                let doing = if self.stall(slot) == Stall::Memory {
                    "runs, and waits for memory"
                } else {
                    "runs"
                };
                for (warp, lanes) in self.threads[slot].by_warp() {
                    stuck.add_running(warp, lanes, self.slot(slot).pc, doing, &block.barriers);
                }
            }
            for warp in 0..self.plan.warp_lanes.len() {
                stuck.add_waiting(warp, &block.mechanism.positions(warp));
            }
            stuck
        })
    }
}
