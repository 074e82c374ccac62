//! The blocks that an SM holds, and the resources that they leave.

use super::config::SmSpec;
use super::kernel::KernelContext;
use super::scoreboard::Stamp;
use super::warps::SlotSet;
use crate::base::barriers::Barriers;
use crate::base::cause::Cause;
use crate::base::cycle::{Cycle, NEVER};
use crate::base::lanes::LaneMask;
use crate::base::program::Pc;
use crate::base::threads::Threads;
use crate::policy::divergence::Divergence;
use std::sync::Arc;

/// The place of a block. It serves one block after another.
pub struct BlockSlot<const N: usize> {
    pub kernel: Arc<KernelContext>,
    /// Its launch and SM.
    pub cause: Cause,
    /// The block's number in the grid, and its place among the blocks of its kernel on this SM.
    pub index: u64,
    pub place: usize,
    /// When the block started.
    pub started: Cycle,
    /// Its slots: a run for its warps, and another for those that its mechanism adds.
    pub slots: SlotSet<N>,
    pub first_slot: usize,
    pub first_extra_slot: usize,
    /// The empty ones, as its mechanism numbers them.
    pub free_slots: u64,
    pub mechanism: Box<dyn Divergence>,
    /// When the mechanism wants to be woken.
    pub timer: Cycle,
    pub handover: Handover,
    pub barriers: Barriers,
    /// When the last of what it has under way ends, as far as that is known.
    pub drained: Cycle,
}

impl<const N: usize> BlockSlot<N> {
    #[inline]
    pub fn drain_until(&mut self, cycle: Cycle) {
        self.drained = self.drained.max(cycle);
    }

    /// The SM's slot for the one that its mechanism calls `index`.
    #[inline]
    pub fn slot(&self, index: usize) -> usize {
        match index.checked_sub(self.kernel.warp_lanes.len()) {
            None => self.first_slot + index,
            Some(extra) => self.first_extra_slot + extra,
        }
    }
}

/// What one running launch has on an SM.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    /// The places of its resident blocks.
    pub places: u64,
    /// Its blocks that have ended here, and the cycle after the last did.
    pub done: u64,
    pub ended: Cycle,
}

pub struct Blocks<const N: usize> {
    pub slots: Vec<BlockSlot<N>>,
    /// Block slots that hold a block, and those among them whose threads have all exited.
    pub resident: u64,
    pub exited: u64,
    /// No divergence mechanism wants to be woken before this.
    pub next_timer: Cycle,
    /// Since when the SM has had no block, if it has none, or when its idle slots were last counted.
    pub empty_since: Cycle,
    /// By running launch.
    pub shares: Vec<Share>,
    /// A bit for each running launch of which one more block fits, unless that has to be found anew.
    pub room: Option<u64>,
    /// What is left.
    free_warp_slots: u64,
    free_blocks: u32,
    free_registers: u32,
    free_shared_bytes: u32,
}

impl<const N: usize> Blocks<N> {
    pub fn new(config: &SmSpec) -> Self {
        Self {
            slots: Vec::new(),
            resident: 0,
            exited: 0,
            next_timer: NEVER,
            empty_since: 0,
            shares: Vec::new(),
            room: None,
            free_warp_slots: u64::MAX >> (64 - config.sm.warps),
            free_blocks: config.sm.blocks,
            free_registers: config.sm.registers,
            free_shared_bytes: config.shared_memory.bytes,
        }
    }

    pub fn share(&self, kernel: usize) -> Share {
        self.shares.get(kernel).copied().unwrap_or_default()
    }

    /// The first of the warp slots that one more block of a kernel would get, if it fits.
    pub fn find_room(&self, kernel: &KernelContext) -> Option<usize> {
        let shape = &kernel.shape;
        let fits = (self.share(shape.index).places.count_ones() as usize) < shape.blocks_per_sm
            && self.free_blocks > 0
            && self.free_registers >= shape.registers
            && self.free_shared_bytes >= shape.shared_bytes;
        let free = if fits { self.free_warp_slots } else { 0 };
        let starts = (1..kernel.warp_lanes.len()).fold(free, |starts, warp| starts & free >> warp);
        (starts != 0).then_some(starts.trailing_zeros() as usize)
    }

    /// The block in a slot takes its resources.
    pub fn occupy(&mut self, block_slot: usize) {
        self.toggle(block_slot, -1);
    }

    /// It has ended in cycle `now`, and gives them back.
    pub fn release(&mut self, block_slot: usize, now: Cycle) {
        self.toggle(block_slot, 1);
        self.exited &= !(1 << block_slot);
        let share = &mut self.shares[self.slots[block_slot].kernel.shape.index];
        (share.done, share.ended) = (share.done + 1, now + 1);
    }

    fn toggle(&mut self, block_slot: usize, sign: i32) {
        let BlockSlot { ref kernel, place, first_slot, .. } = self.slots[block_slot];
        let shape = &kernel.shape;
        self.shares.resize(self.shares.len().max(shape.index + 1), Share::default());
        self.shares[shape.index].places ^= 1 << place;
        self.resident ^= 1 << block_slot;
        self.free_warp_slots ^= u64::MAX >> (64 - kernel.warp_lanes.len()) << first_slot;
        for (free, need) in [
            (&mut self.free_blocks, 1),
            (&mut self.free_registers, shape.registers),
            (&mut self.free_shared_bytes, shape.shared_bytes),
        ] {
            *free = free.wrapping_add_signed(sign * need as i32);
        }
        self.room = None;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Reserved { entry: u32, stamp: Stamp },
    Load(u32),
}

/// The pending writes of a block's threads that have left the slot in which they issued them.
#[derive(Clone, Debug, Default)]
pub struct Handover {
    pub pending: Vec<(Write, Threads)>,
}

impl Handover {
    pub fn forget_load(&mut self, number: u32) {
        self.pending.retain(|(write, _)| *write != Write::Load(number));
    }

    pub fn add(&mut self, write: Write, threads: &Threads) {
        match self.pending.iter_mut().find(|(known, _)| *known == write) {
            None => self.pending.push((write, *threads)),
            // A load was recorded with the threads that issued it; these only travelled with them.
            Some((Write::Load(_), _)) => {}
            Some((_, known)) => *known = *known | *threads,
        }
    }
}

/// What the threads of a block are doing, for a launch that has to stop.
pub struct ResidentBlock<'a> {
    /// Its launch's place among the running ones.
    pub kernel: usize,
    /// Its number in the grid.
    pub index: u64,
    pub barriers: &'a Barriers,
    pub running: Vec<LaneGroup>,
    /// By warp: where its mechanism says that the lanes are.
    pub positions: Vec<Vec<(Pc, LaneMask)>>,
}

/// Lanes of one warp that are in a slot.
pub struct LaneGroup {
    pub warp: usize,
    pub lanes: LaneMask,
    pub pc: Pc,
    /// Continues a sentence whose subject is the warp.
    pub doing: &'static str,
}
