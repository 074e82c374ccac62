//! A kernel as machine-like code, and the PTX that is computed as each of its instructions issues.
//!
//! The SM times [`Lowering::program`], whose order is the compiler's. Values are still computed in the order of
//! the PTX: an instruction that was moved ahead computes all PTX up to its own. The accesses that it passes are
//! held until their own instructions issue.

use crate::base::program::{Pc, Program};
use std::sync::Arc;

#[derive(Debug)]
pub(crate) struct Lowering {
    pub program: Arc<Program>,
    /// By pc of that program.
    pub ops: Vec<LoweredOp>,
    pub steps: Vec<Step>,
    /// By pc of the PTX, and for one more: the instruction that has its effect, and where threads arrive that
    /// jump to it.
    pub places: Vec<Pc>,
    pub starts: Vec<Pc>,
}

impl Lowering {
    /// The counts of the PTX follow those of the machine code, and one to spare.
    #[inline]
    pub fn ptx_offset(&self) -> Pc {
        self.ops.len() as Pc + 1
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoweredOp {
    pub opcode: &'static str,
    /// The PTX instruction that it comes from, and whether it is all that became of that.
    pub origin: Pc,
    pub is_whole: bool,
    /// Its steps, which follow those of the one before.
    pub first_step: u32,
    pub end_step: u32,
    /// Where its access is held, if that is not the last of its steps.
    pub held: Option<u16>,
    /// The registers that it reads and writes, predicates aside.
    pub register_accesses: u8,
}

/// Consecutive PTX instructions. All but the last are silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub first: Pc,
    pub last: Pc,
    pub role: StepRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepRole {
    Plain,
    /// The access of the last instruction is held in this place.
    Held(u16),
    /// The last is a branch that became a predicate. The threads that take it leave out so many steps.
    Skips(u16),
}
