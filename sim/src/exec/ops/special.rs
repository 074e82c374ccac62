//! Special registers.

use super::{convert, moves};
use crate::exec::decode::Builder;
use crate::exec::simd::{Code, LANE_BITS, Portable};
use crate::exec::warp::{BlockValue, Row, Slot};
use warpsim_isa::{Special, Type};

/// `%nwarpid`. `%warpid` counts within the block, so that it does not depend on timing.
const WARP_IDS: u64 = 48;

/// The [`Code`] that writes a word to each lane.
macro_rules! each_lane {
    (|$warp:ident, $op:ident, $lane:ident| $word:expr) => {
        body!(|$warp, $op, lanes| {
            let row = row!(|$lane| $word);
            $warp.registers.set_row::<S>($op.dests[0], lanes, &row);
        })
    };
}

/// Emits the steps that leave `register` in `dest` as a `ty`.
pub(super) fn read(
    builder: &mut Builder<'_>,
    register: Special,
    dest: Slot,
    ty: Type,
) -> Option<()> {
    let block_value = |first: BlockValue, axis: usize| {
        let code = body!(|warp, op, lanes| {
            let row = Row::splat(warp.spaces.block.values[op.detail as usize]);
            warp.registers.set_row::<S>(op.dests[0], lanes, &row);
        });
        (code, first as usize + axis)
    };
    let (code, detail) = match register {
        Special::Tid(axis) => {
            let code = body!(|warp, op, lanes| {
                let row = &warp.invocation.thread_ids[warp.index][op.detail as usize];
                warp.registers.set_row::<S>(op.dests[0], lanes, row);
            });
            (code, axis as usize)
        }
        Special::Ctaid(axis) => block_value(BlockValue::Ctaid, axis as usize),
        Special::Ntid(axis) => block_value(BlockValue::Ntid, axis as usize),
        Special::Nctaid(axis) => block_value(BlockValue::Nctaid, axis as usize),
        Special::SmId => block_value(BlockValue::SmId, 0),
        Special::NSmId => block_value(BlockValue::SmCount, 0),
        Special::DynamicSmemSize => block_value(BlockValue::DynamicSharedBytes, 0),
        Special::TotalSmemSize => block_value(BlockValue::TotalSharedBytes, 0),
        Special::LaneId => (each_lane!(|warp, op, lane| lane as u32), 0),
        Special::WarpId => (each_lane!(|warp, op, lane| warp.index as u32), 0),
        Special::LanemaskEq => (each_lane!(|warp, op, lane| LANE_BITS[lane]), 0),
        Special::LanemaskLt => (each_lane!(|warp, op, lane| LANE_BITS[lane] - 1), 0),
        Special::LanemaskLe => (each_lane!(|warp, op, lane| u32::MAX >> (31 - lane)), 0),
        Special::LanemaskGt => (each_lane!(|warp, op, lane| u32::MAX << lane << 1), 0),
        Special::LanemaskGe => (each_lane!(|warp, op, lane| u32::MAX << lane), 0),
        Special::NWarpId => {
            let count = builder.constant(WARP_IDS, ty);
            moves::copy(builder, dest, count, ty);
            return Some(());
        }
        Special::Clock | Special::Clock64 => (clock(), 0),
        _ => return None,
    };
    builder.emit(code, &[dest], &[]).detail = detail as i32;
    if register == Special::Clock64 && ty.bits() == 64 {
        builder.emit(code, &[dest.plus(1)], &[]).detail = 32;
    } else {
        convert::extend_in_place(builder, dest, ty.bits(), Type::U32);
    }
    Some(())
}

/// The word of the clock from bit `detail`.
fn clock() -> Code {
    Code::scalar(|warp, op, lanes| {
        let row = Row::splat((warp.clock >> op.detail) as u32);
        warp.registers.set_row::<Portable>(op.dests[0], lanes, &row);
    })
}
