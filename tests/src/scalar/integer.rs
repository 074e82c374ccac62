//! Integer operations, in numbers wide enough not to overflow, or bit by bit.

use num_bigint::BigInt;
use warpsim_isa::{IntOp, PermuteMode, Product, Type};

/// The number that the low bits mean as a `ty`.
pub fn number(bits: u64, ty: Type) -> i128 {
    let unsigned = i128::from(wrap(bits.into(), ty));
    let is_negative = ty.is_signed() && unsigned >> (ty.bits() - 1) == 1;
    if is_negative { unsigned - (1 << ty.bits()) } else { unsigned }
}

/// The bits of a number, modulo the range of `ty`.
pub fn wrap(number: i128, ty: Type) -> u64 {
    (number & ((1 << ty.bits()) - 1)) as u64
}

pub(super) fn clamp(number: i128, ty: Type) -> u64 {
    let lowest = if ty.is_signed() { -(1 << (ty.bits() - 1)) } else { 0 };
    wrap(number.clamp(lowest, lowest + (1 << ty.bits()) - 1), ty)
}

fn bit(value: u64, index: u64) -> u64 {
    value >> index & 1
}

pub(super) fn arithmetic(op: IntOp, ty: Type, [a, b, c, d]: [u64; 4]) -> Option<u64> {
    let [x, y, z] = [a, b, c].map(|bits| number(bits, ty));
    let width = u64::from(ty.bits());
    let from_bits = |bit: &dyn Fn(u64) -> u64| (0..width).map(|i| i128::from(bit(i)) << i).sum();
    let high = || i128::try_from((BigInt::from(x) * y) >> width).expect("half a product");
    let product = |part| if part == Product::High { high() } else { x.wrapping_mul(y) };
    let product24 = |part| {
        let low24 = |bits: u64| number(bits << 8, ty) >> 8;
        (low24(a) * low24(b)) >> if part == Product::High { 16 } else { 0 }
    };
    let result: i128 = match op {
        IntOp::Add => x + y,
        IntOp::Sub => x - y,
        IntOp::AddSat => return Some(clamp(x + y, ty)),
        IntOp::SubSat => return Some(clamp(x - y, ty)),
        IntOp::Mul(Product::Wide) => return Some(wrap(x * y, ty.widened()?)),
        IntOp::Mad(Product::Wide) => return Some(wrap(x * y + i128::from(c), ty.widened()?)),
        IntOp::Mul(part) => product(part),
        IntOp::Mad(part) => product(part).wrapping_add(z),
        IntOp::MadHighSat => return Some(clamp(high() + z, ty)),
        IntOp::Mul24(part) => product24(part),
        IntOp::Mad24(part) => product24(part) + z,
        IntOp::Mad24HighSat => return Some(clamp(product24(Product::High) + z, ty)),
        IntOp::Div => x.checked_div(y)?,
        IntOp::Rem => x.checked_rem(y)?,
        IntOp::Abs => x.abs(),
        IntOp::Neg => -x,
        IntOp::Min => x.min(y),
        IntOp::Max => x.max(y),
        IntOp::Sad => z + (x - y).abs(),
        IntOp::And => x & y,
        IntOp::Or => x | y,
        IntOp::Xor => x ^ y,
        IntOp::Not => !x,
        IntOp::Cnot => (x == 0).into(),
        IntOp::Shl => x << b.min(width),
        IntOp::Shr => x >> b.min(width),
        IntOp::FunnelShift { left, clamp } => {
            let (both, by) = (y << 32 | x, if clamp { c.min(32) } else { c % 32 });
            if left { both << by >> 32 } else { both >> by }
        }
        IntOp::Lop3(table) => {
            from_bits(&|i| bit(table.into(), 4 * bit(a, i) + 2 * bit(b, i) + bit(c, i)))
        }
        IntOp::Popc => (0..width).filter(|&i| bit(a, i) == 1).count() as i128,
        IntOp::Clz => (0..width).rev().take_while(|&i| bit(a, i) == 0).count() as i128,
        IntOp::Brev => from_bits(&|i| bit(a, width - 1 - i)),
        IntOp::Bfind { shift_amount } => {
            match (0..width).rev().find(|&i| bit(a, i) != u64::from(x < 0)) {
                Some(position) if shift_amount => (width - 1 - position).into(),
                Some(position) => position.into(),
                None => 0xffff_ffff,
            }
        }
        IntOp::Bfe => {
            let (position, length) = (b & 0xff, c & 0xff);
            let extends = ty.is_signed() && length > 0;
            let sign = if extends { bit(a, (position + length - 1).min(width - 1)) } else { 0 };
            let is_inside = |i| i < length && position + i < width;
            from_bits(&|i| if is_inside(i) { bit(a, position + i) } else { sign })
        }
        IntOp::Bfi => {
            let field = (c & 0xff)..(c & 0xff) + (d & 0xff);
            from_bits(&|i| if field.contains(&i) { bit(a, i - field.start) } else { bit(b, i) })
        }
        IntOp::Prmt(mode) => permute(mode, b << 32 | a, c).into(),
        IntOp::Fns => {
            let (offset, step) = (number(c, Type::S32), number(c, Type::S32).signum());
            let places = (0..if offset == 0 { 1 } else { 32 }).map(|n| i128::from(b) + n * step);
            let mut ones = places.filter(|i| (0..32).contains(i) && bit(a, *i as u64) == 1);
            (b < 32).then(|| ones.nth(offset.abs().max(1) as usize - 1).unwrap_or(-1))?
        }
        IntOp::Bmsk { clamp } => {
            let [start, length] = [a, b].map(|n| if clamp { n } else { n % 32 });
            from_bits(&|i| (start..start + length).contains(&i).into())
        }
        IntOp::Szext { clamp } => {
            let kept = if clamp { b.min(32) } else { b % 32 };
            let sign = if ty.is_signed() && kept > 0 { bit(a, kept - 1) } else { 0 };
            from_bits(&|i| if i < kept { bit(a, i) } else { sign })
        }
        IntOp::Dp4a(b_type) | IntOp::Dp2a(_, b_type) => {
            let (bits, first) = match op {
                IntOp::Dp2a(part, _) => (16, if part == Product::High { 2 } else { 0 }),
                _ => (8, 0),
            };
            let element =
                |word: u64, i, bits, ty| number(word << (32 - bits * (i + 1)), ty) >> (32 - bits);
            let products =
                (0..32 / bits).map(|i| element(a, i, bits, ty) * element(b, first + i, 8, b_type));
            z + products.sum::<i128>()
        }
        _ => panic!("no model of {op:?}"),
    };
    Some(wrap(result, ty))
}

fn permute(mode: Option<PermuteMode>, bytes: u64, control: u64) -> u32 {
    // The ISA's table of modes, with each row written as a selector.
    let selectors = match mode {
        None => [control; 4],
        Some(PermuteMode::Forward4) => [0x3210, 0x4321, 0x5432, 0x6543],
        Some(PermuteMode::Backward4) => [0x5670, 0x6701, 0x7012, 0x0123],
        Some(PermuteMode::Replicate8) => [0x0000, 0x1111, 0x2222, 0x3333],
        Some(PermuteMode::EdgeClampLeft) => [0x3210, 0x3211, 0x3222, 0x3333],
        Some(PermuteMode::EdgeClampRight) => [0x0000, 0x1110, 0x2210, 0x3210],
        Some(PermuteMode::Replicate16) => [0x1010, 0x3232, 0x1010, 0x3232],
        Some(other) => panic!("no model of {other:?}"),
    };
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
        let nibble = selectors[control as usize % 4] >> shift;
        let byte = bytes.to_le_bytes()[nibble as usize % 8];
        if nibble & 8 == 0 { byte } else { 0xff * (byte >> 7) }
    }))
}
