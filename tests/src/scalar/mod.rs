//! What an instruction computes for one thread, written for clarity.
//!
//! A value is the low bits of a `u64`, with zeros above its type's width.

mod compare;
mod exact;
mod float;
mod half;
mod integer;
mod video;

use warpsim_isa::{BoolOp, Compare, FloatMode, FloatOp, IntOp, Op, Rounding, Type};

use compare::holds;
pub use float::{from_f64, to_f64};
pub use integer::{number, wrap};

/// The results of an operation that needs only its sources' values, in the order of its
/// destinations, of which there are `dests`. `None` where PTX leaves them unspecified.
///
/// Approximate operations give the exact result; see [`is_acceptable`].
pub fn evaluate(op: Op, sources: &[u64], dests: usize) -> Option<[u64; 4]> {
    let [a, b, c, d] = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(0));
    let result = match op {
        Op::Int { op, ty } => integer::arithmetic(op, ty, [a, b, c, d])?,
        Op::Lop3Test { table, combine } => {
            let result = integer::arithmetic(IntOp::Lop3(table), Type::B32, [a, b, c, d])?;
            return Some([result, combined(Some(combine), result != 0, d).into(), 0, 0]);
        }
        Op::Video(video) => video::evaluate(video, a, b, c),
        Op::Float { op, ty, mode } if ty.is_half() => half::arithmetic(op, ty, mode, [a, b, c]),
        Op::Float { op, ty, mode } => float::arithmetic(op, ty, mode, [a, b, c])?,
        Op::Setp { compare, ty, ftz, combine } => {
            let holds = |shift| holds(compare, ty.element(), ftz, a >> shift, b >> shift);
            let second = if ty.elements() == 2 { holds(16) } else { !holds(0) };
            let [p, q] = [holds(0), second].map(|holds| combined(combine, holds, c).into());
            return Some([p, q, 0, 0]);
        }
        Op::Set { compare, to, ty, ftz, combine } => {
            let truth = match ty.elements() {
                _ if to.is_float() => from_f64(1.0, to.element()),
                1 => wrap(-1, to),
                _ => 0xffff,
            };
            let holds = |shift| holds(compare, ty.element(), ftz, a >> shift, b >> shift);
            let shifts = [0, 16].into_iter().take(ty.elements());
            shifts.filter(|&shift| combined(combine, holds(shift), c)).map(|at| truth << at).sum()
        }
        Op::Selp { .. } => [b, a][c as usize],
        Op::Slct { by, ftz, .. } => [b, a][usize::from(holds(Compare::Ge, by, ftz, c, 0))],
        Op::Testp { class, ty } => float::is_in_class(class, ty, a).into(),
        Op::Mov { ty } => wrap(a.into(), ty),
        Op::Pack { ty } => {
            let width = ty.bits() as usize / sources.len();
            sources.iter().enumerate().map(|(index, part)| part << (index * width)).sum()
        }
        Op::Unpack { ty } => {
            let width = ty.bits() as usize / dests;
            let part = |index| (u128::from(a) >> (index * width)) as u64 & ((1 << width) - 1);
            return Some(std::array::from_fn(part));
        }
        Op::MovVector { .. } => return Some([a, b, c, d]),
        Op::CvtPack { bits, signed } => {
            let (count, lowest) = (1 << bits, if signed { -(1 << bits) / 2 } else { 0 });
            let field =
                |it| number(it, Type::S32).clamp(lowest, lowest + count - 1).rem_euclid(count);
            wrap((i128::from(c) * count + field(a)) * count + field(b), Type::B32)
        }
        Op::Cvt { to, from, mode } if to.elements() == 2 => {
            convert(to.element(), from, mode, a) << 16 | convert(to.element(), from, mode, b)
        }
        Op::Cvt { to, from, mode } => convert(to, from, mode, a),
        _ => panic!("{op:?} is not a function of its sources"),
    };
    Some([result, 0, 0, 0])
}

/// The result of `ld` or `cvt` in a register that may be wider than its type.
pub fn extend(value: u64, ty: Type, register: Type) -> u64 {
    wrap(number(value, ty), register)
}

/// Whether PTX allows `got` where [`evaluate`] gives `exact`: any NaN for a NaN, and for an
/// approximate operation, the error that the ISA states.
pub fn is_acceptable(op: Op, got: u64, exact: u64) -> bool {
    let (ty, approximation) = match op {
        _ if got == exact => return true,
        Op::Float { op: FloatOp::Copysign, .. } => return false,
        Op::Float { ty, .. } | Op::Cvt { to: ty, .. } if ty.is_half() || ty == Type::TF32 => {
            return false;
        }
        Op::Float { op, ty, mode } => {
            let is_approximate = matches!(mode.rounding, Some(Rounding::Approx | Rounding::Full));
            (ty, is_approximate.then_some((op, mode.ftz)))
        }
        Op::Cvt { to, .. } if to.is_float() => (to, None),
        _ => return false,
    };
    let (got, exact) = (to_f64(got, ty), to_f64(exact, ty));
    if exact.is_nan() {
        return got.is_nan();
    }
    let Some((op, ftz)) = approximation else { return false };
    if exact.is_infinite() || exact == 0.0 && got == 0.0 {
        return false;
    }
    let allowed = match op {
        FloatOp::Sin | FloatOp::Cos => 2f64.powf(-14.7),
        FloatOp::Lg2 => exact.abs().max(1.0) * 2f64.powi(-22),
        // These have only the upper word of an f64.
        _ if ty == Type::F64 && ftz => exact.abs() * 2f64.powi(-19),
        _ => exact.abs() * 2f64.powi(-22),
    };
    let least = to_f64(if ftz && ty == Type::F32 { 1 << 23 } else { 2 }, ty);
    (got - exact).abs() <= allowed.max(least)
}

fn combined(combine: Option<BoolOp>, holds: bool, predicate: u64) -> bool {
    match combine {
        None => holds,
        Some(BoolOp::And) => holds & (predicate == 1),
        Some(BoolOp::Or) => holds | (predicate == 1),
        Some(BoolOp::Xor) => holds ^ (predicate == 1),
        Some(other) => panic!("no model of {other:?}"),
    }
}

fn convert(to: Type, from: Type, mode: FloatMode, bits: u64) -> u64 {
    let mut rounding = mode;
    rounding.ftz = false;
    let is_small = to.is_half() || to == Type::TF32;
    match (to.is_float(), from.is_float()) {
        (_, true) if is_small => half::encode(float::whole(bits, from, mode), to, rounding),
        (_, false) if is_small => {
            let exact = number(bits, from);
            half::encode_near(exact as f64, to, rounding, |other| exact.cmp(&(other as i128)))
        }
        (false, false) if mode.saturate => integer::clamp(number(bits, from), to),
        (false, false) => wrap(number(bits, from), to),
        (true, false) => float::from_integer(number(bits, from), to, mode),
        (true, true) => float::resize(bits, from, to, mode),
        (false, true) => match float::whole(bits, from, mode) {
            value if !value.is_nan() => integer::clamp(value as i128, to),
            _ if from == Type::F64 || to.bits() == 64 => 1 << (to.bits() - 1),
            _ => 0,
        },
    }
}
