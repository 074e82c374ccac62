//! One launch, from its checks to its statistics. The timed and the functional driver both take it.

use super::any_source::AnySource;
use super::approximation::{Approximation, LastingUnits};
use super::context::Context;
use super::energy;
use super::launch_stats::LaunchStats;
use super::occupancy::Occupancy;
use super::trace::{Listener, Recording};
use crate::base::cycle::Cycle;
use crate::base::error::Error;
use crate::base::lanes::{LaneMask, WARP_SIZE};
use crate::base::lowering::Lowering;
use crate::base::program::{OpInfo, Program};
use crate::base::stats::{Counters, LaunchCounts, LineStats};
use crate::exec::launch::Launch;
use crate::exec::{Executor, Invocation, Kernel, LoadedModule, Time, WarnedLines};
use crate::policy::divergence::Divergence;
use crate::sm::LaunchSource;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use warpsim_isa::Module;

/// How far the running launches have come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Blocks that have ended.
    pub blocks_done: u64,
    /// Blocks of their grids.
    pub blocks: u64,
    /// Cycles since the GPU was last idle; 0 in a functional run.
    pub cycles: u64,
}

pub(super) struct Job<'a> {
    pub number: u64,
    pub stream: usize,
    pub launch: Launch,
    pub program: Arc<Program>,
    /// The code that is timed in its place, under `sm.machine_code`.
    pub lowering: Option<Arc<Lowering>>,
    pub occupancy: Occupancy,
    pub start_cycle: Cycle,
    work: Work<'a>,
}

enum Work<'a> {
    Executed(Execution),
    Replayed(&'a dyn Recording),
}

struct Execution {
    module: Arc<Module>,
    invocation: Arc<Invocation>,
    /// `None` if no approximating unit acts.
    approximation: Option<Approximation>,
    warned: WarnedLines,
    listener: Option<Arc<dyn Listener>>,
}

impl<'a> Job<'a> {
    /// Finds all that can be refused before the launch runs. It has no number yet.
    pub fn executed(
        context: &Context,
        (module, kernel): (&LoadedModule, &Arc<Kernel>),
        launch: &Launch,
        is_exact: bool,
    ) -> Result<Self, Error> {
        let mut invocation = Invocation::new(kernel, launch)?;
        let approximation =
            if is_exact { None } else { Approximation::new(context, module, kernel)? };
        if let Some(it) = &approximation {
            (invocation.clamped, invocation.confined) = (it.clamped.clone(), it.confined.clone());
        }
        invocation.lenient_reads = context.options.lenient_reads;
        let is_timed = !(is_exact || context.options.functional);
        // Without timing only its registers matter.
        let is_lowered = context.config.sm.machine_code && (launch.registers.is_none() || is_timed);
        let lowering = is_lowered.then(|| {
            let kept =
                approximation.as_ref().map_or(Vec::new(), |it| it.branches(kernel.program()));
            kernel.lowering(kernel.program(), &kept)
        });
        let execution = Execution {
            module: Arc::clone(module.shared()),
            invocation: Arc::new(invocation),
            approximation,
            warned: module.warned_lines.clone(),
            listener: context.listener.clone(),
        };
        let mut job =
            Self::new(context, (kernel.program(), lowering), launch, Work::Executed(execution))?;
        job.lowering.take_if(|_| !is_timed);
        Ok(job)
    }

    pub fn replayed(
        context: &Context,
        recording: &'a dyn Recording,
        launch: &Launch,
    ) -> Result<Self, Error> {
        let decoded = recording
            .decoded()
            .filter(|_| context.config.sm.machine_code && !context.options.functional);
        let lowering = decoded.map(|it| it.0.lowering(recording.program(), &[]));
        Self::new(context, (recording.program(), lowering), launch, Work::Replayed(recording))
    }

    fn new(
        context: &Context,
        (program, lowering): (&Arc<Program>, Option<Arc<Lowering>>),
        launch: &Launch,
        work: Work<'a>,
    ) -> Result<Self, Error> {
        let occupancy = Occupancy::new(
            &context.config,
            lowering.as_ref().map_or(program, |it| &it.program),
            launch,
        )?;
        let (launch, program) = (launch.clone(), Arc::clone(program));
        Ok(Self {
            number: 0,
            stream: 0,
            launch,
            program,
            lowering,
            occupancy,
            start_cycle: 0,
            work,
        })
    }

    fn execution(&self) -> Option<&Execution> {
        match &self.work {
            Work::Executed(execution) => Some(execution),
            Work::Replayed(_) => None,
        }
    }

    /// What the SMs time.
    pub fn timed_program(&self) -> &Arc<Program> {
        self.lowering.as_ref().map_or(&self.program, |it| &it.program)
    }

    pub fn approximates(&self) -> bool {
        self.execution().is_some_and(|it| it.approximation.is_some())
    }

    /// The text that the lines of its program refer to.
    pub fn module(&self) -> &Module {
        match &self.work {
            Work::Executed(execution) => &execution.module,
            Work::Replayed(recording) => recording.module(),
        }
    }

    pub fn blocks(&self) -> u64 {
        self.launch.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    /// The lanes of each warp of a block: all, except perhaps in the last.
    pub fn warp_lanes(&self) -> Vec<LaneMask> {
        let threads = self.launch.block.iter().product::<u32>() as usize;
        (0..threads)
            .step_by(WARP_SIZE)
            .map(|first| LaneMask::MAX >> (WARP_SIZE - (threads - first).min(WARP_SIZE)))
            .collect()
    }

    /// The opcode of an instruction with its modifiers, as PTX or a listing of machine code spells it.
    pub fn mnemonic(&self, op: &OpInfo) -> String {
        let module = self.module();
        if module.functions.is_empty() {
            return module
                .line_text(op.line)
                .split_whitespace()
                .nth(1)
                .unwrap_or_default()
                .to_owned();
        }
        // The return that ends a function need not be written.
        let instruction = module.instruction_at(op.code_index).filter(|it| it.line == op.line);
        instruction.map_or_else(|| "ret".to_owned(), warpsim_isa::mnemonic)
    }

    /// Whether the two need something that serves one launch at a time: the heap, or a listener.
    pub fn excludes(&self, other: &Self) -> bool {
        let (Some(one), Some(other)) = (self.execution(), other.execution()) else { return true };
        one.invocation.uses_heap() && other.invocation.uses_heap()
            || one.listener.is_some() && other.listener.is_some()
    }

    /// Its turn has come. `clock_offset` is added to what `%clock` reads.
    pub fn start(
        &mut self,
        context: &mut Context,
        units: &mut LastingUnits,
        clock_offset: u64,
    ) -> Result<(), Error> {
        let Work::Executed(execution) = &mut self.work else { return Ok(()) };
        let invocation = Arc::get_mut(&mut execution.invocation).expect("no SM has it yet");
        invocation.time =
            Time { launch: self.number, before: clock_offset, mhz: context.config.clock_mhz };
        if let Some(approximation) = &mut execution.approximation {
            approximation.start(context, units, &invocation.kernel, self.lowering.as_deref())?;
        }
        invocation.open_journals(&mut context.memory, context.config.sm.count as usize)?;
        if let Some(listener) = &execution.listener {
            listener.start_launch(&execution.module, &self.program, &self.launch);
        }
        Ok(())
    }

    /// Where an SM with so many block slots gets its instructions.
    pub fn source(
        &self,
        context: &Context,
        sm: usize,
        block_slots: usize,
    ) -> LaunchSource<AnySource<'a>> {
        match &self.work {
            Work::Executed(Execution { invocation, approximation, listener, .. }) => {
                let executor =
                    Executor::new(invocation, sm as u32, context.config.sm.count, block_slots);
                LaunchSource {
                    source: AnySource::executed(executor, listener.as_ref().map(|it| it.tap(sm))),
                    herder: approximation.as_ref().map(|it| Box::new(it.herder(context, sm))),
                }
            }
            Work::Replayed(recording) => {
                LaunchSource { source: AnySource::Replayed(recording.feed(sm)), herder: None }
            }
        }
    }

    /// The divergence mechanism for one of its blocks on an SM.
    pub fn mechanism(&self, context: &Context, sm: usize) -> Box<dyn Divergence> {
        match &self.work {
            Work::Executed(Execution { approximation: Some(it), .. }) => {
                it.around(sm, context.mechanism(sm))
            }
            Work::Executed(_) => context.mechanism(sm),
            Work::Replayed(recording) => {
                recording.mechanism(sm).unwrap_or_else(|| context.mechanism(sm))
            }
        }
    }

    /// No SM is running, at a point that depends on simulated time alone.
    pub fn pause(&self) {
        self.execution().and_then(|it| it.listener.as_ref()).inspect(|listener| listener.pause());
    }

    /// Completes what has been counted of it.
    pub fn counters(
        &self,
        context: &Context,
        counts: LaunchCounts,
        is_finished: bool,
    ) -> (Counters, Vec<LineStats>) {
        let recorded = match self.work {
            Work::Replayed(recording) if is_finished => recording.counts(),
            _ => None,
        };
        let (mut counters, lines) =
            counts.finish((&self.program, self.lowering.as_deref()), recorded);
        if let Some(Execution { invocation, .. }) = self.execution() {
            counters.clamped_lanes = invocation.clamped_lanes.load(Ordering::Relaxed);
            counters.dropped_lanes = invocation.dropped_lanes.load(Ordering::Relaxed);
        }
        if counters.is_timed() {
            self.occupancy.account(&context.config, self.blocks(), &mut counters);
            energy::account(&context.config, &mut counters);
        }
        (counters, lines)
    }

    /// Ends a launch that has started, and whose sources are gone. Its statistics go to the context.
    pub fn end(
        self,
        context: &mut Context,
        counts: LaunchCounts,
        mut outcome: Result<(), Error>,
    ) -> Result<(), Error> {
        let mut termination = None;
        if let Some(Execution { invocation, approximation, warned, listener, .. }) =
            self.execution()
        {
            // Even a launch that fails has printed, and must give the heap back.
            let closed =
                invocation.close_journals(&mut context.memory, warned, &mut context.messages);
            outcome = outcome.and(closed);
            if let Some(approximation) = approximation {
                outcome = outcome.map_err(|error| Approximation::explain(context, error));
                termination = approximation.finish();
            }
            listener.iter().for_each(|listener| listener.end_launch(outcome.is_ok()));
        }
        let (counters, mut lines) = self.counters(context, counts, outcome.is_ok());
        lines.iter_mut().for_each(|line| line.find_source(self.module()));
        let Occupancy { blocks, warps, registers, .. } = self.occupancy;
        let stats = LaunchStats {
            number: self.number,
            stream: self.stream,
            start_cycle: self.start_cycle,
            kernel: self.launch.kernel,
            blocks_per_sm: blocks as u32,
            registers,
            table_bits: context.mechanism(0).table_bits(warps) * blocks as u64,
            counters,
            lines,
            termination,
        };
        context.totals += &stats.counters;
        match outcome {
            Ok(()) => context.finished.push(stats),
            Err(_) => drop(context.stopped.get_or_insert(stats)),
        }
        outcome
    }
}
