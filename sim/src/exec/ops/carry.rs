//! Additions and subtractions that pass on a carry.

use super::integer;
use crate::base::lanes::WARP_SIZE;
use crate::exec::decode::Builder;
use crate::exec::lanewise::{Input, Output};
use crate::exec::registers::PhysicalRegister;
use warpsim_isa::{CarryOp, IntOp, Type};

/// `d, carry <- a, b, carry`, by a method such as `overflowing_add`.
macro_rules! chained {
    ($method:ident) => {
        body!(|warp, op, lanes| {
            let ([a, b, carry, _], registers) = (op.sources, &mut warp.registers);
            let (a, b) = (Input::<T>::new(registers, a), Input::<T>::new(registers, b));
            let carry = registers.predicate(carry);
            let (mut results, mut carries) = (Output::new(), Output::new());
            for lane in 0..WARP_SIZE {
                let (partial, first) = a.get(lane).$method(b.get(lane));
                let (result, second) = partial.$method(T::from(carry >> lane & 1 != 0));
                results.set(lane, result);
                carries.set(lane, first | second);
            }
            results.write::<S>(registers, op.dests[0], lanes);
            carries.write::<S>(registers, op.dests[1], lanes);
        })
    };
}

pub(super) fn lower(
    builder: &mut Builder<'_>,
    op: CarryOp,
    ty: Type,
    carry_in: bool,
) -> Option<()> {
    let (dest, sources) = (builder.dest(0), builder.sources(ty));
    let (a, b) = match op {
        CarryOp::Mad(part) => {
            (builder.compute(integer::code(IntOp::Mul(part), ty)?, ty, &sources), sources[2])
        }
        _ => (sources[0], sources[1]),
    };
    let carry = if carry_in {
        sources[builder.source_count() - 1]
    } else {
        PhysicalRegister::TRUE.negated()
    };
    let code = match op {
        CarryOp::Add | CarryOp::Mad(_) => each_width!(ty, chained!(overflowing_add)),
        CarryOp::Sub => each_width!(ty, chained!(overflowing_sub)),
        _ => return None,
    };
    builder.emit(code, &[dest, builder.predicate_dest(1)], &[a, b, carry]);
    Some(())
}
