//! A streaming multiprocessor.
//!
//! Its warps run in *slots*, each with an instruction buffer and a scoreboard. Sets of slots are
//! bit masks that events keep up to date, so that no stage ever searches. A cycle is:
//! load/store unit, issue, fetch.

mod blocks;
mod calendar;
mod compute;
mod control;
mod decode;
mod fetch;
mod handover;
mod herding;
mod issue;
mod load_store;
mod pipeline;
mod plan;
mod read_only_cache;
mod scheduler;
mod scoreboard;
mod slot_set;
mod stalls;
#[cfg(test)]
mod tests;
mod watch;

use crate::approx::{Approximation, Herder};
use crate::config::Config;
use crate::cycle::{Cycle, NEVER};
use crate::divergence::{Assignment, NOWHERE, Threads};
use crate::host::Host;
use crate::lanes::LaneMask;
use crate::memory::{Port, Purpose};
use crate::program::Pc;
use crate::source::Source;
use crate::stats::{Stall, Tally};
use blocks::BlockSlot;
use calendar::Calendar;
use compute::Computed;
use decode::Op;
use fetch::Fetch;
use issue::IssuePort;
use load_store::LoadStore;
use pipeline::{BankMap, Collectors, Units};
pub(crate) use plan::Plan;
use read_only_cache::ReadOnlyCache;
pub use scheduler::SchedulerPolicy;
use scoreboard::{Load, Scoreboard};
pub(crate) use slot_set::MAX_WORDS;
use slot_set::SlotSet;
use watch::Watch;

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

/// It fills one line of the host's cache.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Slot {
    /// The next instruction to issue.
    pc: Pc,
    stop: Pc,
    /// The first instruction that has issued and is not yet computed, since it is silent.
    uncomputed: Pc,
    /// The code index that it fetches while it is in [`Sm::wrong_path`].
    wrong_index: u32,
    /// Instructions in the buffer.
    buffered: u8,
    /// What it waits for unless it is held: before it is ready, and after.
    stalls: [Stall; 2],
    /// Its block slot, and its number within that.
    block: u8,
    index: u8,
    /// The home warp of its threads, if they have only one.
    home: Option<u8>,
    /// Their lanes in that warp, or else in the hardware.
    lanes: LaneMask,
    banks: BankMap,
    /// Where its entries of the scoreboard start.
    row: u32,
    /// Loads and atomics that have not returned.
    loads: u32,
    /// When the buffer has been decoded.
    decoded: Cycle,
    /// When its last arithmetic instruction has written back.
    drained: Cycle,
}

impl Slot {
    const UNUSED: Self = Self {
        pc: 0,
        stop: NOWHERE,
        uncomputed: 0,
        wrong_index: 0,
        buffered: 0,
        stalls: [Stall::Fetch; 2],
        block: 0,
        index: 0,
        home: None,
        lanes: 0,
        banks: BankMap::NONE,
        row: 0,
        loads: 0,
        decoded: 0,
        drained: 0,
    };
}

/// One SM, for the time of one launch. It has up to `64 * N` slots.
pub(crate) struct Sm<'a, S, const N: usize> {
    /// The cycle that it simulates next.
    pub clock: Cycle,
    index: usize,
    plan: &'a Plan<'a>,
    ops: &'a [Op],
    tick_idle: bool,
    host: Host,
    source: S,
    herder: Option<Herder<'a>>,
    /// `None` unless the timeline or the log looks at this SM.
    watch: Option<Box<Watch<'a>>>,

    slots: [[Slot; 64]; N],
    /// The threads in each slot.
    threads: Vec<Threads>,
    /// Slots that hold threads.
    live: SlotSet<N>,
    /// Empty slots of warps that have not exited: their threads wait, or run elsewhere.
    vacant: SlotSet<N>,
    /// Slots whose next instruction is decoded and has its operands.
    ready: SlotSet<N>,
    /// By [`decode::Pipe`]: the slots whose next instruction is for it, and from when it takes one.
    for_pipe: [SlotSet<N>; 3],
    pipe_opens: [Cycle; 3],
    /// Slots that went on fetching straight ahead while their threads jumped. The scheduler finds
    /// that out when it chooses one, and empties its buffer.
    wrong_path: SlotSet<N>,
    /// Slots whose next instruction waits for a load.
    wait_for_load: SlotSet<N>,
    /// Slots that are held, whether ready or not.
    at_barrier: SlotSet<N>,
    at_atomic: SlotSet<N>,
    at_fence: SlotSet<N>,

    fetch: Fetch<N>,
    issue_ports: Vec<IssuePort<N>>,
    scoreboard: Scoreboard,
    /// By the number that the load/store unit gave them.
    loads: Vec<Load<N>>,
    calendar: Calendar<N>,
    /// By [`decode::Pipe`].
    collectors: [Collectors; 3],
    units: [Units; 2],
    load_store: LoadStore,
    /// When the next reply is taken, if it has come, and the cycle after the last one was.
    reply_due: Cycle,
    reply_free: Cycle,

    blocks: Vec<BlockSlot<N>>,
    /// Block slots that hold a block, and those among them whose threads have all exited.
    resident: u64,
    exited: u64,
    /// For each slot, those of the blocks that are older than its own.
    older: [[SlotSet<N>; 64]; N],
    /// No divergence mechanism wants to be woken before this.
    next_timer: Cycle,
    pub blocks_done: u64,
    /// Since when it has had no block, if it has none.
    pub empty_since: Cycle,

    computed: Computed,
    assignments: Vec<Assignment>,
}

impl<'a, S: Source, const N: usize> Sm<'a, S, N> {
    /// An empty SM in cycle `start`.
    pub fn new(index: usize, plan: &'a Plan<'a>, source: S, caches: Caches, start: Cycle) -> Self {
        let config = &plan.job.config.sm;
        Self {
            clock: start + 1,
            index,
            plan,
            ops: &plan.code.ops,
            tick_idle: plan.job.options.tick_idle,
            host: Host::new(plan.job.options.vector_path),
            source,
            herder: plan.job.approximation.map(Approximation::herder),
            watch: Watch::new(index, plan.job.options),
            slots: [[Slot::UNUSED; 64]; N],
            threads: Vec::new(),
            live: SlotSet::NONE,
            vacant: SlotSet::NONE,
            ready: SlotSet::NONE,
            for_pipe: [SlotSet::NONE; 3],
            pipe_opens: [0; 3],
            wrong_path: SlotSet::NONE,
            wait_for_load: SlotSet::NONE,
            at_barrier: SlotSet::NONE,
            at_atomic: SlotSet::NONE,
            at_fence: SlotSet::NONE,
            fetch: Fetch::new(config, caches.instructions),
            issue_ports: (0..config.schedulers)
                .map(|index| IssuePort::new(config, index))
                .collect(),
            scoreboard: Scoreboard::new(plan.code.entries),
            loads: Vec::new(),
            calendar: Calendar::new(start + 1),
            collectors: [
                Collectors::new(config.sp.collectors, config.sp.latch),
                Collectors::new(config.sfu.collectors, config.sfu.latch),
                Collectors::new(config.load_store.collectors, config.load_store.latch),
            ],
            units: Units::new(config),
            load_store: caches.load_store,
            reply_due: NEVER,
            reply_free: 0,
            blocks: Vec::new(),
            resident: 0,
            exited: 0,
            older: [[SlotSet::NONE; 64]; N],
            next_timer: NEVER,
            blocks_done: 0,
            empty_since: start,
            computed: Computed::default(),
            assignments: Vec::new(),
        }
    }

    /// Ends the launch at `end`.
    pub fn finish(mut self, end: Cycle, tally: &mut Tally) -> Caches {
        self.count_empty_cycles(end, tally);
        self.end_watch(tally);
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
        self.host.run(
            #[inline(always)]
            || self.run_cycles(until, refill, outside),
        )
    }

    #[inline(always)]
    fn run_cycles(
        &mut self,
        until: Cycle,
        refill: bool,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<(), S::Fault> {
        self.look_at_replies(until, &mut outside.port);
        let mut may_sleep = true;
        while self.resident != 0 {
            if may_sleep && !self.tick_idle {
                self.sleep(until, outside);
            }
            if self.clock >= until || !outside.port.can_run(self.clock) {
                return Ok(());
            }
            let now = self.clock;
            if (self.load_store.wake.min(self.reply_due) <= now) | self.tick_idle {
                self.host.run(
                    #[inline(always)]
                    || self.tick_memory(now, until, outside),
                );
            }
            if !self.at_fence.is_empty() | (self.next_timer <= now) {
                self.pass_fences(now);
                self.wake_mechanisms(now, outside.tally);
            }
            self.ready |= self.calendar.take_today();
            self.watch_waits();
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
    #[inline(always)]
    fn tick_memory(&mut self, now: Cycle, until: Cycle, outside: &mut Outside<'_, S::Device>) {
        let mut reply = if self.reply_due <= now {
            outside.port.next_reply().map(|(_, reply)| reply)
        } else {
            None
        };
        let fill = reply.take_if(|reply| reply.purpose == Purpose::InstructionFill);
        fill.inspect(|fill| self.fetch.cache.fill_sector(fill.tag as u16));
        if self.load_store.tick(now, reply, &mut outside.port, &mut outside.tally.counters)
            | fill.is_some()
        {
            outside.port.take_reply();
            self.reply_free = now + 1;
            self.look_at_replies(until, &mut outside.port);
        }
        self.update_load_store_latch();
        while let Some(load) = self.load_store.returned.pop() {
            self.return_load(now, load);
        }
    }

    /// Finds the next reply that needs its cycle, and takes those before it that are due by `until`.
    #[inline(always)]
    fn look_at_replies(&mut self, until: Cycle, port: &mut Port<'_>) {
        while let Some((arrival, reply)) = port.next_reply() {
            self.reply_due = arrival.max(self.reply_free);
            if self.reply_due >= until || !self.load_store.absorb(reply) {
                return;
            }
            if reply.purpose == Purpose::Store {
                self.blocks[reply.tag as usize].drain_until(self.reply_due);
            }
            port.take_reply();
            self.reply_free = self.reply_due + 1;
        }
        self.reply_due = NEVER;
    }

    /// Skips the cycles in which nothing would happen, up to `until` at most.
    #[inline(always)]
    fn sleep(&mut self, until: Cycle, outside: &mut Outside<'_, S::Device>) {
        let limit = self.next_event().min(self.reply_due).min(until);
        if limit > self.clock {
            let wake = self.calendar.skip(limit);
            self.fetch.sleep(wake - self.clock);
            self.count_stalls(wake - self.clock, outside.tally);
            self.clock = wake;
        }
    }

    /// The first cycle in which something may happen, leaving aside the calendar and replies.
    #[inline(always)]
    fn next_event(&self) -> Cycle {
        if self.fetch.is_busy() {
            return self.clock;
        }
        let mut next = self.load_store.wake.min(self.next_issue()).min(self.next_timer);
        if self.exited != 0 || !self.at_fence.is_empty() {
            next = next.min(self.next_block_end()).min(self.next_fence());
        }
        next
    }

    /// Whether nothing more will happen here unless a reply or a block comes.
    pub fn is_stuck(&self) -> bool {
        self.next_event() == NEVER && self.calendar.is_blank()
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> &Slot {
        &self.slots[slot / 64 % N][slot % 64]
    }

    #[inline(always)]
    fn slot_mut(&mut self, slot: usize) -> &mut Slot {
        &mut self.slots[slot / 64 % N][slot % 64]
    }

    #[inline(always)]
    fn held(&self) -> SlotSet<N> {
        self.at_barrier | self.at_atomic | self.at_fence
    }

    /// Slots whose threads wait neither for memory nor at a barrier.
    #[inline(always)]
    fn unblocked(&self) -> SlotSet<N> {
        self.live - (self.held() | self.wait_for_load)
    }
}
