//! What a mnemonic means, before its operands are read.

use crate::Op;

/// The operands that follow the destination of `createpolicy`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Policy {
    Range,
    Fractional,
    Converted,
}

/// What a mnemonic says. The parts of `op` that operands give (a target, an offset) are zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decoded {
    pub op: Op,
    /// A `vote` or `shfl` with `.sync`, which ends in a mask of members.
    pub has_members: bool,
    /// `red`, as opposed to `atom`.
    pub is_reduction: bool,
    /// An access with `.L2::cache_hint`, which ends in a cache policy.
    pub has_policy: bool,
    /// `createpolicy`, which is read as a `mov`.
    pub creates: Option<Policy>,
}
