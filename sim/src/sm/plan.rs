//! What all SMs of a launch have in common.

use super::MAX_WORDS;
use super::decode::Code;
use super::load_store::goes_past_l1d;
use crate::divergence::{ControlFlow, Membership};
use crate::job::Job;
use crate::lanes::LaneMask;
use crate::program::OpClass;

pub(crate) struct Plan<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) code: Code,
    pub(super) control_flow: ControlFlow<'a>,
    pub(super) membership: Membership<'a>,
    pub(super) warp_lanes: Vec<LaneMask>,
    /// The block slots of an SM: what it can hold, or its share of a small grid.
    pub(super) block_slots: usize,
    /// See [`crate::divergence::Divergence::moves_threads`].
    pub(super) moves_threads: bool,
    pub(super) needs_uniform_branches: bool,
    /// The extra slots of a block. They lie after the slots of all warps, which so keep their
    /// schedulers and banks under every mechanism.
    pub(super) extra_slots: usize,
    first_extra_slot: usize,
}

impl<'a> Plan<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let (mechanism, warps) = (job.mechanism(0), job.occupancy.warps);
        let share = job.blocks().div_ceil(job.config.sm.count.into());
        let block_slots = share.min(job.occupancy.blocks as u64) as usize;
        Self {
            job,
            block_slots,
            code: Code::new(job.config, job.program),
            control_flow: ControlFlow::new(job.program),
            membership: Membership::new(job.program),
            warp_lanes: job.warp_lanes(),
            moves_threads: mechanism.moves_threads(),
            needs_uniform_branches: mechanism.needs_uniform_branches(),
            extra_slots: mechanism.extra_slots(warps).min(warps),
            first_extra_slot: block_slots * warps,
        }
    }

    /// Whether no reply can have to wait at an SM. Only those that go past L1D can: they share the
    /// write-back of the load/store unit.
    pub fn takes_replies_promptly(&self) -> bool {
        let bypasses = |op| goes_past_l1d(op, self.job.config.l1d.volatile_bypasses);
        !self
            .job
            .program
            .ops
            .iter()
            .any(|op| matches!(op.class, OpClass::Memory(op) if bypasses(op)))
    }

    /// The slots that an SM needs.
    pub fn slots(&self) -> usize {
        let slots = self.first_extra_slot + self.block_slots * self.extra_slots;
        debug_assert!(slots <= 64 * MAX_WORDS);
        slots
    }

    /// The SM's slot for the one that a block's mechanism calls `index`.
    #[inline(always)]
    pub(super) fn slot(&self, block_slot: usize, index: usize) -> usize {
        match index.checked_sub(self.warp_lanes.len()) {
            None => block_slot * self.warp_lanes.len() + index,
            Some(extra) => self.first_extra_slot + block_slot * self.extra_slots + extra,
        }
    }
}
