//! The code that keeps a load, store or atomic within its allocation.

use std::collections::HashMap;

use warpsim_isa::safety::{Allocation, Place};
use warpsim_isa::{
    Access, BoolOp, Compare, Guard, IntOp, Module, Op, Operand, Parameter, Space, Type, VarId,
};

use super::bounds::Bound;
use crate::emit::Emitter;
use crate::patch::{Patch, Point};

/// The start of an allocation, in the form of an access's address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Base {
    /// The allocation itself, or the parameter that points to it.
    variable: VarId,
    home: Space,
    is_generic: bool,
    ty: Type,
}

/// What a function has computed at its start: each is a base or a size, less some bytes.
pub type Bases = HashMap<(Base, u64), Operand>;

pub struct Clamp {
    pub place: Place,
    access: Access,
    base: Base,
    size: Size,
}

/// The bytes of an allocation.
#[derive(Clone, Copy)]
pub enum Size {
    Known(u64),
    /// Each launch is to give those of this argument.
    OfArgument(usize),
    /// It gives them in this parameter.
    Parameter(VarId),
}

impl Clamp {
    /// `None` if the bounds are not known. `size_of` gives those of the kernel's arguments.
    pub fn new(
        module: &Module,
        place: Place,
        allocation: Allocation,
        size_of: impl Fn(usize) -> Option<Size>,
    ) -> Option<Self> {
        let function = &module[place.function];
        let instruction = &function.body[place.instruction];
        let (
            Op::Load(access) | Op::Store(access) | Op::Atomic { access, .. },
            Operand::Reg(address),
        ) = (instruction.op, instruction.sources[0])
        else {
            return None;
        };
        let (variable, space, size) = match allocation {
            Allocation::Variable(id) if module[id].align >= access.bytes() => {
                (id, module[id].space, Size::Known(module[id].bytes))
            }
            Allocation::Argument(index) => match function.params[index] {
                Parameter::Var(id) => (id, Space::Global, size_of(index)?),
                Parameter::Reg(_) => return None,
            },
            _ => return None,
        };
        let is_wide = function[address].ty.bits() == 64;
        let is_offset = matches!(access.space, Some(Space::Shared | Space::Local | Space::Const));
        let fits = access.space.is_none_or(|it| it == space) && (is_wide || is_offset);
        let ty = if is_wide { Type::U64 } else { Type::U32 };
        let base =
            Base { variable, home: module[variable].space, is_generic: access.space.is_none(), ty };
        let is_too_small = matches!(size, Size::Known(bytes) if bytes < access.bytes().into());
        (fits && !is_too_small).then_some(Self { place, access, base, size })
    }

    /// Gives its kernel the parameters that it needs.
    pub fn with_parameters(mut self, module: &mut Module) -> Self {
        if let Size::OfArgument(index) = self.size {
            let [start, bytes] = [Bound::Start(index), Bound::Bytes(index)]
                .map(|bound| bound.parameter(module, self.place.function, self.base.variable));
            (self.base.variable, self.size) = (start, Size::Parameter(bytes));
        }
        self
    }

    /// The greatest offset at which the access fits.
    fn last(&self, patch: &mut Patch, bases: &mut Bases) -> Operand {
        let width = u64::from(self.access.bytes());
        let variable = match self.size {
            Size::Known(bytes) => return Operand::Imm(bytes - width),
            Size::Parameter(variable) => variable,
            Size::OfArgument(_) => unreachable!("it has been given its parameters"),
        };
        let bytes = Base { variable, is_generic: true, ..self.base };
        *bases.entry((bytes, width)).or_insert_with(|| {
            let bytes = bytes.compute(patch.at(Point::Start));
            let mut code = patch.at(Point::Start);
            let bytes = code.int("last", IntOp::Max, Type::U64, &[bytes, Operand::Imm(width)]);
            code.int("last", IntOp::Sub, Type::U64, &[bytes, Operand::Imm(width)])
        })
    }

    pub fn write(&self, patch: &mut Patch, bases: &mut Bases) {
        let (index, ty, mut access) = (self.place.instruction, self.base.ty, self.access);
        let base = *bases
            .entry((self.base, 0))
            .or_insert_with(|| self.base.compute(patch.at(Point::Start)));
        let (address, last) = (patch.function.body[index].sources[0], self.last(patch, bases));
        let constant = |value: i64| Operand::Imm(value as u64 & (u64::MAX >> (64 - ty.bits())));

        let mut code = patch.at(Point::Before(index));
        let mut offset = code.int("offset", IntOp::Sub, ty, &[address, base]);
        if access.offset != 0 {
            offset = code.int("offset", IntOp::Add, ty, &[offset, constant(access.offset)]);
        }
        let wanted = offset;
        offset = code.int("offset", IntOp::Min, ty, &[offset, last]);
        if access.bytes() > 1 {
            let bits = if ty == Type::U64 { Type::B64 } else { Type::B32 };
            offset = code.int(
                "offset",
                IntOp::And,
                bits,
                &[offset, constant(-i64::from(access.bytes()))],
            );
        }
        // A write is dropped, since at another address it would spoil a right value.
        let instruction = &code.function.body[index];
        if !matches!(instruction.op, Op::Load(_)) {
            let guard = instruction.guard.map(|it| {
                if it.negated { Operand::Not(it.register) } else { Operand::Reg(it.register) }
            });
            let test = Op::Setp {
                compare: Compare::Eq,
                ty,
                ftz: false,
                combine: guard.map(|_| BoolOp::And),
            };
            let register = code.compute(
                "inside",
                Type::Pred,
                test,
                &Vec::from_iter([offset, wanted].into_iter().chain(guard)),
            );
            patch.function.body[index].guard = Some(Guard { register, negated: false });
            return;
        }
        let clamped = code.int("clamped", IntOp::Add, ty, &[base, offset]);

        access.offset = 0;
        let load = &mut patch.function.body[index];
        (load.op, load.sources[0]) = (Op::Load(access), clamped);
    }
}

impl Base {
    fn compute(self, mut code: Emitter) -> Operand {
        let (ty, variable) = (self.ty, Operand::Var(self.variable, 0));
        let mut step = |op, source| Operand::Reg(code.compute("base", ty, op, &[source]));
        let cvta = |space, to_generic| Op::Cvta { space, to_generic, ty };
        let argument = Op::Load(Access::new(Some(Space::Param), ty));
        match (self.home, self.is_generic) {
            (Space::Param, true) => step(argument, variable),
            (Space::Param, false) => {
                let generic = step(argument, variable);
                step(cvta(Space::Global, false), generic)
            }
            (space, true) => step(cvta(space, true), variable),
            (_, false) => step(Op::Mov { ty }, variable),
        }
    }
}
