//! Loads that miss their memory by a little, which a GPU lets pass.

use crate::base::program::AccessKind::Load;
use crate::exec::access::one_lane::{Transfer, visit_lane};
use crate::exec::lane_fault::Target;
use crate::exec::lane_fault::{Cause, Culprit, LaneFault};
use crate::exec::warp::Warp;

/// How far from a buffer, a variable, or shared or local memory a load is forgiven.
const REACH: u64 = 64 << 10;

/// What an out-of-bounds load gets: the bytes that exist, and zeros. `None` if it is too wild.
#[cold]
pub(super) fn forgive(
    warp: &mut Warp<'_>,
    lane: usize,
    target: Target,
    address: u64,
    size: u8,
) -> Option<[u8; 16]> {
    // An offset with its top bit set comes of a negative index.
    let is_near_offset = |len: usize| {
        (-(REACH as i64)..=len as i64 + REACH as i64).contains(&(address as i32).into())
    };
    let is_near = match target {
        Target::Shared => is_near_offset(warp.spaces.block.shared_bytes()),
        Target::Local => is_near_offset(warp.stack_start()),
        Target::KernelParameter => false,
        _ => warp.spaces.device.is_near(address, REACH),
    };
    if !is_near || !address.is_multiple_of(size.into()) {
        return None;
    }
    let mut value = [0; 16];
    for (at, byte) in (address..).zip(&mut value[..size.into()]) {
        let read: &mut Transfer<'_> = &mut |_, _, _, bytes| *byte = bytes[0];
        if visit_lane(warp, lane, target, at, 1, Load, read).is_err() {
            break;
        }
    }
    warp.journal().warn(Culprit::new(warp, lane), || {
        let fault = LaneFault { cause: Cause::OutOfBounds, lane, target, address };
        fault.describe_access(warp, Load, size) + "; it reads as zero"
    });
    Some(value)
}
