//! `sin`, `cos`, `ex2` and `lg2` as series without branches: they vectorise, and give the same bits
//! on every host. They are summed in double precision, so the last rounding is the main error.

use crate::exec::lanewise::low_word_of_whole;
use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

/// `1 / n!` for `n = first, first + step, ...`.
const fn inverse_factorials<const TERMS: usize>(first: usize, step: usize) -> [f64; TERMS] {
    let mut terms = [0.0; TERMS];
    let (mut n, mut factorial) = (0, 1.0);
    while n < first + step * TERMS {
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
        factorial *= n as f64;
    }
    terms
}

#[inline(always)]
fn polynomial<const TERMS: usize>(x: f64, coefficients: [f64; TERMS]) -> f64 {
    let mut sum = coefficients[TERMS - 1];
    for power in (0..TERMS - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

/// The sine of `pi * (half_turns + rest)`, for whole `half_turns` and `rest` within a half.
#[inline(always)]
fn sine(half_turns: f64, rest: f64) -> f32 {
    let angle = rest * PI;
    let value =
        (angle * polynomial(-angle * angle, const { inverse_factorials::<7>(1, 2) })) as f32;
    f32::from_bits(value.to_bits() ^ low_word_of_whole(half_turns) << 31)
}

#[inline(always)]
pub(super) fn sin(x: f32) -> f32 {
    let scaled = f64::from(x) * FRAC_1_PI;
    let whole = scaled.round_ties_even();
    let value = sine(whole, scaled - whole);
    if x == 0.0 { x } else { value }
}

#[inline(always)]
pub(super) fn cos(x: f32) -> f32 {
    let scaled = f64::from(x).mul_add(FRAC_1_PI, 0.5);
    let whole = scaled.round_ties_even();
    sine(whole, scaled - whole)
}

#[inline(always)]
pub(super) fn exp2(x: f32) -> f32 {
    let x = f64::from(x.clamp(-160.0, 160.0));
    let whole = x.round_ties_even();
    let scale = f64::from_bits(u64::from(low_word_of_whole(whole + 1023.0)) << 52);
    (scale * polynomial((x - whole) * LN_2, const { inverse_factorials::<9>(0, 1) })) as f32
}

#[inline(always)]
pub(super) fn log2(x: f32) -> f32 {
    // x = 2^exponent * mantissa, with the mantissa between the square roots of a half and two.
    let bits = f64::from(x).to_bits() as i64;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i64) >> 52;
    let mantissa = f64::from_bits(bits.wrapping_sub(exponent << 52) as u64);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(ratio * ratio, [1.0, 1.0 / 3.0, 0.2, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0]);
    let value = (2.0 * LOG2_E * ratio).mul_add(series, f64::from(exponent as i32)) as f32;
    let value = if x < f32::INFINITY { value } else { x };
    let value = if x == 0.0 { f32::NEG_INFINITY } else { value };
    if x < 0.0 { f32::NAN } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Floats of every sign and size.
    fn samples() -> impl Iterator<Item = f32> {
        let edges = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 128.0, -149.0];
        (0..=u32::MAX).step_by(40_009).map(f32::from_bits).chain(edges)
    }

    #[test]
    fn exp2_and_log2_are_within_an_ulp() {
        for x in samples() {
            let exact = [libm::exp2(x.into()) as f32, libm::log2(x.into()) as f32];
            for (got, exact) in [exp2(x), log2(x)].into_iter().zip(exact) {
                let close = got.to_bits().abs_diff(exact.to_bits()) <= u32::from(exact.is_finite());
                assert!(close || got.is_nan() && exact.is_nan(), "{x:e}: {got:e}, not {exact:e}");
            }
        }
    }

    #[test]
    fn sin_and_cos_are_close_and_never_leave_their_range() {
        for x in samples() {
            for (got, exact) in [(sin(x), libm::sin(x.into())), (cos(x), libm::cos(x.into()))] {
                assert!(if x.is_finite() { got.abs() <= 1.0 } else { got.is_nan() }, "{x:e}");
                if x.abs() < 1e8 {
                    assert!((f64::from(got) - exact).abs() < 6e-8, "{x:e}: {got:e}, not {exact:e}");
                }
            }
        }
        assert_eq!(sin(-0.0).to_bits(), (-0.0_f32).to_bits());
        assert_eq!((sin(1e-40), cos(0.0)), (1e-40, 1.0));
    }
}
