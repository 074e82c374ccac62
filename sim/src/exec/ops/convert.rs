//! `cvt`.

use super::directed::Direction;
use super::{float, half, special};
use crate::exec::decode::Builder;
use crate::exec::lanewise::low_word_of_whole;
use crate::exec::ops::copies;
use crate::exec::ops::copies::{extend, extend_in_place};
use crate::exec::registers::PhysicalRegister;
use crate::exec::simd::Code;
use warpsim_isa::{FloatMode, Rounding, Type};

pub(super) fn lower(
    builder: &mut Builder<'_>,
    to: Type,
    from: Type,
    mode: FloatMode,
) -> Option<()> {
    let (dest, register_bits) = (builder.dest(0), builder.dest_bits(0));
    if to.is_half() || to == Type::TF32 {
        return to_half(builder, to, from, mode);
    }
    let (source, from) = operand(builder, 0, from, mode.ftz)?;
    match (from.is_float(), to.is_float()) {
        (false, false) if mode.saturate => clamp_integer(builder, dest, to, source, from)?,
        (false, false) if to.bits() > from.bits() => extend(builder, dest, to.bits(), source, from),
        (false, false) => copies::copy(builder, dest, source, to),
        (false, true) => integer_to_float(builder, dest, to, source, from, mode)?,
        (true, false) => {
            let mut whole = source;
            if mode.rounding != Some(Rounding::Zero) {
                whole = builder.temporary(from);
                builder.emit(round_to_whole(from, mode)?, &[whole], &[source]);
            }
            builder.emit(truncate_to_integer(to, from)?, &[dest], &[whole]);
        }
        (true, true) => float_to_float(builder, dest, to, source, from, mode)?,
    }
    if to.is_float() {
        float::finish(builder, dest, to, mode.ftz && to == Type::F32, mode.saturate)?;
    }
    extend_in_place(builder, dest, register_bits, to);
    Some(())
}

/// Source `index` and its type, with `.ftz` applied. A half has become an f32.
fn operand(
    builder: &mut Builder<'_>,
    index: usize,
    from: Type,
    ftz: bool,
) -> Option<(PhysicalRegister, Type)> {
    let source = special::source(builder, index, from)?;
    if from.is_half() {
        let double = half::widened(builder, source, from, 0, false);
        float_to_float(builder, double, Type::F32, double, Type::F64, FloatMode::default())?;
        return Some((double, Type::F32));
    }
    Some((float::flushed(builder, source, from, ftz && from == Type::F32)?, from))
}

fn to_half(builder: &mut Builder<'_>, to: Type, from: Type, mut mode: FloatMode) -> Option<()> {
    let mut doubles = Vec::new();
    for index in (0..builder.source_count()).rev() {
        let (source, from) = operand(builder, index, from, mode.ftz)?;
        let double = builder.temporary(Type::F64);
        if from.is_float() {
            float_to_float(builder, double, Type::F64, source, from, FloatMode::default())?;
        } else if from.bits() < 64 {
            integer_to_float(builder, double, Type::F64, source, from, FloatMode::default())?;
        } else {
            let code =
                typed!(from, [U64 => u64, S64 => i64], scalar!(|a: T| rounded_to_odd(a.into())));
            builder.emit(code, &[double], &[source]);
        }
        if mode.integral {
            builder.emit(round_to_whole(Type::F64, mode)?, &[double], &[double]);
        }
        doubles.push(double);
    }
    let (dest, register_bits) = (builder.dest(0), builder.dest_bits(0));
    mode.ftz = false;
    half::narrow(builder, dest, to, &doubles, mode)?;
    extend_in_place(builder, dest, register_bits, to);
    Some(())
}

/// A double that rounds to a half as the 64-bit `number` would.
fn rounded_to_odd(number: i128) -> f64 {
    let is_inexact = number.unsigned_abs() >> 53 != 0 && number & 0xFFF != 0;
    (if is_inexact { number & !0xFFF | 0x800 } else { number }) as f64
}

/// `cvt.pack`.
pub(super) fn pack(builder: &mut Builder<'_>, bits: u8, signed: bool) {
    let code = scalar!(|a: i32, b: i32, c: u32, signed_bits: i32| {
        let bits = signed_bits.unsigned_abs();
        let min = if signed_bits < 0 { -1 << (bits - 1) } else { 0 };
        let mask = (1 << bits) - 1;
        let field = |value: i32| (value.clamp(min, min + mask) & mask) as u32;
        c.unbounded_shl(2 * bits) | field(a) << bits | field(b)
    });
    let (dest, [a, b, c, _]) = (builder.dest(0), builder.sources(Type::B32));
    let signed_bits = if signed { -i32::from(bits) } else { bits.into() };
    let signed_bits = builder.constant((signed_bits as u32).into(), Type::S32);
    builder.emit(code, &[dest], &[a, b, if bits < 16 { c } else { a }, signed_bits]);
}

/// `source` as a 64-bit integer of its own signedness, and that type.
fn widened(
    builder: &mut Builder<'_>,
    source: PhysicalRegister,
    from: Type,
) -> (PhysicalRegister, Type) {
    let wide = builder.temporary(Type::B64);
    extend(builder, wide, 64, source, from);
    (wide, if from.is_signed() { Type::S64 } else { Type::U64 })
}

fn clamp_integer(
    builder: &mut Builder<'_>,
    dest: PhysicalRegister,
    to: Type,
    source: PhysicalRegister,
    from: Type,
) -> Option<()> {
    let (wide, wide_type) = widened(builder, source, from);
    let max = u64::MAX >> (64 - to.bits() + u32::from(to.is_signed()));
    let min = if to.is_signed() { !max } else { 0 };
    let limits = [min, max].map(|limit| builder.constant(limit, Type::B64));
    let code = typed!(
        wide_type,
        [U64 => u64, S64 => i64],
        scalar!(|a: T, min: i64, max: u64| i128::from(a).max(min.into()).min(max.into()) as u64)
    );
    builder.emit(code, &[wide], &[wide, limits[0], limits[1]]);
    copies::copy(builder, dest, wide, to);
    Some(())
}

fn integer_to_float(
    builder: &mut Builder<'_>,
    dest: PhysicalRegister,
    to: Type,
    source: PhysicalRegister,
    from: Type,
    mode: FloatMode,
) -> Option<()> {
    let Some(direction) = Direction::of(mode) else {
        let code = typed!(
            from,
            [U8 => u8, S8 => i8, U16 => u16, S16 => i16, U32 => u32, S32 => i32, U64 => u64, S64 => i64],
            if to == Type::F32 { vector!(|a: T| a as f32) } else { vector!(|a: T| a as f64) }
        );
        builder.emit(code, &[dest], &[source]);
        return Some(());
    };
    let (wide, wide_type) = widened(builder, source, from);
    let code = typed!(wide_type, [U64 => u64, S64 => i64], match to {
        Type::F32 => scalar!(|a: T, to: Direction| {
            to.correct_f32(a as f32, (i128::from(a) - a as f32 as i128) as f64)
        }),
        _ => scalar!(|a: T, to: Direction| {
            to.correct_f64(a as f64, (i128::from(a) - a as f64 as i128) as f64)
        }),
    });
    let direction = direction.reg(builder);
    builder.emit(code, &[dest], &[wide, direction]);
    Some(())
}

fn round_to_whole(ty: Type, mode: FloatMode) -> Option<Code> {
    Some(match mode.rounding? {
        Rounding::Nearest => each_float!(ty, vector!(|a: T| a.round_ties_even())),
        Rounding::Zero => each_float!(ty, vector!(|a: T| a.trunc())),
        Rounding::Down => each_float!(ty, vector!(|a: T| a.floor())),
        Rounding::Up => each_float!(ty, vector!(|a: T| a.ceil())),
        _ => return None,
    })
}

/// Values out of range are clamped. A NaN gives 0, or the top bit alone if either type is 64 bits.
fn truncate_to_integer(to: Type, from: Type) -> Option<Code> {
    Some(match (from, to.bits()) {
        (Type::F32, 64) => typed!(to, [U64 => u64, S64 => i64], {
            scalar!(|a: f32| if a.is_nan() { 1 << 63 } else { a as T })
        }),
        (Type::F32, _) => typed!(
            to,
            [U8 => u8, S8 => i8, U16 => u16, S16 => i16, U32 => u32, S32 => i32],
            vector!(|a: f32| {
                let clamped = f64::from(a).clamp(T::MIN.into(), T::MAX.into());
                if a.is_nan() { 0 } else { low_word_of_whole(clamped.trunc()) }
            })
        ),
        _ => typed!(
            to,
            [U8 => u8, S8 => i8, U16 => u16, S16 => i16, U32 => u32, S32 => i32, U64 => u64, S64 => i64],
            scalar!(|a: f64| if a.is_nan() { 1 << (T::BITS - 1) } else { a as T })
        ),
    })
}

fn float_to_float(
    builder: &mut Builder<'_>,
    dest: PhysicalRegister,
    to: Type,
    source: PhysicalRegister,
    from: Type,
    mode: FloatMode,
) -> Option<()> {
    let mut sources = vec![source];
    let code = match (from, to, Direction::of(mode)) {
        _ if from == to && mode.integral => round_to_whole(from, mode)?,
        _ if from == to => copies::copy_code(to),
        _ if mode.integral => return None,
        (Type::F32, Type::F64, _) => vector!(|a: f32| f64::from(a)),
        (Type::F64, Type::F32, None) => vector!(|a: f64| a as f32),
        (Type::F64, Type::F32, Some(direction)) => {
            sources.push(direction.reg(builder));
            scalar!(|a: f64, to: Direction| to.correct_f32(a as f32, a - f64::from(a as f32)))
        }
        _ => return None,
    };
    builder.emit(code, &[dest], &sources);
    Some(())
}
