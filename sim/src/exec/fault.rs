//! Turns the failure of a lane into a message.

use super::invocation::{coordinates, show};
use super::warp::{BlockValue, Target, Warp};
use crate::error::{Error, FaultKind};
use crate::lanes::WARP_SIZE;
use crate::program::{AccessKind, OpClass, Pc};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    OutOfBounds,
    Misaligned,
    /// A write to constant memory or a kernel parameter.
    ReadOnly,
    /// `ld.const` of other device memory.
    NotConstant,
    Trap,
    /// With the rule that it breaks.
    BadOperand(&'static str),
    /// One of the kernel's refusals was reached.
    Unsupported,
}

/// The failure of one lane. A trap has no meaningful address.
#[derive(Clone, Copy, Debug)]
pub(super) struct LaneFault {
    pub cause: Cause,
    pub lane: usize,
    pub target: Target,
    pub address: u64,
}

impl LaneFault {
    #[cold]
    #[inline(never)]
    pub fn report(self, warp: &mut Warp<'_>, pc: Pc) -> Error {
        let kernel = warp.invocation.kernel;
        let (name, info) = (&kernel.program().name, &kernel.program().ops[pc as usize]);
        let kind = match self.cause {
            Cause::OutOfBounds | Cause::ReadOnly | Cause::NotConstant => FaultKind::BadAddress,
            Cause::Misaligned => FaultKind::Misaligned,
            Cause::Trap => FaultKind::Trap,
            Cause::BadOperand(_) => FaultKind::BadOperand,
            Cause::Unsupported => return kernel.refusals[&pc].clone(),
        };
        let what = match (self.cause, info.class) {
            (Cause::BadOperand(rule), _) => format!("bad operand: {rule}"),
            (_, OpClass::Memory(access)) => self.describe_access(warp, access.kind, access.bytes),
            _ => "trap".to_owned(),
        };
        let block =
            [0, 1, 2].map(|axis| warp.spaces.block.values[BlockValue::Ctaid as usize + axis]);
        let thread =
            coordinates((warp.index * WARP_SIZE + self.lane) as u64, warp.invocation.block);
        let message = format!(
            "{what}\n  in kernel `{name}`, block {}, thread {}\n  at PTX line {}: {}",
            show(block),
            show(thread),
            info.line,
            kernel.line_text(info.line)
        );
        Error::fault(kind, name, info.line, message)
    }

    fn describe_access(self, warp: &mut Warp<'_>, kind: AccessKind, bytes: u8) -> String {
        let Self { cause, target, address, .. } = self;
        let within = |space: &str, size: usize| format!("in the {size} bytes of {space}");
        let outside =
            |space: &str, size: usize| match (address as i32, address.checked_sub(size as u64)) {
                _ if cause != Cause::OutOfBounds => within(space, size),
                (offset @ ..0, _) => {
                    format!("{} bytes before the start of {space}", offset.unsigned_abs())
                }
                (_, Some(past)) => {
                    format!("{past} bytes past the end of the {size} bytes of {space}")
                }
                (_, None) => format!("across the end of the {size} bytes of {space}"),
            };
        let place = match target {
            Target::Shared => outside("shared memory", warp.spaces.block.shared_bytes()),
            Target::Local => {
                outside("local memory", warp.invocation.kernel.program().local_bytes as usize)
            }
            Target::KernelParameter => {
                outside("kernel parameters", warp.invocation.parameters.len())
            }
            _ => match warp.spaces.device.region_at(address) {
                Some(region) if cause != Cause::OutOfBounds => {
                    format!("at byte {} of `{}`", address - region.address, region.name)
                }
                _ => warp.spaces.device.describe_miss(address),
            },
        };
        let verb = match kind {
            AccessKind::Load => "load from",
            AccessKind::Store => "store to",
            AccessKind::Atomic => "atomic on",
        };
        let (title, reason) = match cause {
            Cause::Misaligned => {
                ("misaligned address", format!("; it must be a multiple of {bytes}"))
            }
            Cause::ReadOnly => {
                ("bad address", "; kernels cannot write to constant memory".to_owned())
            }
            Cause::NotConstant => ("bad address", "; that is not constant memory".to_owned()),
            _ => ("bad address", String::new()),
        };
        format!("{title}: {bytes}-byte {verb} {address:#x}, {place}{reason}")
    }
}
