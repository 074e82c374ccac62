//! Divergence mechanisms: who runs next when the threads of a warp part ways.
//!
//! A mechanism looks after one block. The block has issue slots, each with an instruction buffer
//! and a scoreboard, and the mechanism decides which [`Group`] of threads runs in each. The SM runs
//! a group straight on by itself, and comes back with an [`Event`] only where control flow is at
//! stake.

mod pdom;
mod stack;

use crate::lanes::{LaneMask, Threads};
use crate::program::{Flow, Pc};
use serde::{Deserialize, Serialize};
pub(crate) use stack::SimtStack;

/// The divergence mechanisms that a config can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mechanism {
    /// A stack for each warp, which reconverges at the immediate post-dominator.
    Pdom,
}

impl Mechanism {
    pub(crate) fn for_block(self) -> Box<dyn Divergence> {
        match self {
            Self::Pdom => Box::new(pdom::Pdom::default()),
        }
    }
}

/// The `stop` of a group that has nowhere to reconverge.
pub(crate) const NOWHERE: Pc = Pc::MAX;

/// Threads that run together from `pc`, until an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub threads: Threads,
    pub pc: Pc,
    /// The group goes back to the mechanism on coming here, before it issues this instruction.
    pub stop: Pc,
}

/// A group has issued the instruction at `pc`, which is a branch, call, return or exit, or is the
/// last before its `stop`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub pc: Pc,
    pub flow: Flow,
    /// The lanes that follow `flow`. The others go on to `pc + 1`.
    pub taken: LaneMask,
}

/// A mechanism's answer: the groups to start, each in a slot that is empty.
pub(crate) type Assignments = Vec<(usize, Group)>;

pub(crate) trait Divergence {
    /// A block starts at pc 0 with these lanes in its warps. Every slot is empty.
    fn start(&mut self, warps: &[LaneMask], assign: &mut Assignments);

    /// The group in `slot` has met `event`, and has left the slot.
    fn resolve(&mut self, slot: usize, event: Event, assign: &mut Assignments);

    /// The lanes of a home warp that are in no slot, with the pc where they wait.
    fn parked(&self, warp: usize) -> Vec<(Pc, LaneMask)>;
}
