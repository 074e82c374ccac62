//! Dynamic warp formation (Fung et al., 2007): a pool makes new warps of threads at the same pc.
//!
//! Once a warp has diverged, its threads have no stack and do not reconverge by rule. They pass
//! through the pool at every branch and label, and there join whoever waits at the same pc. Each block
//! keeps its part of the SM's pool, and a warp that leaves one part fills its lanes from the others. The
//! pool issues all warps at the pc with most threads, and holds the others while the SM has enough to
//! do, which is what lets them fill. Threads go home only before code that needs their home warp.

use crate::base::cycle::Cycle;
use crate::base::lanes::{LaneMask, WARP_SIZE};
use crate::base::program::{Flow, Pc};
use crate::policy::divergence::{
    Block, Divergence, Event, FormingWarp, HomeWarps, NOWHERE, Path, Threads, WarpMask,
};
use crate::policy::{Policy, Setup, settings};
use std::collections::BTreeMap;

settings! {
    /// Dynamic warp formation.
    pub struct DwfConfig {
        /// Warps of a block's part of the pool that can be looked up and joined: the newest so many.
        lookup_entries: u32 = 16, in 1..=1024;
        /// Partial warps wait for company while their SM has so many warps that can run.
        min_busy_warps: u32 = 16, in 0..=128;
        /// The most cycles that they wait for it.
        timeout: u32 = 1024, in 1..=1_000_000;
    }
}

/// The cycles between two looks at how busy the SM is.
const RECHECK: Cycle = 16;

/// Where threads are. Those at equal places can issue together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Place {
    pc: Pc,
    /// Where they go home.
    home: Pc,
    /// The calls that they have made since they left home, as an index into [`Dwf::calls`].
    call: Option<usize>,
}

struct PoolWarp {
    place: Place,
    warp: FormingWarp,
    since: Cycle,
    /// Its pc has had the majority, so it issues as soon as a slot is free.
    is_due: bool,
}

pub struct Dwf {
    config: DwfConfig,
    homes: HomeWarps,
    /// Oldest first.
    pool: Vec<PoolWarp>,
    /// By slot.
    running: Vec<Place>,
    /// The slots that hold a warp from the pool.
    formed: u64,
    /// Those of them whose threads run in a warp of another block.
    guests: u64,
    /// Each chain of calls so far: its last return address, and the chain before.
    calls: Vec<(Pc, Option<usize>)>,
    call_numbers: BTreeMap<(Pc, Option<usize>), usize>,
}

impl Policy for Dwf {
    const NAME: &'static str = "Dwf";
    type Settings = DwfConfig;
    const SECTION: Option<&'static str> = Some("divergence.dwf");

    fn new(config: &DwfConfig, _: &Setup<'_>) -> Self {
        let (homes, config) = (HomeWarps::default(), config.clone());
        Self {
            config,
            homes,
            pool: Vec::new(),
            running: Vec::new(),
            formed: 0,
            guests: 0,
            calls: Vec::new(),
            call_numbers: BTreeMap::new(),
        }
    }
}

impl Dwf {
    /// Sends the threads of an event on from `from`.
    fn scatter(&mut self, from: Place, event: &Event<'_>, block: &mut Block<'_>) {
        let next = Place { pc: event.pc + 1, ..from };
        let taken = match event.flow {
            Flow::Branch { target, .. } => Some(Place { pc: target, ..from }),
            Flow::Call { target } => {
                Some(Place { pc: target, call: Some(self.chain(next)), ..from })
            }
            Flow::Return => {
                from.call.map(|call| self.calls[call]).map(|(pc, call)| Place { pc, call, ..from })
            }
            Flow::Exit => None,
            _ => return self.enter_pool(next, *event.threads, block),
        };
        self.homes.note_exits(event);
        if let Some(taken) = taken {
            self.enter_pool(taken, *event.taken, block);
        }
        self.enter_pool(next, *event.threads - *event.taken, block);
    }

    /// The chain of calls that returns to `place`.
    fn chain(&mut self, place: Place) -> usize {
        let link = (place.pc, place.call);
        *self.call_numbers.entry(link).or_insert_with(|| {
            self.calls.push(link);
            self.calls.len() - 1
        })
    }

    fn enter_pool(&mut self, place: Place, threads: Threads, block: &mut Block<'_>) {
        // In a recursive call they can pass the pc of their home before they are there.
        if threads.is_empty() || place.pc == place.home && place.call.is_none() {
            return self.homes.give_back(&threads);
        }
        block.pooled_threads()[place.pc as usize] += threads.count();
        let (now, permutation, counters) = (block.now(), block.permutation(), block.counters());
        counters.regroup_paths += 1;
        counters.table_accesses += 1;
        let first_listed = self.pool.len().saturating_sub(self.config.lookup_entries as usize);
        let listed = self.pool[first_listed..].iter_mut();
        let waiting = listed.filter(|it| it.place == place).map(|it| &mut it.warp);
        if let Some(warp) = FormingWarp::join(waiting, threads, permutation, counters) {
            self.pool.push(PoolWarp { place, warp, since: now, is_due: false });
        }
    }

    /// The next warp to leave the pool: one that is full or due. Without one, and unless they `may_wait`,
    /// those become due at whose pc the SM has most threads.
    fn choose(&mut self, may_wait: bool, block: &mut Block<'_>) -> Option<usize> {
        let is_ready = |it: &PoolWarp| it.is_due || it.warp.count() == WARP_SIZE as u32;
        self.pool.iter().position(is_ready).or_else(|| {
            let oldest = self.pool.first()?;
            let pc = if block.now() - oldest.since >= self.config.timeout.into() {
                oldest.place.pc
            } else if may_wait {
                return None;
            } else {
                let pcs = self.pool.iter().rev().map(|it| it.place.pc);
                pcs.max_by_key(|&pc| block.pooled_threads()[pc as usize])?
            };
            self.pool.iter_mut().for_each(|it| it.is_due = it.place.pc == pc);
            self.pool.iter().position(is_ready)
        })
    }

    /// Fills free slots from the pool, the `preferred` ones first. `busy` slots of the SM can run.
    fn issue(&mut self, preferred: u64, mut busy: u32, block: &mut Block<'_>) {
        while let Some(slot) = block.free_slot(preferred) {
            let others_come = self.formed != 0
                || self.homes.running_warps(block) != 0
                || block.other_blocks_run();
            let Some(index) = self.choose(others_come && busy >= self.config.min_busy_warps, block)
            else {
                break;
            };
            let PoolWarp { place, warp, since, .. } = self.pool.remove(index);
            block.counters().regroup_warps += 1;
            block.counters().regroup_wait_cycles += block.now() - since;
            let stop = self.leave_pool(slot, place, warp.threads(), block);
            block.run_open(slot, *warp.threads(), place.pc, stop);
            busy += 1;
        }
        let is_holding = !self.pool.is_empty() && block.free_slots() != 0;
        block.wake_at(is_holding.then(|| block.now() + RECHECK));
    }

    /// Returns where the threads come back.
    fn leave_pool(
        &mut self,
        slot: usize,
        place: Place,
        threads: &Threads,
        block: &mut Block<'_>,
    ) -> Pc {
        block.pooled_threads()[place.pc as usize] -= threads.count();
        (self.running[slot], self.formed) = (place, self.formed | 1 << slot);
        let label = block.control_flow().next_label(place.pc);
        if place.home > place.pc { label.min(place.home) } else { label }
    }
}

impl Divergence for Dwf {
    fn start(&mut self, block: &mut Block<'_>) {
        self.running.resize(block.warps().len(), Place::default());
        self.homes.start(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let flow = block.control_flow();
        self.formed &= !(1 << slot);
        match self.homes.claim(event) {
            None => self.scatter(self.running[slot], event, block),
            Some(warp) if event.diverges() && flow.region(event.pc).is_free() => {
                let stop = self.homes.stack(warp).top().map_or(NOWHERE, |top| top.stop);
                let home = flow.postpone(event.pc, stop, Path::is_free);
                self.homes.borrow_until(warp, home, event);
                self.scatter(Place { pc: event.pc, home, call: None }, event, block);
            }
            Some(warp) => {
                block.counters().regroup_declined_synchronising += u64::from(event.diverges());
                self.homes.apply(warp, event);
            }
        }
        self.homes.resume(block);
        if self.guests >> slot & 1 != 0 {
            // The threads of the other blocks in that warp have yet to come to the pool.
            self.guests &= !(1 << slot);
            return block.wake_at(Some(block.now() + 1));
        }
        // The slot that has just been left still counts as busy.
        self.issue(1 << slot, block.busy_slots().saturating_sub(1), block);
    }

    fn wake(&mut self, block: &mut Block<'_>) {
        self.issue(0, block.busy_slots(), block);
    }

    fn join(&mut self, pc: Pc, occupied: LaneMask, block: &mut Block<'_>) {
        let first_listed = self.pool.len().saturating_sub(self.config.lookup_entries as usize);
        let listed = &mut self.pool[first_listed..];
        let place = listed.iter().map(|it| it.place).find(|place| place.pc == pc);
        let (Some(place), Some(slot)) = (place, block.free_slot(0)) else { return };
        let mut joined = FormingWarp::around(occupied);
        for waiting in listed.iter_mut().filter(|it| it.place == place) {
            joined.take_from_warp(&mut waiting.warp, block.permutation());
        }
        self.pool.retain(|it| it.warp.count() > 0);
        block.counters().table_accesses += 1;
        if !joined.threads().is_empty() {
            let stop = self.leave_pool(slot, place, joined.threads(), block);
            block.run(slot, *joined.threads(), pc, stop);
            self.guests |= 1 << slot;
        }
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        let pooled =
            self.pool.iter().map(|waiting| (waiting.place.pc, waiting.warp.threads().lanes(warp)));
        pooled.chain(self.homes.positions(warp)).collect()
    }

    fn table_bits(&self, warps: usize) -> u64 {
        // A pc and a home warp for each thread, and a pc and the taken lanes for each look-up entry.
        let thread = u64::from(Pc::BITS + WarpMask::BITS.ilog2());
        (warps * WARP_SIZE) as u64 * thread
            + u64::from(self.config.lookup_entries * (Pc::BITS + LaneMask::BITS))
    }
}
