//! The address of a lane, and the word that it moves.

use crate::base::lanes::LaneMask;
use crate::base::source::{Access, Spread};
use crate::exec::lane_fault::Target;
use crate::exec::regions::{LOCAL_WINDOW, PARAMETER_WINDOW, SHARED_WINDOW};
use crate::exec::registers::Registers;
use crate::exec::warp::Op;

/// The address of a lane, and the space that it is in. It is `Generic` for device memory of either
/// kind.
#[inline(always)]
pub(in crate::exec) fn address_of(
    registers: &Registers<'_>,
    op: &Op,
    lane: usize,
) -> (Target, u64) {
    let (low, high) = (registers.row(op.sources[0])[lane], registers.row(op.sources[1])[lane]);
    let address = (u64::from(high) << 32 | u64::from(low)).wrapping_add_signed(op.detail.into());
    resolve(op.target, address)
}

#[inline(always)]
pub(in crate::exec) fn resolve(target: Target, address: u64) -> (Target, u64) {
    let offset = address & u64::from(u32::MAX);
    match (target, (address >> 32) as u32) {
        (Target::Generic, SHARED_WINDOW) => (Target::Shared, offset),
        (Target::Generic, LOCAL_WINDOW) => (Target::Local, offset),
        // As on a GPU, the window of kernel parameters lies within global memory.
        (Target::Generic | Target::Global, PARAMETER_WINDOW) => (Target::KernelParameter, offset),
        (Target::Shared | Target::Local | Target::KernelParameter, _) => (target, offset),
        _ => (target, address),
    }
}

/// Puts `lanes` in the space `target`, and no lane in any other.
#[inline(always)]
pub(in crate::exec) fn record(access: &mut Access, target: Target, lanes: LaneMask, uniform: bool) {
    let only = |chosen: bool| lanes & u32::from(chosen).wrapping_neg();
    access.global = only(matches!(target, Target::Global | Target::Generic));
    access.constant = only(matches!(target, Target::Constant | Target::KernelParameter));
    access.shared = only(target == Target::Shared);
    access.local = only(target == Target::Local);
    (access.uniform, access.spread) = (uniform, Spread::Unknown);
}

/// The first word of `bytes`, or the value of its one or two bytes if it has no more.
#[inline(always)]
pub(in crate::exec) fn word_of(bytes: &[u8]) -> u32 {
    match (bytes.first_chunk(), bytes.first_chunk()) {
        (Some(&word), _) => u32::from_le_bytes(word),
        (_, Some(&half)) => u16::from_le_bytes(half).into(),
        _ => bytes[0].into(),
    }
}

/// The reverse of [`word_of`].
#[inline(always)]
pub(in crate::exec) fn set_word(bytes: &mut [u8], word: u32) {
    if let Some(place) = bytes.first_chunk_mut() {
        *place = word.to_le_bytes();
    } else if let Some(place) = bytes.first_chunk_mut() {
        *place = (word as u16).to_le_bytes();
    } else {
        bytes[0] = word as u8;
    }
}
