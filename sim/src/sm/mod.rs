//! A streaming multiprocessor.
//!
//! Its warps run in *slots*, each with an instruction buffer and a scoreboard. Sets of slots are
//! bit masks that events keep up to date, so that no stage ever searches. A cycle is:
//! load/store unit, issue, fetch.

/// Runs a piece of an SM's work as a function of its own, by [`Host::run`]. That leaves the host's
/// registers to the loop that calls it.
macro_rules! apart {
    ($sm:expr, $other:expr, |$first:ident, $second:pat_param| $work:expr) => {
        $sm.host.run(
            $sm,
            $other,
            #[inline(always)]
            move |$first, $second| $work,
        )
    };
}

mod accesses;
mod backoff;
mod blocks;
mod calendar;
mod clock;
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
mod stalls;
#[cfg(test)]
mod tests;
mod warming;
mod watch;

use crate::approx::{Approximation, Herder};
use crate::config::Config;
use crate::containers::BitSet as SlotSet;
use crate::cycle::{Cycle, NEVER};
use crate::divergence::{Assignment, NOWHERE, Threads};
use crate::host::Host;
use crate::lanes::LaneMask;
use crate::memory::{Port, Purpose};
use crate::program::Pc;
use crate::source::Source;
use crate::stats::{Intervals, Stall, Tally};
use backoff::Backoff;
use blocks::BlockSlot;
use calendar::Calendar;
use compute::Computed;
use decode::{Detail, Op, Path};
use fetch::Fetch;
use issue::{IssuePort, MAX_PORTS};
use load_store::LoadStore;
use pipeline::{BankMap, Pipeline};
pub(crate) use plan::Plan;
use read_only_cache::ReadOnlyCache;
use scheduler::Ages;
pub use scheduler::SchedulerPolicy;
use scoreboard::{Load, Scoreboard, Stamp};
use watch::Watch;

/// The most words that a set of slots needs. One is enough unless a divergence mechanism adds many.
pub(crate) const MAX_WORDS: usize = 2;

/// A fault is boxed, so that the host returns this in registers.
type Outcome<S, T = ()> = Result<T, Box<<S as Source>::Fault>>;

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
    pub device: &'a D,
    pub tally: &'a mut Tally,
}

/// What the chip needs to know of an SM between its runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Status {
    /// The cycle that it simulates next.
    pub clock: Cycle,
    /// A measure of the host's work on it so far. It wraps.
    pub fetches: u32,
    pub has_room: bool,
    pub is_empty: bool,
    /// Whether it has anything to [commit](Sm::commit).
    pub has_writes: bool,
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
    /// The line of code that it fetches next.
    code_line: u32,
    /// When the registers of the next instruction are written. It is 0 on a wrong path.
    clear: Stamp,
    /// Instructions in the buffer.
    buffered: u8,
    /// The [`Stall`] that it waits for unless it is held or waits for a load, in the low bits: before
    /// it is ready, and after.
    stalls: [u8; 2],
    /// General if its threads are of several warps, or the SM is watched.
    path: Path,
    /// That of its next instruction. The host finds a wrong guess sooner here than in the [`Op`].
    next_path: Path,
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
    /// When its last arithmetic instruction has written back.
    drained: Cycle,
}

impl Slot {
    const UNUSED: Self = Self {
        pc: 0,
        stop: NOWHERE,
        uncomputed: 0,
        code_line: 0,
        clear: 0,
        buffered: 0,
        stalls: [Stall::Fetch as u8; 2],
        path: Path::Plain,
        next_path: Path::Plain,
        block: 0,
        index: 0,
        home: None,
        lanes: 0,
        banks: BankMap::NONE,
        row: 0,
        loads: 0,
        drained: 0,
    };
}

/// One SM, for the time of one launch. It has up to `64 * N` slots.
pub(crate) struct Sm<'a, S, const N: usize> {
    /// The cycle that it simulates next.
    pub clock: Cycle,
    /// The next cycle that needs more than issue and fetch, or an earlier one.
    attention: Cycle,
    /// The same for more than those and the load/store unit.
    rare_due: Cycle,
    /// The arguments of the current [run](Self::run).
    until: Cycle,
    refill: bool,
    index: usize,
    plan: &'a Plan<'a>,
    ops: &'a [Op],
    details: &'a [Detail],
    tick_idle: bool,
    host: Host,
    source: S,
    herder: Option<Herder<'a>>,
    /// `None` unless the timeline or the log looks at this SM.
    watch: Option<Box<Watch<'a>>>,

    slots: [[Slot; 64]; N],
    /// When the buffer of each has been decoded.
    decoded: [[Cycle; 64]; N],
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
    backoff: Backoff<N>,
    /// Those four together.
    held: SlotSet<N>,

    fetch: Fetch<N>,
    /// The first `ports` are in use.
    issue_ports: [IssuePort<N>; MAX_PORTS],
    ports: usize,
    scoreboard: Scoreboard,
    /// By the number that the load/store unit gave them.
    loads: Vec<Load<N>>,
    calendar: Calendar<N>,
    /// By [`decode::Pipe`].
    pipelines: [Pipeline; 3],
    /// The last day of the calendar that a memory instruction has booked.
    accesses_booked_until: Cycle,
    /// Cycles that instructions have waited for register banks.
    bank_conflicts: u64,
    /// The thread instructions that it has issued in the interval of the series that ends then.
    issued: u64,
    interval_end: Cycle,
    load_store: LoadStore,
    /// When the next reply is taken, if it has come, and the cycle after the last one was.
    reply_due: Cycle,
    reply_free: Cycle,

    blocks: Vec<BlockSlot<N>>,
    /// Block slots that hold a block, and those among them whose threads have all exited.
    resident: u64,
    exited: u64,
    ages: Ages<N>,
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
            attention: 0,
            rare_due: 0,
            until: 0,
            refill: false,
            index,
            plan,
            ops: &plan.code.ops,
            details: &plan.code.details,
            tick_idle: plan.job.options.tick_idle,
            host: Host::new(plan.job.options.vector_path),
            source,
            herder: plan.job.approximation.map(Approximation::herder),
            watch: Watch::new(index, plan.job.options),
            slots: [[Slot::UNUSED; 64]; N],
            decoded: [[0; 64]; N],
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
            backoff: Backoff::new(),
            held: SlotSet::NONE,
            fetch: Fetch::new(config, caches.instructions),
            issue_ports: std::array::from_fn(|index| IssuePort::new(config, index)),
            ports: config.schedulers as usize,
            scoreboard: Scoreboard::new(plan.slots(), plan.code.entries),
            loads: Vec::new(),
            calendar: Calendar::new(plan.code.booking_margin),
            pipelines: Pipeline::all(config, plan.code.longest_delays),
            accesses_booked_until: 0,
            bank_conflicts: 0,
            issued: 0,
            interval_end: Intervals::end_of(start + 1),
            load_store: caches.load_store,
            reply_due: NEVER,
            reply_free: 0,
            blocks: Vec::new(),
            resident: 0,
            exited: 0,
            ages: Ages::new(),
            next_timer: NEVER,
            blocks_done: 0,
            empty_since: start,
            computed: Computed::default(),
            assignments: Vec::new(),
        }
    }

    /// See [`Source::commit`].
    pub fn commit(&mut self, device: &mut S::Device) {
        self.source.commit(device);
    }

    pub fn status(&self) -> Status {
        Status {
            clock: self.clock,
            fetches: self.fetch.count as u32,
            has_room: self.has_room(),
            is_empty: self.is_empty(),
            has_writes: self.source.has_writes(),
        }
    }

    /// The end of the last cycle in which it had a block.
    pub fn busy_until(&self) -> Cycle {
        if self.is_empty() { self.empty_since } else { self.clock }
    }

    /// Ends the launch at `end`. It still has blocks only if the launch has failed.
    pub fn finish(mut self, end: Cycle, tally: &mut Tally) -> Caches {
        self.empty_since = self.busy_until();
        self.count_empty_cycles(end, tally);
        self.count_uncomputed(tally);
        self.end_interval(end, tally);
        self.end_watch(tally);
        tally.counters.blocks += self.blocks_done;
        tally.counters.instruction_fetches += self.fetch.count;
        tally.counters.register_bank_conflicts += self.bank_conflicts;
        Caches { instructions: self.fetch.cache, load_store: self.load_store }
    }

    /// Adds what it has issued to the series, and starts the interval that holds `now`.
    fn end_interval(&mut self, now: Cycle, tally: &mut Tally) {
        if self.issued > 0 {
            tally.executed.add(self.interval_end - 1, std::mem::take(&mut self.issued));
        }
        self.interval_end = Intervals::end_of(now);
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> &Slot {
        &self.slots[slot / 64 % N][slot % 64]
    }

    #[inline(always)]
    fn slot_mut(&mut self, slot: usize) -> &mut Slot {
        &mut self.slots[slot / 64 % N][slot % 64]
    }

    /// Must follow each change to the sets of held slots.
    #[inline(always)]
    fn update_held(&mut self) {
        self.held = self.at_barrier | self.at_atomic | self.at_fence | self.backoff.held;
    }

    /// Slots whose threads wait neither for memory nor at a barrier.
    #[inline(always)]
    fn unblocked(&self) -> SlotSet<N> {
        self.live - (self.held | self.wait_for_load)
    }
}
