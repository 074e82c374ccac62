//! One launch, from its set-up to its statistics.

use super::Gpu;
use super::any_source::AnySource;
use crate::approx::Approximation;
use crate::chip::Chip;
use crate::error::Error;
use crate::exec::{Executor, Invocation, Kernel, LoadedModule, Memory, Time};
use crate::job::{Job, Progress};
use crate::launch::Launch;
use crate::occupancy::Occupancy;
use crate::stats::{LaunchStats, Tally};
use crate::trace::Recording;
use crate::{energy, functional};
use std::sync::atomic::Ordering;

impl Gpu {
    pub(super) fn run_kernel(
        &mut self,
        module: &LoadedModule,
        kernel: &Kernel,
        launch: &Launch,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<LaunchStats, Error> {
        let (approx, sm_count) = (&self.config.approx, self.config.sm.count);
        let mut invocation = Invocation::new(kernel, launch)?;
        let mut approximation = Approximation::new(approx, module, kernel)?;
        let occupancy = Occupancy::new(&self.config, kernel.program(), launch)?;
        if let Some(approximation) = &mut approximation {
            approximation.start(&mut self.controllers, sm_count, self.options.seed);
        }
        let approximation = approximation.as_ref();
        invocation.clamped = approximation.map_or(&[], |it| &it.clamped);
        self.launches += 1;
        invocation.time = self.time();
        invocation.lenient_reads = self.options.lenient_reads;
        invocation.open_journals(&mut self.memory, sm_count as usize)?;

        let job = Job {
            config: &self.config,
            options: &self.options,
            module: module.module(),
            program: kernel.program(),
            launch,
            occupancy,
            divergence: &|_| (self.divergence)(),
            approximation,
            cycles_before: self.cycles,
        };
        let source = |sm: u32, block_slots| {
            let tap = self.listener.as_ref().map(|it| it.tap(sm as usize));
            AnySource::executed(Executor::new(&invocation, sm, sm_count, block_slots), tap)
        };
        let (mut tally, ran) = run(&job, &source, &mut self.chip, &mut self.memory, progress);
        // Even a launch that fails has printed, and must give the heap back.
        let closed = invocation.close_journals(&mut self.memory, module, &mut self.messages);
        let ran = ran.and_then(|cycles| closed.map(|()| cycles)).map_err(|it| approx.explain(it));

        tally.counters.clamped_lanes = invocation.clamped_lanes.load(Ordering::Relaxed);
        let termination = approximation.and_then(|it| it.finish(&mut self.controllers));
        let stats = LaunchStats { termination, ..self.stats(&job, tally) };
        self.end_launch(stats, ran)
    }

    pub(super) fn run_recording(
        &mut self,
        recording: &dyn Recording,
        launch: &Launch,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<LaunchStats, Error> {
        let job = Job {
            config: &self.config,
            options: &self.options,
            module: recording.module(),
            program: recording.program(),
            launch,
            occupancy: Occupancy::new(&self.config, recording.program(), launch)?,
            divergence: &|sm| recording.mechanism(sm).unwrap_or_else(&*self.divergence),
            approximation: None,
            cycles_before: self.cycles,
        };
        self.launches += 1;
        let source = |sm: u32, _| AnySource::Replayed(recording.feed(sm as usize));
        let (mut tally, ran) = run(&job, &source, &mut self.chip, &mut self.memory, progress);
        if let Some(counts) = recording.counts().filter(|_| ran.is_ok()) {
            tally.recount(counts);
        }
        let stats = self.stats(&job, tally);
        self.end_launch(stats, ran)
    }

    /// `ran` has what the launch used of `max_cycles`, or why it failed.
    fn end_launch(
        &mut self,
        stats: LaunchStats,
        ran: Result<u64, Error>,
    ) -> Result<LaunchStats, Error> {
        match ran {
            Ok(cycles) => {
                self.cycles += cycles;
                Ok(stats)
            }
            Err(error) => {
                self.stopped_launch = Some(stats);
                Err(error)
            }
        }
    }

    /// When the newest launch starts.
    fn time(&self) -> Time {
        // A functional run counts instructions from 0; the chip counts the cycles of all launches.
        let width = u64::from(self.config.sm.count * self.config.sm.schedulers);
        let before = if self.options.functional { self.cycles * width } else { 0 };
        Time { launch: self.launches, before, mhz: self.config.clock_mhz }
    }

    fn stats(&self, job: &Job<'_>, tally: Tally) -> LaunchStats {
        let (mut counters, mut lines) = tally.finish(job.program);
        lines.iter_mut().for_each(|line| line.find_source(job.module));
        if counters.is_timed() {
            energy::account(&self.config, &mut counters);
        }
        let Occupancy { blocks, warps, registers, .. } = job.occupancy;
        LaunchStats {
            kernel: job.launch.kernel.clone(),
            blocks_per_sm: blocks as u32,
            registers,
            table_bits: (self.divergence)().table_bits(warps) * blocks as u64,
            counters,
            lines,
            termination: None,
        }
    }
}

/// Runs a job with or without timing. Gives its counts, and what it used of `max_cycles`. `source`
/// takes the number of an SM and its block slots.
fn run<'a>(
    job: &Job<'_>,
    source: &dyn Fn(u32, usize) -> AnySource<'a>,
    kept_chip: &mut Option<Chip>,
    memory: &mut Memory,
    progress: &mut dyn FnMut(Progress),
) -> (Tally, Result<u64, Error>) {
    let mut tally = Tally::new(job.program);
    let ran = if job.options.functional {
        functional::run(job, source(0, job.resident_blocks()), memory, &mut tally, progress)
    } else {
        kept_chip.take_if(|chip| chip.has_failed);
        let chip = kept_chip.get_or_insert_with(|| Chip::new(job.config, job.options.threads));
        let ran =
            chip.run(job, |sm| source(sm, job.occupancy.blocks), memory, &mut tally, progress);
        ran.map(|()| tally.counters.cycles)
    };
    (tally, ran)
}
