//! The access of one lane, in any space.

use crate::base::program::AccessKind;
use crate::exec::lane_fault::{Cause, Target};
use crate::exec::registers::Registers;
use crate::exec::warp::Warp;

/// What a lane does with the bytes that it addresses in a space. An atomic gets only a copy of
/// device memory.
pub(in crate::exec) type Transfer<'a> =
    dyn FnMut(&mut Registers<'_>, usize, Target, &mut [u8]) + 'a;

/// Returns the space that was accessed.
pub(in crate::exec) fn visit_lane(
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
