//! The results of a program so far, over all its processes.

use std::collections::HashMap;
use std::sync::Arc;

use warpsim_isa::Module;
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Gpu, LoadedModule};
use warpsim_workloads::Outcome;

use super::{Plan, say};
use crate::failure::Failure;
use crate::show::program::ProgramRun;

/// The errors, and the warnings, that the result lists. All are printed.
const MAX_MESSAGES: usize = 100;

#[derive(Default)]
pub struct Log {
    pub outcome: Outcome,
    pub program: ProgramRun,
    /// By the name that a kernel has in `outcome`.
    pub modules: HashMap<String, Arc<Module>>,
    /// Whether any process has called CUDA.
    pub(super) is_reached: bool,
    /// How many processes have launched.
    pub(super) gpus: u32,
    /// `None` until its launch has come.
    pub(super) capture: Option<Result<(), Failure>>,
    pub(super) failure: Option<&'static str>,
    pub(super) has_unseen_fault: bool,
    launches: u64,
    launches_by_kernel: HashMap<String, u64>,
}

impl Log {
    pub fn warn(&mut self, message: String) {
        say(format_args!("warning: {message}"));
        keep(&mut self.program.warnings, message);
    }

    pub(super) fn complain(&mut self, message: String) {
        say(format_args!("error: {message}"));
        keep(&mut self.program.errors, message);
    }

    /// The number of a new launch among all, and among those of its kernel.
    pub(super) fn count(&mut self, kernel: &str) -> (u64, u64) {
        let of_kernel = self.launches_by_kernel.entry(kernel.to_owned()).or_default();
        (self.launches, *of_kernel) = (self.launches + 1, *of_kernel + 1);
        (self.launches, *of_kernel)
    }

    pub(super) fn add(
        &mut self,
        number: u64,
        mut stats: LaunchStats,
        module: &LoadedModule,
        gpu: &Gpu,
    ) {
        stats.kernel = self.unique_name(&stats.kernel, module.shared());
        self.outcome.record(stats);
        if self.program.launch_numbers.len() < self.outcome.launches.len() {
            self.program.launch_numbers.push(number);
        }
        self.program.series = gpu.series().filter(|_| self.gpus == 1);
    }

    /// Lines are summed by kernel, so one of the same name in other PTX becomes `name#2`.
    fn unique_name(&mut self, kernel: &str, module: &Arc<Module>) -> String {
        let (mut name, mut copy) = (kernel.to_owned(), 1);
        loop {
            let known = self.modules.entry(name.clone()).or_insert_with(|| Arc::clone(module));
            if Arc::ptr_eq(known, module) || known.text() == module.text() {
                return name;
            }
            copy += 1;
            name = format!("{kernel}#{copy}");
        }
    }

    pub(super) fn add_untimed(&mut self, stats: &LaunchStats) {
        self.program.untimed_launches += 1;
        *self.program.untimed.get_or_insert_default() += &stats.counters;
    }

    /// Notes how the program ended, and what was asked for but never came.
    pub fn close(&mut self, plan: &Plan, status: Option<i32>, signal: Option<i32>) {
        (self.program.status, self.program.signal) = (status, signal);
        if !self.is_reached {
            let hint = "if it starts a CUDA program, link that with `nvcc -cudart shared`";
            self.warn(format!("the program made no call to the CUDA runtime; {hint}"));
        }
        if plan.timed.is_some() && self.launches == self.program.untimed_launches {
            self.warn(format!("--time chose no launch; {}", self.kernels()));
        }
        if plan.capture.is_some() && self.capture.is_none() {
            let message = format!("no launch was captured; {}", self.kernels());
            self.capture = Some(Err(Failure::Input(message)));
        }
    }

    fn kernels(&self) -> String {
        let counts =
            self.launches_by_kernel.iter().map(|(name, count)| format!("{count} of `{name}`"));
        let mut counts: Vec<_> = counts.collect();
        counts.sort();
        format!(
            "the program made {}",
            if counts.is_empty() { "none".into() } else { counts.join(", ") }
        )
    }

    /// The program's own status, unless that would hide a failure.
    pub fn verdict(&mut self) -> Result<(), Failure> {
        let status = self.program.signal.map(|signal| 128 + signal).or(self.program.status);
        let capture = self.capture.take().unwrap_or(Ok(()));
        match (self.failure, status) {
            (Some(why), _) => Err(Failure::Program(why.to_owned())),
            (None, Some(status @ 1..)) => {
                if let Err(failure) = capture {
                    failure.report();
                }
                Err(Failure::Status(status as u8))
            }
            _ if self.has_unseen_fault => {
                Err(Failure::Program("a kernel failed, and the program never asked".to_owned()))
            }
            _ => capture,
        }
    }
}

fn keep(messages: &mut Vec<String>, message: String) {
    if messages.len() < MAX_MESSAGES {
        messages.push(message);
    }
}
