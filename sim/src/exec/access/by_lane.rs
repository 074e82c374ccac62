//! Any access, one lane after another. This is where faults are found.

use super::{address_of, clamp, over_read, record, resolve, set_word, word_of};
use crate::exec::fault::{Cause, LaneFault};
use crate::exec::warp::{Op, Registers, Target, Warp};
use crate::lanes::{LaneMask, set_bits};
use crate::program::AccessKind;
use std::sync::atomic::Ordering;

#[inline(never)]
pub(super) fn load(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
    visit(warp, op, lanes, AccessKind::Load, &mut |registers, lane, _, bytes| {
        for (&dest, word) in op.dests.iter().zip(bytes.chunks(4)) {
            registers.row_mut(dest)[lane] = word_of(word);
        }
    });
}

#[inline(never)]
pub(super) fn store(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
    visit(warp, op, lanes, AccessKind::Store, &mut |registers, lane, _, bytes| {
        for (&source, word) in op.dests.iter().zip(bytes.chunks_mut(4)) {
            set_word(word, registers.row(source)[lane]);
        }
    });
}

/// What a lane does with the bytes that it addresses in a space. An atomic gets only a copy of
/// device memory.
pub(super) type Transfer<'a> = dyn FnMut(&mut Registers<'_>, usize, Target, &mut [u8]) + 'a;

/// Calls `transfer` for each lane, lowest first, up to the first that faults.
pub(super) fn visit(
    warp: &mut Warp<'_>,
    op: &Op,
    lanes: LaneMask,
    kind: AccessKind,
    transfer: &mut Transfer<'_>,
) {
    record(warp.spaces.access, op.target, 0, false);
    for lane in set_bits(lanes) {
        let (target, mut address) = address_of(&warp.registers, op, lane);
        let mut result = visit_lane(warp, lane, target, address, op.size.into(), kind, transfer);
        if result.is_err() && warp.invocation.clamped.binary_search(&warp.last_pc).is_ok() {
            warp.invocation.clamped_lanes.fetch_add(1, Ordering::Relaxed);
            let Some(valid) = clamp::nearest_valid(warp, target, address, op.size.into()) else {
                transfer(&mut warp.registers, lane, target, &mut [0; 16][..op.size.into()]);
                continue;
            };
            address = valid;
            result = visit_lane(warp, lane, target, address, op.size.into(), kind, transfer);
        }
        if result == Err(Cause::OutOfBounds)
            && kind == AccessKind::Load
            && warp.invocation.lenient_reads
            && let Some(mut bytes) = over_read::forgive(warp, lane, target, address, op.size)
        {
            transfer(&mut warp.registers, lane, target, &mut bytes[..op.size.into()]);
            continue;
        }
        let access = &mut *warp.spaces.access;
        access.addresses[lane] = address;
        match result {
            Ok(Target::Generic | Target::Global) => access.global |= 1 << lane,
            Ok(Target::Constant | Target::KernelParameter) => access.constant |= 1 << lane,
            Ok(Target::Shared) => access.shared |= 1 << lane,
            Ok(Target::Local) => access.local |= 1 << lane,
            Err(cause) => {
                warp.fault = Some(LaneFault { cause, lane, target, address });
                return;
            }
        }
    }
    // The constant cache serves a broadcast sooner, whichever handler found it.
    let access = &mut *warp.spaces.access;
    if lanes != 0 && access.constant == lanes {
        let first = access.addresses[lanes.trailing_zeros() as usize];
        if set_bits(lanes).all(|lane| access.addresses[lane] == first) {
            (access.uniform, access.addresses[0]) = (true, first);
        }
    }
}

/// The number of up to 8 bytes at a generic address, for a function of the device runtime. If it
/// cannot be read, the lane has failed.
pub(in crate::exec) fn read_generic(
    warp: &mut Warp<'_>,
    lane: usize,
    address: u64,
    size: usize,
) -> Option<u64> {
    let ((target, address), mut value) = (resolve(Target::Generic, address), [0; 8]);
    let read: &mut Transfer<'_> = &mut |_, _, _, bytes| value[..size].copy_from_slice(bytes);
    let Err(cause) = visit_lane(warp, lane, target, address, size, AccessKind::Load, read) else {
        return Some(u64::from_le_bytes(value));
    };
    let fault = LaneFault { cause, lane, target, address };
    let what = fault.describe_access(warp, AccessKind::Load, size as u8);
    warp.blame(lane, fault.kind(), &what);
    None
}

/// Returns the space that was accessed.
pub(super) fn visit_lane(
    warp: &mut Warp<'_>,
    lane: usize,
    mut target: Target,
    address: u64,
    size: usize,
    kind: AccessKind,
    transfer: &mut Transfer<'_>,
) -> Result<Target, Cause> {
    let checked = |start: u64, len: usize| match (address - start).checked_add(size as u64) {
        Some(end) if end > len as u64 => Err(Cause::OutOfBounds),
        None => Err(Cause::OutOfBounds),
        _ if !address.is_multiple_of(size as u64) => Err(Cause::Misaligned),
        Some(end) => Ok(end as usize - size..end as usize),
    };
    let stack_start = warp.stack_start() as u64;
    let (registers, spaces) = (&mut warp.registers, &mut warp.spaces);
    let copy = &mut [0; 16][..size];
    match target {
        Target::Shared => {
            let range = checked(0, spaces.block.shared_bytes())?;
            transfer(registers, lane, target, &mut spaces.block.shared[range]);
        }
        Target::Local if address >= stack_start => {
            let stack = &mut spaces.block.stack(warp.index, lane).bytes;
            let range = checked(stack_start, stack.len())?;
            transfer(registers, lane, target, &mut stack[range]);
        }
        Target::Local => {
            let range = checked(0, stack_start as usize)?;
            for (byte, at) in copy.iter_mut().zip(range.clone()) {
                *byte = registers.rows()[at / 4][lane].to_le_bytes()[at % 4];
            }
            transfer(registers, lane, target, copy);
            for (&byte, at) in copy.iter().zip(range) {
                let word = &mut registers.rows()[at / 4][lane];
                *word = *word & !(0xFF << (at % 4 * 8)) | u32::from(byte) << (at % 4 * 8);
            }
        }
        Target::KernelParameter => {
            let parameters = &warp.invocation.parameters;
            copy.copy_from_slice(&parameters[checked(0, parameters.len())?]);
            if kind != AccessKind::Load {
                return Err(Cause::ReadOnly);
            }
            transfer(registers, lane, target, copy);
        }
        Target::Generic | Target::Global | Target::Constant => {
            let region = spaces.device.region_at(address).ok_or(Cause::OutOfBounds)?;
            let range = checked(region.address, region.bytes.len())?;
            match (region.constant, target) {
                (true, _) if kind != AccessKind::Load => return Err(Cause::ReadOnly),
                (true, Target::Generic) => target = Target::Constant,
                (false, Target::Constant) => return Err(Cause::NotConstant),
                _ => {}
            }
            if kind == AccessKind::Store {
                transfer(
                    registers,
                    lane,
                    target,
                    spaces.pending.write(region.address, range.start, size),
                );
            } else {
                copy.copy_from_slice(&region.bytes[range.clone()]);
                spaces.pending.overlay(region.address, range.start, copy);
                transfer(registers, lane, target, copy);
            }
        }
    }
    Ok(target)
}
