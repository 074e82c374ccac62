//! A kernel as the timing model sees it: what each instruction needs, and nothing of what it
//! computes.

// All but `Flow` and `Pc` is public only through the hidden module `trace`.
#![allow(missing_docs)]

/// The number of an instruction, in a kernel that is followed by the functions that it calls.
pub type Pc = u32;

/// A kernel followed by the device functions that it can reach. It starts at pc 0, and every
/// path ends in a [`Flow::Exit`].
#[derive(Debug)]
pub struct Program {
    pub name: String,
    pub ops: Vec<OpInfo>,
    /// One more than the highest [`RegisterName::id`].
    pub register_names: usize,
    /// The 32-bit registers that a thread needs, estimated from liveness.
    pub estimated_registers: u32,
    /// Statically declared shared memory of a block.
    pub shared_bytes: u32,
    /// Local memory of a thread, the frames of its callees included.
    pub local_bytes: u32,
}

/// One PTX instruction.
#[derive(Clone, Debug)]
pub struct OpInfo {
    /// Its line in the PTX text, from 1.
    pub line: u32,
    /// How many instructions precede it in the whole module, which fixes its code address.
    pub code_index: u32,
    pub class: OpClass,
    pub flow: Flow,
    pub guard: Option<RegisterName>,
    /// Source and address registers, each once. Special registers and the guard are not among them.
    pub reads: Vec<RegisterName>,
    pub writes: Vec<RegisterName>,
    /// It has no guard, cannot fault, goes on to the next instruction, and touches only the
    /// registers of its own threads. Nobody can tell when it is computed, so that can wait.
    pub silent: bool,
    /// A barrier, vote, shuffle or `activemask`: it matters which lanes issue it together.
    pub collective: bool,
}

/// A register as the PTX names it. Hazards and banks follow these names, not the slots in which
/// execution keeps the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterName {
    /// Dense over the program, in order of first use.
    pub id: u32,
    /// The number that ends its name (5 for `%r5` and `%f5`), or 0 without one.
    pub number: u32,
}

/// What decides an instruction's unit and latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpClass {
    Arithmetic(Number, Arithmetic),
    /// `sqrt rsqrt rcp sin cos ex2 lg2`.
    Transcendental,
    Shuffle,
    /// `mov`, `cvt`, `setp`, logic, shifts, votes, branches, barriers and all else.
    Simple,
    Memory(MemoryOp),
    /// `membar` and `fence`.
    Fence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Integer,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// `add`, `sub`.
    Add,
    MinMax,
    Mul,
    /// `mad`, `fma`.
    Mad,
    /// `div`, `rem`.
    Div,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryOp {
    pub kind: AccessKind,
    /// Bytes that each lane moves, all vector elements together.
    pub bytes: u8,
    pub caching: Caching,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    Normal,
    /// `.cg`: in L2 only.
    GlobalLevel,
    /// `.volatile`, `.cv`, or with a memory order: other threads are meant to change the value.
    Volatile,
    /// `tex`: through the texture cache. A lane has the address of the first texel that it reads.
    Texture,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    /// `atom` and `red`.
    Atomic,
}

/// Where the lanes whose guard holds go next. The others go on to the next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// The next instruction too.
    Next,
    /// `bra`.
    Branch {
        /// Where it goes.
        target: Pc,
        /// The immediate post-dominator, or `None` where the paths meet only by leaving the function.
        reconvergence: Option<Pc>,
    },
    /// `call`.
    Call {
        /// The function's first instruction.
        target: Pc,
    },
    /// `ret` in a device function.
    Return,
    /// `exit`, or `ret` in a kernel.
    Exit,
    /// `bar.sync` of the whole block on this barrier; then the next instruction.
    Barrier(u8),
    /// Any other barrier; then the next instruction. Its operands tell which, for how many threads,
    /// and whether the warp waits.
    NamedBarrier,
    /// A `.sync` instruction or barrier whose members may be on other paths of the warp. If no lane
    /// takes it, they all wait: they issue it again after those paths have had a turn.
    Rendezvous,
}
