//! Which warp issues next.

use super::observer::CacheAccess;
use super::slots::WarpSlots;
use crate::base::cycle::Cycle;

/// A warp scheduler. An SM has a value for each of its `sm.schedulers`, which serves every so many warp
/// slots. They are made anew whenever the GPU starts from idle.
pub trait WarpScheduler: Send {
    /// One of the `ready` slots, or `None` to let the cycle pass. It is asked only in cycles in which a
    /// slot is ready. If the chosen warp turns out to have fetched past a jump, it is asked again without that.
    fn choose(&mut self, warps: &Candidates<'_>) -> Option<usize>;

    /// A block starts in these slots of the SM, some of which may be this scheduler's.
    fn start_block(&mut self, slots: WarpSlots) {
        let _ = slots;
    }

    /// Whether it wants [`Self::observe`] called, which slows the simulation a little.
    fn observes_l1d(&self) -> bool {
        false
    }

    /// A request of any warp of the SM has reached L1D. It hears of each before its next choice.
    fn observe(&mut self, access: &CacheAccess) {
        let _ = access;
    }
}

/// What a scheduler sees of its own warp slots. A test can start from the default.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Candidates<'a> {
    /// The cycle.
    pub now: Cycle,
    /// The slots that can issue now. It is never empty.
    pub ready: WarpSlots,
    /// Those with a warp, ready or not.
    pub resident: WarpSlots,
    /// Those whose warp waits neither for memory nor at a barrier, the ready ones among them.
    pub unblocked: WarpSlots,
    /// Those whose next instruction is for the load/store unit.
    pub memory: WarpSlots,
    /// The slot that issued last.
    pub last: usize,
    /// The slots of each block that has started, oldest first.
    pub blocks: &'a [WarpSlots],
    /// What [`Self::active_lanes`] asks.
    pub lanes: ActiveLanes<'a>,
}

/// Gives the number of active lanes in a slot. By default every slot has all 32.
#[derive(Clone, Copy)]
pub struct ActiveLanes<'a>(pub &'a dyn Fn(usize) -> u32);

impl Default for ActiveLanes<'_> {
    fn default() -> Self {
        Self(&|_| 32)
    }
}

impl std::fmt::Debug for ActiveLanes<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ActiveLanes")
    }
}

impl Candidates<'_> {
    /// How many lanes of a ready slot are active.
    pub fn active_lanes(&self, slot: usize) -> u32 {
        self.lanes.0(slot)
    }

    /// The oldest of some slots: the lowest of those whose block started first.
    pub fn oldest(&self, among: WarpSlots) -> Option<usize> {
        self.blocks.iter().find_map(|&block| (block & among).first()).or(among.first())
    }
}
