//! Floating-point arithmetic.

use super::approximate;
use super::directed::{self, Direction};
use crate::exec::decode::Builder;
use crate::exec::registers::PhysicalRegister;
use crate::exec::simd::Code;
use std::cmp::Ordering;
use warpsim_isa::{FloatMode, FloatOp, Rounding, Type};

pub(super) fn lower(
    builder: &mut Builder<'_>,
    op: FloatOp,
    ty: Type,
    mode: FloatMode,
) -> Option<()> {
    let (dest, mut sources) = (builder.dest(0), builder.sources(ty));
    // The approximations of doubles flush by themselves.
    let ftz = mode.ftz && ty == Type::F32;
    for source in sources.iter_mut().take(builder.source_count()) {
        *source = flushed(builder, *source, ty, ftz)?;
    }
    match Direction::of(mode) {
        Some(direction) => directed::arithmetic(builder, op, ty, direction, dest, sources)?,
        None => _ = builder.emit(nearest(op, ty, mode)?, &[dest], &sources),
    }
    finish(builder, dest, ty, ftz, mode.saturate)
}

/// `source`, or with `ftz` a copy in which subnormals are zeros.
pub(super) fn flushed(
    builder: &mut Builder<'_>,
    source: PhysicalRegister,
    ty: Type,
    ftz: bool,
) -> Option<PhysicalRegister> {
    if !ftz {
        return Some(source);
    }
    Some(builder.compute(flush(ty)?, ty, &[source]))
}

/// Applies `.ftz` and `.sat` to a result.
pub(super) fn finish(
    builder: &mut Builder<'_>,
    result: PhysicalRegister,
    ty: Type,
    ftz: bool,
    saturate: bool,
) -> Option<()> {
    if ftz {
        builder.emit(flush(ty)?, &[result], &[result]);
    }
    if saturate {
        let clamp = each_float!(ty, vector!(|a: T| if a > 0.0 { a.min(1.0) } else { 0.0 }));
        builder.emit(clamp, &[result], &[result]);
    }
    Some(())
}

macro_rules! flush {
    ($a:expr, $ty:ty) => {
        if $a.abs() < <$ty>::MIN_POSITIVE { <$ty>::copysign(0.0, $a) } else { $a }
    };
}

fn flush(ty: Type) -> Option<Code> {
    (ty == Type::F32).then(|| vector!(|a: f32| flush!(a, f32).to_bits()))
}

pub(in crate::exec) fn flush_f32(a: f32) -> f32 {
    flush!(a, f32)
}

/// [`typed!`] with `T` as the bits of a float, for operations that leave NaNs as they are.
macro_rules! each_float_as_bits {
    ($ty:expr, $code:expr) => {
        typed!($ty, [F32 => u32, F64 => u64], {
            const SIGN: T = 1 << (T::BITS - 1);
            $code
        })
    };
}

/// LLVM drops a test for NaN that directly follows a square root, which would leave the host's NaN.
macro_rules! sqrt {
    ($a:expr) => {
        if $a < 0.0 { T::NAN } else { $a.abs().sqrt().copysign($a) }
    };
}

/// The operations that are exact, round to nearest or approximate.
pub(super) fn nearest(op: FloatOp, ty: Type, mode: FloatMode) -> Option<Code> {
    let single = ty == Type::F32;
    Some(match op {
        FloatOp::Add => each_float!(ty, vector!(|a: T, b: T| a + b)),
        FloatOp::Sub => each_float!(ty, vector!(|a: T, b: T| a - b)),
        FloatOp::Mul => each_float!(ty, vector!(|a: T, b: T| a * b)),
        FloatOp::Fma => each_float!(ty, vector!(|a: T, b: T, c: T| a.mul_add(b, c))),
        // The GPU multiplies by a reciprocal, which is zero for the largest divisors.
        FloatOp::Div if single && mode.rounding == Some(Rounding::Approx) => {
            vector!(|a: f32, b: f32| {
                a / if b.abs() > 1.0 / f32::MIN_POSITIVE { b * f32::INFINITY } else { b }
            })
        }
        FloatOp::Div => each_float!(ty, vector!(|a: T, b: T| a / b)),
        FloatOp::Abs => each_float_as_bits!(ty, vector!(|a: T| a & !SIGN)),
        FloatOp::Neg => each_float_as_bits!(ty, vector!(|a: T| a ^ SIGN)),
        FloatOp::Copysign => each_float_as_bits!(ty, vector!(|a: T, b: T| a & SIGN | b & !SIGN)),
        FloatOp::Min | FloatOp::Max if mode.keeps_nan || mode.xorsign_abs => {
            extremum(op, ty, mode)?
        }
        // Rust's `min` and `max` leave the order of zeros to the host.
        FloatOp::Min => each_float!(
            ty,
            vector!(|a: T, b: T| {
                if (a < b) | b.is_nan() | (a == b) & a.is_sign_negative() { a } else { b }
            })
        ),
        FloatOp::Max => each_float!(
            ty,
            vector!(|a: T, b: T| {
                if (a > b) | b.is_nan() | (a == b) & a.is_sign_positive() { a } else { b }
            })
        ),
        // These two work on the upper word of a double alone.
        FloatOp::Rsqrt if !single && mode.ftz => {
            scalar!(|a: u64| on_upper_word(a, |a| 1.0 / a.sqrt()))
        }
        FloatOp::Rcp if !single && mode.ftz => scalar!(|a: u64| on_upper_word(a, f64::recip)),
        FloatOp::Sqrt => each_float!(ty, vector!(|a: T| sqrt!(a))),
        FloatOp::Rsqrt => each_float!(ty, vector!(|a: T| 1.0 / sqrt!(a))),
        FloatOp::Rcp => each_float!(ty, vector!(|a: T| 1.0 / a)),
        FloatOp::Sin if single => vector!(|a: f32| approximate::sin(a)),
        FloatOp::Cos if single => vector!(|a: f32| approximate::cos(a)),
        FloatOp::Ex2 if single => vector!(|a: f32| approximate::exp2(a)),
        FloatOp::Lg2 if single => vector!(|a: f32| approximate::log2(a)),
        FloatOp::Tanh if single => scalar!(|a: f32| libm::tanh(a.into()) as f32),
        _ => return None,
    })
}

/// `operation` with `.ftz`, from and to doubles whose low words are zero.
fn on_upper_word(bits: u64, operation: fn(f64) -> f64) -> u64 {
    let upper = |bits: u64| flush!(f64::from_bits(bits >> 32 << 32), f64);
    match operation(upper(bits)) {
        result if result.is_nan() => 0x7FFF_FFFF << 32,
        result => upper(result.to_bits() + (1 << 31)).to_bits(),
    }
}

/// `min` and `max` with `.NaN` or `.xorsign.abs`.
fn extremum(op: FloatOp, ty: Type, mode: FloatMode) -> Option<Code> {
    macro_rules! choose {
        ($wanted:ident, $keeps_nan:literal, $xorsign_abs:literal) => {
            scalar!(|a: T, b: T| {
                let (x, y) = if $xorsign_abs { (a.abs(), b.abs()) } else { (a, b) };
                let is_first = match (x.is_nan(), y.is_nan()) {
                    (false, false) => x.total_cmp(&y) == Ordering::$wanted,
                    (first_is_nan, _) => first_is_nan == $keeps_nan,
                };
                let chosen = if is_first { x } else { y };
                let negates = $xorsign_abs && a.is_sign_negative() != b.is_sign_negative();
                if negates { -chosen } else { chosen }
            })
        };
    }
    macro_rules! with {
        ($($flags:literal),+) => {
            each_float!(ty, match op {
                FloatOp::Min => choose!(Less, $($flags),+),
                _ => choose!(Greater, $($flags),+),
            })
        };
    }
    Some(match (mode.keeps_nan, mode.xorsign_abs) {
        (true, true) => with!(true, true),
        (true, false) => with!(true, false),
        _ => with!(false, true),
    })
}
