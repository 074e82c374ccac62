//! What kind of value each instruction makes of its operands.

use warpsim_isa::{AtomicOp, Compare, Instruction, IntOp, Op, Operand, Product, Type};

use super::value::{Kind, NARROWEST_CHANNEL, Value};

/// The value of a destination of an instruction that is no load or call. `source` takes the index
/// of a source and its width, and gives `None` while nothing is known of it.
pub(super) fn result(
    instruction: &Instruction,
    dest: usize,
    width: u32,
    source: &dyn Fn(usize, u32) -> Option<Value>,
) -> Option<Value> {
    let parts = |count: usize| width / count as u32;
    match instruction.op {
        Op::Float { ty, .. } => Value::float(ty),
        Op::Mov { ty } => Some(typed(source(0, width)?, ty)),
        Op::MovVector { ty, .. } => Some(typed(source(dest, width)?, ty)),
        Op::Selp { ty } | Op::Slct { ty, .. } => {
            let both = [source(0, width), source(1, width)].into_iter().flatten();
            Some(typed(both.reduce(Value::either)?, ty))
        }
        Op::Shuffle { .. } => source(0, width),
        Op::Redux { op, ty } => Some(combined(op, ty, source(0, width)?)),
        Op::Pack { .. } => {
            let (count, each) = (instruction.sources.len(), parts(instruction.sources.len()));
            (0..count).try_fold(Value::constant(0, width), |whole, at| {
                Some(whole.or(source(at, each)?.part(0, each).shifted(at as u32 * each)))
            })
        }
        Op::Unpack { ty } => Some(source(0, ty.bits())?.part(dest as u32 * width, width)),
        Op::Cvt { to, .. } | Op::Set { to, .. } if to.is_float() => Value::float(to),
        Op::Cvt { to, from, .. } if from.is_float() => Some(integer(width, to.is_signed())),
        Op::Cvt { to, from, .. } => {
            let value = source(0, from.bits())?.part(0, from.bits().min(to.bits()));
            let extends_sign = [from, to].iter().any(|it| it.is_signed() && it.bits() < 32);
            Some(value.signed(value.is_signed || extends_sign))
        }
        Op::Set { .. } | Op::Carry { .. } | Op::Cvta { .. } => Some(integer(width, true)),
        Op::Texture(fetch) if fetch.result.is_float() => Value::float(fetch.result),
        Op::Int { op, ty } => {
            let sources = (0..instruction.sources.len()).map(|at| source(at, ty.bits()));
            let sources = sources.collect::<Option<Vec<_>>>()?;
            Some(of_integers(op, ty, width, &instruction.sources, &sources).part(0, width))
        }
        Op::Texture(_) => Some(Value::number(Kind::Copied, width, true)),
        _ => Some(unknown(width)),
    }
}

/// `value` as an instruction of this type moves it. A float stays one through the tricks that
/// libraries play on its bits, but integers that are only moved as a float are not one.
pub(super) fn typed(value: Value, ty: Type) -> Value {
    let has_only_integers = !value.is_constant() && value.count(|it| it != Kind::Integer) == 0;
    match Value::float(ty) {
        Some(_) if has_only_integers => unknown(ty.bits()),
        Some(float) => float,
        None => value,
    }
}

/// What an atomic or a reduction leaves when its operands are like `value`.
pub(super) fn combined(op: AtomicOp, ty: Type, value: Value) -> Value {
    let (value, width) = (typed(value, ty), ty.bits());
    match op {
        _ if ty.is_float() => value,
        AtomicOp::Exchange | AtomicOp::CompareAndSwap => value,
        AtomicOp::Min | AtomicOp::Max => ordered(value, ty),
        AtomicOp::Add => sum(integer(width, true), value, width),
        AtomicOp::Inc | AtomicOp::Dec => integer(width, false),
        _ => unknown(width),
    }
}

/// What an instruction shows its register operands to be, if it needs them to be numbers.
pub(super) fn operand_type(op: Op) -> Option<Type> {
    use IntOp::*;
    match op {
        Op::Float { ty, .. } | Op::Testp { ty, .. } => Some(ty),
        Op::Mov { ty } | Op::Selp { ty } if ty.is_float() => Some(ty),
        Op::Cvt { to, from, .. } if to.is_float() || from.is_float() => Some(from),
        Op::Setp { ty, compare, .. } | Op::Set { ty, compare, .. } => {
            (ty.is_float() || !matches!(compare, Compare::Eq | Compare::Ne)).then_some(ty)
        }
        Op::Int { op: Add | Sub | Mul(_) | Mad(_) | Div | Rem | Abs | Neg | Min | Max, ty } => {
            Some(ty)
        }
        _ => None,
    }
}

pub(super) fn integer(width: u32, is_signed: bool) -> Value {
    Value::number(Kind::Integer, width, is_signed)
}

pub(super) fn unknown(width: u32) -> Value {
    Value::number(Kind::Unknown, width, true)
}

fn of_integers(op: IntOp, ty: Type, width: u32, operands: &[Operand], values: &[Value]) -> Value {
    use IntOp::*;
    let literal = |at: usize| match operands.get(at) {
        Some(&Operand::Imm(bits)) => Some(bits),
        _ => None,
    };
    let count = |at| literal(at).map(|it| it.min(64) as u32);
    let (a, any_signed) = (values[0], values.iter().any(|it| it.is_signed));
    let addend =
        |at| literal(at).map_or(values[at], |bits| Value::constant(unfolded(bits, width), width));
    let product = || match (literal(0), literal(1)) {
        (_, Some(factor)) => multiple(a, factor, width),
        (Some(factor), _) => multiple(values[1], factor, width),
        _ => arithmetic(&values[..2], width),
    };
    match (op, count(1)) {
        (Add | AddSat, _) => sum(addend(0), addend(1), width),
        (Sub | SubSat, _) => sum(addend(0), addend(1), width).signed(true),
        (Mul(Product::Low | Product::Wide) | Mul24(Product::Low), _) => product(),
        (Mad(Product::Low | Product::Wide) | Mad24(Product::Low), _) => {
            sum(product(), addend(2), width)
        }
        (Mul(_) | Mul24(_) | Mad(_) | Mad24(_) | MadHighSat | Mad24HighSat, _) => {
            arithmetic(values, width)
        }
        (Div | Rem, _) => integer(width, any_signed && ty.is_signed()),
        (Neg | Dp4a(_) | Dp2a(..) | Bfind { .. }, _) => integer(width, true),
        (Abs | Sad | Popc | Clz | Cnot | Fns, _) => integer(width, false),
        (Min, _) => ordered(a.either(values[1]), ty),
        (Max, _) => ordered(a.either(values[1]), ty).signed(a.is_signed && values[1].is_signed),
        (And, _) => a.and(values[1]),
        (Or, _) => a.or(values[1]),
        (Xor, _) => a.xor(values[1]),
        (Not, _) if !a.is_constant() => a.signed(true),
        (Shl, Some(by)) => a.shifted(by),
        (Shr, _) if a == integer(width, a.is_signed) => a,
        (Shr, Some(by)) => a.part(by, width).signed(a.is_signed || ty.is_signed()),
        (Bfe, Some(low)) => {
            count(2).map_or(unknown(width), |it| a.part(low, it).signed(ty.is_signed()))
        }
        (Bfi, _) => count(2).zip(count(3)).map_or(unknown(width), |(low, bits)| {
            let above = values[1].part(low + bits, width).shifted(low + bits);
            values[1].part(0, low).or(a.part(0, bits).shifted(low)).or(above)
        }),
        (Prmt(None), _) => literal(2).map_or(unknown(width), |it| permuted(a, values[1], it)),
        _ => unknown(width),
    }
}

fn is_float(kind: Kind) -> bool {
    kind.float_bits().is_some()
}

/// The result of a multiplication or the like, which keeps no fields.
fn arithmetic(values: &[Value], width: u32) -> Value {
    if values.iter().any(|it| it.count(|kind| kind == Kind::Unknown || is_float(kind)) > 0) {
        return unknown(width);
    }
    integer(width, values.iter().any(|it| it.is_signed))
}

/// Compilers turn an `or` into an `add` where no bits overlap, and so do programmers.
fn sum(a: Value, b: Value, width: u32) -> Value {
    let leaves_room = |it: Value| match it.numbers().len() {
        0 => (16..64).contains(&it.low_zeros()) && !it.is_signed,
        1 => it.low_zeros() >= NARROWEST_CHANNEL,
        _ => true,
    };
    let (floats, other_floats) = (a.count(is_float), b.count(is_float));
    if floats != other_floats {
        // Libraries round a float, or change its exponent, by adding to its bits.
        return if floats > other_floats { a } else { b };
    }
    let is_packed = floats == 0 && (leaves_room(a) || leaves_room(b));
    if is_packed && !(a.is_constant() && b.is_constant()) {
        a.or(b)
    } else {
        arithmetic(&[a, b], width)
    }
}

/// A constant channel without the small offset that a compiler may have folded into it: `0xff000000 + (k + 1)`
/// adds `0xff000001` to `k`.
fn unfolded(addend: u64, width: u32) -> u64 {
    let rounded = addend.wrapping_add(0x100) & !0x1FF & u64::MAX >> (64 - width);
    if (16..64).contains(&rounded.trailing_zeros()) { rounded } else { addend }
}

/// A factor like 0x100 or 0x010101 puts a number into one channel or several.
fn multiple(value: Value, factor: u64, width: u32) -> Value {
    let plain = arithmetic(&[value, Value::constant(factor, width)], width);
    let shifts: Vec<u32> = (0..64).filter(|at| factor >> at & 1 == 1).collect();
    if shifts.windows(2).all(|pair| pair[1] - pair[0] >= 8) {
        let copies = shifts.iter().map(|&by| plain.shifted(by));
        return copies.reduce(Value::or).unwrap_or(plain);
    }
    if shifts[0] >= 8 { plain.shifted(shifts[0]) } else { plain }
}

/// What is compared by size is a number. It may be a float, whose bits sort as integers do.
fn ordered(value: Value, ty: Type) -> Value {
    let is_plain = value.count(|kind| kind != Kind::Copied) == 0;
    let value = if is_plain { integer(ty.bits(), value.is_signed) } else { value };
    value.signed(value.is_signed && ty.is_signed())
}

fn permuted(a: Value, b: Value, selector: u64) -> Value {
    let both = a.part(0, 32).or(b.shifted(32));
    let bytes = (0..4).map(|at| match (selector >> (4 * at) & 15) as u32 {
        byte @ 0..8 => both.part(8 * byte, 8).shifted(8 * at),
        _ => integer(8, true).shifted(8 * at),
    });
    bytes.fold(Value::constant(0, 32), Value::or)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_channel_is_seen_through_an_offset() {
        let widths = |addend: i64| {
            let operands = [Operand::Reg(warpsim_isa::RegId(0)), Operand::Imm(addend as u64)];
            let values = [integer(32, false), Value::constant(addend as u64, 32)];
            let sum = of_integers(IntOp::Add, Type::S32, 32, &operands, &values);
            Vec::from_iter(sum.pieces(32).iter().map(|it| it.width))
        };
        for alpha in [-0x100_0000, -0x100_0000 + 1, -0x100_0000 - 1, 0xFF00_0003] {
            assert_eq!(widths(alpha), [24, 8], "{alpha:x}");
        }
        for plain in [1, -1, 1_000_000] {
            assert_eq!(widths(plain), [32], "{plain}");
        }
    }
}
