//! Machine instructions, and the straight code that they form.

use std::ops::Range;

/// A value of the machine code. The first ones are the function's [`RegId`](crate::RegId)s.
pub type MachineRegister = u32;

/// One machine instruction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MachineOp {
    /// As SASS spells it.
    pub opcode: &'static str,
    /// The index of the PTX instruction that it comes from.
    pub instruction: usize,
    /// Whether it does what that one does besides writing registers: its access, jump or wait.
    pub has_effect: bool,
    /// Its predicate.
    pub guard: Option<MachineRegister>,
    /// Its sources, each once.
    pub reads: Vec<MachineRegister>,
    /// Its results.
    pub writes: Vec<MachineRegister>,
    /// The bytes of a lane, for a load that stands for several.
    pub joined_bytes: Option<u32>,
}

impl MachineOp {
    pub(super) fn new(opcode: &'static str, instruction: usize) -> Self {
        let (reads, writes) = Default::default();
        Self {
            opcode,
            instruction,
            has_effect: false,
            guard: None,
            reads,
            writes,
            joined_bytes: None,
        }
    }

    /// Its opcode without the modifiers.
    pub fn family(&self) -> &'static str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = MachineRegister> + '_ {
        self.guard.into_iter().chain(self.reads.iter().copied())
    }
}

/// Code that threads enter at its start and leave at its end. Its machine instructions may be in any order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Region {
    /// Indices into the function's body.
    pub instructions: Range<usize>,
    /// Each is a branch that became a predicate, and what it skips.
    pub predicated: Vec<Range<usize>>,
    /// At least one. A jump or a collective is the last.
    pub ops: Vec<MachineOp>,
    /// Whether its last instruction has to stay the last.
    pub(super) has_fixed_end: bool,
}

/// The 32-bit words of each [`MachineRegister`]. A predicate has none.
#[derive(Clone, Debug)]
pub(super) struct Widths(pub Vec<u32>);

impl Widths {
    pub fn add(&mut self, words: u32) -> MachineRegister {
        self.0.push(words);
        self.0.len() as MachineRegister - 1
    }

    pub fn of(&self, register: MachineRegister) -> u32 {
        self.0[register as usize]
    }
}
