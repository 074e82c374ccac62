//! Dual-path execution (Rhu and Erez, 2013): both sides of a branch can issue.
//!
//! Each warp has a second slot, with its own scoreboard. No lane is saved, but one side's
//! latencies are hidden behind the other's instructions.

use crate::base::lanes::{LaneMask, WARP_SIZE};
use crate::base::program::Pc;
use crate::policy::divergence::{Block, Divergence, Event, HomeWarps, SimtStack, Threads};
use crate::policy::{Policy, Setup};

/// A warp between a divergent branch whose region is free and its reconvergence.
#[derive(Default)]
struct Split {
    stack: SimtStack,
    /// Its lanes that are borrowed from the home stack, and those of them that are in a slot.
    lanes: LaneMask,
    running: LaneMask,
}

#[derive(Default)]
pub struct DualPath {
    homes: HomeWarps,
    splits: Vec<Split>,
}

impl DualPath {
    /// Runs the newest paths of a split warp, as far as its two slots go. `slot` is filled first.
    fn fill_slots(&mut self, warp: usize, slot: usize, block: &mut Block<'_>) {
        let both = 1 << warp | 1 << (self.splits.len() + warp);
        let split = &mut self.splits[warp];
        for (path, lanes) in split.stack.positions() {
            if block.free_slots() & both == 0 {
                break;
            }
            if lanes == path.threads && lanes & split.running == 0 {
                let other = (block.free_slots() & both).trailing_zeros() as usize;
                let slot = if block.free_slots() >> slot & 1 != 0 { slot } else { other };
                block.run(slot, Threads::of_warp(warp, lanes), path.pc, path.stop);
                block.counters().dual_paths += u64::from(split.running != 0);
                split.running |= lanes;
            }
        }
    }
}

impl Policy for DualPath {
    const NAME: &'static str = "DualPath";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self::default()
    }
}

impl Divergence for DualPath {
    fn start(&mut self, block: &mut Block<'_>) {
        self.splits.resize_with(block.warps().len(), Split::default);
        self.homes.start(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let warp = slot % self.splits.len();
        let (lanes, split) = (event.threads.lanes(warp), &mut self.splits[warp]);
        if self.homes.claim(event).is_none() {
            self.homes.note_exits(event);
            split.running &= !lanes;
            let path = split.stack.positions().find(|&(_, here)| here == lanes);
            let stop = path.map_or(crate::policy::divergence::NOWHERE, |(path, _)| path.stop);
            split.stack.raise(&lanes, stop);
        } else if event.diverges() && block.control_flow().region(event.pc).is_free() {
            let stop = self.homes.reconvergence(warp, event);
            self.homes.borrow_until(warp, stop, event);
            split.stack.reset(lanes, event.pc, stop);
            split.lanes = lanes;
        } else {
            self.homes.apply(warp, event);
            return self.homes.resume(block);
        }
        split.stack.apply(event.pc, event.flow, &event.taken.lanes(warp));
        block.counters().table_accesses += 1;
        if split.stack.top().is_some() {
            self.fill_slots(warp, slot, block);
        } else {
            self.homes.give_back(&Threads::of_warp(warp, split.lanes));
            self.homes.resume(block);
        }
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        [self.splits[warp].stack.lane_positions(), self.homes.positions(warp)].concat()
    }

    fn extra_slots(&self, warps: usize) -> usize {
        warps
    }

    fn table_bits(&self, warps: usize) -> u64 {
        // The pc and lanes of the second path.
        warps as u64 * (u64::from(Pc::BITS) + WARP_SIZE as u64)
    }
}
