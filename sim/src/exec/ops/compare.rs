//! Comparisons, logic on predicates, and selection.

use super::{bits, float, half};
use crate::exec::decode::Builder;
use crate::exec::ops::copies::copy_predicate;
use crate::exec::registers::PhysicalRegister;
use crate::exec::row::Row;
use crate::exec::simd::Code;
use crate::exec::simd::steps::Simd;
use crate::exec::warp::{Op, Warp};
use warpsim_isa::{BoolOp, Compare, FloatClass, IntOp, Type};

/// The modifiers that `setp` and `set` share.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub compare: Compare,
    pub ty: Type,
    pub ftz: bool,
    pub combine: Option<BoolOp>,
}

impl Condition {
    /// Compares the instruction's first two sources, or one `element` of pairs, into `dest`.
    fn test(self, builder: &mut Builder<'_>, dest: PhysicalRegister, element: usize) -> Option<()> {
        let Self { compare, ty, ftz, .. } = self;
        let sources = [0, 1].map(|index| builder.source(index, ty));
        if ty.is_half() {
            let [a, b] = sources.map(|source| half::widened(builder, source, ty, element, ftz));
            return comparison(builder, compare, Type::F64, dest, a, b);
        }
        let a = float::flushed(builder, sources[0], ty, ftz)?;
        let b = float::flushed(builder, sources[1], ty, ftz)?;
        comparison(builder, compare, ty, dest, a, b)
    }
}

pub(super) fn setp(builder: &mut Builder<'_>, condition: Condition) -> Option<()> {
    if condition.combine.is_none() && builder.dest_count() == 1 {
        let dest = builder.predicate_dest(0);
        return condition.test(builder, dest, 0);
    }
    let [holds, other] = PhysicalRegister::SCRATCH_PREDICATES;
    // A destination may be the predicate that both results are combined with.
    let source =
        condition.combine.map_or(PhysicalRegister::TRUE, |_| builder.source(2, Type::Pred));
    builder.emit(copy_predicate(), &[other], &[source]);
    let combine = combination(condition.combine.unwrap_or(BoolOp::And))?;
    for index in 0..builder.dest_count() {
        let is_own_test = index < condition.ty.elements();
        if is_own_test {
            condition.test(builder, holds, index)?;
        }
        if builder.dest_bits(index) != 0 {
            let dest = builder.predicate_dest(index);
            builder.emit(combine, &[dest], &[holds.negated_if(!is_own_test), other]);
        }
    }
    Some(())
}

pub(super) fn set(builder: &mut Builder<'_>, condition: Condition, to: Type) -> Option<()> {
    let ([holds, _], elements) = (PhysicalRegister::SCRATCH_PREDICATES, condition.ty.elements());
    let truth = match to.element() {
        Type::F32 => 1_f32.to_bits(),
        Type::F16 => 0x3C00,
        Type::BF16 => 0x3F80,
        _ => u32::MAX >> (16 * (elements - 1)),
    };
    let dest = builder.dest(0);
    let parts = match elements {
        1 => vec![dest],
        _ => vec![builder.temporary(Type::B32), builder.temporary(Type::B32)],
    };
    for (element, &part) in parts.iter().enumerate() {
        condition.test(builder, holds, element)?;
        if let Some(combine) = condition.combine {
            let other = builder.source(2, Type::Pred);
            builder.emit(combination(combine)?, &[holds], &[holds, other]);
        }
        let [yes, no] =
            [truth << (16 * element), 0].map(|it| builder.constant(it.into(), Type::B32));
        builder.emit(select(Type::B32), &[part], &[yes, no, holds]);
    }
    if elements == 2 {
        builder.emit(bits::code(IntOp::Or, Type::B32)?, &[dest], &parts);
    }
    Some(())
}

pub(super) fn lop3_test(builder: &mut Builder<'_>, table: u8, combine: BoolOp) -> Option<()> {
    let ([holds, _], result) = (PhysicalRegister::SCRATCH_PREDICATES, builder.dest(0));
    bits::lop3(builder, result, table);
    let (zero, other) = (builder.constant(0, Type::B32), builder.source(3, Type::Pred));
    comparison(builder, Compare::Ne, Type::B32, holds, result, zero)?;
    builder.emit(combination(combine)?, &[builder.predicate_dest(1)], &[holds, other]);
    Some(())
}

pub(super) fn selp(builder: &mut Builder<'_>, ty: Type) {
    let sources = [builder.source(0, ty), builder.source(1, ty), builder.source(2, Type::Pred)];
    let dest = builder.dest(0);
    builder.emit(select(ty), &[dest], &sources);
}

pub(super) fn slct(builder: &mut Builder<'_>, ty: Type, by: Type, ftz: bool) -> Option<()> {
    let [holds, _] = PhysicalRegister::SCRATCH_PREDICATES;
    let (selector, zero) = (builder.source(2, by), builder.constant(0, by));
    let selector = float::flushed(builder, selector, by, ftz)?;
    comparison(builder, Compare::Ge, by, holds, selector, zero)?;
    let (dest, sources) = (builder.dest(0), [builder.source(0, ty), builder.source(1, ty), holds]);
    builder.emit(select(ty), &[dest], &sources);
    Some(())
}

pub(super) fn testp(builder: &mut Builder<'_>, class: FloatClass, ty: Type) -> Option<()> {
    let code = match class {
        FloatClass::Finite => each_float!(ty, scalar!(|a: T| a.is_finite())),
        FloatClass::Infinite => each_float!(ty, scalar!(|a: T| a.is_infinite())),
        FloatClass::Number => each_float!(ty, scalar!(|a: T| !a.is_nan())),
        FloatClass::NotANumber => each_float!(ty, scalar!(|a: T| a.is_nan())),
        FloatClass::Normal => each_float!(ty, scalar!(|a: T| a.is_normal() || a == 0.0)),
        FloatClass::Subnormal => each_float!(ty, scalar!(|a: T| a.is_subnormal())),
        _ => return None,
    };
    let (dest, source) = (builder.predicate_dest(0), builder.source(0, ty));
    builder.emit(code, &[dest], &[source]);
    Some(())
}

pub(super) fn predicate_logic(builder: &mut Builder<'_>, op: IntOp) -> Option<()> {
    let (dest, sources) = (builder.predicate_dest(0), builder.sources(Type::Pred));
    let code = match op {
        IntOp::And => combination(BoolOp::And)?,
        IntOp::Or => combination(BoolOp::Or)?,
        IntOp::Xor => combination(BoolOp::Xor)?,
        IntOp::Not => copy_predicate(),
        _ => return None,
    };
    builder.emit(code, &[dest.negated_if(op == IntOp::Not)], &sources);
    Some(())
}

macro_rules! logic {
    (|$($name:ident),+| $value:expr) => {
        Code::scalar(|warp, op, lanes| {
            let [$($name,)+ ..] = op.sources;
            $(let $name = warp.registers.predicate($name);)+
            warp.registers.set_predicate(op.dests[0], lanes, $value);
        })
    };
}

fn combination(op: BoolOp) -> Option<Code> {
    Some(match op {
        BoolOp::And => logic!(|a, b| a & b),
        BoolOp::Or => logic!(|a, b| a | b),
        BoolOp::Xor => logic!(|a, b| a ^ b),
        _ => return None,
    })
}

/// Every comparison is one of five, with its sources swapped or its result negated.
pub(super) fn comparison(
    builder: &mut Builder<'_>,
    compare: Compare,
    ty: Type,
    dest: PhysicalRegister,
    a: PhysicalRegister,
    b: PhysicalRegister,
) -> Option<()> {
    use Compare::*;
    let (basic, sources, negated) = match (compare, ty.is_float()) {
        (Eq | Lt | Nan, _) | (Ne | Le, true) => (compare, [a, b], false),
        (Gt, _) => (Lt, [b, a], false),
        (Ge, true) => (Le, [b, a], false),
        (Ne, false) | (Neu, _) => (Eq, [a, b], true),
        (Ge, false) | (Geu, _) => (Lt, [a, b], true),
        (Le, false) | (Leu, _) => (Lt, [b, a], true),
        (Gtu, _) => (Le, [a, b], true),
        (Ltu, _) => (Le, [b, a], true),
        (Equ, _) => (Ne, [a, b], true),
        (Num, _) => (Nan, [a, b], true),
        _ => return None,
    };
    let code = match (basic, ty.is_float()) {
        (Eq, false) => each_integer!(ty, vector!(|a: T, b: T| a == b)),
        (Lt, false) => each_integer!(ty, vector!(|a: T, b: T| a < b)),
        (Eq, true) => each_float!(ty, vector!(|a: T, b: T| a == b)),
        (Lt, true) => each_float!(ty, vector!(|a: T, b: T| a < b)),
        (Le, _) => each_float!(ty, vector!(|a: T, b: T| a <= b)),
        (Ne, _) => each_float!(ty, vector!(|a: T, b: T| (a < b) | (a > b))),
        _ => each_float!(ty, vector!(|a: T, b: T| a.is_nan() | b.is_nan())),
    };
    builder.emit(code, &[dest.negated_if(negated)], &sources);
    Some(())
}

/// `d <- a, b, p`.
fn select(ty: Type) -> Code {
    #[inline(always)]
    fn rows<S: Simd>(warp: &Warp<'_>, op: &Op, word: usize) -> Row {
        let ([a, b, holds, _], registers) = (op.sources, &warp.registers);
        let holds = registers.predicate(holds);
        S::select(holds, registers.row(a.plus(word)), registers.row(b.plus(word)))
    }
    if ty.bits() == 64 {
        body!(|warp, op, lanes| {
            let (low, high) = (rows::<S>(warp, op, 0), rows::<S>(warp, op, 1));
            warp.registers.set_row::<S>(op.dests[0], lanes, &low);
            warp.registers.set_row::<S>(op.dests[0].plus(1), lanes, &high);
        })
    } else {
        body!(|warp, op, lanes| {
            let chosen = rows::<S>(warp, op, 0);
            warp.registers.set_row::<S>(op.dests[0], lanes, &chosen);
        })
    }
}
