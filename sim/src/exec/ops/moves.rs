//! `mov` in all its forms.

use super::{bits, special};
use crate::exec::decode::Builder;
use crate::exec::ops::copies::{copy, copy_code};
use crate::exec::registers::PhysicalRegister;
use crate::exec::row::Words;
use crate::exec::simd::Code;
use warpsim_isa::{IntOp, Operand, Type};

pub(in crate::exec) fn mov(builder: &mut Builder<'_>, ty: Type) -> Option<()> {
    let dest = builder.dest(0);
    if let Operand::Special(register) = builder.operand(0) {
        return special::read(builder, register, dest, ty);
    }
    let source = builder.source(0, ty);
    copy(builder, dest, source, ty);
    Some(())
}

pub(super) fn mov_vector(builder: &mut Builder<'_>, ty: Type) -> Option<()> {
    // A destination may be a later source.
    let mut copies = Vec::new();
    for index in 0..builder.source_count() {
        let source = special::source(builder, index, ty)?;
        copies.push(builder.compute(copy_code(ty), ty, &[source]));
    }
    for (index, source) in copies.into_iter().enumerate() {
        let dest = builder.dest(index);
        copy(builder, dest, source, ty);
    }
    Some(())
}

/// `dest` = the `length` bits of the word `source` from bit `position`, extended to a word.
pub(in crate::exec) fn extract(
    builder: &mut Builder<'_>,
    dest: PhysicalRegister,
    source: PhysicalRegister,
    position: u32,
    length: u32,
) -> Option<()> {
    let [position, length] = [position, length].map(|it| builder.constant(it.into(), Type::B32));
    builder.emit(bits::code(IntOp::Bfe, Type::U32)?, &[dest], &[source, position, length]);
    Some(())
}

/// Replaces the `length` bits of the word `dest` from bit `position`.
pub(in crate::exec) fn insert(
    builder: &mut Builder<'_>,
    dest: PhysicalRegister,
    field: PhysicalRegister,
    position: u32,
    length: u32,
) -> Option<()> {
    let [position, length] = [position, length].map(|it| builder.constant(it.into(), Type::B32));
    builder.emit(bits::code(IntOp::Bfi, Type::B32)?, &[dest], &[field, dest, position, length]);
    Some(())
}

/// Joins `parts` of `bits` bits each, at most 16, in a new temporary. The first is the lowest.
pub(in crate::exec) fn join(
    builder: &mut Builder<'_>,
    parts: &[PhysicalRegister],
    bits: u32,
) -> Option<PhysicalRegister> {
    let whole = builder.temporary(Type::B64);
    for (position, &part) in (0..).step_by(bits as usize).zip(parts) {
        insert(builder, whole.plus(position as usize / 32), part, position % 32, bits)?;
    }
    Some(whole)
}

/// Spreads the temporary `whole` over the instruction's destinations, `bits` bits to each.
pub(in crate::exec) fn split(
    builder: &mut Builder<'_>,
    whole: PhysicalRegister,
    bits: u32,
) -> Option<()> {
    for (position, index) in (0..).step_by(bits as usize).zip(0..builder.dest_count()) {
        let dest = builder.dest(index);
        extract(builder, dest, whole.plus(position as usize / 32), position % 32, bits)?;
    }
    Some(())
}

pub(in crate::exec) fn join_words() -> Code {
    vector!(|low: u32, high: u32| Words { low, high })
}

pub(in crate::exec) fn pack(builder: &mut Builder<'_>, ty: Type) -> Option<()> {
    let (dest, count) = (builder.dest(0), builder.source_count());
    let parts = (0..count).map(|index| special::source(builder, index, Type::B32));
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    match ty.bits() / count as u32 {
        32 => _ = builder.emit(join_words(), &[dest], &parts),
        bits => {
            let whole = join(builder, &parts, bits)?;
            copy(builder, dest, whole, ty);
        }
    }
    Some(())
}

pub(in crate::exec) fn unpack(builder: &mut Builder<'_>, ty: Type) -> Option<()> {
    let source = builder.source(0, ty);
    match ty.bits() / builder.dest_count() as u32 {
        32 => {
            let dests = [builder.dest(0), builder.dest(1)];
            let code = body!(|warp, op, lanes| {
                let (registers, source) = (&mut warp.registers, op.sources[0]);
                let (low, high) = (*registers.row(source), *registers.row(source.plus(1)));
                registers.set_row::<S>(op.dests[0], lanes, &low);
                registers.set_row::<S>(op.dests[1], lanes, &high);
            });
            builder.emit(code, &dests, &[source]);
        }
        bits => {
            // A part may take the rows of the source.
            let whole = builder.temporary(ty);
            copy(builder, whole, source, ty);
            split(builder, whole, bits)?;
        }
    }
    Some(())
}
