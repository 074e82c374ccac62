//! The warps of a block as they were launched, which every mechanism builds on.

use super::{Block, Event, NOWHERE, SimtStack, Threads, WarpMask};
use crate::base::lanes::{LaneMask, set_bits};
use crate::base::program::{Flow, Pc};

/// A stack for each warp of a block, from which a mechanism can borrow threads.
///
/// A warp runs the top path of its stack, and waits while that has borrowed threads. Left alone,
/// this is the baseline.
#[derive(Clone, Debug, Default)]
pub struct HomeWarps {
    stacks: Vec<SimtStack>,
    borrowed: Threads,
    /// The lanes of each warp that came to the branches where those left it.
    scopes: Threads,
    /// The slot that each warp runs in, or ran in last.
    slots: Vec<usize>,
    running: WarpMask,
    /// Warps that are not running and may be able to.
    restless: WarpMask,
}

impl HomeWarps {
    /// Starts every warp in its own slot.
    pub fn start(&mut self, block: &mut Block<'_>) {
        self.stacks.resize_with(block.warps().len(), SimtStack::default);
        for (stack, &lanes) in self.stacks.iter_mut().zip(block.warps()) {
            stack.reset(lanes, 0, NOWHERE);
        }
        self.slots.clear();
        self.slots.extend(0..self.stacks.len());
        self.borrowed = Threads::default();
        (self.running, self.restless) = (0, WarpMask::MAX >> (32 - self.stacks.len()));
        self.resume(block);
    }

    /// The home warp that an event is of, which now has left its slot, or `None` if the event is of
    /// borrowed threads.
    #[inline]
    pub fn claim(&mut self, event: &Event<'_>) -> Option<usize> {
        let (warp, lanes) = event.threads.by_warp().next()?;
        (self.borrowed.lanes(warp) & lanes == 0).then(|| {
            self.running &= !(1 << warp);
            self.restless |= 1 << warp;
            warp
        })
    }

    /// Moves a warp on from its event as the baseline does.
    #[inline]
    pub fn apply(&mut self, warp: usize, event: &Event<'_>) {
        self.stacks[warp].apply(event.pc, event.flow, &event.taken.lanes(warp));
    }

    /// The stack of a warp.
    #[inline]
    pub fn stack(&mut self, warp: usize) -> &mut SimtStack {
        &mut self.stacks[warp]
    }

    /// Where the paths of the branch of `event` meet. Ask before [`Self::apply`].
    pub fn reconvergence(&self, warp: usize, event: &Event<'_>) -> Pc {
        match event.flow {
            Flow::Branch { reconvergence: Some(pc), .. } => pc,
            _ => self.stacks[warp].top().map_or(NOWHERE, |top| top.stop),
        }
    }

    /// Borrows one side of the branch of `event`, once that has been applied, to be given back at
    /// its reconvergence point. Until then the warp runs only other paths of that branch.
    pub fn borrow_path(&mut self, warp: usize, lanes: LaneMask, event: &Event<'_>) {
        self.stacks[warp].drop_path(&lanes);
        self.borrow(warp, lanes, event);
    }

    fn borrow(&mut self, warp: usize, lanes: LaneMask, event: &Event<'_>) {
        let outer = if self.borrowed.lanes(warp) == 0 { 0 } else { self.scopes.lanes(warp) };
        self.scopes.set(warp, outer | event.threads.lanes(warp));
        self.borrowed.set(warp, self.borrowed.lanes(warp) | lanes);
    }

    /// Borrows all the threads of a home warp's event, to be given back at `pc`.
    pub fn borrow_until(&mut self, warp: usize, pc: Pc, event: &Event<'_>) {
        self.stacks[warp].skip_to(pc);
        self.borrow(warp, event.threads.lanes(warp), event);
    }

    /// Gives back borrowed threads.
    pub fn give_back(&mut self, threads: &Threads) {
        self.borrowed = self.borrowed - *threads;
        self.restless |= threads.warps() & !self.running;
    }

    /// Takes note of the borrowed threads that exit in an event, if any do.
    pub fn note_exits(&mut self, event: &Event<'_>) {
        if event.flow == Flow::Exit {
            event.taken.by_warp().for_each(|(warp, lanes)| self.stacks[warp].remove(&lanes));
            self.give_back(event.taken);
        }
    }

    /// Puts each warp that can run in a slot: the one that it had, or else any.
    #[inline]
    pub fn resume(&mut self, block: &mut Block<'_>) {
        for warp in set_bits(self.restless) {
            block.counters.yields += self.stacks[warp].take_yields();
            let borrowed = self.borrowed.lanes(warp);
            if let Some(top) = self.stacks[warp].top()
                && (borrowed == 0 || top.threads & (borrowed | !self.scopes.lanes(warp)) == 0)
            {
                let Some(slot) = block.free_slot(1 << self.slots[warp]) else { return };
                block.run(slot, Threads::of_warp(warp, top.threads), top.pc, top.stop);
                self.slots[warp] = slot;
                self.running |= 1 << warp;
            }
            self.restless &= !(1 << warp);
        }
    }

    /// The warps that are in a slot, and do not wait at a barrier.
    pub fn running_warps(&self, block: &Block<'_>) -> WarpMask {
        self.running & !block.at_barrier()
    }

    /// The pc from which each warp in a slot set out, unless it waits at a barrier.
    pub fn running<'a>(&'a self, block: &Block<'_>) -> impl Iterator<Item = Pc> + use<'a> {
        set_bits(self.running_warps(block)).filter_map(|warp| Some(self.stacks[warp].top()?.pc))
    }

    /// The slots in which these warps ran last.
    pub fn slots_of(&self, warps: WarpMask) -> u64 {
        set_bits(warps).fold(0, |slots, warp| slots | 1 << self.slots[warp])
    }

    /// For [`super::Divergence::positions`].
    pub fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.stacks[warp].lane_positions()
    }
}
