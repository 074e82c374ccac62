//! What the watchdog asks of the source of an SM, and what it is told.

use super::program::Pc;

/// Which threads of an SM are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    OneThread,
    AllThreads,
}

/// What the watching of an SM has shown so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Progress,
    Undecided,
    /// No watched thread gets anywhere until another SM changes memory. Some may spin meanwhile.
    Stuck(Option<Spin>),
}

/// An instruction of a loop that never ends: if it reads memory, a read and what that reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spin {
    /// The launch, by its place among those that are running.
    pub kernel: usize,
    pub pc: Pc,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Device(u64),
    Shared(u64),
}
