//! A function in single-assignment form: which write each read of a register sees.
//!
//! Every block merges every register that is live at its start, even from one predecessor, so that
//! there is a value to mark as stale wherever threads can reconverge.

use std::ops::{Index, Range};

use super::budget::{Budget, Exhausted};
use super::shape::Shape;
use crate::{BlockId, Liveness, Operand, RegId};

/// An index into [`Values::all`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ValueId(pub u32);

impl ValueId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Definition {
    /// What the register holds when the function starts.
    Entry,
    /// What it holds when the block starts.
    Merge,
    /// A result of the instruction of this index.
    Result(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub register: RegId,
    pub block: BlockId,
    pub definition: Definition,
}

/// The values of one instruction.
#[derive(Clone, Default)]
struct Step {
    guard: Option<ValueId>,
    /// In `operands`: one for each source, then under a guard what each result replaces.
    operands: Range<usize>,
    results: Range<u32>,
}

/// What one edge brings to the merges of a block, in their order.
struct Arrival {
    /// `None` for the function's caller.
    from: Option<BlockId>,
    values: Vec<ValueId>,
}

pub(super) struct Values {
    /// In the order of [`Shape::order`], but that entries and all merges come first.
    pub all: Vec<Value>,
    merges: Vec<Range<u32>>,
    arrivals: Vec<Vec<Arrival>>,
    steps: Vec<Step>,
    operands: Vec<Option<ValueId>>,
}

impl Values {
    pub fn new(shape: &Shape, budget: &Budget) -> Result<Self, Exhausted> {
        let (function, cfg) = (shape.function, &shape.cfg);
        budget.spend(function.registers.len() * cfg.blocks().len() / 128)?;
        let liveness = Liveness::new(function, cfg);
        let mut values = Self {
            all: Vec::new(),
            merges: vec![0..0; cfg.blocks().len()],
            arrivals: cfg.blocks().iter().map(|_| Vec::new()).collect(),
            steps: vec![Step::default(); function.body.len()],
            operands: Vec::new(),
        };
        let entry = BlockId(0);
        let given = values.define(liveness.live_in(entry).iter(), entry, Definition::Entry);
        values.arrivals[0].push(Arrival { from: None, values: given.map(ValueId).collect() });
        for &block in &shape.order {
            let merges = values.define(liveness.live_in(block).iter(), block, Definition::Merge);
            budget.spend(merges.len() * (3 + cfg[block].predecessors.len()))?;
            values.merges[block.index()] = merges;
        }

        let mut current = vec![ValueId(0); function.registers.len()];
        for &block in &shape.order {
            values.rename(shape, block, &mut current);
        }
        Ok(values)
    }

    fn define(
        &mut self,
        registers: impl Iterator<Item = RegId>,
        block: BlockId,
        definition: Definition,
    ) -> Range<u32> {
        let first = self.all.len() as u32;
        self.all.extend(registers.map(|register| Value { register, block, definition }));
        first..self.all.len() as u32
    }

    /// Walks a block with `current` as the value of each live register.
    fn rename(&mut self, shape: &Shape, block: BlockId, current: &mut [ValueId]) {
        for merge in self.merges(block) {
            current[self[merge].register.index()] = merge;
        }
        for index in shape.cfg[block].instructions.clone() {
            let instruction = &shape.function.body[index];
            let guard = instruction.guard.map(|guard| current[guard.register.index()]);
            let first = self.operands.len();
            self.operands.extend(instruction.sources.iter().map(|source| match source {
                Operand::Reg(register) | Operand::Not(register) => Some(current[register.index()]),
                _ => None,
            }));
            if guard.is_some() {
                self.operands.extend(instruction.writes().map(|old| Some(current[old.index()])));
            }
            let results = self.define(instruction.writes(), block, Definition::Result(index));
            for result in results.clone().map(ValueId) {
                current[self[result].register.index()] = result;
            }
            self.steps[index] = Step { guard, operands: first..self.operands.len(), results };
        }
        for &to in &shape.cfg[block].successors {
            let values = self.merges(to).map(|merge| current[self[merge].register.index()]);
            let arrival = Arrival { from: Some(block), values: values.collect() };
            self.arrivals[to.index()].push(arrival);
        }
    }

    pub fn merges(&self, block: BlockId) -> impl Iterator<Item = ValueId> + use<> {
        self.merges[block.index()].clone().map(ValueId)
    }

    /// What a merge merges, each with the block that it comes from.
    pub fn merged(&self, merge: ValueId) -> impl Iterator<Item = (Option<BlockId>, ValueId)> {
        let block = self[merge].block.index();
        let slot = (merge.0 - self.merges[block].start) as usize;
        self.arrivals[block].iter().map(move |arrival| (arrival.from, arrival.values[slot]))
    }

    pub fn guard(&self, instruction: usize) -> Option<ValueId> {
        self.steps[instruction].guard
    }

    /// One for each source, `None` if it is not a register. Under a guard, the values that the
    /// results replace follow.
    pub fn operands(&self, instruction: usize) -> &[Option<ValueId>] {
        &self.operands[self.steps[instruction].operands.clone()]
    }

    /// All that an instruction reads, its guard too.
    pub fn inputs(&self, instruction: usize) -> impl Iterator<Item = ValueId> {
        self.operands(instruction).iter().flatten().copied().chain(self.guard(instruction))
    }

    pub fn results(&self, instruction: usize) -> impl Iterator<Item = ValueId> + use<> {
        self.steps[instruction].results.clone().map(ValueId)
    }
}

impl Index<ValueId> for Values {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.all[id.index()]
    }
}
