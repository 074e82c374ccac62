//! Value numbering: which values are equal, or differ by a constant, in an exact run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::{Budget, Exhausted};
use super::shape::{Loop, Shape};
use super::values::{ValueId, Values};
use crate::{
    BlockId, Dest, Instruction, IntOp, Op, Operand, Parameter, Space, Special, Type, VarId,
};

/// A base plus a constant. Equal numbers stand for equal values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Number {
    pub base: Base,
    /// Sign-extended from the value's width.
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Zero,
    /// A variable's address in its own space.
    Variable(VarId),
    /// Its generic address.
    Generic(VarId),
    Special(Special),
    Function(crate::FuncId),
    /// The first value that was computed this way.
    Value(ValueId),
}

impl Number {
    fn of(value: ValueId) -> Self {
        Self { base: Base::Value(value), offset: 0 }
    }

    pub fn constant(self) -> Option<i64> {
        (self.base == Base::Zero).then_some(self.offset)
    }

    pub fn plus(self, constant: i64, ty: Type) -> Self {
        let unused = 64 - ty.bits();
        Self { offset: self.offset.wrapping_add(constant) << unused >> unused, ..self }
    }
}

/// The most that a value can depend on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dependence {
    /// Integer arithmetic on constants and the launch's arguments and sizes.
    Launch,
    /// On those and the thread's position.
    Position,
    /// Anything.
    Data,
}

/// An operation on numbers; the flag of each is `!`. Then the result's position and type.
type Expression = (Op, [Option<(Number, bool)>; 4], usize, Type);

pub(super) struct Numbers {
    numbers: Vec<Number>,
    /// For a value that is a base, its dependence and the last block that has a part in it.
    makings: Vec<(Dependence, BlockId)>,
}

impl Numbers {
    pub fn new(shape: &Shape, values: &Values, budget: &Budget) -> Result<Self, Exhausted> {
        let mut numbers = Self {
            numbers: (0..values.all.len() as u32).map(|id| Number::of(ValueId(id))).collect(),
            makings: values.all.iter().map(|value| (Dependence::Data, value.block)).collect(),
        };
        let mut known = FxHashMap::default();
        for &block in &shape.order {
            numbers.number_merges(shape, values, block, budget)?;
            for index in shape.cfg[block].instructions.clone() {
                numbers.number_results(shape, values, index, &mut known);
            }
        }
        Ok(numbers)
    }

    fn number_merges(
        &mut self,
        shape: &Shape,
        values: &Values,
        block: BlockId,
        budget: &Budget,
    ) -> Result<(), Exhausted> {
        if shape.is_tangled(block) {
            return Ok(());
        }
        let mut changing = FxHashSet::default();
        if let Some(index) = shape.loop_at(block) {
            for register in shape.written(&shape.loops[index].blocks) {
                budget.spend(1)?;
                changing.insert(register);
            }
        }
        for merge in values.merges(block).filter(|&id| !changing.contains(&values[id].register)) {
            let enters = |from: Option<_>| from.is_none_or(|from| !shape.goes_back(from, block));
            let entering = values.merged(merge).filter(|&(from, _)| enters(from));
            if let Some(number) = self.common(entering.map(|(_, value)| value)) {
                self.numbers[merge.index()] = number;
            }
        }
        Ok(())
    }

    fn number_results(
        &mut self,
        shape: &Shape,
        values: &Values,
        index: usize,
        known: &mut FxHashMap<Expression, ValueId>,
    ) {
        let instruction = &shape.function.body[index];
        if !is_pure(shape, instruction) {
            return;
        }
        let mut operands = [None; 4];
        let mut making = (Dependence::Launch, BlockId(0));
        for (position, source) in instruction.sources.iter().enumerate() {
            let number = self.operand(source, values.operands(index)[position]);
            operands[position] = Some((number, matches!(source, Operand::Not(_))));
            let (dependence, block) = self.making(number);
            let later = std::cmp::max_by_key(making.1, block, |&block| shape.rank(block));
            making = (making.0.max(dependence), later);
        }
        let dests = instruction.dests.iter().enumerate();
        let positions = dests.filter(|(_, dest)| matches!(dest, Dest::Reg(_))).map(|(at, _)| at);
        for (result, position) in values.results(index).zip(positions) {
            let ty = shape.function[values[result].register].ty;
            self.makings[result.index()] =
                if ty.is_float() { (Dependence::Data, making.1) } else { making };
            self.numbers[result.index()] = fold(instruction.op, operands).unwrap_or_else(|| {
                Number::of(*known.entry((instruction.op, operands, position, ty)).or_insert(result))
            });
        }
    }

    pub fn of(&self, value: ValueId) -> Number {
        self.numbers[value.index()]
    }

    /// The number of a source, which is `value` if it is a register. A `!` is ignored.
    pub fn operand(&self, source: &Operand, value: Option<ValueId>) -> Number {
        match (*source, value) {
            (Operand::Imm(bits), _) => Number { base: Base::Zero, offset: bits as i64 },
            (Operand::Var(variable, offset), _) => {
                Number { base: Base::Variable(variable), offset }
            }
            (Operand::Special(special), _) => Number { base: Base::Special(special), offset: 0 },
            (Operand::Function(id), _) => Number { base: Base::Function(id), offset: 0 },
            (Operand::Label(label), _) => Number { base: Base::Zero, offset: label.0.into() },
            (Operand::Reg(_) | Operand::Not(_), _) => {
                self.of(value.expect("registers have values"))
            }
        }
    }

    /// The number that all of these have, if they have the same.
    pub fn common(&self, mut values: impl Iterator<Item = ValueId>) -> Option<Number> {
        let first = self.of(values.next()?);
        values.all(|value| self.of(value) == first).then_some(first)
    }

    /// Whether it is a value of its own, which for a merge means that the path taken matters.
    pub fn is_new(&self, value: ValueId) -> bool {
        self.of(value) == Number::of(value)
    }

    pub fn dependence(&self, number: Number) -> Dependence {
        self.making(number).0
    }

    pub fn is_invariant(&self, number: Number, cycle: &Loop) -> bool {
        let (dependence, block) = self.making(number);
        dependence != Dependence::Data || !cycle.blocks.contains(&block)
    }

    fn making(&self, number: Number) -> (Dependence, BlockId) {
        match number.base {
            Base::Value(value) => self.makings[value.index()],
            Base::Special(Special::Ntid(_) | Special::Nctaid(_)) => {
                (Dependence::Launch, BlockId(0))
            }
            Base::Special(_) => (Dependence::Position, BlockId(0)),
            _ => (Dependence::Launch, BlockId(0)),
        }
    }
}

/// Whether its results depend on nothing but its sources.
fn is_pure(shape: &Shape, instruction: &Instruction) -> bool {
    let computes = instruction.is_pure() || argument_read(shape, instruction).is_some();
    computes && instruction.guard.is_none()
}

/// Which argument of the kernel an `ld.param` reads.
pub(super) fn argument_read(shape: &Shape, instruction: &Instruction) -> Option<usize> {
    match (instruction.op, instruction.sources.first()) {
        (Op::Load(access), Some(&Operand::Var(variable, _)))
            if shape.function.is_kernel && access.space == Some(Space::Param) =>
        {
            shape.function.params.iter().position(|&param| param == Parameter::Var(variable))
        }
        _ => None,
    }
}

/// The result of a copy, or of adding a constant.
fn fold(op: Op, operands: [Option<(Number, bool)>; 4]) -> Option<Number> {
    let [Some((a, false)), b, ..] = operands else { return None };
    match (op, b.map(|(b, _)| b)) {
        (Op::Mov { ty }, _) if !matches!(a.base, Base::Special(_)) => Some(a.plus(0, ty)),
        (Op::Int { op: IntOp::Add, ty }, Some(b)) => match (a.constant(), b.constant()) {
            (_, Some(b)) => Some(a.plus(b, ty)),
            (Some(a), _) => Some(b.plus(a, ty)),
            _ => None,
        },
        (Op::Int { op: IntOp::Sub, ty }, Some(b)) => Some(a.plus(b.constant()?.wrapping_neg(), ty)),
        (Op::Cvta { to_generic, .. }, _) => match a.base {
            Base::Variable(id) if to_generic => Some(Number { base: Base::Generic(id), ..a }),
            Base::Generic(id) if !to_generic => Some(Number { base: Base::Variable(id), ..a }),
            _ => None,
        },
        _ => None,
    }
}
