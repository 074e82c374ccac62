//! The video instructions, step by step as the ISA's pseudocode has them.

use warpsim_isa::{Secondary, Selector, Type, Video, VideoOp};

use super::integer::{clamp, number, wrap};

fn part_type(bits: u32, signed: Type) -> Type {
    let types = match bits {
        8 => [Type::U8, Type::S8],
        16 => [Type::U16, Type::S16],
        _ => [Type::U32, Type::S32],
    };
    types[usize::from(signed.is_signed())]
}

fn part(word: u64, index: u32, bits: u32, ty: Type) -> i128 {
    number(word >> (index * bits), part_type(bits, ty))
}

fn primary(op: VideoOp, a: i128, b: i128) -> i128 {
    match op {
        VideoOp::Add => a + b,
        VideoOp::Sub => a - b,
        VideoOp::Average => ((a + b) as f64 / 2.0).round() as i128,
        VideoOp::AbsDiff => a.max(b) - a.min(b),
        VideoOp::Min => a.min(b),
        VideoOp::Max => a.max(b),
        VideoOp::Shift { left, clamp } => {
            let factor = 2_i128.pow(if clamp { b.min(32) } else { b % 32 } as u32);
            if left { a * factor } else { a.div_euclid(factor) }
        }
        VideoOp::Set(compare) => super::holds(compare, Type::S64, false, a as u64, b as u64).into(),
        _ => panic!("no model of {op:?}"),
    }
}

pub(super) fn evaluate(video: Video, a: u64, b: u64, c: u64) -> u64 {
    if video.elements == 1 { scalar(video, a, b, c) } else { parallel(video, b << 32 | a, c) }
}

fn scalar(video: Video, a: u64, b: u64, c: u64) -> u64 {
    let place = |selector: Selector| (selector.parts().sum(), selector.bits());
    let [(index, bits), a_at, b_at] = video.selectors.map(|it| it.map_or((0, 32), place));
    let [d_type, a_type, b_type] = video.types;
    let (a, b) = (part(a, a_at.0, a_at.1, a_type), part(b, b_at.0, b_at.1, b_type));
    if let VideoOp::Mad { negated, plus_one, shift } = video.op {
        let negates_product = negated[0] ^ negated[1];
        let is_signed = a_type.is_signed() || b_type.is_signed() || negates_product || negated[2];
        let ty = if is_signed { Type::S32 } else { Type::U32 };
        let product = if negates_product { !(a * b) } else { a * b };
        let addend = number(if negated[2] { !c } else { c }, ty);
        let sum =
            (product + addend + i128::from(plus_one || negates_product || negated[2])) >> shift;
        return if video.saturate { clamp(sum, ty) } else { wrap(sum, ty) };
    }
    let (mut result, ty) = (primary(video.op, a, b), part_type(bits, d_type));
    if video.saturate {
        result = number(clamp(result, ty), ty);
    }
    let merged = || c & !(wrap(-1, ty) << (index * bits)) | wrap(result, ty) << (index * bits);
    match video.secondary {
        None => merged(),
        Some(Secondary::Add) => wrap(result + number(c, d_type), d_type),
        Some(Secondary::Min) => wrap(result.min(number(c, d_type)), d_type),
        Some(_) => wrap(result.max(number(c, d_type)), d_type),
    }
}

fn parallel(video: Video, both: u64, c: u64) -> u64 {
    let (count, bits) = (u32::from(video.elements), 32 / u32::from(video.elements));
    let [mask, a_parts, b_parts]: [Vec<u32>; 3] = [0, 1, 2].map(|operand| {
        let first = if operand == 2 { count } else { 0 };
        video.selectors[operand].map_or((first..first + count).collect(), |it| it.parts().collect())
    });
    let ty = part_type(bits, video.types[0]);
    let result = |i: u32| {
        let a = part(both, a_parts[i as usize], bits, video.types[1]);
        primary(video.op, a, part(both, b_parts[i as usize], bits, video.types[2]))
    };
    if video.secondary.is_some() {
        return wrap(mask.iter().map(|&i| result(i)).sum::<i128>() + i128::from(c), Type::U32);
    }
    let element = |i| match mask.contains(&i) {
        true if video.saturate => clamp(result(i), ty),
        true => wrap(result(i), ty),
        false => wrap(part(c, i, bits, ty), ty),
    };
    (0..count).map(|i| element(i) << (i * bits)).sum()
}
