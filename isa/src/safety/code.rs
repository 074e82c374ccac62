//! A function with all that is known of its exact runs.

use super::budget::{Budget, Exhausted};
use super::memory::Memory;
use super::numbers::{Number, Numbers};
use super::origins::Origins;
use super::shape::Shape;
use super::site::{Allocation, Place};
use super::values::Values;
use crate::{FuncId, Instruction, Module, Op, Space};

pub(super) struct Code<'a> {
    pub module: &'a Module,
    pub id: FuncId,
    pub shape: Shape<'a>,
    pub values: Values,
    pub numbers: Numbers,
    origins: Origins,
}

impl<'a> Code<'a> {
    pub fn new(
        module: &'a Module,
        id: FuncId,
        memory: &Memory,
        budget: &Budget,
    ) -> Result<Self, Exhausted> {
        let shape = Shape::new(&module[id], budget)?;
        let values = Values::new(&shape, budget)?;
        let numbers = Numbers::new(&shape, &values, budget)?;
        let origins = Origins::new(&shape, &values, |index| memory.is_buffer(id, index), budget)?;
        Ok(Self { module, id, shape, values, numbers, origins })
    }

    pub fn instruction(&self, index: usize) -> &'a Instruction {
        &self.shape.function.body[index]
    }

    pub fn place(&self, instruction: usize) -> Place {
        Place { function: self.id, instruction, line: self.instruction(instruction).line }
    }

    /// The number of one of an instruction's sources.
    pub fn source(&self, instruction: usize, position: usize) -> Number {
        let source = &self.instruction(instruction).sources[position];
        self.numbers.operand(source, self.values.operands(instruction)[position])
    }

    /// For each block, whether a thread at its start may yet read its local memory.
    pub fn reads_local(&self) -> Vec<bool> {
        let cfg = &self.shape.cfg;
        let reads = |index| match self.instruction(index).op {
            Op::Load(access) | Op::Atomic { access, .. } => {
                matches!(access.space, None | Some(Space::Local))
            }
            op => matches!(op, Op::Call { .. }),
        };
        let mut pending = self.shape.order.clone();
        pending.retain(|&block| cfg[block].instructions.clone().any(reads));
        // The caller of a device function may.
        let mut reads_local = vec![!self.shape.function.is_kernel; cfg.blocks().len()];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reads_local[block.index()], true) {
                pending.extend(&cfg[block].predecessors);
            }
        }
        reads_local
    }

    /// What a load, store or atomic accesses.
    pub fn allocation(&self, instruction: usize) -> Allocation {
        let base = &self.instruction(instruction).sources[0];
        self.origins.allocation(base, self.values.operands(instruction)[0])
    }
}
