//! The load/store unit: it sends one request a cycle to the constant cache, L1D or L2, or makes one
//! pass over shared memory, and writes back what returns.

mod booking;
mod coalescer;
mod l1d;
mod requests;
mod shared;
mod texture;

use super::read_only_cache::{Lookup, ReadOnlyCache};
use crate::config::Config;
use crate::containers::{Ring, Timed};
use crate::cycle::{Cycle, NEVER};
use crate::memory::{Footprint, Port, Purpose, Reply};
use crate::stats::Counters;
pub(super) use booking::{Ending, Issued};
use l1d::{Hit, L1d};
pub(super) use requests::{AccessOp, LaneThreads, LocalLayout, goes_past_l1d};
use requests::{Planner, Route};
use std::hint::select_unpredictable;
use texture::TextureUnit;

/// A load or an atomic that has issued and not returned.
#[derive(Clone, Copy, Debug)]
struct Load {
    /// While its number is free: the next that is.
    block: u32,
    /// Its requests that have not returned.
    parts: u32,
}

/// An instruction that is not booked: in the unit, or in the collectors and latches before it.
#[derive(Clone, Copy, Debug, Default)]
struct Instruction {
    is_store: bool,
    is_atomic: bool,
    /// Its [`Load`] or, for a store, its block.
    owner: u32,
    /// What it has still to do.
    shared_passes: u32,
    requests: u32,
    /// It has neither, and only passes through.
    is_empty: bool,
}

/// A request in L1D.
#[derive(Clone, Copy, Debug, Default)]
struct Transfer {
    footprint: Footprint,
    owner: u32,
    is_store: bool,
    is_local: bool,
}

/// No fewer than a config allows.
const MAX_BLOCKS: usize = 64;

/// The returns that share the one write-back of a cycle, by their place in its rotation.
const SHARED: u32 = 0;
const CONSTANT: u32 = 1;
const UNCACHED: u32 = 2;
const L1D: u32 = 3;

#[derive(Clone, Debug)]
pub(super) struct LoadStore {
    /// The next cycle in which it has something to do, unless a reply comes first.
    pub wake: Cycle,
    /// When the last instruction that has issued leaves the unit, unless it is held up.
    pub booked_until: Cycle,
    planner: Planner,
    /// Each is due at its first step.
    instructions: Timed<Instruction>,
    capacity: usize,
    /// The requests of `instructions`, in order.
    requests: Ring<(Route, Footprint)>,
    constant: ReadOnlyCache,
    l1d: L1d,
    texture: TextureUnit,
    shared_latency: u64,
    /// Shared loads that are not booked.
    shared_returns: Timed<u32>,
    uncached_return: Option<u32>,
    /// False only while the constant cache, the texture unit and `uncached_return` have nothing to do.
    has_rare_work: bool,
    /// The load that writes its registers next cycle, and who is first in the rotation after it.
    write_back: Option<u32>,
    first_return: u32,
    loads: Vec<Load>,
    first_free_load: u32,
    /// The numbers of loads that have returned whole. The SM takes them after each tick.
    pub returned: Vec<u32>,
    /// For each block slot: loads that have not returned, and stores that are not acknowledged.
    outstanding: [u32; MAX_BLOCKS],
    /// Block slots for which that is not zero.
    pub busy_blocks: u64,
}

impl LoadStore {
    pub fn new(config: &Config) -> Self {
        let stages = &config.sm.load_store;
        Self {
            wake: NEVER,
            booked_until: 0,
            planner: Planner::new(config),
            instructions: Timed::default(),
            capacity: (2 * stages.latch + stages.collectors + 1) as usize,
            requests: Ring::default(),
            constant: ReadOnlyCache::new(&config.constant_cache, Purpose::ConstantFill),
            l1d: L1d::new(&config.l1d),
            texture: TextureUnit::new(&config.texture),
            shared_latency: config.shared_memory.latency.into(),
            shared_returns: Timed::default(),
            uncached_return: None,
            has_rare_work: false,
            write_back: None,
            first_return: 0,
            loads: Vec::new(),
            first_free_load: 0,
            returned: Vec::new(),
            outstanding: [0; MAX_BLOCKS],
            busy_blocks: 0,
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.instructions.len() >= self.capacity
    }

    pub fn invalidate_l1d(&mut self, now: Cycle) {
        self.l1d.invalidate(now);
    }

    #[inline(always)]
    fn return_part(&mut self, index: u32) {
        let load = &mut self.loads[index as usize];
        load.parts -= 1;
        if load.parts == 0 {
            let block = std::mem::replace(&mut load.block, self.first_free_load);
            self.first_free_load = index;
            self.returned.push(index);
            self.settle(block, 1);
        }
    }

    #[inline(always)]
    fn settle(&mut self, block: u32, count: u32) {
        let outstanding = &mut self.outstanding[block as usize % MAX_BLOCKS];
        *outstanding -= count;
        self.busy_blocks &= !(u64::from(*outstanding == 0) << block);
    }

    /// Begins a cycle: ends the write-back of the last, and chooses the next unless that `is_booked`.
    #[inline(always)]
    pub fn write_back(&mut self, now: Cycle, is_booked: impl FnOnce() -> bool) {
        if let Some(load) = self.write_back.take() {
            self.return_part(load);
        }
        self.l1d.take_fills(now);
        if self.has_rare_work | (self.shared_returns.due() <= now) {
            if !is_booked() {
                self.choose_write_back(now);
            }
        } else if self.l1d.can_serve(now) && !is_booked() {
            (self.write_back, self.first_return) = (Some(self.l1d.serve()), L1D + 1);
        }
    }

    #[inline(never)]
    fn choose_write_back(&mut self, now: Cycle) {
        let (shared, constant) = (self.shared_returns.due() <= now, self.constant.can_serve());
        let (uncached, l1d) = (self.uncached_return.is_some(), self.l1d.can_serve(now));
        if !(shared || constant || uncached || l1d) {
            return;
        }
        let waiting = u64::from(shared) << SHARED
            | u64::from(constant) << CONSTANT
            | u64::from(uncached) << UNCACHED
            | u64::from(l1d) << L1D;
        let chosen = crate::lanes::first_from(waiting, self.first_return as usize) as u32;
        self.first_return = chosen + 1;
        self.write_back = match chosen {
            L1D => Some(self.l1d.serve()),
            SHARED => Some(self.shared_returns.pop()),
            CONSTANT => self.constant.serve(),
            _ => self.uncached_return.take(),
        };
    }

    /// The rest of a cycle, after its reply. Returns whether it worked on an instruction.
    #[inline(always)]
    pub fn tick(&mut self, now: Cycle, port: &mut Port<'_>, counters: &mut Counters) -> bool {
        if self.has_rare_work {
            self.constant.send_miss(now, port);
        }
        match self.l1d.tick(now, port, counters) {
            Some(Hit::Load { load }) => self.return_part(load),
            Some(Hit::LocalStore { block, sectors }) => self.settle(block, sectors),
            None => {}
        }
        let mut next = self.instructions.due();
        let works = next <= now;
        if self.has_rare_work | works {
            next = self.tick_rest(now, port, counters);
        }
        next = next.min(self.shared_returns.due()).min(self.l1d.next_event());
        // A write-back that leaves its load with more parts can as well end with the next tick.
        let ends_load = self.write_back.is_some_and(|load| self.loads[load as usize].parts == 1);
        self.wake = select_unpredictable(ends_load, 0, next).max(now + 1);
        works
    }

    /// Ticks the texture unit and the oldest instruction. Returns when they, or the other rare
    /// parts, next have something to do.
    #[inline(never)]
    fn tick_rest(&mut self, now: Cycle, port: &mut Port<'_>, counters: &mut Counters) -> Cycle {
        if self.texture.wake <= now
            && let Some(load) = self.texture.tick(now, port)
        {
            self.return_part(load);
        }
        let mut next = self.instructions.due();
        if next <= now {
            next = self.work(now, port, counters);
        }
        let is_busy = self.uncached_return.is_some() | self.constant.is_busy();
        self.has_rare_work = is_busy | (self.texture.wake != NEVER);
        if is_busy { 0 } else { next.min(self.texture.wake) }
    }

    /// Takes a reply ahead of its `cycle`, if it is for L1D or an acknowledgement. The SM makes the
    /// block wait for that of the latter. [`Self::wake_for_fills`] must follow.
    #[inline(always)]
    pub fn absorb(&mut self, cycle: Cycle, reply: Reply) -> bool {
        let tag = reply.tag();
        match reply.purpose() {
            Purpose::GlobalFill | Purpose::LocalFill => {
                self.l1d.expect(cycle, tag as u16, reply.sectors());
                true
            }
            Purpose::Store => {
                self.settle(tag, reply.sectors());
                true
            }
            _ => false,
        }
    }

    #[inline(always)]
    pub fn wake_for_fills(&mut self) {
        self.wake = self.wake.min(self.l1d.next_fill());
    }

    /// Returns whether it can take a reply now that it has not absorbed.
    #[inline(always)]
    pub fn receive(&mut self, reply: Reply) -> bool {
        let tag = reply.tag();
        match reply.purpose() {
            Purpose::ConstantFill => self.constant.fill(tag as u16, reply.sectors()),
            Purpose::TextureFill => self.texture.fill(tag as u16, reply.sectors()),
            Purpose::UncachedLoad | Purpose::Atomic if self.uncached_return.is_none() => {
                self.uncached_return = Some(tag)
            }
            _ => return false,
        }
        self.has_rare_work = true;
        true
    }

    /// Takes the oldest instruction one step. Returns when to do so again; where it waits for one
    /// of the caches, that cache's next event wakes the unit.
    #[inline(always)]
    fn work(&mut self, now: Cycle, port: &mut Port<'_>, counters: &mut Counters) -> Cycle {
        let mut head = *self.instructions.head();
        if head.shared_passes > 0 {
            head.shared_passes -= 1;
            if head.shared_passes == 0 && !head.is_store {
                self.shared_returns.push(now + self.shared_latency, head.owner);
            }
        } else if head.requests > 0 {
            if let Err(retry) = self.send_request(now, &head, port, counters) {
                return retry;
            }
            self.requests.take(0);
            head.requests -= 1;
        }
        if head.shared_passes + head.requests > 0 {
            *self.instructions.at_mut(0) = head;
            return now + 1;
        }
        self.instructions.pop();
        if head.is_store {
            self.settle(head.owner, 1);
        } else if head.is_empty {
            self.return_part(head.owner);
        }
        self.instructions.due()
    }

    /// If the request cannot leave, the error is when to try again.
    #[inline(always)]
    fn send_request(
        &mut self,
        now: Cycle,
        head: &Instruction,
        port: &mut Port<'_>,
        counters: &mut Counters,
    ) -> Result<(), Cycle> {
        let ((route, footprint), owner) = (*self.requests.at(0), head.owner);
        match route {
            Route::Constant => {
                match self.constant.read(footprint.address(), owner) {
                    Lookup::Hit => self.return_part(owner),
                    Lookup::Miss => counters.constant_misses += 1,
                    Lookup::Merged => {}
                    Lookup::Refused => return Err(NEVER),
                }
                counters.constant_reads += 1;
            }
            Route::Texture if self.texture.read(now, footprint.address(), owner, counters) => {}
            Route::Texture => return Err(NEVER),
            Route::Global | Route::Local if !self.l1d.has_room(1) => return Err(NEVER),
            Route::Global | Route::Local => {
                let (is_store, is_local) = (head.is_store, route == Route::Local);
                self.l1d.push(now, Transfer { footprint, owner, is_store, is_local });
            }
            Route::Uncached => {
                let purpose = match head {
                    Instruction { is_store: true, .. } => Purpose::Store,
                    Instruction { is_atomic: true, .. } => Purpose::Atomic,
                    _ => Purpose::UncachedLoad,
                };
                if !port.send(now, purpose, owner, &footprint) {
                    return Err(port.retry(now, purpose, &footprint));
                }
                counters.l1d_bypasses += 1;
            }
        }
        Ok(())
    }
}
