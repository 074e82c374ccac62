//! Accesses to local memory, which is the first rows of a warp: a row for each word.

use super::by_lane;
use super::flat::is_uniform;
use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::exec::access::address::record;
use crate::exec::lane_fault::Target;
use crate::exec::registers::PhysicalRegister;
use crate::exec::row::Row;
use crate::exec::simd::Code;
use crate::exec::simd::steps::Simd;
use crate::exec::warp::{Op, Warp};

/// Checks and records an access. Returns each lane's offset, which for an inactive lane is that of
/// the first active one, or `None` if it must go lane by lane.
#[inline(always)]
fn locate<S: Simd>(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) -> Option<Row> {
    let size = u32::from(op.size);
    let last = warp.invocation.kernel.program().local_bytes.checked_sub(size)?;
    let low = warp.registers.row(op.sources[0]);
    let first = low.0.get(lanes.trailing_zeros() as usize)?.wrapping_add_signed(op.detail);
    let offsets = row!(|lane| low[lane].wrapping_add_signed(op.detail));
    let offsets = S::select(lanes, &offsets, &Row::splat(first));
    if lanes_where!(S, |lane| (offsets[lane] > last) | (offsets[lane] & (size - 1) != 0)) != 0 {
        return None;
    }
    let access = &mut *warp.spaces.access;
    record(access, Target::Local, lanes, is_uniform::<S>(&offsets, first));
    for lane in 0..WARP_SIZE {
        access.addresses[lane] = offsets[lane].into();
    }
    Some(offsets)
}

/// The bits of a word that an access of this size covers, were it at the word's start.
#[inline(always)]
fn low_bits(op: &Op) -> u32 {
    u32::MAX >> (32 - 8 * u32::from(op.size.min(4)))
}

pub(super) fn load() -> Code {
    body!(|warp, op, lanes| {
        let Some(offsets) = locate::<S>(warp, op, lanes) else {
            return by_lane::load(warp, op, lanes);
        };
        for word in 0..usize::from(op.size).div_ceil(4) {
            let rows = &warp.registers.rows()[word..];
            let words = if warp.spaces.access.uniform {
                rows[offsets[0] as usize / 4]
            } else {
                row!(|lane| rows[offsets[lane] as usize / 4][lane])
            };
            let values = row!(|lane| words[lane] >> (offsets[lane] % 4 * 8) & low_bits(op));
            warp.registers.set_row::<S>(op.dests[word], lanes, &values);
        }
    })
}

pub(super) fn store() -> Code {
    body!(|warp, op, lanes| {
        let Some(offsets) = locate::<S>(warp, op, lanes) else {
            return by_lane::store(warp, op, lanes);
        };
        for word in 0..usize::from(op.size).div_ceil(4) {
            let values = *warp.registers.row(op.dests[word]);
            if warp.spaces.access.uniform && op.size >= 4 {
                warp.registers.set_row::<S>(
                    PhysicalRegister::at(offsets[0] as usize / 4 + word),
                    lanes,
                    &values,
                );
                continue;
            }
            for lane in set_bits(lanes) {
                let place = &mut warp.registers.rows()[offsets[lane] as usize / 4 + word][lane];
                let shift = offsets[lane] % 4 * 8;
                *place ^= (*place ^ values[lane] << shift) & low_bits(op) << shift;
            }
        }
    })
}
