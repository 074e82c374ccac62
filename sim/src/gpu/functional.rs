//! Runs a launch without timing: the same execution and the same SIMT stack, as fast as they go.

use super::any_source::AnySource;
use super::context::Context;
use crate::base::barriers::Arrival;
use crate::base::barriers::Barriers;
use crate::base::error::Error;
use crate::base::findings::{Finding, Scope};
use crate::base::lanes::LaneMask;
use crate::base::program::{Flow, Pc, Poll, Program};
use crate::base::source::{Access, Meeting, Run, Source};
use crate::base::stats::{LaunchCounts, Tally};
use crate::gpu::job::{Job, Progress};
use crate::gpu::stuck::{self, StuckBlock};
use crate::gpu::watchdog::{Watchdog, Watched};
use crate::policy::approx::herder::{Group, Herder};
use crate::policy::divergence::{LanePermutation, Membership, NOWHERE, SimtStack, Threads};
use crate::sm::LaunchSource;
use std::collections::VecDeque;

/// A warp gives way after so many instructions, and a block after so many more, so that one
/// which spins on a flag lets the one that sets it run.
const WARP_TURN: u64 = 4096;
const BLOCK_TURN: u64 = 1 << 16;
/// A poll in a spin loop uses up so much of both turns.
const SPIN: u64 = WARP_TURN / 8;
/// The watchdog has to see every warp, so while it watches a warp's turn is so many times shorter, and a
/// block's is one of each of its warps.
const HASTE: u64 = 8;

struct Block {
    index: u64,
    slot: usize,
    stacks: Vec<SimtStack>,
    barriers: Barriers,
}

struct Runner<'a, 'q> {
    program: &'a Program,
    /// For each pc, the first instruction from there on that is not silent.
    run_ends: Vec<Pc>,
    membership: Membership,
    source: AnySource<'q>,
    herder: Option<Box<Herder>>,
    context: &'a mut Context,
    tally: &'a mut Tally,
    access: Access,
    /// Warp instructions so far. It stands in for the clock.
    issued: u64,
    /// What spin loops have added to that, where turns are measured.
    spun: u64,
    is_watched: bool,
}

/// The blocks that have started and not ended, as the watchdog sees them.
struct Resident<'a, S> {
    source: &'a mut S,
    blocks: &'a VecDeque<Block>,
    /// Another block is about to start.
    has_room: bool,
    patience: u32,
}

impl<S: Source> Watched for Resident<'_, S> {
    fn has_blocks(&self) -> bool {
        !self.blocks.is_empty()
    }

    fn watch(&mut self, scope: Option<Scope>) {
        self.source.watch(scope);
    }

    fn review(&self) -> Finding {
        let blocks = Vec::from_iter(self.blocks.iter().map(|block| (block.slot, &block.barriers)));
        if self.has_room { Finding::Progress } else { self.source.review(&blocks, self.patience) }
    }
}

/// Gives its counts and, unless it fails, the fewest cycles in which the machine could have issued it.
pub(super) fn run(
    job: &Job<'_>,
    context: &mut Context,
    progress: &mut dyn FnMut(Progress),
) -> (LaunchCounts, Result<u64, Error>) {
    let (mut tally, pcs) = (Tally::default(), 0..job.program.ops.len() + 1);
    tally.make_room(0, pcs.end);
    let ran = run_blocks(job, context, &mut tally, progress);
    context.policies.take_counts(&mut tally.counters);
    let mut counts = LaunchCounts::new(std::mem::take(&mut tally.counters));
    tally.read(0, pcs, &mut counts);
    (counts, ran)
}

fn run_blocks(
    job: &Job<'_>,
    context: &mut Context,
    tally: &mut Tally,
    progress: &mut dyn FnMut(Progress),
) -> Result<u64, Error> {
    let (program, blocks, lanes) = (&job.program, job.blocks(), job.warp_lanes());
    let (issue_width, most_resident) =
        (context.config.issue_width(), job.occupancy.blocks * context.config.sm.count as usize);
    let budget = context.cycle_budget().saturating_mul(issue_width);
    let (run_ends, access) = (run_ends(program), Access::default());
    let LaunchSource { source, herder } = job.source(context, 0, most_resident);
    let mut runner = Runner {
        program,
        run_ends,
        membership: Membership::new(program.clone()),
        source,
        herder,
        context,
        tally,
        access,
        issued: 0,
        spun: 0,
        is_watched: false,
    };
    // Most blocks end within their first turn, so few are resident and the host's cache holds them.
    let (mut resident, mut spare) = (VecDeque::<Block>::new(), Vec::new());
    let (mut started, mut reported) = (0, 0);
    let (mut add_block, mut watchdog) = (true, Watchdog::new());
    while started < blocks || !resident.is_empty() {
        if started < blocks && resident.len() < most_resident && add_block {
            let mut block = spare.pop().unwrap_or_else(|| Block::new(resident.len(), lanes.len()));
            block.start(started, &lanes);
            runner.source.start_block(block.slot, started);
            if let Some(herder) = &mut runner.herder {
                herder.start_block(block.slot);
            }
            resident.push_front(block);
            started += 1;
        }
        let Some(mut block) = resident.pop_front() else { break };
        if !runner.block_turn(&mut block)? {
            return Err(stuck::deadlock(job, vec![block.describe()]));
        }
        // Old and new blocks take turns, so that neither kind starves.
        add_block = block.is_done() || !add_block;
        if block.is_done() {
            runner.tally.counters.blocks += 1;
            spare.push(block)
        } else {
            resident.push_back(block)
        }
        let describe = || resident.iter().map(Block::describe).collect();
        if runner.issued > budget {
            return Err(stuck::cycle_limit(job, runner.context, describe()));
        }
        if runner.context.is_interrupted() {
            return Err(stuck::interrupted(job, describe()));
        }
        let work = runner.issued + runner.spun / 64;
        if watchdog.is_due(work) {
            let has_room = started < blocks && resident.len() < most_resident;
            let (source, patience) = (&mut runner.source, Poll::SPINNING);
            let watched = Resident { source, blocks: &resident, has_room, patience };
            if let Some(spin) = watchdog.look(work, runner.tally.counters.blocks, &mut [watched]) {
                return Err(stuck::endless_loop(
                    job,
                    &runner.context.memory,
                    spin,
                    describe(),
                    blocks - started,
                ));
            }
            runner.is_watched = watchdog.is_watching();
        }
        if runner.issued - reported >= BLOCK_TURN {
            reported = runner.issued;
            job.pause();
            progress(Progress { blocks_done: started - resident.len() as u64, blocks, cycles: 0 });
        }
    }
    Ok(runner.issued.div_ceil(issue_width))
}

fn run_ends(program: &Program) -> Vec<Pc> {
    let mut ends: Vec<Pc> = (0..program.ops.len() as Pc).collect();
    for pc in (0..ends.len()).rev().filter(|&pc| program.ops[pc].silent) {
        ends[pc] = ends[pc + 1];
    }
    ends
}

impl Block {
    fn new(slot: usize, warps: usize) -> Self {
        Self {
            index: 0,
            slot,
            stacks: vec![SimtStack::default(); warps],
            barriers: Barriers::default(),
        }
    }

    fn start(&mut self, index: u64, lanes: &[LaneMask]) {
        self.index = index;
        self.barriers.reset(lanes);
        self.stacks
            .iter_mut()
            .zip(lanes)
            .for_each(|(stack, &lanes)| stack.reset(lanes, 0, NOWHERE));
    }

    fn describe(&self) -> StuckBlock {
        let mut stuck = StuckBlock::new(self.index);
        for (warp, stack) in self.stacks.iter().enumerate() {
            if let Some(top) = stack.top() {
                stuck.add_running(warp, top.threads, top.pc, "runs", &self.barriers);
            }
            stuck.add_waiting(warp, &stack.lane_positions());
        }
        stuck
    }

    fn is_done(&self) -> bool {
        self.barriers.live() == 0
    }
}

impl Runner<'_, '_> {
    /// Runs a block for a while. Returns false if it is deadlocked.
    fn block_turn(&mut self, block: &mut Block) -> Result<bool, Error> {
        let end = self.issued + self.spun + if self.is_watched { 1 } else { BLOCK_TURN };
        while !block.is_done() && self.issued + self.spun < end {
            let before = self.issued;
            for warp in 0..block.stacks.len() {
                self.warp_turn(block, warp)?;
            }
            if self.issued == before {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn warp_turn(&mut self, block: &mut Block, warp: usize) -> Result<(), Error> {
        let end = self.issued + self.spun + WARP_TURN / if self.is_watched { HASTE } else { 1 };
        while block.barriers.waiting() & 1 << warp == 0
            && self.issued + self.spun < end
            && let Some(&top) = block.stacks[warp].top()
        {
            let mut pc = self.run_ends[top.pc as usize];
            if top.stop > top.pc {
                pc = pc.min(top.stop - 1);
            }
            let (lanes, clock) = (top.threads, self.issued);
            let mut flow = self.program.ops[pc as usize].flow;
            if flow == Flow::Rendezvous {
                let (live, stack) = (block.barriers.live_lanes(warp), &block.stacks[warp]);
                let expected = self.membership.expected(pc, lanes, live, || stack.lane_positions());
                self.access.meeting = Meeting { expected, ..Meeting::default() };
            }
            let run = Run { block_slot: block.slot, warp, lanes, pcs: top.pc..=pc, clock };
            let mut taken = self
                .source
                .advance(&self.context.memory, run, &mut self.access)
                .map_err(|fault| *fault)?;
            if self.source.has_writes() {
                self.source.commit(&mut self.context.memory);
            }
            if let Some(herder) = self.herder.as_mut().filter(|herder| herder.acts_at(pc)) {
                let [threads, mut held] = [lanes, taken].map(|it| Threads::of_warp(warp, it));
                let permutation = LanePermutation::Identity;
                let group = Group { block_slot: block.slot, threads: &threads, permutation, pc };
                let (source, counters) =
                    ((&mut self.source, &self.context.memory), &mut self.tally.counters);
                herder.apply(&group, source, &mut held, &mut self.access, counters)?;
                taken = held.lanes(warp);
            }
            self.tally.run(0, top.pc, pc, lanes, taken);
            self.issued += u64::from(pc - top.pc + 1);

            let opened = match flow {
                Flow::Branch { .. } => {
                    self.tally.branch(pc, lanes, taken);
                    0
                }
                _ if taken == 0 => 0,
                Flow::Barrier(id) => block.barriers.arrive(Arrival::of_block(id), 1 << warp, pc),
                Flow::NamedBarrier | Flow::Rendezvous => {
                    block.barriers.arrive(self.access.arrival, 1 << warp, pc)
                }
                Flow::Exit => block.barriers.exit([(warp, taken)]),
                _ => 0,
            };
            if opened != 0 {
                self.source.open_barriers(block.slot, opened);
            }
            if flow == Flow::Rendezvous {
                self.tally.uncount(pc, self.access.meeting.waiting);
                (flow, taken) = self.access.meeting.outcome(taken);
            }
            block.stacks[warp].apply(pc, flow, &taken);
            if let Flow::Poll(poll) = flow {
                self.tally.counters.yields += block.stacks[warp].take_yields();
                self.spun +=
                    if poll.patience == Poll::SPINNING && !self.is_watched { SPIN } else { 0 };
            }
        }
        Ok(())
    }
}
