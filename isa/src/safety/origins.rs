//! Which allocation each pointer was derived from.

use super::budget::{Budget, Exhausted};
use super::numbers::argument_read;
use super::shape::Shape;
use super::site::Allocation;
use super::values::{Definition, ValueId, Values};
use crate::{IntOp, Op, Operand, Parameter};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Not a pointer.
    Plain,
    /// From memory or a caller: an offset if a pointer is added to it, else a pointer to anywhere.
    Opaque,
    Pointer(Allocation),
}

const ANYWHERE: Origin = Origin::Pointer(Allocation::Unknown);

impl Origin {
    /// Of a value that is one or the other.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Plain, only) | (only, Self::Plain) => only,
            _ if self == other => self,
            _ => ANYWHERE,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Pointer(_), Self::Pointer(_)) => ANYWHERE,
            (pointer @ Self::Pointer(_), _) | (_, pointer @ Self::Pointer(_)) => pointer,
            _ => self.or(other),
        }
    }

    /// After arithmetic that does not keep a pointer in its allocation.
    fn scrambled(self) -> Self {
        if matches!(self, Self::Pointer(_)) { ANYWHERE } else { self }
    }
}

pub(super) struct Origins(Vec<Origin>);

impl Origins {
    /// `is_buffer` says which arguments of a kernel can be pointers to buffers.
    pub fn new(
        shape: &Shape,
        values: &Values,
        is_buffer: impl Fn(usize) -> bool,
        budget: &Budget,
    ) -> Result<Self, Exhausted> {
        let mut origins = Self(vec![Origin::Plain; values.all.len()]);
        let entries = values.all.iter().take_while(|value| value.definition == Definition::Entry);
        for (origin, value) in origins.0.iter_mut().zip(entries) {
            if shape.function.params.contains(&Parameter::Reg(value.register)) {
                *origin = Origin::Opaque;
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            budget.spend(values.all.len() / 4)?;
            for &block in &shape.order {
                for merge in values.merges(block) {
                    for (_, value) in values.merged(merge) {
                        changed |= origins.widen(merge, origins.0[value.index()]);
                    }
                }
                for index in shape.cfg[block].instructions.clone() {
                    let origin = origins.computed(shape, values, index, &is_buffer);
                    for result in values.results(index) {
                        changed |= origins.widen(result, origin);
                    }
                }
            }
        }
        Ok(origins)
    }

    fn widen(&mut self, value: ValueId, by: Origin) -> bool {
        let origin = &mut self.0[value.index()];
        std::mem::replace(origin, origin.or(by)) != *origin
    }

    fn computed(
        &self,
        shape: &Shape,
        values: &Values,
        index: usize,
        is_buffer: impl Fn(usize) -> bool,
    ) -> Origin {
        let (instruction, operands) = (&shape.function.body[index], values.operands(index));
        let source = |at: usize| self.operand(&instruction.sources[at], operands[at]);
        let origin = match instruction.op {
            Op::Mov { .. } | Op::Cvt { .. } | Op::Cvta { .. } => source(0),
            Op::Selp { .. } | Op::Slct { .. } => source(0).or(source(1)),
            Op::Int { op: IntOp::Add, .. } => source(0).plus(source(1)),
            Op::Int { op: IntOp::Sub, .. } => source(0).plus(source(1).scrambled()),
            Op::Int { op: IntOp::Mad(_), .. } => {
                source(0).or(source(1)).scrambled().plus(source(2))
            }
            Op::Setp { .. } | Op::Set { .. } => Origin::Plain,
            Op::Load(access) => match argument_read(shape, instruction) {
                Some(at) if access.ty.bits() == 64 && access.offset == 0 && is_buffer(at) => {
                    Origin::Pointer(Allocation::Argument(at))
                }
                _ => Origin::Opaque,
            },
            Op::Atomic { .. } | Op::Mbarrier { .. } | Op::Call { .. } | Op::Texture(_) => {
                Origin::Opaque
            }
            _ => (0..instruction.sources.len())
                .map(source)
                .fold(Origin::Plain, Origin::or)
                .scrambled(),
        };
        let replaced = operands[instruction.sources.len()..].iter().flatten();
        replaced.fold(origin, |origin, old| origin.or(self.0[old.index()]))
    }

    fn operand(&self, source: &Operand, value: Option<ValueId>) -> Origin {
        match (source, value) {
            (&Operand::Var(variable, _), _) => Origin::Pointer(Allocation::Variable(variable)),
            (_, Some(value)) => self.0[value.index()],
            _ => Origin::Plain,
        }
    }

    /// What the base of an access points into.
    pub fn allocation(&self, base: &Operand, value: Option<ValueId>) -> Allocation {
        match self.operand(base, value) {
            Origin::Pointer(allocation) => allocation,
            Origin::Plain | Origin::Opaque => Allocation::Unknown,
        }
    }
}
