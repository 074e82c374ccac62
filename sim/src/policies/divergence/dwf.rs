//! Dynamic warp formation (Fung et al., 2007): a pool makes new warps of threads at the same pc.
//!
//! Once a warp has diverged, its threads have no stack and do not reconverge by rule. They pass
//! through the pool at every branch and label, and there join whoever happens to wait at the same
//! pc. They go home only before code that needs their home warp.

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
        /// Warps of a block's pool that can be looked up and joined: the newest so many.
        lookup_entries: u32 = 16, in 1..=1024;
    }
}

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
}

pub struct Dwf {
    config: DwfConfig,
    homes: HomeWarps,
    /// Oldest first.
    pool: Vec<PoolWarp>,
    /// By slot.
    running: Vec<Place>,
    /// The pc that the pool issues until it has no warp left there.
    majority: Pc,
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
            majority: NOWHERE,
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
        let (now, permutation, counters) = (block.now(), block.permutation(), block.counters());
        counters.regroup_paths += 1;
        counters.table_accesses += 1;
        let first_listed = self.pool.len().saturating_sub(self.config.lookup_entries as usize);
        let listed = self.pool[first_listed..].iter_mut();
        let waiting = listed.filter(|it| it.place == place).map(|it| &mut it.warp);
        if let Some(warp) = FormingWarp::join(waiting, threads, permutation, counters) {
            self.pool.push(PoolWarp { place, warp, since: now });
        }
    }

    /// The next warp to leave the pool: the oldest at the majority's pc.
    fn choose(&mut self) -> Option<usize> {
        let at = |pc| self.pool.iter().position(|waiting| waiting.place.pc == pc);
        at(self.majority).or_else(|| {
            let threads_at = |pc| {
                self.pool
                    .iter()
                    .filter(|waiting| waiting.place.pc == pc)
                    .map(|waiting| waiting.warp.count())
                    .sum::<u32>()
            };
            self.majority = self
                .pool
                .iter()
                .rev()
                .map(|waiting| waiting.place.pc)
                .max_by_key(|&pc| threads_at(pc))?;
            at(self.majority)
        })
    }
}

impl Divergence for Dwf {
    fn start(&mut self, block: &mut Block<'_>) {
        self.running.resize(block.warps().len(), Place::default());
        self.homes.start(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let flow = block.control_flow();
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
        while let Some(slot) = block.free_slot(1 << slot)
            && let Some(index) = self.choose()
        {
            let PoolWarp { place, warp, since } = self.pool.remove(index);
            block.counters().regroup_warps += 1;
            block.counters().regroup_wait_cycles += block.now() - since;
            let label = flow.next_label(place.pc);
            let stop = if place.home > place.pc { label.min(place.home) } else { label };
            block.run(slot, *warp.threads(), place.pc, stop);
            self.running[slot] = place;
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
