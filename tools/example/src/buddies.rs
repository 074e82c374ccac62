//! Buddy warps: warps 0 and 1, 2 and 3, and so on, run a path that both take as one warp.

use warpsim_sim::divergence::{
    Block, Divergence, Event, HomeWarps, LaneMask, Pc, SimtStack, Threads,
};
use warpsim_sim::policy::{Policy, Setup, settings};

settings! {
    /// The mechanism `Buddies`.
    pub struct BuddiesSettings {
        /// Cycles that a path waits for the other warp of its pair.
        patience: u64 = 100, in 0..=100_000;
    }
}

/// A path that waits for the other warp of its pair.
#[derive(Clone, Copy)]
struct Offer {
    threads: Threads,
    pc: Pc,
    stop: Pc,
    until: u64,
}

#[derive(Default)]
pub struct Buddies {
    patience: u64,
    homes: HomeWarps,
    offers: Vec<Offer>,
    /// By slot: the stack of the borrowed threads that run there.
    stacks: Vec<SimtStack<Threads>>,
}

impl Policy for Buddies {
    const NAME: &'static str = "Buddies";
    type Settings = BuddiesSettings;

    fn new(settings: &BuddiesSettings, _: &Setup<'_>) -> Self {
        Self { patience: settings.patience, ..Self::default() }
    }
}

impl Buddies {
    /// Takes the lanes that fall through a divergent branch out of their warp.
    fn offer(&mut self, warp: usize, stop: Pc, event: &Event<'_>, block: &mut Block<'_>) {
        let (lanes, pc) = ((*event.threads - *event.taken).lanes(warp), event.pc + 1);
        self.homes.borrow_path(warp, lanes, event);
        block.counters().regroup_paths += 1;

        let (threads, buddy, order) =
            (Threads::of_warp(warp, lanes), warp ^ 1, block.permutation());
        let fits = |offer: &&mut Offer| {
            (offer.pc, offer.stop, offer.threads.warps()) == (pc, stop, 1 << buddy)
                && order.apply(buddy, offer.threads.lanes(buddy)) & order.apply(warp, lanes) == 0
        };
        match self.offers.iter_mut().find(fits) {
            Some(offer) => (offer.threads, offer.until) = (offer.threads | threads, block.now()),
            None => {
                let until = block.now() + self.patience;
                self.offers.push(Offer { threads, pc, stop, until });
            }
        }
    }

    /// Moves borrowed threads on, and sends them home once they have reconverged or exited.
    fn step(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        self.homes.note_exits(event);
        let stack = &mut self.stacks[slot];
        let before = stack.threads();
        stack.apply(event.pc, event.flow, event.taken);
        self.homes.give_back(&(before - stack.threads()));
        if let Some(top) = stack.top() {
            block.run(slot, top.threads, top.pc, top.stop);
        }
    }
}

impl Divergence for Buddies {
    fn start(&mut self, block: &mut Block<'_>) {
        self.stacks.resize_with(block.warps().len(), SimtStack::default);
        self.homes.start(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        match self.homes.claim(event) {
            None => self.step(slot, event, block),
            Some(warp) => {
                let stop = self.homes.reconvergence(warp, event);
                self.homes.apply(warp, event);
                if event.diverges()
                    && event.pc + 1 != stop
                    && block.control_flow().region(event.pc).is_free()
                {
                    self.offer(warp, stop, event, block);
                }
            }
        }
        self.wake(block);
    }

    /// Gives the free slots to home warps, and then to the offers that are due.
    fn wake(&mut self, block: &mut Block<'_>) {
        self.homes.resume(block);
        let now = block.now();
        while let Some(index) = self.offers.iter().position(|offer| offer.until <= now)
            && let Some(slot) = block.free_slot(0)
        {
            let Offer { threads, pc, stop, .. } = self.offers.remove(index);
            self.stacks[slot].reset(threads, pc, stop);
            block.run(slot, threads, pc, stop);
            block.counters().regroup_warps += 1;
        }
        block.wake_at(self.offers.iter().map(|offer| offer.until).filter(|&due| due > now).min());
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.homes.positions(warp)
    }
}
