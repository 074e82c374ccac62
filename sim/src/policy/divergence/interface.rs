//! What a mechanism sees of the SM, and what it can tell it.

use super::{ControlFlow, LanePermutation, Threads, WarpMask};
use crate::base::cycle::Cycle;
use crate::base::lanes::LaneMask;
use crate::base::program::{Flow, Pc};
use crate::base::stats::Counters;

/// A divergence mechanism. One value looks after one block at a time, and then the next.
pub trait Divergence: Send {
    /// A block starts, with all its threads at pc 0 and all its slots empty.
    fn start(&mut self, block: &mut Block<'_>);

    /// The group in `slot` has met `event`, and has left the slot.
    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>);

    /// A shortcut for [`Self::resolve`], tried first for a group of one home warp. A mechanism may
    /// take it only if warp `w` always runs in slot `w`, and no other warp is affected.
    #[doc(hidden)]
    fn step(&mut self, warp: usize, pc: Pc, flow: &Flow, taken: LaneMask) -> Step {
        let _ = (warp, pc, flow, taken);
        Step::Unknown
    }

    /// The cycle given to [`Block::wake_at`] has come or, if it moves threads, a warp has issued
    /// a barrier.
    fn wake(&mut self, block: &mut Block<'_>) {
        let _ = block;
    }

    /// Another block has called [`Block::run_open`] for a warp at `pc` whose hardware lanes `occupied` are taken.
    /// One call of [`Block::run`] at that pc adds threads in the other lanes. Their event may come before their `stop`.
    fn join(&mut self, pc: Pc, occupied: LaneMask, block: &mut Block<'_>) {
        let _ = (pc, occupied, block);
    }

    /// Where the lanes of a home warp will go on. A collective waits for any that are left out, and the
    /// message of a run that has to stop lacks them.
    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        let _ = warp;
        Vec::new()
    }

    /// The slots that a block of so many warps gets beyond one for each, at most as many again.
    fn extra_slots(&self, warps: usize) -> usize {
        let _ = warps;
        0
    }

    /// `false` promises that the threads of warp `w` only ever run in slot `w`, which spares the
    /// SM from making their pending writes follow them.
    fn moves_threads(&self) -> bool {
        true
    }

    /// `false` lets the SM take by itself a branch that all threads of a group take the same way,
    /// unless it leads to their `stop`.
    fn needs_uniform_branches(&self) -> bool {
        true
    }

    /// The bits of the tables that it adds for a block of so many warps.
    fn table_bits(&self, warps: usize) -> u64 {
        let _ = warps;
        0
    }
}

/// Where a warp goes on after [`Divergence::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    To {
        lanes: LaneMask,
        pc: Pc,
        stop: Pc,
    },
    /// All its threads have exited.
    Done,
    /// Nothing has changed, and it is for `resolve` to say.
    Unknown,
}

/// A group has issued the instruction at `pc`, which is a branch, call, return or exit, one at
/// which other lanes of its warp matter ([`Flow::Wait`], [`Flow::Join`], [`Flow::Poll`]), or the last
/// before its `stop`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// The instruction.
    pub pc: Pc,
    /// What it does.
    pub flow: Flow,
    /// The group.
    pub threads: &'a Threads,
    /// Those of its threads that follow `flow`. The others go on to `pc + 1`.
    pub taken: &'a Threads,
}

impl Event<'_> {
    /// Whether it is a branch whose threads go both ways.
    #[inline]
    pub fn diverges(&self) -> bool {
        matches!(self.flow, Flow::Branch { .. })
            && !self.taken.is_empty()
            && self.threads.by_warp().any(|(warp, lanes)| lanes != self.taken.lanes(warp))
    }
}

/// Threads that a mechanism has put in a slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assignment {
    pub slot: usize,
    pub pc: Pc,
    pub stop: Pc,
    pub threads: Threads,
    /// Whether threads of other blocks may join them.
    pub is_open: bool,
}

/// A block, during one call of its mechanism.
#[derive(Debug)]
pub struct Block<'a> {
    pub(crate) now: Cycle,
    pub(crate) warps: &'a [LaneMask],
    pub(crate) at_barrier: WarpMask,
    pub(crate) busy_slots: u32,
    pub(crate) other_blocks_run: bool,
    pub(crate) pooled_threads: &'a mut [u32],
    pub(crate) control_flow: &'a ControlFlow,
    pub(crate) permutation: LanePermutation,
    pub(crate) free_slots: u64,
    pub(crate) timer: &'a mut Cycle,
    pub(crate) assignments: &'a mut Vec<Assignment>,
    pub(crate) counters: &'a mut Counters,
}

impl<'a> Block<'a> {
    /// The cycle.
    pub fn now(&self) -> Cycle {
        self.now
    }

    /// The lanes that each warp starts with: all, except perhaps in the last.
    pub fn warps(&self) -> &'a [LaneMask] {
        self.warps
    }

    /// The warps that wait at a barrier. They keep their slots meanwhile.
    pub fn at_barrier(&self) -> WarpMask {
        self.at_barrier
    }

    /// How many slots of the whole SM hold threads that wait neither for memory nor at a barrier.
    pub fn busy_slots(&self) -> u32 {
        self.busy_slots
    }

    /// Whether another block of the SM has threads in a slot that do not wait at a barrier.
    pub fn other_blocks_run(&self) -> bool {
        self.other_blocks_run
    }

    /// A count for each pc that the kernel's blocks on this SM share, for the threads that wait there. A
    /// block must take off what it has added before it ends.
    pub fn pooled_threads(&mut self) -> &mut [u32] {
        self.pooled_threads
    }

    /// The kernel's branches and their regions.
    pub fn control_flow(&self) -> &'a ControlFlow {
        self.control_flow
    }

    /// Where the threads' home lanes are.
    pub fn permutation(&self) -> LanePermutation {
        self.permutation
    }

    /// The empty slots: bit `i` stands for slot `i`. The extra slots follow those of the warps.
    pub fn free_slots(&self) -> u64 {
        self.free_slots
    }

    /// An empty slot: one of `preferred` if there is one.
    #[inline]
    pub fn free_slot(&self, preferred: u64) -> Option<usize> {
        let slots = if self.free_slots & preferred != 0 {
            self.free_slots & preferred
        } else {
            self.free_slots
        };
        (slots != 0).then_some(slots.trailing_zeros() as usize)
    }

    /// The counters of the launch, for those that describe mechanisms.
    pub fn counters(&mut self) -> &mut Counters {
        self.counters
    }

    /// Runs `threads` in `slot` from `pc` on. They come back with an [`Event`] at the next branch,
    /// call, return or exit, or before they issue `stop`.
    ///
    /// # Panics
    ///
    /// If the slot is not empty, there is no thread, or two threads have the same home lane.
    #[inline]
    pub fn run(&mut self, slot: usize, threads: Threads, pc: Pc, stop: Pc) {
        assert!(slot < 64 && self.free_slots >> slot & 1 != 0, "slot {slot} is not free");
        if !threads.warps().is_power_of_two() {
            self.check_lanes(&threads);
        }
        self.free_slots &= !(1 << slot);
        self.assignments.push(Assignment { slot, pc, stop, threads, is_open: false });
    }

    /// As [`Self::run`], and the kernel's other blocks on the SM may [join](Divergence::join) the warp. Its event
    /// may then come before `stop`. The code must be [free](super::Region::is_free).
    pub fn run_open(&mut self, slot: usize, threads: Threads, pc: Pc, stop: Pc) {
        self.run(slot, threads, pc, stop);
        self.assignments.last_mut().expect("it was just added").is_open = true;
    }

    fn check_lanes(&self, threads: &Threads) {
        let apart = self.permutation.occupied(threads).count_ones() == threads.count();
        assert!(apart && !threads.is_empty(), "{threads:?} is not a warp");
    }

    /// Asks for a call of [`Divergence::wake`] in `cycle`, in place of any asked for before.
    pub fn wake_at(&mut self, cycle: Option<Cycle>) {
        *self.timer = cycle.map_or(crate::base::cycle::NEVER, |cycle| cycle.max(self.now + 1));
    }
}
