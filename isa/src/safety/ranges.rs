//! Addresses that stay inside a variable whatever goes wrong, such as that of `table[i & 15]`.
//!
//! Only the basic block of the access is looked at. A thread that makes the access has run all of
//! that block before it, so no register that the block computes can be stale.

use super::code::Code;
use super::numbers::Base;
use super::values::{Definition, ValueId};
use crate::{Access, IntOp, Op, Operand, Product, Space, Type};

/// How many instructions lie at most between an index and its access.
const DEPTH: usize = 8;

/// A base plus a multiple of `step` from `low` to `high`.
#[derive(Clone, Copy)]
struct Range {
    base: Base,
    low: i128,
    high: i128,
    /// A power of two.
    step: i128,
}

impl Range {
    fn between(low: i128, high: i128) -> Self {
        Self { base: Base::Zero, low, high, step: 1 }
    }

    fn at(base: Base, offset: i128) -> Self {
        Self { base, low: offset, high: offset, step: 1 << offset.trailing_zeros().min(32) }
    }

    fn of_type(ty: Type) -> Self {
        let low = if ty.is_signed() { -(1 << (ty.bits() - 1)) } else { 0 };
        Self::between(low, low + (1 << ty.bits()) - 1)
    }

    /// What its bits stand for when they are read as a `ty`.
    fn read_as(self, ty: Type) -> Self {
        let all = Self::of_type(ty);
        if self.base == Base::Zero && all.low <= self.low && self.high <= all.high {
            self
        } else {
            all
        }
    }

    fn constant(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    fn plus(self, other: Self) -> Option<Self> {
        let ((Base::Zero, base) | (base, Base::Zero)) = (self.base, other.base) else {
            return None;
        };
        let (low, high) = (self.low.checked_add(other.low)?, self.high.checked_add(other.high)?);
        Some(Self { base, low, high, step: self.step.min(other.step) })
    }

    fn times(self, factor: i128) -> Option<Self> {
        let (a, b) = (self.low.checked_mul(factor)?, self.high.checked_mul(factor)?);
        let step = (self.step << factor.trailing_zeros().min(32)).min(1 << 32);
        Some(Self { base: Base::Zero, low: a.min(b), high: a.max(b), step })
    }
}

impl Code<'_> {
    /// If the address of an access is aligned and inside a variable: the values on which that relies.
    /// They hold the variable's own address.
    pub fn proof_of_bounds(
        &self,
        index: usize,
        access: Access,
        writes: bool,
    ) -> Option<Vec<ValueId>> {
        let mut relied_on = Vec::new();
        let mut address = self.range(index, 0, DEPTH, &mut relied_on)?;
        address = address.plus(Range::at(Base::Zero, access.offset.into()))?;
        let is_named = matches!(self.instruction(index).sources[0], Operand::Var(..));
        let variable = match (address.base, access.space) {
            (Base::Variable(id), None) if is_named => &self.module[id],
            (Base::Variable(id), Some(space)) if self.module[id].space == space => &self.module[id],
            (Base::Generic(id), None) => &self.module[id],
            _ => return None,
        };
        let bytes = i128::from(access.bytes());
        let is_aligned = address.step.min(variable.align.into()) >= bytes;
        let fits = address.low >= 0 && address.high <= i128::from(variable.bytes) - bytes;
        (is_aligned && fits && !(writes && variable.space == Space::Const)).then_some(relied_on)
    }

    /// Of a source of an instruction. It is right but for a multiple of 2 to the power of its width.
    fn range(
        &self,
        index: usize,
        position: usize,
        depth: usize,
        relied_on: &mut Vec<ValueId>,
    ) -> Option<Range> {
        let number = self.source(index, position);
        let value = self.values.operands(index)[position];
        match (number.base, value) {
            (Base::Variable(_) | Base::Generic(_), _) | (Base::Zero, None) => {
                relied_on.extend(value);
                Some(Range::at(number.base, number.offset.into()))
            }
            _ => match self.values[value?].definition {
                Definition::Result(index) => self.computed(index, depth.checked_sub(1)?, relied_on),
                _ => None,
            },
        }
    }

    fn computed(&self, index: usize, depth: usize, relied_on: &mut Vec<ValueId>) -> Option<Range> {
        let instruction = self.instruction(index);
        if instruction.guard.is_some() || instruction.dests.len() != 1 {
            return None;
        }
        let sources =
            (0..instruction.sources.len()).map(|at| self.range(index, at, depth, relied_on));
        let sources = Vec::from_iter(sources);
        let read = |at: usize, ty| sources[at].map_or(Range::of_type(ty), |it| it.read_as(ty));
        match instruction.op {
            Op::Load(Access { ty: ty @ (Type::U8 | Type::U16), .. }) => Some(Range::of_type(ty)),
            Op::Mov { .. } if sources.len() == 1 => sources[0],
            Op::Cvt { to, from, .. } if !to.is_float() && !from.is_float() => {
                Some(read(0, from).read_as(to))
            }
            Op::Int { op: IntOp::Add, .. } => sources[0]?.plus(sources[1]?),
            Op::Int { op, ty } if sources.len() >= 2 && ty != Type::Pred => {
                let (a, b) = (read(0, ty), read(1, ty));
                let shift = || sources[1]?.constant().filter(|it| (0..32).contains(it));
                match op {
                    IntOp::Mul(Product::Low | Product::Wide) => a.times(b.constant()?),
                    IntOp::Mad(Product::Low | Product::Wide) => {
                        a.times(b.constant()?)?.plus(sources[2]?)
                    }
                    IntOp::Shl => a.times(1 << shift()?),
                    IntOp::Shr => Some(Range::between(a.low >> shift()?, a.high >> shift()?)),
                    IntOp::Min => Some(Range::between(a.low.min(b.low), a.high.min(b.high))),
                    IntOp::Max => Some(Range::between(a.low.max(b.low), a.high.max(b.high))),
                    IntOp::Rem if a.low >= 0 && b.low > 0 => Some(Range::between(0, b.high - 1)),
                    IntOp::And => Some(Range {
                        step: a.step.max(b.step),
                        ..Range::between(0, a.high.min(b.high))
                    }),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
