//! Liveness: the registers whose values a thread may still read.

use std::collections::BinaryHeap;

use bitvec::vec::BitVec;

use super::{BlockId, Cfg};
use crate::{Function, Instruction, Parameter, RegId};

/// A set of the registers of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterSet(BitVec);

impl RegisterSet {
    fn empty(function: &Function) -> Self {
        Self(BitVec::repeat(false, function.registers.len()))
    }

    /// Whether it holds `register`.
    pub fn contains(&self, register: RegId) -> bool {
        self.0[register.index()]
    }

    /// Its registers, in order.
    pub fn iter(&self) -> impl Iterator<Item = RegId> + '_ {
        self.0.iter_ones().map(|index| RegId(index as u32))
    }

    fn add_all(&mut self, other: &Self) {
        for (word, other) in self.0.as_raw_mut_slice().iter_mut().zip(other.0.as_raw_slice()) {
            *word |= other;
        }
    }

    /// From what is live after `instruction` to what is live before it.
    fn step_back(&mut self, instruction: &Instruction) {
        match instruction.guard {
            // The old value survives in a thread whose guard fails.
            Some(guard) => self.0.set(guard.register.index(), true),
            None => instruction.writes().for_each(|register| self.0.set(register.index(), false)),
        }
        instruction.reads().for_each(|register| self.0.set(register.index(), true));
    }
}

/// The live registers at each point of a function, for one thread.
///
/// A guarded write does not end a value's life. A function's `.reg` results are live at its exit.
/// A register that may be read before it is written is live at the entry.
#[derive(Clone, Debug)]
pub struct Liveness<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    live_in: Vec<RegisterSet>,
}

impl<'a> Liveness<'a> {
    /// Solves it for `function`, whose graph is `cfg`.
    pub fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let mut live_in = vec![RegisterSet::empty(function); cfg.blocks().len()];
        for result in &function.results {
            if let Parameter::Reg(register) = result {
                live_in[cfg.exit().index()].0.set(register.index(), true);
            }
        }
        let mut liveness = Self { function, cfg, live_in };

        // The last block first, so that code without loops takes one visit a block.
        let mut pending: BinaryHeap<_> = (0..cfg.exit().0).map(BlockId).collect();
        let mut is_pending = vec![true; pending.len()];
        while let Some(block) = pending.pop() {
            is_pending[block.index()] = false;
            let live = liveness.walk_back(block, |_, _| {});
            if live.0.as_raw_slice() != liveness.live_in(block).0.as_raw_slice() {
                liveness.live_in[block.index()] = live;
                for &predecessor in &cfg[block].predecessors {
                    if !std::mem::replace(&mut is_pending[predecessor.index()], true) {
                        pending.push(predecessor);
                    }
                }
            }
        }
        liveness
    }

    /// What is live before the block's first instruction.
    pub fn live_in(&self, block: BlockId) -> &RegisterSet {
        &self.live_in[block.index()]
    }

    /// What is live after the block's last instruction.
    pub fn live_out(&self, block: BlockId) -> RegisterSet {
        let mut live = RegisterSet::empty(self.function);
        for &successor in &self.cfg[block].successors {
            live.add_all(self.live_in(successor));
        }
        live
    }

    /// Visits the block's instructions from last to first, each by its index and with what is live
    /// after it. Returns what is live before the first.
    pub fn walk_back(
        &self,
        block: BlockId,
        mut visit: impl FnMut(usize, &RegisterSet),
    ) -> RegisterSet {
        if block == self.cfg.exit() {
            return self.live_in(block).clone();
        }
        let mut live = self.live_out(block);
        for index in self.cfg[block].instructions.clone().rev() {
            visit(index, &live);
            live.step_back(&self.function.body[index]);
        }
        live
    }
}
