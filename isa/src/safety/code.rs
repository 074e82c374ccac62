//! A function with all that is known of its exact runs.

use super::budget::{Budget, Exhausted};
use super::memory::Memory;
use super::numbers::{Number, Numbers};
use super::origins::Origins;
use super::shape::Shape;
use super::site::{Allocation, Place};
use super::values::Values;
use crate::{FuncId, Instruction, Module};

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

    /// What a load, store or atomic accesses.
    pub fn allocation(&self, instruction: usize) -> Allocation {
        let base = &self.instruction(instruction).sources[0];
        self.origins.allocation(base, self.values.operands(instruction)[0])
    }
}
