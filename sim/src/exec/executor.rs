//! The blocks that are resident on one SM.

use super::invocation::{Invocation, coordinates};
use super::memory::Memory;
use super::pending::Pending;
use super::simd::Portable;
use super::warp::{BlockState, BlockValue, Registers, Row, Slot, Spaces, Warp};
use crate::barriers::BarrierSet;
use crate::error::Error;
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::source::{Access, Run, Source};
use std::ops::Range;

/// A block slot. It has no storage until a block starts in it.
struct Block {
    /// Warp after warp, as are the predicates.
    rows: Vec<Row>,
    predicates: Vec<LaneMask>,
    state: BlockState,
}

/// Computes the instructions of one SM.
pub(crate) struct Executor<'a> {
    invocation: &'a Invocation<'a>,
    blocks: Vec<Block>,
    pending: Pending,
}

impl<'a> Executor<'a> {
    pub fn new(invocation: &'a Invocation<'a>, sm: u32, sm_count: u32, block_slots: usize) -> Self {
        let mut values = [0; BlockValue::Count as usize];
        values[BlockValue::Ntid as usize..][..3].copy_from_slice(&invocation.block);
        values[BlockValue::Nctaid as usize..][..3].copy_from_slice(&invocation.grid);
        values[BlockValue::SmId as usize] = sm;
        values[BlockValue::SmCount as usize] = sm_count;
        values[BlockValue::DynamicSharedBytes as usize] = invocation.dynamic_shared_bytes;
        values[BlockValue::TotalSharedBytes as usize] = invocation.shared_bytes();
        let empty = |slot| Block {
            rows: Vec::new(),
            predicates: Vec::new(),
            state: BlockState { slot, values, ..BlockState::default() },
        };
        Self {
            invocation,
            blocks: (0..block_slots).map(empty).collect(),
            pending: Pending::default(),
        }
    }

    #[inline(always)]
    fn warp<'w>(&'w mut self, device: &'w Memory, run: &Run, access: &'w mut Access) -> Warp<'w> {
        let (kernel, block) = (self.invocation.kernel, &mut self.blocks[run.block_slot]);
        Warp {
            registers: Registers {
                rows: &mut block.rows[run.warp * kernel.rows..],
                predicates: &mut block.predicates[run.warp * kernel.predicates..],
                constants: &kernel.constants,
            },
            spaces: Spaces { device, pending: &mut self.pending, block: &mut block.state, access },
            invocation: self.invocation,
            index: run.warp,
            clock: run.clock,
            last_pc: *run.pcs.end(),
            takers: LaneMask::MAX,
            fault: None,
        }
    }
}

impl Source for Executor<'_> {
    type Device = Memory;
    type Fault = Error;

    fn start_block(&mut self, block_slot: usize, block: u64) {
        let (invocation, slot) = (self.invocation, &mut self.blocks[block_slot]);
        let (kernel, warps) = (invocation.kernel, invocation.thread_ids.len());
        if slot.predicates.is_empty() {
            slot.rows = vec![Row::ZERO; warps * kernel.rows];
            slot.predicates = vec![0; warps * kernel.predicates];
            slot.state.shared =
                vec![0; invocation.shared_bytes() as usize + BlockState::SHARED_PADDING];
        } else {
            for warp in 0..warps {
                for row in &kernel.observable_rows {
                    slot.rows[warp * kernel.rows + row] = Row::ZERO;
                }
            }
            slot.predicates.fill(0);
            slot.state.shared.fill(0);
            slot.state.stacks.clear();
        }
        for warp in 0..warps {
            slot.predicates[warp * kernel.predicates + Slot::TRUE.index()] = LaneMask::MAX;
        }
        let place = coordinates(block, invocation.grid);
        slot.state.values[BlockValue::Ctaid as usize..][..3].copy_from_slice(&place);
    }

    #[inline(always)]
    fn advance(
        &mut self,
        device: &Memory,
        run: Run,
        access: &mut Access,
    ) -> Result<LaneMask, Error> {
        let (kernel, mask) = (self.invocation.kernel, run.lanes);
        let mut warp = self.warp(device, &run, access);
        let (first, last) = (*run.pcs.start(), *run.pcs.end());
        let mut lanes = mask;
        for op in &kernel.ops[first as usize..last as usize + 1] {
            lanes = mask & warp.registers.predicate(op.guard);
            op.handler.call(&mut warp, op, lanes);
        }
        match warp.fault {
            None => Ok(lanes & warp.takers),
            Some(fault) => Err(fault.report(&mut warp, last)),
        }
    }

    #[inline]
    fn has_writes(&self) -> bool {
        !self.pending.is_empty()
    }

    fn commit(&mut self, device: &mut Memory) {
        // A thread is held after an atomic, so none of its stores can have come later.
        self.pending.commit_stores(device);
        for atomic in &self.pending.atomics {
            let rows = &mut self.blocks[atomic.block_slot].rows;
            atomic.commit(device, &mut rows[atomic.warp * self.invocation.kernel.rows..]);
        }
        self.pending.atomics.clear();
    }

    fn open_barriers(&mut self, block_slot: usize, barriers: BarrierSet) {
        let (kernel, block) = (self.invocation.kernel, &mut self.blocks[block_slot]);
        let ballots = &mut block.state.ballots;
        for ballot in ballots.iter().filter(|ballot| ballot.is_at(barriers)) {
            let mut registers = Registers {
                rows: &mut block.rows[ballot.warp * kernel.rows..],
                predicates: &mut block.predicates[ballot.warp * kernel.predicates..],
                constants: &kernel.constants,
            };
            ballot.settle(ballots, &mut registers);
        }
        ballots.retain(|ballot| !ballot.is_at(barriers));
    }

    fn allocation(&self, device: &Memory, address: u64) -> Range<u64> {
        let region = device.region_at(address).filter(|region| region.holds(address));
        region.map_or(0..0, |region| region.address..region.end())
    }

    fn reload(
        &mut self,
        device: &Memory,
        run: Run,
        addresses: &[u64; WARP_SIZE],
    ) -> Result<(), Error> {
        let (pc, mut access) = (*run.pcs.end(), Access::default());
        let (op, rows) = self.invocation.kernel.reloads[&pc];
        let mut warp = self.warp(device, &run, &mut access);
        for word in 0..2 {
            let row = Row(addresses.map(|address| (address >> (32 * word)) as u32));
            warp.registers.set_row::<Portable>(rows.plus(word), run.lanes, &row);
        }
        op.handler.call(&mut warp, &op, run.lanes);
        warp.fault.map_or(Ok(()), |fault| Err(fault.report(&mut warp, pc)))
    }
}
