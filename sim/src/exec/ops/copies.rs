//! Copies from one register to another, which may be wider.

use crate::exec::decode::Builder;
use crate::exec::registers::PhysicalRegister;
use crate::exec::row::Words;
use crate::exec::simd::Code;
use warpsim_isa::Type;

pub(in crate::exec) fn copy_code(ty: Type) -> Code {
    match ty.bits() {
        1 => copy_predicate(),
        64 => vector!(|a: Words| a),
        _ => vector!(|a: u32| a),
    }
}

pub(in crate::exec) fn copy(
    builder: &mut Builder<'_>,
    dest: PhysicalRegister,
    source: PhysicalRegister,
    ty: Type,
) {
    builder.emit(copy_code(ty), &[dest], &[source]);
}

/// Fills a register of `bits` bits that holds a `ty` in its low bits.
pub(in crate::exec) fn extend_in_place(
    builder: &mut Builder<'_>,
    register: PhysicalRegister,
    bits: u32,
    ty: Type,
) {
    if bits > ty.bits() {
        extend(builder, register, bits, register, ty);
    }
}

/// Extends a `from` to at least `bits` bits, with its sign if it has one.
pub(in crate::exec) fn extend(
    builder: &mut Builder<'_>,
    dest: PhysicalRegister,
    bits: u32,
    source: PhysicalRegister,
    from: Type,
) {
    let to_word = match (from.bits(), from.is_signed()) {
        (64, _) => return copy(builder, dest, source, from),
        (8, false) => Some(vector!(|a: u8| u32::from(a))),
        (8, true) => Some(vector!(|a: i8| i32::from(a))),
        (16, false) => Some(vector!(|a: u16| u32::from(a))),
        (16, true) => Some(vector!(|a: i16| i32::from(a))),
        _ => None,
    };
    let mut word = source;
    if let Some(code) = to_word {
        builder.emit(code, &[dest], &[source]);
        word = dest;
    }
    if bits == 64 && from.is_signed() {
        let code = vector!(|a: i32| Words { low: a as u32, high: (a >> 31) as u32 });
        builder.emit(code, &[dest], &[word]);
    } else if bits == 64 {
        builder.emit(vector!(|a: u32| Words { low: a, high: 0 }), &[dest], &[word]);
    } else if to_word.is_none() {
        copy(builder, dest, source, from);
    }
}

pub(in crate::exec) fn copy_predicate() -> Code {
    Code::scalar(|warp, op, lanes| {
        let value = warp.registers.predicate(op.sources[0]);
        warp.registers.set_predicate(op.dests[0], lanes, value);
    })
}
