//! The whole GPU in time: hands out blocks, and keeps SMs and memory system in step.
//!
//! Time goes in windows of some tens of cycles. The memory system says what it will deliver in the
//! window, and then each SM runs through it alone, which keeps the SM in the host's cache. An SM
//! stops early where it depends on the others: for a new block, or for room in the crossbar.
//! What they have written to device memory takes effect at the end of the window. So no SM can tell
//! in which order, or on how many host threads, they ran.

use crate::config::Config;
use crate::cycle::Cycle;
use crate::error::Error;
use crate::host::Host;
use crate::host_threads::{HostThreads, Sharing};
use crate::job::{Job, Progress};
use crate::memory::MemorySystem;
use crate::round::{Round, Sms};
use crate::sm::{Caches, MAX_WORDS, Plan, Sm};
use crate::source::Source;
use crate::stats::timeline::Timeline;
use crate::stats::{Intervals, Series, Tally};
use crate::stuck::{self, Describe};
use crate::watchdog::Watchdog;

/// Cycles between two reports of progress.
const PROGRESS_INTERVAL: Cycle = 2048;

pub(crate) struct Chip {
    /// When the next launch starts.
    clock: Cycle,
    memory: MemorySystem,
    caches: Vec<Caches>,
    /// The SM that is first in the rotation for blocks.
    next_sm: usize,
    sharing: Sharing,
    /// The thread instructions of all launches, over time.
    executed: Intervals,
    pub timeline: Timeline,
    /// A launch has failed midway, so only the series and the timeline are of further use.
    pub has_failed: bool,
}

impl Chip {
    pub fn new(config: &Config, threads: HostThreads) -> Self {
        let sharing = Sharing::new(threads, config.sm.count as usize);
        let caches = vec![Caches::new(config); config.sm.count as usize];
        let (executed, timeline) = Default::default();
        Self {
            clock: 0,
            memory: MemorySystem::new(config),
            caches,
            next_sm: 0,
            sharing,
            executed,
            timeline,
            has_failed: false,
        }
    }

    pub fn series(&self) -> Series {
        Series::new(self.clock, &self.executed, &self.memory.bursts())
    }

    /// Runs a launch, with `source` making the source of each SM. After an error `tally` has the
    /// counts so far.
    pub fn run<S: Source<Fault = Error, Device: Describe>>(
        &mut self,
        job: &Job<'_>,
        source: impl Fn(u32) -> S,
        device: &mut S::Device,
        tally: &mut Tally,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(), Error> {
        let plan = Plan::new(job);
        if plan.slots() <= 64 {
            self.run_with::<S, 1>(job, &plan, source, device, tally, progress)
        } else {
            self.run_with::<S, MAX_WORDS>(job, &plan, source, device, tally, progress)
        }
    }

    fn run_with<S: Source<Fault = Error, Device: Describe>, const N: usize>(
        &mut self,
        job: &Job<'_>,
        plan: &Plan<'_>,
        source: impl Fn(u32) -> S,
        device: &mut S::Device,
        tally: &mut Tally,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(), Error> {
        let (start, blocks) = (self.clock, job.blocks());
        let limit = start.saturating_add(job.cycle_budget());

        let new_sm = |(index, caches)| Sm::new(index, plan, source(index as u32), caches, start);
        let all: Vec<Sm<'_, S, N>> = self.caches.drain(..).enumerate().map(new_sm).collect();
        let mut sms = Sms { statuses: all.iter().map(Sm::status).collect(), all };
        let describe = |sms: &[Sm<'_, S, N>]| sms.iter().flat_map(Sm::describe_blocks).collect();
        let host = Host::new(job.options.vector_path);
        self.memory.start(start + 1, plan.takes_replies_promptly(), job.options.tick_idle, host);
        self.sharing.resume();

        // Every SM has come to `now`, and the replies are known up to `window_end`.
        let (mut now, mut window_end, mut next_block) = (start + 1, start + 1, 0);
        let (mut next_report, mut work_done) = (start + PROGRESS_INTERVAL, 0u32);
        let (mut helpers_tallies, mut is_patient) = (Vec::new(), true);
        let (mut watchdog, mut all_work) = (Watchdog::new(), 0);
        let ending = loop {
            if next_block == blocks && sms.statuses.iter().all(|sm| sm.is_empty) {
                break Ok(());
            }
            let last_dispatched = next_block;
            self.dispatch(&mut sms, now, &mut next_block, blocks, tally);
            if now >= window_end {
                sms.commit(device);
                if now >= limit {
                    break Err(stuck::cycle_limit(job, describe(&sms.all)));
                }
                if job.is_interrupted() {
                    break Err(stuck::interrupted(job, describe(&sms.all)));
                }
                if next_block == last_dispatched
                    && self.memory.is_idle()
                    && sms.all.iter().all(Sm::is_stuck)
                {
                    break Err(stuck::deadlock(job, describe(&sms.all)));
                }
                let work = sms.work().wrapping_add(self.memory.packets() as u32);
                let work = u64::from(work.wrapping_sub(std::mem::replace(&mut work_done, work)));
                self.sharing.note_work(work);
                // A window costs the host something for each SM, even if all sleep through it.
                all_work += work + 4 + sms.all.len() as u64 / 4;
                if watchdog.is_due(all_work) {
                    let blocks_done = sms.all.iter().map(|sm| sm.blocks_done).sum();
                    if let Some(spin) = watchdog.look(all_work, blocks_done, &mut sms.all) {
                        let (resident, unstarted) = (describe(&sms.all), blocks - next_block);
                        break Err(stuck::endless_loop(job, device, spin, resident, unstarted));
                    }
                }
                window_end =
                    self.memory.run_replies(limit, self.sharing.for_memory(), &mut tally.counters);
                self.memory.follow_sms(sms.clocks());
                is_patient = true;
            }
            let round = Round { now, window_end, refill: next_block < blocks, is_patient };
            let fault = match self.sharing.for_sms() {
                None => round.run(&mut sms, &mut self.memory, device, tally),
                Some(crew) => {
                    helpers_tallies.resize_with(crew.threads() - 1, || Tally::new(job.program));
                    let tallies = [&mut *tally].into_iter().chain(&mut helpers_tallies);
                    round.run_shared(crew, &mut sms, &mut self.memory, device, tallies)
                }
            };
            if let Some(fault) = fault {
                break Err(*fault);
            }
            now = sms.clocks().fold(window_end, Cycle::min);
            // Once the crossbar stands still, it may be waiting for a block that depends on any SM.
            is_patient = self.memory.follow_sms(sms.clocks());
            if now >= next_report {
                next_report = now + PROGRESS_INTERVAL;
                let blocks_done = sms.all.iter().map(|sm| sm.blocks_done).sum();
                progress(Progress { blocks_done, blocks, cycles: now - start });
            }
        };

        sms.commit(device);
        helpers_tallies.iter().for_each(|other| tally.add(other));
        let sms = sms.all;
        let end = sms.iter().map(Sm::busy_until).fold(start, Cycle::max);
        self.caches.extend(sms.into_iter().map(|sm| sm.finish(end, tally)));
        self.has_failed = ending.is_err();
        self.clock = if self.has_failed {
            end.max(window_end)
        } else {
            self.memory.drain(end, &mut tally.counters)
        };
        self.memory.count_traffic(start..self.clock, &mut tally.counters);
        tally.counters.cycles = end - start;
        tally.counters.issue_slots = (end - start) * job.issue_width();
        self.executed += &tally.executed;
        self.timeline.add_launch(&job.program.name, std::mem::take(&mut tally.timeline));
        ending
    }

    /// Gives one block to each SM that has room at `now`, in rotation.
    fn dispatch<S: Source, const N: usize>(
        &mut self,
        Sms { all, statuses }: &mut Sms<'_, S, N>,
        now: Cycle,
        next_block: &mut u64,
        blocks: u64,
        tally: &mut Tally,
    ) {
        for index in (self.next_sm..all.len()).chain(0..self.next_sm) {
            if *next_block < blocks && statuses[index].clock == now && statuses[index].has_room {
                all[index].start_block(*next_block, tally);
                statuses[index] = all[index].status();
                *next_block += 1;
                self.next_sm = index + 1;
            }
        }
    }
}
