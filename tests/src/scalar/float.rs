//! Floating-point operations. The host rounds to nearest; for the other directions, exact integer
//! arithmetic tells on which side of that result the true one lies.

use std::cmp::Ordering;
use std::f64::consts::PI;

use num_bigint::BigInt;
use warpsim_isa::{FloatClass, FloatMode, FloatOp, Rounding, Type};

use super::exact::{SCALE, extremum, scaled};
use super::half;

/// The value of the bits of a float.
pub fn to_f64(bits: u64, ty: Type) -> f64 {
    if ty.is_half() {
        return half::decode(bits, ty, false);
    }
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// The bits of the nearest float.
pub fn from_f64(value: f64, ty: Type) -> u64 {
    if ty.is_half() {
        return half::encode(value, ty, FloatMode::default());
    }
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn is_subnormal(value: f64, ty: Type) -> bool {
    if ty == Type::F32 { (value as f32).is_subnormal() } else { value.is_subnormal() }
}

pub(super) fn input(bits: u64, ty: Type, ftz: bool) -> f64 {
    if ty.is_half() {
        return half::decode(bits, ty, ftz);
    }
    let value = to_f64(bits, ty);
    if ftz && is_subnormal(value, ty) { 0f64.copysign(value) } else { value }
}

fn output(value: f64, ty: Type, ftz: bool, saturate: bool) -> u64 {
    let value = input(from_f64(value, ty), ty, ftz);
    let saturated = if value > 0.0 { value.min(1.0) } else { 0.0 };
    from_f64(if saturate { saturated } else { value }, ty)
}

/// Rounds a finite true result, given the `nearest` value of `ty` and how the true one compares
/// with a [`scaled`] value.
fn round(nearest: f64, ty: Type, mode: FloatMode, truth: impl Fn(BigInt) -> Ordering) -> f64 {
    let upwards = match mode.rounding {
        Some(Rounding::Up) => true,
        Some(Rounding::Down) => false,
        Some(Rounding::Zero) => nearest.is_sign_negative(),
        _ => return nearest,
    };
    let side = if nearest.is_finite() { truth(scaled(nearest)) } else { 0f64.total_cmp(&nearest) };
    match (side, upwards, ty) {
        (Ordering::Greater, true, Type::F32) => (nearest as f32).next_up().into(),
        (Ordering::Greater, true, _) => nearest.next_up(),
        (Ordering::Less, false, Type::F32) => (nearest as f32).next_down().into(),
        (Ordering::Less, false, _) => nearest.next_down(),
        _ => nearest,
    }
}

fn fused(a: f64, b: f64, c: f64, ty: Type, mode: FloatMode) -> f64 {
    let nearest = |a: f64, c: f64| match ty {
        Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        _ => a.mul_add(b, c),
    };
    // Terms that cancel give -0 when rounding down, which is what the mirror image does.
    let result =
        if mode.rounding == Some(Rounding::Down) { -nearest(-a, -c) } else { nearest(a, c) };
    if ![a, b, c].iter().all(|term| term.is_finite()) {
        return result;
    }
    round(result, ty, mode, |r| (scaled(a) * scaled(b) + (scaled(c) << SCALE)).cmp(&(r << SCALE)))
}

/// An f64 quotient or root of f32 values has so many spare bits that rounding it again is safe.
fn narrowed(value: f64, ty: Type) -> f64 {
    to_f64(from_f64(value, ty), ty)
}

fn quotient(a: f64, b: f64, ty: Type, mode: FloatMode) -> f64 {
    if !a.is_finite() || !b.is_finite() || b == 0.0 {
        return a / b;
    }
    let truth = |r| (scaled(a * b.signum()) << SCALE).cmp(&(r * scaled(b.abs())));
    round(narrowed(a / b, ty), ty, mode, truth)
}

fn root(a: f64, ty: Type, mode: FloatMode) -> f64 {
    if !a.sqrt().is_finite() {
        return a.sqrt();
    }
    round(narrowed(a.sqrt(), ty), ty, mode, |r| (scaled(a) << SCALE).cmp(&(&r * &r)))
}

pub(super) fn arithmetic(op: FloatOp, ty: Type, mode: FloatMode, bits: [u64; 3]) -> Option<u64> {
    // The approximations of doubles with `.ftz` read only the upper word.
    let kept = if ty == Type::F64 && mode.ftz { u64::MAX << 32 } else { u64::MAX };
    let [a, b, c] = bits.map(|bits| input(bits & kept, ty, mode.ftz));
    let is_approximate = mode.rounding == Some(Rounding::Approx);
    let result = match op {
        FloatOp::Add => fused(a, 1.0, b, ty, mode),
        FloatOp::Sub => fused(a, 1.0, -b, ty, mode),
        FloatOp::Mul => fused(a, b, 0f64.copysign(a.signum() * b.signum()), ty, mode),
        FloatOp::Fma => fused(a, b, c, ty, mode),
        // Its error is bounded only where the divisor's reciprocal is normal.
        FloatOp::Div if is_approximate && !(-126.0..=126.0).contains(&b.abs().log2()) => {
            return None;
        }
        FloatOp::Div => quotient(a, b, ty, mode),
        FloatOp::Rcp => quotient(1.0, a, ty, mode),
        FloatOp::Sqrt => root(a, ty, mode),
        FloatOp::Rsqrt => 1.0 / a.sqrt(),
        FloatOp::Abs => a.abs(),
        FloatOp::Neg => -a,
        FloatOp::Min | FloatOp::Max => extremum(op, mode, a, b),
        FloatOp::Copysign => {
            let sign = 1 << (ty.bits() - 1);
            return Some(bits[0] & sign | bits[1] & !sign);
        }
        FloatOp::Sin | FloatOp::Cos if a.is_finite() && a.abs() > 100.0 * PI => return None,
        FloatOp::Sin => a.sin(),
        FloatOp::Cos => a.cos(),
        FloatOp::Ex2 => a.exp2(),
        FloatOp::Lg2 => a.log2(),
        FloatOp::Tanh => a.tanh(),
        _ => panic!("no model of {op:?}"),
    };
    Some(output(result, ty, mode.ftz, mode.saturate))
}

pub(super) fn is_in_class(class: FloatClass, ty: Type, bits: u64) -> bool {
    let value = to_f64(bits, ty);
    match class {
        FloatClass::Finite => value.is_finite(),
        FloatClass::Infinite => value.is_infinite(),
        FloatClass::Number => !value.is_nan(),
        FloatClass::NotANumber => value.is_nan(),
        FloatClass::Normal => value.is_finite() && !is_subnormal(value, ty),
        FloatClass::Subnormal => is_subnormal(value, ty),
        _ => panic!("no model of {class:?}"),
    }
}

/// The source of a `cvt`, rounded to a whole number if the mode asks.
pub(super) fn whole(bits: u64, from: Type, mode: FloatMode) -> f64 {
    let value = input(bits, from, mode.ftz && from == Type::F32);
    match mode.rounding.filter(|_| mode.integral) {
        None => value,
        Some(Rounding::Zero) => value.trunc(),
        Some(Rounding::Down) => value.floor(),
        Some(Rounding::Up) => value.ceil(),
        Some(_) => value.round_ties_even(),
    }
}

pub(super) fn resize(bits: u64, from: Type, to: Type, mode: FloatMode) -> u64 {
    let mut value = whole(bits, from, mode);
    if value.is_finite() {
        value = round(narrowed(value, to), to, mode, |r| scaled(value).cmp(&r));
    }
    output(value, to, mode.ftz && to == Type::F32, mode.saturate)
}

pub(super) fn from_integer(number: i128, to: Type, mode: FloatMode) -> u64 {
    let nearest = if to == Type::F32 { (number as f32).into() } else { number as f64 };
    let value = round(nearest, to, mode, |r| (BigInt::from(number) << SCALE).cmp(&r));
    output(value, to, false, mode.saturate)
}
