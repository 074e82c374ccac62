//! Exact values of floating-point numbers, as scaled integers.

use num_bigint::BigInt;
use warpsim_isa::{FloatMode, FloatOp};

/// Every finite f64 is a whole multiple of 2 to the minus this.
pub(super) const SCALE: u32 = 1074;

pub(super) fn scaled(value: f64) -> BigInt {
    let (exponent, fraction) = (value.to_bits() >> 52 & 0x7ff, value.to_bits() & ((1 << 52) - 1));
    let magnitude = match exponent {
        0 => BigInt::from(fraction),
        _ => BigInt::from(fraction | 1 << 52) << (exponent - 1),
    };
    if value < 0.0 { -magnitude } else { magnitude }
}

pub(super) fn extremum(op: FloatOp, mut mode: FloatMode, a: f64, b: f64) -> f64 {
    if std::mem::take(&mut mode.xorsign_abs) {
        let sign = 1f64.copysign(a) * 1f64.copysign(b);
        return extremum(op, mode, a.abs(), b.abs()).copysign(sign);
    }
    match op {
        _ if mode.keeps_nan && (a.is_nan() || b.is_nan()) => f64::NAN,
        _ if a.is_nan() => b,
        _ if b.is_nan() => a,
        FloatOp::Min => std::cmp::min_by(a, b, f64::total_cmp),
        _ => std::cmp::max_by(a, b, f64::total_cmp),
    }
}
