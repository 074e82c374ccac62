//! Partial warp regrouping (Yang, Zhang and Shen): only thin paths are regrouped.
//!
//! At a divergent branch, a path with few threads enters a small table of its block, while a fuller
//! one runs on. Paths with the same pc and reconvergence point share a warp there. It leaves the
//! table when it is full, when no more threads can come, when the SM runs short of warps, or at a
//! timeout. It borrows the slot of a warp that waits for its threads, and these go home at the
//! reconvergence point.

use crate::base::cycle::Cycle;
use crate::base::lanes::{LaneMask, set_bits};
use crate::base::program::{Flow, Pc};
use crate::policy::divergence::{
    Block, Divergence, Event, FormingWarp, HomeWarps, Path, SimtStack, Threads, WarpMask,
};
use crate::policy::{Policy, Setup, settings};

settings! {
    /// Partial warp regrouping.
    pub struct PwrConfig {
        /// A path with at most so many threads is regrouped. 0 regroups nothing.
        threshold: u32 = 16, in 0..=32;
        /// A path with fewer instructions than this, and no loop, does not repay the wait.
        min_path_length: u32 = 16, in 0..=1_000_000;
        /// Warps that can be forming in a block's table.
        table_entries: u32 = 16, in 1..=256;
        /// A forming warp with so many threads counts as full: its last lanes are slow to fill.
        full_at: u32 = 24, in 1..=32;
        /// Cycles after which a forming warp stops waiting for more threads.
        timeout: u32 = 1024, in 0..=1_000_000;
        /// Nor does it wait while its SM has fewer warps than this that are not blocked: the SM then
        /// has issue slots to spare, and needs every warp to hide latency.
        min_busy_warps: u32 = 16, in 0..=128;
        /// Slots of a block that regrouped warps have to themselves.
        extra_slots: u32 = 0, in 0..=32;
    }
}

/// One side of a branch.
#[derive(Clone, Copy)]
struct Side {
    pc: Pc,
    stop: Pc,
    /// Warps that set out from before this pc may still come this way.
    horizon: Pc,
}

impl Side {
    fn leads_like(&self, other: &Side) -> bool {
        (self.pc, self.stop) == (other.pc, other.stop)
    }
}

/// An entry of the table.
struct Forming {
    side: Side,
    warp: FormingWarp,
    since: Cycle,
}

pub struct Pwr {
    config: PwrConfig,
    homes: HomeWarps,
    /// Oldest first.
    table: Vec<Forming>,
    /// By slot: the stack of a regrouped warp, for the branches within its path.
    stacks: Vec<SimtStack<Threads>>,
    /// The slots that hold regrouped warps.
    regrouped: u64,
}

impl Policy for Pwr {
    const NAME: &'static str = "Pwr";
    type Settings = PwrConfig;
    const SECTION: Option<&'static str> = Some("divergence.pwr");

    fn new(config: &PwrConfig, _: &Setup<'_>) -> Self {
        let (homes, config) = (HomeWarps::default(), config.clone());
        Self { config, homes, table: Vec::new(), stacks: Vec::new(), regrouped: 0 }
    }
}

impl Pwr {
    /// Offers both sides of a branch to the table, and returns the threads of each that it took.
    fn offer_sides(
        &mut self,
        event: &Event<'_>,
        stop: Pc,
        block: &mut Block<'_>,
    ) -> [Option<Threads>; 2] {
        let Flow::Branch { target, .. } = event.flow else { return [None; 2] };
        let region = block.control_flow().region(event.pc);
        let diverges = event.diverges();
        if !region.is_free() {
            block.counters().regroup_declined_synchronising += u64::from(diverges);
            return [None; 2];
        }
        let sides = [
            (target, *event.taken, region.taken),
            (event.pc + 1, *event.threads - *event.taken, region.not_taken),
        ];
        sides.map(|(pc, threads, path)| {
            // A warp anywhere in a loop can come round to the branch again.
            let horizon = if path.loops { stop.max(event.pc + 1) } else { event.pc + 1 };
            let side = Side { pc, stop, horizon };
            // A thin warp that comes by whole joins threads that wait already.
            let wanted = if diverges {
                pc != stop
            } else {
                (1..=self.config.threshold).contains(&threads.count())
                    && self.table.iter().any(|entry| entry.side.leads_like(&side))
            };
            (wanted && self.offer(side, threads, &path, block)).then_some(threads)
        })
    }

    fn offer(&mut self, side: Side, threads: Threads, path: &Path, block: &mut Block<'_>) -> bool {
        let (now, permutation, counters) = (block.now(), block.permutation(), block.counters());
        if threads.count() > self.config.threshold {
            counters.regroup_declined_wide += 1;
            return false;
        }
        if path.length < self.config.min_path_length && !path.loops {
            counters.regroup_declined_short += 1;
            return false;
        }
        counters.table_accesses += 1;
        let matches = |entry: &Forming| entry.side.leads_like(&side);
        if self.table.len() >= self.config.table_entries as usize {
            let mut rest = threads;
            self.table
                .iter()
                .filter(|entry| matches(entry))
                .for_each(|entry| { entry.warp }.take_from(&mut rest, permutation));
            if !rest.is_empty() {
                counters.regroup_declined_full += 1;
                return false;
            }
        }
        counters.regroup_paths += 1;
        let waiting = self.table.iter_mut().filter(|it| matches(it)).map(|it| &mut it.warp);
        if let Some(warp) = FormingWarp::join(waiting, threads, permutation, counters) {
            self.table.push(Forming { side, warp, since: now });
        }
        true
    }

    fn resolve_home(&mut self, warp: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let stop = self.homes.reconvergence(warp, event);
        // Lanes that stay together have no path of their own to lend, unless it ends at `stop`.
        let ends_there = self.homes.stack(warp).top().is_some_and(|top| top.stop == stop);
        self.homes.apply(warp, event);
        if event.diverges() || ends_there && !self.table.is_empty() {
            for threads in self.offer_sides(event, stop, block).into_iter().flatten() {
                self.homes.borrow_path(warp, threads.lanes(warp), event);
            }
        }
    }

    fn resolve_regrouped(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        self.homes.note_exits(event);
        let stack = &mut self.stacks[slot];
        let outer_stop = stack.top().filter(|_| stack.top_is_outermost()).map(|top| top.stop);
        let mut held = stack.threads();
        stack.apply(event.pc, event.flow, event.taken);
        // Threads that end where this warp does owe it nothing, so they can be regrouped anew.
        if let (Flow::Branch { reconvergence, .. }, Some(stop)) = (event.flow, outer_stop)
            && reconvergence.unwrap_or(stop) == stop
            && (event.diverges() || !self.table.is_empty())
        {
            for threads in self.offer_sides(event, stop, block).into_iter().flatten() {
                self.stacks[slot].remove(&threads);
                held = held - threads;
            }
        }
        self.homes.give_back(&(held - self.stacks[slot].threads()));
        match self.stacks[slot].top() {
            Some(top) => block.run(slot, top.threads, top.pc, top.stop),
            None => self.regrouped &= !(1 << slot),
        }
    }

    /// Whether a warp that is running now may still come to this side of its branch.
    fn expects_more(&self, side: Side, block: &Block<'_>) -> bool {
        let regrouped =
            set_bits(self.regrouped).filter_map(|slot| Some(self.stacks[slot].top()?.pc));
        self.homes.running(block).chain(regrouped).any(|pc| pc < side.horizon)
    }

    /// Whether a warp of the table should wait no longer.
    fn is_due(&self, entry: &Forming, block: &Block<'_>) -> bool {
        block.busy_slots() < self.config.min_busy_warps
            || entry.warp.count() >= self.config.full_at
            || entry.since + Cycle::from(self.config.timeout) <= block.now()
            || !self.expects_more(entry.side, block)
    }

    /// Gives the free slots to home warps, and then to the table's warps that are due.
    fn fill_slots(&mut self, block: &mut Block<'_>) {
        self.homes.resume(block);
        let (timeout, now) = (Cycle::from(self.config.timeout), block.now());
        let extra = u64::MAX << block.warps().len();
        while block.free_slots() != 0
            && let Some(index) = self.table.iter().position(|entry| self.is_due(entry, block))
        {
            let Forming { side, warp, since } = self.table.remove(index);
            let preferred = if block.free_slots() & extra != 0 {
                extra
            } else {
                self.homes.slots_of(warp.threads().warps())
            };
            let Some(slot) = block.free_slot(preferred) else { break };
            self.stacks[slot].reset(*warp.threads(), side.pc, side.stop);
            self.regrouped |= 1 << slot;
            block.run(slot, *warp.threads(), side.pc, side.stop);
            let counters = block.counters();
            counters.regroup_warps += 1;
            counters.table_accesses += 1;
            counters.regroup_wait_cycles += now - since;
        }
        // One that is overdue already waits for a slot, and so for an event.
        block.wake_at(self.table.iter().map(|entry| entry.since + timeout).find(|&due| due > now));
    }
}

impl Divergence for Pwr {
    fn start(&mut self, block: &mut Block<'_>) {
        self.stacks.resize_with(block.free_slots().count_ones() as usize, SimtStack::default);
        self.homes.start(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        match self.homes.claim(event) {
            Some(warp) => self.resolve_home(warp, event, block),
            None => self.resolve_regrouped(slot, event, block),
        }
        self.fill_slots(block);
    }

    fn wake(&mut self, block: &mut Block<'_>) {
        self.fill_slots(block);
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        let forming =
            self.table.iter().map(|entry| (entry.side.pc, entry.warp.threads().lanes(warp)));
        let regrouped = self
            .stacks
            .iter()
            .flat_map(SimtStack::positions)
            .map(|(entry, threads)| (entry.pc, threads.lanes(warp)));
        forming.chain(regrouped).chain(self.homes.positions(warp)).collect()
    }

    fn extra_slots(&self, warps: usize) -> usize {
        warps.min(self.config.extra_slots as usize)
    }

    fn needs_uniform_branches(&self) -> bool {
        self.config.threshold > 0
    }

    fn table_bits(&self, _warps: usize) -> u64 {
        // Three pcs, a timer, and for each lane a valid bit and a home warp.
        let timer = u32::BITS - self.config.timeout.leading_zeros();
        let entry = 3 * Pc::BITS + timer + LaneMask::BITS * (1 + WarpMask::BITS.ilog2());
        u64::from(self.config.table_entries * entry)
    }
}
