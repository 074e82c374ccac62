//! Runs the queued launches, on the chip or without timing.

use super::approximation::LastingUnits;
use super::chip::{self, AnyChip};
use super::context::Context;
use super::functional;
use super::job::{Job, Progress};
use super::observers::Observers;
use super::queue::Queue;
use crate::base::cycle::Cycle;
use crate::base::error::Error;
use crate::base::stats::timeline::Timeline;

pub(super) struct Engine {
    /// Built by the first timed launch, and again after one that fails midway.
    pub chip: Option<Box<dyn AnyChip>>,
    pub observers: Observers,
    units: LastingUnits,
}

impl Engine {
    pub fn new(context: &Context) -> Self {
        Self { chip: None, observers: Observers::new(), units: LastingUnits::new(context) }
    }

    /// Runs the cycles before `until`, or with `None` until the queue is empty. An error empties it too.
    pub fn run(
        &mut self,
        context: &mut Context,
        queue: &mut Queue<'_>,
        until: Option<Cycle>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(), Error> {
        if queue.is_empty() && until.is_none() {
            return Ok(());
        }
        context.stopped = None;
        if context.options.functional {
            while let Some(job) = queue.take_next() {
                self.run_untimed(context, job, progress).inspect_err(|_| queue.clear())?;
            }
            return Ok(());
        }
        self.chip.take_if(|chip| chip.has_failed());
        let chip = self.chip.get_or_insert_with(|| {
            context.timeline = Some(Timeline::default());
            chip::build(context)
        });
        chip.run(context, (queue, &mut self.units, &mut self.observers), until, progress)
    }

    /// Runs a launch that has the GPU to itself.
    pub fn run_one(
        &mut self,
        context: &mut Context,
        job: Job<'_>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(), Error> {
        let mut queue = Queue::default();
        queue.push(job);
        self.run(context, &mut queue, None, progress)
    }

    pub fn run_untimed(
        &mut self,
        context: &mut Context,
        mut job: Job<'_>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(), Error> {
        // Such a run counts instructions from 0 in place of a clock.
        let clock_offset = context.cycles_used * context.config.issue_width();
        job.start(context, &mut self.units, clock_offset)?;
        let (counts, ran) = functional::run(&job, context, progress);
        let cycles = *ran.as_ref().unwrap_or(&0);
        job.end(context, counts, ran.map(drop))?;
        context.cycles_used += cycles;
        Ok(())
    }
}
