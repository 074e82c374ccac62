//! Logic, shifts and bit fields.

use crate::exec::decode::Builder;
use crate::exec::registers::PhysicalRegister;
use crate::exec::row::Words;
use crate::exec::simd::Code;
use warpsim_isa::{IntOp, PermuteMode, Type};

/// `prmt` with a fixed pattern: the selector for each value of the low two bits of `c`.
macro_rules! fixed_permute {
    ($selectors:expr) => {
        scalar!(|a: u32, b: u32, c: u32| permute(a, b, $selectors[c as usize % 4]))
    };
}

pub(super) fn code(op: IntOp, ty: Type) -> Option<Code> {
    Some(match op {
        IntOp::And => each_width!(ty, vector!(|a: T, b: T| a & b)),
        IntOp::Or => each_width!(ty, vector!(|a: T, b: T| a | b)),
        IntOp::Xor => each_width!(ty, vector!(|a: T, b: T| a ^ b)),
        IntOp::Not => each_width!(ty, vector!(|a: T| !a)),
        IntOp::Cnot => {
            typed!(ty, [B16 => u16, B32 => u32, B64 => u64], scalar!(|a: T| T::from(a == 0)))
        }
        IntOp::Shl if ty.bits() == 64 => vector!(|a: Words, b: u32| {
            let carried = a.low.unbounded_shr(32_u32.wrapping_sub(b))
                | a.low.unbounded_shl(b.wrapping_sub(32));
            Words { low: a.low.unbounded_shl(b), high: a.high.unbounded_shl(b) | carried }
        }),
        // Alone, an unbounded shift would be compiled to a branch for each lane.
        IntOp::Shl => vector!(|a: u32, b: u32| a << b.min(31) << u32::from(b > 31)),
        IntOp::Shr => each_integer!(
            ty,
            vector!(|a: T, b: u32| a >> b.min(T::BITS - 1) >> u32::from(b >= T::BITS))
        ),
        IntOp::FunnelShift { left, clamp } => match (left, clamp) {
            (true, true) => scalar!(|a: u32, b: u32, c: u32| funnel(a, b, 32 - c.min(32))),
            (true, false) => vector!(|a: u32, b: u32, c: u32| funnel(a, b, 32 - c % 32)),
            (false, true) => scalar!(|a: u32, b: u32, c: u32| funnel(a, b, c.min(32))),
            (false, false) => vector!(|a: u32, b: u32, c: u32| funnel(a, b, c % 32)),
        },
        IntOp::Popc => each_width!(ty, vector!(|a: T| a.count_ones())),
        IntOp::Clz => each_width!(ty, scalar!(|a: T| a.leading_zeros())),
        IntOp::Brev => each_width!(ty, scalar!(|a: T| a.reverse_bits())),
        IntOp::Bfind { shift_amount: false } => typed!(
            ty,
            [U32 => u32, S32 => i32, U64 => u64, S64 => i64],
            scalar!(|a: T| (a ^ a.unbounded_shr(u32::MAX)).checked_ilog2().unwrap_or(u32::MAX))
        ),
        IntOp::Bfind { shift_amount: true } => typed!(
            ty,
            [U32 => u32, S32 => i32, U64 => u64, S64 => i64],
            scalar!(|a: T| match a ^ a.unbounded_shr(u32::MAX) {
                0 => u32::MAX,
                magnitude => magnitude.leading_zeros(),
            })
        ),
        IntOp::Bfe => typed!(
            ty,
            [U32 => u32, S32 => i32, U64 => u64, S64 => i64],
            vector!(|a: T, position: u8, length: u8| {
                let above = T::BITS.saturating_sub(u32::from(position) + u32::from(length));
                let field = a.wrapping_shl(above).unbounded_shr(above + u32::from(position));
                if length == 0 { 0 } else { field }
            })
        ),
        IntOp::Bfi => each_width!(
            ty,
            vector!(|field: T, base: T, position: u8, length: u8| {
                let mask = (!T::MAX.unbounded_shl(length.into())).unbounded_shl(position.into());
                field.wrapping_shl(position.into()) & mask | base & !mask
            })
        ),
        IntOp::Prmt(None) => vector!(|a: u32, b: u32, c: u32| permute(a, b, c)),
        IntOp::Prmt(Some(mode)) => match mode {
            PermuteMode::Forward4 => fixed_permute!([0x3210, 0x4321, 0x5432, 0x6543]),
            PermuteMode::Backward4 => fixed_permute!([0x5670, 0x6701, 0x7012, 0x0123]),
            PermuteMode::Replicate8 => fixed_permute!([0x0000, 0x1111, 0x2222, 0x3333]),
            PermuteMode::EdgeClampLeft => fixed_permute!([0x3210, 0x3211, 0x3222, 0x3333]),
            PermuteMode::EdgeClampRight => fixed_permute!([0x0000, 0x1110, 0x2210, 0x3210]),
            PermuteMode::Replicate16 => fixed_permute!([0x1010, 0x3232, 0x1010, 0x3232]),
            _ => return None,
        },
        IntOp::Fns => scalar!(|mask: u32, base: u32, offset: i32| nth_set_bit(mask, base, offset)),
        IntOp::Bmsk { clamp: true } => scalar!(|a: u32, b: u32| low_bits(b).unbounded_shl(a)),
        IntOp::Bmsk { clamp: false } => scalar!(|a: u32, b: u32| low_bits(b % 32) << (a % 32)),
        IntOp::Szext { clamp } => typed!(ty, [U32 => u32, S32 => i32], {
            fn extend(a: T, bits: u32) -> T {
                a.unbounded_shl(32 - bits).unbounded_shr(32 - bits)
            }
            if clamp {
                scalar!(|a: T, b: u32| extend(a, b.min(32)))
            } else {
                scalar!(|a: T, b: u32| extend(a, b % 32))
            }
        }),
        _ => return None,
    })
}

fn low_bits(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

/// `fns`: counts set bits from `base`, upwards or downwards as the sign of `offset` says.
fn nth_set_bit(mask: u32, base: u32, offset: i32) -> u32 {
    let is_set = |&bit: &u32| mask.unbounded_shr(bit) & 1 != 0;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u32::MAX)
}

/// `lop3` of the instruction's first three sources.
pub(super) fn lop3(builder: &mut Builder<'_>, dest: PhysicalRegister, table: u8) {
    let [a, b, c] = [0, 1, 2].map(|index| builder.source(index, Type::B32));
    let table = builder.constant(table.into(), Type::B32);
    let code = vector!(|a: u32, b: u32, c: u32, table: u32| {
        let mut result = 0;
        for entry in 0..8_u32 {
            let matches =
                (a ^ spread(!entry, 2)) & (b ^ spread(!entry, 1)) & (c ^ spread(!entry, 0));
            result |= matches & spread(table, entry);
        }
        result
    });
    builder.emit(code, &[dest], &[a, b, c, table]);
}

/// Bit `bit` of `word` in every place.
#[inline(always)]
fn spread(word: u32, bit: u32) -> u32 {
    (word >> bit & 1).wrapping_neg()
}

/// The 32 bits from bit `start` (0 to 32) of `high` joined to `low`.
#[inline(always)]
fn funnel(low: u32, high: u32, start: u32) -> u32 {
    low.unbounded_shr(start) | high.unbounded_shl(32 - start)
}

#[inline(always)]
fn permute(low: u32, high: u32, selectors: u32) -> u32 {
    let mut result = 0;
    for place in 0..4 {
        let selector = selectors >> (4 * place);
        let byte = (if selector & 4 == 0 { low } else { high }) >> (8 * (selector & 3));
        let byte = if selector & 8 == 0 { byte } else { spread(byte, 7) };
        result |= (byte & 0xFF) << (8 * place);
    }
    result
}
