//! The safeguard of stores and atomics whose address approximation may have made wild.

use super::address::address_of;
use crate::base::lanes::set_bits;
use crate::exec::lane_fault::Target;
use crate::exec::simd::Code;
use crate::exec::warp::Warp;
use std::ops::Range;
use std::sync::atomic::Ordering;
use warpsim_isa::safety::Allocation;

/// The step at `detail` only describes the address of the next. It runs that one, but not in the lanes that
/// would write outside their allocation.
pub(super) fn code() -> Code {
    Code::scalar(|warp, op, mut lanes| {
        let invocation = warp.invocation;
        if let Some(&allocation) = invocation.confined.get(&warp.last_pc) {
            let (step, (space, bounds)) =
                (&invocation.kernel.steps[op.detail as usize], bounds(warp, allocation));
            for lane in set_bits(lanes) {
                let ((target, address), size) =
                    (address_of(&warp.registers, step, lane), u64::from(step.size));
                let target = if target == Target::Generic { Target::Global } else { target };
                let is_inside = bounds.contains(&address) && size <= bounds.end - address;
                if !(target == space && is_inside && address.is_multiple_of(size)) {
                    lanes &= !(1 << lane);
                    invocation.dropped_lanes.fetch_add(1, Ordering::Relaxed);
                }
            }
        }
        warp.run_steps(op.detail as usize + 1, 1, lanes);
    })
}

fn bounds(warp: &Warp<'_>, allocation: Allocation) -> (Target, Range<u64>) {
    let (kernel, nothing) = (&warp.invocation.kernel, (Target::Global, 0..0));
    match allocation {
        Allocation::Variable(id) => match (kernel.variables.get(&id), kernel.module[id].bytes) {
            // Dynamic shared memory reaches to the end.
            (Some(&(Target::Shared, start)), 0) => {
                (Target::Shared, start..warp.spaces.block.shared_bytes() as u64)
            }
            (Some(&(target, start)), bytes) => (target, start..start + bytes),
            (None, _) => nothing,
        },
        Allocation::Argument(index) => {
            let pointer =
                warp.invocation.parameters[kernel.parameter_offsets[index]..].first_chunk();
            let pointer = pointer.map_or(0, |it| u64::from_le_bytes(*it));
            let buffer = warp.spaces.device.region_at(pointer).filter(|it| !it.constant);
            buffer.map_or(nothing, |it| {
                (Target::Global, it.address..it.address + it.bytes.len() as u64)
            })
        }
        _ => nothing,
    }
}
