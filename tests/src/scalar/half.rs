//! `.f16`, `.bf16` and `.tf32`. A result is rounded by searching the bit patterns for its neighbours.

use std::cmp::Ordering;

use warpsim_isa::{FloatMode, FloatOp, Rounding, Type};

use super::exact::{SCALE, extremum, scaled};

/// The bits of the exponent and of the fraction.
fn widths(ty: Type) -> (i32, i32) {
    match ty {
        Type::F16 => (5, 10),
        Type::BF16 => (8, 7),
        Type::TF32 => (8, 10),
        _ => panic!("{ty} is no small float"),
    }
}

/// The value of a pattern without a sign. That of infinity is the next power of two.
fn magnitude(bits: u64, ty: Type) -> f64 {
    let (exponent_bits, fraction_bits) = widths(ty);
    let (exponent, fraction) = ((bits >> fraction_bits) as i32, bits % (1 << fraction_bits));
    let significand = fraction as f64 / 2f64.powi(fraction_bits) + f64::from(exponent.min(1));
    significand * 2f64.powi(exponent.max(1) - ((1 << (exponent_bits - 1)) - 1))
}

/// The patterns of the sign, of infinity, and of the least normal number.
fn landmarks(ty: Type) -> (u64, u64, u64) {
    let (exponent_bits, fraction_bits) = widths(ty);
    let (sign, least_normal) = (1 << (exponent_bits + fraction_bits), 1 << fraction_bits);
    (sign, sign - least_normal, least_normal)
}

/// The value of the low 16 bits.
pub(super) fn decode(bits: u64, ty: Type, ftz: bool) -> f64 {
    let (sign, infinity, least_normal) = landmarks(ty);
    let value = match bits % sign {
        rest if rest > infinity => f64::NAN,
        rest if rest == infinity => f64::INFINITY,
        rest if ftz && rest < least_normal => 0.0,
        rest => magnitude(rest, ty),
    };
    if bits & sign == 0 { value } else { -value }
}

/// Rounds a value that is exact.
pub(super) fn encode(value: f64, ty: Type, mode: FloatMode) -> u64 {
    encode_near(value, ty, mode, |other| value.total_cmp(&other))
}

/// Rounds a true result, given the nearest double, and how the true one compares with a double.
pub(super) fn encode_near(
    near: f64,
    ty: Type,
    mode: FloatMode,
    truth: impl Fn(f64) -> Ordering,
) -> u64 {
    let (sign, infinity, least_normal) = landmarks(ty);
    let shift = if ty == Type::TF32 { 13 } else { 0 };
    let is_negative = near.is_sign_negative();
    if mode.saturate && near >= 1.0 {
        return encode(1.0, ty, FloatMode::default());
    } else if (mode.saturate || mode.relu) && near <= 0.0 || mode.saturate && near.is_nan() {
        return 0;
    } else if near.is_nan() {
        return (sign - 1) << shift;
    }
    let against = |magnitude: f64| match near.abs().total_cmp(&magnitude) {
        Ordering::Equal if is_negative => truth(-magnitude).reverse(),
        Ordering::Equal => truth(magnitude),
        order => order,
    };
    let mut below = 0;
    for bit in (0..sign.ilog2()).rev() {
        if below | 1 << bit < infinity && against(magnitude(below | 1 << bit, ty)).is_ge() {
            below |= 1 << bit;
        }
    }
    let (low, high) = (magnitude(below, ty), magnitude(below + 1, ty));
    let goes_out = match (mode.rounding, against(f64::midpoint(low, high))) {
        _ if near.is_infinite() => true,
        _ if against(low).is_eq() => false,
        (Some(Rounding::Zero), _) => false,
        (Some(Rounding::Down), _) => is_negative,
        (Some(Rounding::Up), _) => !is_negative,
        (Some(Rounding::NearestAway), order) => order.is_ge(),
        (_, order) => order.is_gt() || order.is_eq() && below % 2 == 1,
    };
    let bits = (below + u64::from(goes_out)).min(infinity - u64::from(mode.saturate_finite));
    let bits = if mode.ftz && bits < least_normal { 0 } else { bits };
    (bits + sign * u64::from(is_negative)) << shift
}

/// Of each half of pairs.
pub(super) fn arithmetic(op: FloatOp, ty: Type, mode: FloatMode, sources: [u64; 3]) -> u64 {
    let element = |shift: usize| {
        let [a, b, c] = sources.map(|bits| decode(bits >> shift, ty.element(), mode.ftz));
        let (x, y, z) = match op {
            FloatOp::Add => (a, 1.0, b),
            FloatOp::Sub => (a, 1.0, -b),
            FloatOp::Fma => (a, b, c),
            _ => return encode(exact(op, mode, a, b), ty.element(), mode),
        };
        let truth =
            |other| (scaled(x) * scaled(y) + (scaled(z) << SCALE)).cmp(&(scaled(other) << SCALE));
        encode_near(x.mul_add(y, z), ty.element(), mode, truth)
    };
    (0..ty.elements()).map(|index| element(16 * index) << (16 * index)).sum()
}

fn exact(op: FloatOp, mode: FloatMode, a: f64, b: f64) -> f64 {
    match op {
        FloatOp::Mul => a * b,
        FloatOp::Abs => a.abs(),
        FloatOp::Neg => -a,
        FloatOp::Min | FloatOp::Max => extremum(op, mode, a, b),
        FloatOp::Ex2 => a.exp2(),
        FloatOp::Tanh => a.tanh(),
        _ => panic!("no model of {op:?}"),
    }
}
