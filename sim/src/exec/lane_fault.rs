//! Why a lane has failed, and which one.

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
    /// See [`Warp::stop`].
    Stopped,
}

/// The failure of one lane. A trap has no meaningful address.
#[derive(Clone, Copy, Debug)]
pub(super) struct LaneFault {
    pub cause: Cause,
    pub lane: usize,
    pub target: Target,
    pub address: u64,
}

/// A thread at a PTX line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Culprit {
    pub line: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

/// Where the addresses of a memory operation point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Target {
    #[default]
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    KernelParameter,
}
