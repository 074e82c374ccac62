//! Runs a workload's steps.

use warpsim_sim::{Buffer, Error, Fault, FileError, Gpu, LoadedModule};

use crate::contents::fill;
use crate::loaded::Loaded;
use crate::outcome::{Outcome, Output};
use crate::plan::{Action, LaunchStep};

/// Why a workload did not run to its end.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A launch was refused.
    #[error(transparent)]
    Input(FileError),
    /// A kernel failed.
    #[error("{fault}\n --> {ptx}:{}, in launch {launch} of the workload", fault.line)]
    #[non_exhaustive]
    Fault {
        /// How.
        fault: Box<Fault>,
        /// The name of its PTX file.
        ptx: String,
        /// Which launch it was, from 1.
        launch: u64,
    },
    /// A loop's flag was still set after its last allowed round.
    #[error(transparent)]
    LoopLimit(FileError),
}

impl From<FileError> for RunError {
    fn from(error: FileError) -> Self {
        Self::Input(error)
    }
}

/// How far a workload has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The kernel that is running.
    pub kernel: &'a str,
    /// Which launch that is, from 1.
    pub launch: u64,
    /// Blocks that have ended, over all launches.
    pub blocks_done: u64,
    /// Blocks of all launches, unless a flag decides how many there are.
    pub blocks: Option<u64>,
    /// Cycles of all launches so far; 0 in a functional run.
    pub cycles: u64,
}

/// A workload on a GPU, ready for its first step.
pub struct Prepared<'a> {
    loaded: &'a Loaded,
    gpu: &'a mut Gpu,
    module: LoadedModule,
    /// What each of the workload's buffer names stands for now.
    buffers: Vec<Buffer>,
    /// The round of each enclosing loop, outermost first.
    rounds: Vec<u32>,
    blocks: Option<u64>,
    outcome: Outcome,
}

type Observer<'a> = &'a mut dyn FnMut(Progress<'_>);

impl<'a> Prepared<'a> {
    pub(crate) fn new(
        loaded: &'a Loaded,
        gpu: &'a mut Gpu,
        module: LoadedModule,
        buffers: Vec<Buffer>,
    ) -> Self {
        let blocks = count_blocks(&loaded.actions);
        Self {
            loaded,
            gpu,
            module,
            buffers,
            rounds: Vec::new(),
            blocks,
            outcome: Outcome::default(),
        }
    }

    /// Runs every step.
    pub fn run(self) -> Result<Outcome, RunError> {
        self.run_with_progress(&mut |_| {})
    }

    /// As [`Prepared::run`], calling `progress` before each launch and often within a long one.
    pub fn run_with_progress(self, progress: Observer<'_>) -> Result<Outcome, RunError> {
        let (outcome, error) = self.run_until_stopped(progress);
        error.map_or(Ok(outcome), Err)
    }

    /// As [`Prepared::run_with_progress`], but a run that fails gives its outcome so far too. That
    /// includes what the failed launch had done.
    pub fn run_until_stopped(mut self, progress: Observer<'_>) -> (Outcome, Option<RunError>) {
        let error = self.perform(&self.loaded.actions, progress).err();
        if let Some(stopped) = self.gpu.take_stopped_launch().filter(|_| error.is_some()) {
            self.outcome.record(stopped);
        }
        let buffers = self.loaded.workload().buffers.iter().zip(self.buffers);
        let outputs = buffers.filter(|(spec, _)| spec.output).map(|(spec, buffer)| Output {
            name: spec.name.clone(),
            dtype: spec.dtype,
            image: spec.image,
            metric: spec.metric.unwrap_or_default(),
            buffer,
        });
        (Outcome { outputs: outputs.collect(), ..self.outcome }, error)
    }

    fn perform(&mut self, actions: &[Action], progress: Observer<'_>) -> Result<(), RunError> {
        for action in actions {
            match *action {
                Action::Launch(ref step) => self.launch(step, progress)?,
                Action::Loop { times, until_clear, ref body, ref place } => {
                    let cleared = self.repeat(times, until_clear, body, progress)?;
                    if let (Some(flag), false) = (until_clear, cleared) {
                        let flag = &self.loaded.workload().buffers[flag].name;
                        let message =
                            format!("`{flag}` is still set after {times} rounds (`max_times`)");
                        return Err(RunError::LoopLimit(self.loaded.file.error_at(place, message)));
                    }
                }
                Action::Fill { buffer, ref element } => {
                    fill(self.gpu.memory_mut().bytes_mut(self.buffers[buffer]), element);
                }
                Action::Swap(first, second) => self.buffers.swap(first, second),
            }
        }
        Ok(())
    }

    /// Returns whether `flag` ended the loop.
    fn repeat(
        &mut self,
        times: u32,
        flag: Option<usize>,
        body: &[Action],
        progress: Observer<'_>,
    ) -> Result<bool, RunError> {
        for round in 0..times {
            self.rounds.push(round);
            self.perform(body, progress)?;
            self.rounds.pop();
            let bytes = flag.map(|flag| self.gpu.memory().bytes(self.buffers[flag]));
            if bytes.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn launch(&mut self, step: &LaunchStep, progress: Observer<'_>) -> Result<(), RunError> {
        let launch = step.bind(&self.buffers, &self.rounds);
        let start = Progress {
            kernel: &launch.kernel,
            launch: self.outcome.launch_count + 1,
            blocks_done: self.outcome.total.blocks,
            blocks: self.blocks,
            cycles: self.outcome.total.cycles,
        };
        progress(start);
        let stats = self.gpu.launch_with_progress(&self.module, &launch, &mut |within| {
            let blocks_done = start.blocks_done + within.blocks_done;
            progress(Progress { blocks_done, cycles: start.cycles + within.cycles, ..start });
        });
        self.outcome.record(stats.map_err(|error| match error {
            Error::Fault(fault) => RunError::Fault {
                fault,
                ptx: self.loaded.ptx().name().to_owned(),
                launch: start.launch,
            },
            _ => RunError::Input(self.loaded.refusal(&error, &step.place)),
        })?);
        Ok(())
    }
}

/// The blocks that `actions` launch, if that is known beforehand.
fn count_blocks(actions: &[Action]) -> Option<u64> {
    actions.iter().try_fold(0_u64, |sum, action| {
        sum.checked_add(match action {
            Action::Launch(step) => step.blocks(),
            Action::Loop { until_clear: Some(_), .. } => return None,
            Action::Loop { times, body, .. } => count_blocks(body)?.checked_mul((*times).into())?,
            Action::Fill { .. } | Action::Swap(..) => 0,
        })
    })
}
