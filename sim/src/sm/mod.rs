//! A streaming multiprocessor.
//!
//! Its warps run in *slots*, each with an instruction buffer and a scoreboard. Sets of slots are
//! bit masks that events keep up to date, so that no stage ever searches. A cycle is:
//! load/store unit, issue, fetch.

mod blocks;
mod calendar;
mod decode;
mod fetch;
mod issue;
mod load_store;
mod pipeline;
mod read_only_cache;
mod scheduler;
mod scoreboard;
mod stalls;

use crate::config::Config;
use crate::cycle::{Cycle, NEVER};
use crate::divergence::{Assignments, NOWHERE};
use crate::job::Job;
use crate::lanes::{LaneMask, Threads};
use crate::memory::{Port, Purpose};
use crate::program::Pc;
use crate::source::{Access, Source};
use crate::stats::{Stall, Tally};
use blocks::Block;
use calendar::Calendar;
pub(crate) use decode::Code;
use fetch::Fetch;
use issue::IssuePort;
use load_store::LoadStore;
use pipeline::{BankRotation, Collectors, Units};
use read_only_cache::ReadOnlyCache;
pub use scheduler::SchedulerPolicy;
use scoreboard::Scoreboard;

/// A set of slots: bit `i` stands for slot `i`.
type SlotSet = u64;

/// The parts of an SM that last from launch to launch, for the sake of their caches.
#[derive(Clone, Debug)]
pub(crate) struct Caches {
    instructions: ReadOnlyCache,
    load_store: LoadStore,
}

impl Caches {
    pub fn new(config: &Config) -> Self {
        Self {
            instructions: ReadOnlyCache::new(&config.instruction_cache, Purpose::InstructionFill),
            load_store: LoadStore::new(config),
        }
    }
}

/// What an SM works with while it runs, and does not own.
pub(crate) struct Outside<'a, D> {
    pub port: Port<'a>,
    pub device: &'a mut D,
    pub tally: &'a mut Tally,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    /// The next instruction to issue.
    pc: Pc,
    stop: Pc,
    /// The first instruction that has issued and is not yet computed, since it is silent.
    uncomputed: Pc,
    /// Instructions in the buffer.
    buffered: u8,
    /// What it waits for while it is neither ready nor held.
    stall: Stall,
    block: u8,
    banks: BankRotation,
    /// Loads and atomics that have not returned.
    loads: u32,
    /// When the buffer has been decoded.
    decoded: Cycle,
    /// When its last arithmetic instruction has written back.
    drained: Cycle,
    /// The code index that it fetches while it is in [`Sm::wrong_path`].
    wrong_index: u32,
    threads: Threads,
}

/// One SM, for the time of one launch.
pub(crate) struct Sm<'a, S> {
    /// The cycle that it simulates next.
    pub clock: Cycle,
    index: usize,
    job: &'a Job<'a>,
    code: &'a Code<'a>,
    source: S,

    slots: [Slot; SlotSet::BITS as usize],
    /// Slots that hold a group of threads.
    live: SlotSet,
    /// Slots whose next instruction is decoded and has its operands.
    ready: SlotSet,
    /// Slots whose next instruction is for the SFU, and for the load/store unit.
    for_sfu: SlotSet,
    for_load_store: SlotSet,
    /// Slots that went on fetching straight ahead while their threads jumped. The scheduler finds
    /// that out when it chooses one, and empties its buffer.
    wrong_path: SlotSet,
    /// Slots whose next instruction waits for a load.
    wait_for_load: SlotSet,
    /// Slots that are held, whether ready or not.
    at_barrier: SlotSet,
    at_atomic: SlotSet,
    at_fence: SlotSet,

    fetch: Fetch,
    issue_ports: Vec<IssuePort>,
    scoreboard: Scoreboard,
    calendar: Calendar,
    /// By [`decode::Pipe`].
    collectors: [Collectors; 3],
    units: Units,
    load_store: LoadStore,

    blocks: Vec<Block>,
    warp_lanes: Vec<LaneMask>,
    /// Block slots that hold a block, and those among them whose threads have all exited.
    resident: u64,
    exited: u64,
    /// The slots of each resident block, oldest first.
    block_ages: Vec<SlotSet>,
    pub blocks_done: u64,
    /// Since when it has had no block, if it has none.
    pub empty_since: Cycle,

    access: Access,
    assignments: Assignments,
}

impl<'a, S: Source> Sm<'a, S> {
    /// An empty SM in cycle `start`.
    pub fn new(
        index: usize,
        job: &'a Job<'a>,
        code: &'a Code<'a>,
        source: S,
        caches: Caches,
        start: Cycle,
    ) -> Self {
        let config = &job.config.sm;
        let slots = std::array::from_fn(|slot| Slot {
            pc: 0,
            stop: NOWHERE,
            uncomputed: 0,
            buffered: 0,
            stall: Stall::Fetch,
            block: (slot / job.occupancy.warps) as u8,
            banks: BankRotation::new(slot, config.register_banks),
            loads: 0,
            decoded: 0,
            drained: 0,
            wrong_index: 0,
            threads: Threads::of_warp(0, 0),
        });
        Self {
            clock: start + 1,
            index,
            job,
            code,
            source,
            slots,
            live: 0,
            ready: 0,
            for_sfu: 0,
            for_load_store: 0,
            wrong_path: 0,
            wait_for_load: 0,
            at_barrier: 0,
            at_atomic: 0,
            at_fence: 0,
            fetch: Fetch::new(config, caches.instructions),
            issue_ports: (0..config.schedulers)
                .map(|index| IssuePort::new(config, index))
                .collect(),
            scoreboard: Scoreboard::new(code.entries),
            calendar: Calendar::new(start + 1),
            collectors: [
                Collectors::new(config.sp.collectors, config.sp.latch),
                Collectors::new(config.sfu.collectors, config.sfu.latch),
                Collectors::new(config.load_store.collectors, config.load_store.latch),
            ],
            units: Units::new(config),
            load_store: caches.load_store,
            blocks: Vec::new(),
            warp_lanes: job.warp_lanes(),
            resident: 0,
            exited: 0,
            block_ages: Vec::new(),
            blocks_done: 0,
            empty_since: start,
            access: Access::default(),
            assignments: Vec::new(),
        }
    }

    /// Ends the launch at `end`.
    pub fn finish(mut self, end: Cycle, tally: &mut Tally) -> Caches {
        self.count_empty_cycles(end, tally);
        Caches { instructions: self.fetch.cache, load_store: self.load_store }
    }

    /// Runs up to `until`. It stops sooner if it needs to know what the crossbar has done or, with
    /// `refill`, when a block has ended.
    pub fn run(
        &mut self,
        until: Cycle,
        refill: bool,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<(), S::Fault> {
        let mut may_sleep = true;
        while self.resident != 0 {
            if may_sleep && !self.job.options.tick_idle {
                self.sleep(until, outside);
            }
            if self.clock >= until || !outside.port.can_run(self.clock) {
                return Ok(());
            }
            let now = self.clock;
            self.tick_memory(now, outside);
            if self.at_fence != 0 {
                self.pass_fences(now);
            }
            self.ready |= self.calendar.take_today();
            let issued = self.tick_issue(now, outside)?;
            let fetched = self.tick_fetch(now, outside);
            may_sleep = !(issued | fetched);
            self.clock = now + 1;
            if self.exited != 0 && self.end_blocks(now) && refill {
                return Ok(());
            }
        }
        self.clock = self.calendar.skip(until.max(self.clock));
        Ok(())
    }

    /// Hands on a reply, and ticks the load/store unit.
    #[inline]
    fn tick_memory(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) {
        // A reply spends a cycle in the SM's ejection queue.
        let mut reply = outside.port.replies.peek(now - 1);
        if reply.is_none() && self.load_store.wake > now && !self.job.options.tick_idle {
            return;
        }
        if let Some(fill) = reply.take_if(|reply| reply.purpose == Purpose::InstructionFill) {
            self.fetch.cache.fill_sector(fill.tag as u16);
            outside.port.replies.pop();
        }
        if self.load_store.tick(now, reply, &mut outside.port, &mut outside.tally.counters) {
            outside.port.replies.pop();
        }
        while let Some(load) = self.load_store.returned.pop() {
            self.return_load(now, &load);
        }
    }

    /// Skips the cycles in which nothing would happen, up to `until` at most.
    #[inline]
    fn sleep(&mut self, until: Cycle, outside: &mut Outside<'_, S::Device>) {
        let limit =
            self.next_event().min(outside.port.replies.next_arrival().saturating_add(1)).min(until);
        if limit > self.clock {
            let wake = self.calendar.skip(limit);
            self.fetch.sleep(wake - self.clock);
            self.count_stalls(wake - self.clock, outside.tally);
            self.clock = wake;
        }
    }

    /// The first cycle in which something may happen, leaving aside the calendar and replies.
    #[inline]
    fn next_event(&self) -> Cycle {
        if self.fetch.is_busy() {
            return self.clock;
        }
        let mut next = self.load_store.wake.min(self.next_issue());
        if self.exited | self.at_fence != 0 {
            next = next.min(self.next_block_end()).min(self.next_fence());
        }
        next
    }

    /// Whether nothing more will happen here unless a reply or a block comes.
    pub fn is_stuck(&self) -> bool {
        self.next_event() == NEVER && self.calendar.is_blank()
    }

    #[inline]
    fn slot(&mut self, slot: usize) -> &mut Slot {
        &mut self.slots[slot % SlotSet::BITS as usize]
    }

    #[inline]
    fn held(&self) -> SlotSet {
        self.at_barrier | self.at_atomic | self.at_fence
    }
}
