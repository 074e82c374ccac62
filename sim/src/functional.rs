//! Runs a launch without timing: the same execution and the same SIMT stack, as fast as they go.

use crate::barriers::Barriers;
use crate::divergence::{Event, SimtStack};
use crate::error::Error;
use crate::job::{Job, Progress};
use crate::lanes::{LaneMask, Threads};
use crate::program::{Flow, Pc, Program};
use crate::source::{Access, Run, Source};
use crate::stats::Tally;
use crate::stuck::{self, LaneState, StuckBlock};

/// A warp gives way after so many instructions, and a block after so many more, so that one
/// which spins on a flag lets the one that sets it run.
const WARP_TURN: u64 = 4096;
const BLOCK_TURN: u64 = 1 << 16;

#[derive(Clone, Default)]
struct Warp {
    stack: SimtStack,
    at_barrier: bool,
}

struct Block {
    index: u64,
    slot: usize,
    warps: Vec<Warp>,
    barriers: Barriers,
}

struct Runner<'a, S: Source> {
    program: &'a Program,
    /// For each pc, the first instruction from there on that is not silent.
    run_ends: Vec<Pc>,
    source: S,
    device: &'a mut S::Device,
    tally: &'a mut Tally,
    access: Access,
    /// Warp instructions so far. It stands in for the clock.
    issued: u64,
}

/// Returns the fewest cycles in which the machine could have issued the launch.
pub(crate) fn run<S: Source<Fault = Error>>(
    job: &Job<'_>,
    source: S,
    device: &mut S::Device,
    tally: &mut Tally,
    progress: &mut dyn FnMut(Progress),
) -> Result<u64, Error> {
    let (program, blocks, lanes) = (job.program, job.blocks(), job.warp_lanes());
    let budget = job.cycle_budget().saturating_mul(job.issue_width());
    let (run_ends, access) = (run_ends(program), Access::default());
    let mut runner = Runner { program, run_ends, source, device, tally, access, issued: 0 };
    // Most blocks end within their first turn, so few are resident and the host's cache holds them.
    let (mut resident, mut spare) = (std::collections::VecDeque::<Block>::new(), Vec::new());
    let (mut started, mut reported) = (0, 0);
    let mut add_block = true;
    while started < blocks || !resident.is_empty() {
        if started < blocks && resident.len() < job.resident_blocks() && add_block {
            let mut block = spare.pop().unwrap_or_else(|| Block::new(resident.len(), lanes.len()));
            block.start(started, &lanes);
            runner.source.start_block(block.slot, started);
            resident.push_front(block);
            started += 1;
        }
        let Some(mut block) = resident.pop_front() else { break };
        if !runner.block_turn(&mut block)? {
            return Err(stuck::deadlock(job, vec![block.describe()]));
        }
        // Old and new blocks take turns, so that neither kind starves.
        add_block = block.barriers.all_exited() || !add_block;
        if block.barriers.all_exited() {
            spare.push(block)
        } else {
            resident.push_back(block)
        }
        if runner.issued > budget {
            return Err(stuck::cycle_limit(job, resident.iter().map(Block::describe).collect()));
        }
        if runner.issued - reported >= BLOCK_TURN {
            reported = runner.issued;
            progress(Progress { blocks_done: started - resident.len() as u64, blocks, cycles: 0 });
        }
    }
    Ok(runner.issued.div_ceil(job.issue_width()))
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
        Self { index: 0, slot, warps: vec![Warp::default(); warps], barriers: Barriers::default() }
    }

    fn start(&mut self, index: u64, lanes: &[LaneMask]) {
        self.index = index;
        self.barriers.reset(lanes);
        self.warps.iter_mut().zip(lanes).for_each(|(warp, &lanes)| warp.stack.reset(lanes));
    }

    fn describe(&self) -> StuckBlock {
        let mut states = Vec::new();
        for (warp, state) in self.warps.iter().enumerate() {
            if let Some(group) = state.stack.group(warp) {
                let (pc, doing) = self
                    .barriers
                    .describe_wait(warp)
                    .unwrap_or_else(|| (group.pc, "runs".to_owned()));
                states.push(LaneState { warp, lanes: group.threads.mask, pc, doing });
            }
            states.extend(state.stack.parked().into_iter().map(|at| LaneState::parked(warp, at)));
        }
        StuckBlock { index: self.index, lanes: states }
    }
}

impl<S: Source> Runner<'_, S> {
    /// Runs a block for a while. Returns false if it is deadlocked.
    fn block_turn(&mut self, block: &mut Block) -> Result<bool, S::Fault> {
        let end = self.issued + BLOCK_TURN;
        while !block.barriers.all_exited() && self.issued < end {
            let before = self.issued;
            for warp in 0..block.warps.len() {
                self.warp_turn(block, warp)?;
            }
            if self.issued == before {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn warp_turn(&mut self, block: &mut Block, warp: usize) -> Result<(), S::Fault> {
        let end = self.issued + WARP_TURN;
        while !block.warps[warp].at_barrier
            && self.issued < end
            && let Some(group) = block.warps[warp].stack.group(warp)
        {
            let mut pc = self.run_ends[group.pc as usize];
            if group.stop > group.pc {
                pc = pc.min(group.stop - 1);
            }
            let (threads, pcs) = (&group.threads, group.pc..=pc);
            let run = Run { block_slot: block.slot, threads, pcs, clock: self.issued };
            let taken = self.source.advance(self.device, run, &mut self.access)?;
            self.tally.run(group.pc, pc, threads.mask, taken);
            self.issued += u64::from(pc - group.pc + 1);

            let flow = self.program.ops[pc as usize].flow;
            let opened = match flow {
                Flow::Branch { .. } => {
                    self.tally.branch(pc, threads.mask, taken);
                    false
                }
                Flow::Barrier(barrier) if taken != 0 => {
                    block.warps[warp].at_barrier = true;
                    block.barriers.arrive(barrier, warp, pc)
                }
                Flow::Exit => block.barriers.exit(&Threads::of_warp(warp, taken)),
                _ => false,
            };
            if opened {
                block.warps.iter_mut().for_each(|warp| warp.at_barrier = false);
            }
            block.warps[warp].stack.apply(Event { pc, flow, taken });
        }
        Ok(())
    }
}
