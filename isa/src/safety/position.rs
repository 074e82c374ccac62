//! Tests of nothing but a thread's position and the launch's arguments.

use rustc_hash::FxHashSet;

use super::budget::{Budget, Exhausted};
use super::code::Code;
use super::numbers::Dependence;
use super::values::{Definition, ValueId};
use crate::BlockId;

impl Code<'_> {
    pub fn follows_from_position(&self, value: ValueId) -> bool {
        self.numbers.dependence(self.numbers.of(value)) <= Dependence::Position
    }

    /// The same, but it may also follow from the rounds of the loops around `block`, as the end of a
    /// grid-stride loop does.
    pub fn follows_from_rounds(
        &self,
        value: ValueId,
        block: BlockId,
        budget: &Budget,
    ) -> Result<bool, Exhausted> {
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        let surrounds = |header| {
            self.shape
                .loop_at(header)
                .is_some_and(|at| self.shape.loops[at].blocks.contains(&block))
        };
        while let Some(value) = pending.pop() {
            budget.spend(1)?;
            if self.follows_from_position(value) || !seen.insert(value) {
                continue;
            }
            let is_float = self.shape.function[self.values[value].register].ty.is_float();
            match self.values[value].definition {
                Definition::Result(index) if !is_float && self.instruction(index).is_pure() => {
                    pending.extend(self.values.inputs(index));
                }
                Definition::Merge
                    if !self.numbers.is_new(value) || surrounds(self.values[value].block) =>
                {
                    pending.extend(self.values.merged(value).map(|(_, value)| value));
                }
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}
