//! The safeguard of loads whose address approximation may have made wild.

use crate::exec::lane_fault::Target;
use crate::exec::warp::Warp;

/// The valid address of `size` bytes that is nearest to `address`, if the space has any.
#[cold]
pub(super) fn nearest_valid(
    warp: &Warp<'_>,
    target: Target,
    address: u64,
    size: u64,
) -> Option<u64> {
    let within = |start: u64, len: usize, address: u64| {
        let last = (len as u64).checked_sub(size)?;
        Some(start + address.saturating_sub(start).min(last) / size * size)
    };
    // An offset with its top bit set comes of a negative index.
    let offset = (address as i32).max(0) as u64;
    match target {
        Target::Shared => within(0, warp.spaces.block.shared_bytes(), offset),
        Target::Local => within(0, warp.invocation.kernel.program().local_bytes as usize, offset),
        Target::KernelParameter => within(0, warp.invocation.parameters.len(), offset),
        Target::Generic | Target::Global | Target::Constant => {
            let regions = warp.spaces.device.all_regions();
            regions
                .filter(|it| {
                    target == Target::Generic || it.constant == (target == Target::Constant)
                })
                .filter_map(|it| within(it.address, it.bytes.len(), address))
                .min_by_key(|valid| valid.abs_diff(address))
        }
    }
}
