//! A decoded operation, and all that it can see of the warp that runs it.

use super::fault::{Cause, LaneFault};
use super::invocation::Invocation;
use super::memory::Memory;
use super::ops::Ballot;
use super::ops::stack::Stack;
use super::pending::Pending;
use super::simd::{Handler, Simd};
use crate::error::Error;
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::program::Pc;
use crate::source::Access;

use std::ops::{Index, IndexMut};

/// A 32-bit word for each lane. A 64-bit register is two rows, its low and its high words, so a
/// lane keeps its place whatever a row is reused for. Above a narrower value a word holds anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub(super) struct Row(pub [u32; WARP_SIZE]);

impl Row {
    pub const ZERO: Self = Self::splat(0);

    #[inline(always)]
    pub const fn splat(word: u32) -> Self {
        Self([word; WARP_SIZE])
    }
}

impl Index<usize> for Row {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane]
    }
}

/// Where an operand is: a row of the warp, one that all warps share, such as a constant, or a
/// predicate. The top bit marks a row as shared, and a predicate as negated when it is read or
/// written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Slot(u16);

impl Slot {
    /// The most rows or predicates of a warp, and the most constants of a kernel.
    pub const LIMIT: usize = Self::FLAG as usize;
    const FLAG: u16 = 1 << 15;
    /// The predicate that always holds.
    pub const TRUE: Self = Self(0);
    /// Two predicates for the steps of one instruction.
    pub const SCRATCH_PREDICATES: [Self; 2] = [Self(1), Self(2)];
    pub const RESERVED_PREDICATES: usize = 3;

    /// A row or predicate of the warp. The decoder refuses kernels that pass [`Self::LIMIT`].
    pub fn at(index: usize) -> Self {
        Self((index % Self::LIMIT) as u16)
    }

    pub fn constant(index: usize) -> Self {
        Self(Self::at(index).0 | Self::FLAG)
    }

    pub fn is_constant(self) -> bool {
        self.0 & Self::FLAG != 0
    }

    pub fn negated(self) -> Self {
        Self(self.0 ^ Self::FLAG)
    }

    pub fn negated_if(self, condition: bool) -> Self {
        if condition { self.negated() } else { self }
    }

    /// The row `rows` further on. That of the high words of a 64-bit value is `plus(1)`.
    #[inline(always)]
    pub fn plus(self, rows: usize) -> Self {
        Self(self.0.wrapping_add(rows as u16))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0 & !Self::FLAG)
    }

    /// All ones if the top bit is set, or else zero.
    #[inline(always)]
    fn flag_mask(self) -> u32 {
        (self.0 as i16 >> 15) as u32
    }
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

/// An instruction, or one step of it. It reads all its sources before it writes, so a destination
/// may share their rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    pub handler: Handler,
    /// For a store, the rows that are stored.
    pub dests: [Slot; 4],
    /// A memory operation starts with the low and the high words of its address.
    pub sources: [Slot; 4],
    /// The offset of an address, or an index whose meaning depends on the handler.
    pub detail: i32,
    pub guard: Slot,
    pub target: Target,
    /// The bytes that a lane accesses, or how many steps there are.
    pub size: u8,
}

/// The rows and predicates of one warp.
pub(super) struct Registers<'a> {
    /// The kernel's constants, and then the rows of all warps of the SM.
    pool: &'a mut [Row],
    /// What turns a slot into an index there, without and with its flag.
    bases: [usize; 2],
    predicates: &'a mut [LaneMask],
}

impl<'a> Registers<'a> {
    /// Of the warp whose rows start at `first_row` in the pool.
    #[inline(always)]
    pub fn new(pool: &'a mut [Row], first_row: usize, predicates: &'a mut [LaneMask]) -> Self {
        Self { pool, bases: [first_row, usize::from(Slot::FLAG).wrapping_neg()], predicates }
    }

    /// From its first row on: local memory, a row for each word, and then registers.
    #[inline(always)]
    pub fn rows(&mut self) -> &mut [Row] {
        &mut self.pool[self.bases[0]..]
    }

    #[inline(always)]
    pub fn row(&self, slot: Slot) -> &Row {
        &self.pool[self.place(slot)]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, slot: Slot) -> &mut Row {
        &mut self.pool[self.place(slot)]
    }

    #[inline(always)]
    fn place(&self, slot: Slot) -> usize {
        // Handlers are shared by instructions, so a branch here would be mispredicted often.
        usize::from(slot.0).wrapping_add(self.bases[usize::from(slot.0 / Slot::FLAG)])
    }

    #[inline(always)]
    pub fn set_row<S: Simd>(&mut self, slot: Slot, lanes: LaneMask, value: &Row) {
        S::merge(self.row_mut(slot), lanes, value);
    }

    /// One lane's 64-bit value.
    pub fn wide(&self, slot: Slot, lane: usize) -> u64 {
        u64::from(self.row(slot.plus(1))[lane]) << 32 | u64::from(self.row(slot)[lane])
    }

    pub fn set_wide(&mut self, slot: Slot, lane: usize, value: u64) {
        self.row_mut(slot)[lane] = value as u32;
        self.row_mut(slot.plus(1))[lane] = (value >> 32) as u32;
    }

    #[inline(always)]
    pub fn predicate(&self, slot: Slot) -> LaneMask {
        self.predicates[slot.index()] ^ slot.flag_mask()
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, slot: Slot, lanes: LaneMask, value: LaneMask) {
        let predicate = &mut self.predicates[slot.index()];
        *predicate = (value ^ slot.flag_mask()) & lanes | *predicate & !lanes;
    }
}

/// The special registers that are the same for a whole block, in the order of
/// [`BlockState::values`].
#[derive(Clone, Copy)]
pub(super) enum BlockValue {
    Ctaid = 0,
    Ntid = 3,
    Nctaid = 6,
    SmId = 9,
    SmCount,
    DynamicSharedBytes,
    TotalSharedBytes,
    Count,
}

/// What the warps of a block share.
#[derive(Default)]
pub(super) struct BlockState {
    /// Its place among the blocks of its SM.
    pub slot: usize,
    /// Shared memory, and [`Self::SHARED_PADDING`] bytes more.
    pub shared: Vec<u8>,
    pub values: [u32; BlockValue::Count as usize],
    pub ballots: Vec<Ballot>,
    pub waiters: crate::waiters::Waiters,
    /// By thread, as far as any has used its stack.
    pub stacks: Vec<Stack>,
    /// What goes with [`Cause::Stopped`](super::fault::Cause::Stopped).
    pub failure: Option<Error>,
}

impl BlockState {
    /// Lets a whole row be read from any valid address.
    pub const SHARED_PADDING: usize = size_of::<Row>();

    #[inline(always)]
    pub fn shared_bytes(&self) -> usize {
        self.shared.len() - Self::SHARED_PADDING
    }
}

/// The memory that a warp can reach, and the record of its access.
pub(super) struct Spaces<'a> {
    pub device: &'a Memory,
    pub pending: &'a mut Pending,
    pub block: &'a mut BlockState,
    pub access: &'a mut Access,
}

/// A warp while it runs.
pub(super) struct Warp<'a> {
    pub registers: Registers<'a>,
    pub spaces: Spaces<'a>,
    pub invocation: &'a Invocation<'a>,
    /// Its number in the block.
    pub index: usize,
    pub clock: u64,
    /// The last instruction of its run, the only one that can access memory.
    pub last_pc: Pc,
    /// All lanes, unless a link of an indirect jump says that only these take it.
    pub takers: LaneMask,
    /// Set by an operation that fails.
    pub fault: Option<LaneFault>,
}

impl Warp<'_> {
    /// Fails the first of `lanes`, if there is one, for a cause that has no address.
    pub fn fail(&mut self, cause: Cause, lanes: LaneMask) {
        let fault = |lane| LaneFault { cause, lane, target: Target::Generic, address: 0 };
        self.fault = crate::lanes::set_bits(lanes).next().map(fault);
    }

    /// Runs the steps `first..first + count` of the kernel.
    #[inline(always)]
    pub fn run_steps(&mut self, first: usize, count: usize, lanes: LaneMask) {
        for step in &self.invocation.kernel.steps[first..first + count] {
            step.handler.call(self, step, lanes);
        }
    }
}
