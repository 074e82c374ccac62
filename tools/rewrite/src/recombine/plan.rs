//! What recombination may do, and what it offers for each branch.

use std::fmt;

use warpsim_isa::{FuncId, Function, Module};

use super::decline::Decline;
use super::limits::Shape;
use crate::emit::byte_array;

/// What the user can choose.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The standard deviations of an arm's threads for which its warps have room.
    pub margin: f64,
    /// The only layout to plan for.
    pub layout: Option<Layout>,
    /// Whether to plan also where the cost model sees no gain.
    pub is_forced: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { margin: 1.0, layout: None, is_forced: false }
    }
}

/// Which warps an arm's threads go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// The arms lie end to end in the block's own warps.
    Packed,
    /// Each arm has [`Arm::warps`], for which the block may get redundant ones. When an arm has more
    /// threads than that, the arms lie end to end.
    Reserved,
}

/// By the number of arms that have work to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Model {
    /// An `if`.
    Single,
    /// An `if` and an `else`.
    Binary,
    /// A `switch`, or a chain of `else if`.
    Multiple,
    /// The end of a loop.
    Loop,
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Single => "single",
            Self::Binary => "binary",
            Self::Multiple => "multiple",
            Self::Loop => "loop",
        })
    }
}

/// A branch, with the tests that follow it at once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Branch {
    /// The PTX line of its first test.
    pub line: u32,
    /// How often a warp was split at its tests.
    pub divergences: u64,
    /// Which model it falls under.
    pub model: Model,
    /// Those that ran.
    pub arms: Vec<Arm>,
    /// The ways to recombine it, from the most promising, or why there are none.
    pub plans: Result<Vec<Plan>, Decline>,
}

/// One way through a [`Branch`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Arm {
    /// Its first PTX line; `None` for the ways that have next to nothing to do.
    pub line: Option<u32>,
    /// The share of the threads at the branch that took it.
    pub probability: f64,
    /// The warps that hold its threads with the margin, if it is to have any.
    pub warps: Option<u32>,
}

/// A loop whose running threads are gathered again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Strips {
    /// The loop's first PTX line.
    pub line: u32,
    /// The rounds from one exchange to the next.
    pub rounds: u32,
}

/// A kernel with one branch recombined.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Which warps the arms get.
    pub layout: Layout,
    /// The line of the loop before which the threads move once, if not at the branch.
    pub before_loop: Option<u32>,
    /// The loop in which they move every few rounds, if not at the branch.
    pub strips: Option<Strips>,
    /// The line at which the results come back. `None` if a worker finishes the thread, or with strips.
    pub returns_at: Option<u32>,
    /// How the kernel must now be launched.
    pub shape: Shape,
    /// The warps that the block has gained.
    pub redundant_warps: u32,
    /// The static shared memory that it has gained.
    pub shared_bytes: u64,
    /// The blocks that an SM now holds.
    pub resident_blocks: u32,
    /// The instructions of one exchange.
    pub added_instructions: usize,
    /// The share of the kernel's work that the cost model expects it to save.
    pub gain: f64,
    pub(super) kernel: FuncId,
    pub(super) function: Function,
}

impl Plan {
    /// `module`, for which it was made, with the new kernel. Copied instructions keep their lines,
    /// and new ones are on line 0, so the result can be recombined again.
    pub fn apply(&self, module: &Module) -> Module {
        let (mut memory, mut module) =
            (byte_array("shared", "recombination", self.shared_bytes), module.clone());
        memory.owner = Some(self.kernel);
        module.variables.push(memory);
        module.functions[self.kernel.index()] = self.function.clone();
        module
    }
}
