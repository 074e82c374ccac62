//! The blocks that are resident on one SM.

use super::invocation::{Invocation, coordinates};
use super::memory::Memory;
use super::warp::{BlockState, BlockValue, Registers, Row, Slot, Spaces, Warp};
use crate::error::Error;
use crate::lanes::LaneMask;
use crate::source::{Access, Run, Source};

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
        let empty = |_| Block {
            rows: Vec::new(),
            predicates: Vec::new(),
            state: BlockState { shared: Vec::new(), values },
        };
        Self { invocation, blocks: (0..block_slots).map(empty).collect() }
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
        }
        for warp in 0..warps {
            slot.predicates[warp * kernel.predicates + Slot::TRUE.index()] = LaneMask::MAX;
        }
        let place = coordinates(block, invocation.grid);
        slot.state.values[BlockValue::Ctaid as usize..][..3].copy_from_slice(&place);
    }

    #[inline]
    fn advance(
        &mut self,
        device: &mut Memory,
        run: Run,
        access: &mut Access,
    ) -> Result<LaneMask, Error> {
        let (index, mask) = (run.warp, run.lanes);
        let (kernel, block) = (self.invocation.kernel, &mut self.blocks[run.block_slot]);
        let mut warp = Warp {
            registers: Registers {
                rows: &mut block.rows[index * kernel.rows..],
                predicates: &mut block.predicates[index * kernel.predicates..],
                constants: &kernel.constants,
            },
            spaces: Spaces { device, block: &mut block.state, access },
            invocation: self.invocation,
            index,
            clock: run.clock,
            fault: None,
        };
        let (first, last) = (*run.pcs.start(), *run.pcs.end());
        let mut lanes = mask;
        for op in &kernel.ops[first as usize..last as usize + 1] {
            lanes = mask & warp.registers.predicate(op.guard);
            op.handler.call(&mut warp, op, lanes);
        }
        match warp.fault {
            None => Ok(lanes),
            Some(fault) => Err(fault.report(&mut warp, last)),
        }
    }
}
