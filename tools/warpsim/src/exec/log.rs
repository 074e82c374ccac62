//! The results of a program so far, over all its processes.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warpsim_cuda::Bypass;
use warpsim_experiments::Failure;
use warpsim_isa::Module;
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Gpu, LoadedModule};
use warpsim_workloads::Outcome;

use crate::show::report::ProgramRun;
use crate::terminal::report;

/// The errors, and the warnings, that the result lists. All are printed.
const MAX_MESSAGES: usize = 100;

#[derive(Default)]
pub struct Log {
    pub outcome: Outcome,
    pub program: ProgramRun,
    /// By the name that a kernel has in `outcome`.
    pub modules: HashMap<String, Arc<Module>>,
    /// Why the figures are not those of the whole program.
    pub stopped: Option<String>,
    pub(super) running_launches: u32,
    /// The program has ended, and launches that still run are being interrupted.
    pub(super) is_ending: bool,
    /// Where the warps of those launches were.
    pub(super) interrupted: Vec<String>,
    /// By kernel: the registers that it was compiled for, and the fewest that it ran with.
    pub(super) fewer_registers: BTreeMap<String, (u32, u32)>,
    pub(super) has_estimated_times: bool,
    /// Whether any process has called CUDA.
    pub(super) is_reached: bool,
    /// How many processes have launched.
    pub(super) gpus: u32,
    /// `None` until its launch has come.
    pub(super) capture: Option<Result<(), Failure>>,
    /// What decides the exit status, whatever the program's own.
    pub(super) failure: Option<Failure>,
    /// The same, if that is 0.
    pub(super) hidden_failure: Option<&'static str>,
    /// The signal after which a second one killed the program.
    pub(super) killed_for: Option<i32>,
    pub(super) launches: u64,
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

    pub fn note_bypass(&mut self, bypass: Bypass) {
        match bypass {
            Bypass::Library(message) => self.warn(message),
            Bypass::Lost(message) => {
                self.stopped.get_or_insert(message.clone());
                self.complain(message);
                let why = "some of the program's CUDA calls did not reach the simulator";
                self.failure.get_or_insert(Failure::Input(why.to_owned()));
            }
        }
    }

    /// How the launches so far, or those of one kernel, differ from a card's.
    pub fn notes(&self, of_kernel: Option<&str>) -> Vec<String> {
        let times = self.has_estimated_times.then(|| {
            "The program was given estimated event times, since launches between its events were \
             not timed."
                .to_owned()
        });
        let kernels = self.fewer_registers.iter().filter(|it| of_kernel.is_none_or(|k| k == it.0));
        let registers = kernels.map(|(kernel, (wanted, given))| {
            format!(
                "`{kernel}` ran with fewer registers than it was compiled for: {given} of {wanted} a \
                 thread, and without spills."
            )
        });
        times.into_iter().chain(registers).collect()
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

    pub(super) fn kernels(&self) -> String {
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
    pub fn verdict(&mut self) -> Result<ExitCode, Failure> {
        let signal = self.killed_for.or(self.program.signal);
        let status = signal.map(|signal| 128 + signal).or(self.program.status);
        let capture = self.capture.take().unwrap_or(Ok(()));
        match (self.failure.take(), status) {
            (Some(failure), _) => Err(failure),
            (None, Some(status @ 1..)) => {
                if let Err(failure) = capture {
                    report(failure);
                }
                Ok(ExitCode::from(status as u8))
            }
            _ => match self.hidden_failure {
                Some(why) => Err(Failure::Program(why.to_owned())),
                None => capture.map(|()| ExitCode::SUCCESS),
            },
        }
    }
}

fn keep(messages: &mut Vec<String>, message: String) {
    if messages.len() < MAX_MESSAGES {
        messages.push(message);
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to standard error in one piece, since the program writes there too.
pub fn say(line: std::fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
