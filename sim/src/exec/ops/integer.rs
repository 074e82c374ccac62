//! Integer arithmetic.

use super::bits;
use crate::exec::decode::Builder;
use crate::exec::lanewise::low_word_of_whole;
use crate::exec::row::Words;
use crate::exec::simd::Code;
use warpsim_isa::{IntOp, Product, Type};

pub(super) fn lower(builder: &mut Builder<'_>, op: IntOp, ty: Type) -> Option<()> {
    let result_type = if op == IntOp::Mad(Product::Wide) { ty.widened()? } else { ty };
    let (dest, sources) = (builder.dest(0), builder.sources(result_type));
    let (multiply, add) = match op {
        IntOp::Mad(part @ (Product::High | Product::Wide)) => (IntOp::Mul(part), IntOp::Add),
        IntOp::MadHighSat => (IntOp::Mul(Product::High), IntOp::AddSat),
        IntOp::Mad24(part) => (IntOp::Mul24(part), IntOp::Add),
        IntOp::Mad24HighSat => (IntOp::Mul24(Product::High), IntOp::AddSat),
        IntOp::Dp4a(_) | IntOp::Dp2a(..) => return dot_product(builder, op, ty),
        IntOp::Lop3(table) => {
            bits::lop3(builder, dest, table);
            return Some(());
        }
        _ => {
            builder.emit(code(op, ty)?, &[dest], &sources);
            return Some(());
        }
    };
    let product = builder.temporary(result_type);
    builder.emit(code(multiply, ty)?, &[product], &sources);
    builder.emit(code(add, result_type)?, &[dest], &[product, sources[2]]);
    Some(())
}

fn dot_product(builder: &mut Builder<'_>, op: IntOp, ty: Type) -> Option<()> {
    /// `c` plus the products of the `BITS`-bit elements of `a` and the low bytes of `b`. Bits 0 and 1
    /// of `signs` tell whether each are signed.
    #[inline(always)]
    fn dot<const BITS: u32>(a: u32, b: u32, mut c: u32, signs: u32) -> u32 {
        let (a_sign, b_sign) = ((signs & 1) << (BITS - 1), (signs & 2) << 6);
        for place in 0..32 / BITS {
            let x = ((a >> (BITS * place) & ((1 << BITS) - 1)) ^ a_sign).wrapping_sub(a_sign);
            let y = ((b >> (8 * place) & 0xFF) ^ b_sign).wrapping_sub(b_sign);
            c = c.wrapping_add(x.wrapping_mul(y));
        }
        c
    }
    let (dest, [a, mut b, c, _]) = (builder.dest(0), builder.sources(ty));
    let (dot, b_type) = match op {
        IntOp::Dp4a(ty) => (vector!(|a: u32, b: u32, c: u32, s: u32| dot::<8>(a, b, c, s)), ty),
        IntOp::Dp2a(_, ty) => (vector!(|a: u32, b: u32, c: u32, s: u32| dot::<16>(a, b, c, s)), ty),
        _ => return None,
    };
    if matches!(op, IntOp::Dp2a(Product::High, _)) {
        let half = builder.constant(16, Type::U32);
        b = builder.compute(code(IntOp::Shr, Type::U32)?, Type::U32, &[b, half]);
    }
    let signs = u64::from(ty.is_signed()) | u64::from(b_type.is_signed()) << 1;
    let signs = builder.constant(signs, Type::B32);
    builder.emit(dot, &[dest], &[a, b, c, signs]);
    Some(())
}

/// The operations that take one step.
pub(super) fn code(op: IntOp, ty: Type) -> Option<Code> {
    let wide = ty.bits() == 64;
    Some(match op {
        IntOp::Add if wide => vector!(|a: Words, b: Words| {
            let low = a.low.wrapping_add(b.low);
            Words { low, high: a.high.wrapping_add(b.high).wrapping_add(u32::from(low < a.low)) }
        }),
        IntOp::Add => vector!(|a: u32, b: u32| a.wrapping_add(b)),
        IntOp::Sub => each_width!(ty, vector!(|a: T, b: T| a.wrapping_sub(b))),
        IntOp::AddSat => scalar!(|a: i32, b: i32| a.saturating_add(b)),
        IntOp::SubSat => scalar!(|a: i32, b: i32| a.saturating_sub(b)),
        IntOp::Mul(Product::Low) => each_width!(ty, vector!(|a: T, b: T| a.wrapping_mul(b))),
        IntOp::Mad(Product::Low) => {
            each_width!(ty, vector!(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c)))
        }
        IntOp::Mul(Product::High) if wide => typed!(
            ty,
            [U64 => u64, S64 => i64],
            scalar!(|a: T, b: T| (product(a, b) >> T::BITS) as T)
        ),
        IntOp::Mul(Product::High) => typed!(
            ty,
            [U16 => u16, S16 => i16, U32 => u32, S32 => i32],
            vector!(|a: T, b: T| (product(a, b) >> T::BITS) as T)
        ),
        IntOp::Mul(Product::Wide) => typed!(
            ty,
            [U16 => u16, S16 => i16, U32 => u32, S32 => i32],
            vector!(|a: T, b: T| product(a, b))
        ),
        IntOp::Mul24(Product::Low) => typed!(
            ty,
            [U32 => u32, S32 => i32],
            vector!(|a: T, b: T| (a << 8 >> 8).wrapping_mul(b << 8 >> 8))
        ),
        IntOp::Mul24(Product::High) => typed!(
            ty,
            [U32 => u32, S32 => i32],
            scalar!(|a: T, b: T| (product(a << 8 >> 8, b << 8 >> 8) >> 16) as T)
        ),
        IntOp::Div if wide => typed!(
            ty,
            [U64 => u64, S64 => i64],
            scalar!(|a: T, b: T| if b == 0 { !0 } else { a.wrapping_div(b) })
        ),
        IntOp::Rem if wide => typed!(
            ty,
            [U64 => u64, S64 => i64],
            scalar!(|a: T, b: T| if b == 0 { a } else { a.wrapping_rem(b) })
        ),
        IntOp::Div => typed!(
            ty,
            [U16 => u16, S16 => i16, U32 => u32, S32 => i32],
            vector!(|a: T, b: T| quotient(a.into(), b.into()))
        ),
        IntOp::Rem => typed!(
            ty,
            [U16 => u16, S16 => i16, U32 => u32, S32 => i32],
            vector!(|a: T, b: T| a.wrapping_sub(b.wrapping_mul(quotient(a.into(), b.into()) as T)))
        ),
        IntOp::Abs => {
            typed!(ty, [S16 => i16, S32 => i32, S64 => i64], vector!(|a: T| a.wrapping_abs()))
        }
        IntOp::Neg => each_width!(ty, vector!(|a: T| a.wrapping_neg())),
        IntOp::Min => each_integer!(ty, vector!(|a: T, b: T| a.min(b))),
        IntOp::Max => each_integer!(ty, vector!(|a: T, b: T| a.max(b))),
        IntOp::Sad => {
            each_integer!(ty, scalar!(|a: T, b: T, c: T| c.wrapping_add(a.abs_diff(b) as T)))
        }
        _ => return bits::code(op, ty),
    })
}

/// Hosts have no vector division of integers, but that of doubles is exact for 32 bits.
#[inline(always)]
fn quotient(dividend: f64, divisor: f64) -> u32 {
    let whole = low_word_of_whole((dividend / divisor).trunc());
    if divisor == 0.0 { u32::MAX } else { whole }
}

trait Factor: Copy {
    type Product: From<Self> + std::ops::Mul<Output = Self::Product>;
}

macro_rules! factors {
    ($($factor:ty => $product:ty),+) => {
        $(impl Factor for $factor {
            type Product = $product;
        })+
    };
}

factors!(u16 => u32, i16 => i32, u32 => u64, i32 => i64, u64 => u128, i64 => i128);

/// The whole product, in twice the width.
#[inline(always)]
fn product<T: Factor>(a: T, b: T) -> T::Product {
    T::Product::from(a) * T::Product::from(b)
}
