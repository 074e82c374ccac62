//! `warpsim exec`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use warpsim_cuda::{Driver, Program, StartError};
use warpsim_experiments::Failure;
use warpsim_experiments::files::claims::claim_input;
use warpsim_experiments::files::destination::Destination;
use warpsim_experiments::files::folder::WorkloadFolder;
use warpsim_experiments::files::inputs;
use warpsim_sim::Gpu;

use crate::exec::{Ending, Log, Plan, Runner, Selection, lock, say};
use crate::options::{MachineOptions, SimulationOptions};
use crate::show::{self, Report};
use crate::signals;
use crate::single_run::observing::ObserverOptions;
use crate::single_run::recording::Recording;

/// Run a compiled CUDA program with warpsim as its GPU
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Exec {
    /// The program, linked with `nvcc -cudart shared`, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    /// Write the result as JSON; with - the program's own output goes to standard error
    #[arg(long, value_name = "FILE|-")]
    json: Option<PathBuf>,
    /// Write a trace of every launch, which `replay` reads
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// After the summary, list the PTX that ran with the statistics of each line
    #[arg(long)]
    profile: bool,
    /// Compute outputs and instruction counts only, with no timing
    #[arg(long, conflicts_with_all = ["requests", "breakdown"])]
    functional: bool,
    /// Time only these launches, and run the rest functionally and exactly
    #[arg(long, value_name = "LAUNCHES", conflicts_with = "functional")]
    time: Option<Selection>,
    /// Recombine the threads of each kernel at its first timed launch, where that is faster
    #[arg(long, conflicts_with = "functional")]
    recombine: bool,
    /// Write a launch, with the memory that it can reach, as a workload folder
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
    /// Capture the first of these launches [default: 1]
    #[arg(long, value_name = "LAUNCHES", requires = "capture")]
    capture_launch: Option<Selection>,
    /// Fail at a read just outside a buffer, rather than warn and read zeros
    #[arg(long)]
    strict_reads: bool,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    observers: ObserverOptions,
}

const AFTER_HELP: &str = "\
Example:
  nvcc -cudart shared app.cu -o app
  warpsim exec --config gtx480-pwr --time relax:1-10 --json result.json -- ./app 512

LAUNCHES is a list with commas of:
  3  3-8  3-       launches by their number in the program, from 1
  relax            all launches of kernels whose name contains this
  relax:3-8        some of those, by their number among the launches of their kernel
  @profiler        those between cudaProfilerStart and cudaProfilerStop

The summary goes to standard error, and the exit status is the program's own.";

fn start_failure(error: StartError) -> Failure {
    match error {
        StartError::Program(message) => Failure::Input(message),
        StartError::Host(message) => Failure::Host(message),
    }
}

impl Exec {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let start = Instant::now();
        let mut options = self.simulation.options_for_one_run();
        (options.functional, options.lenient_reads) = (self.functional, !self.strict_reads);
        let interrupt = Arc::clone(options.interrupt.insert(Arc::default()));
        // Before any GPU is made, since each asks once whether it is logged.
        self.simulation.start_log();
        let config = self.machine.load()?;
        let new_gpu = move || Gpu::with_options(config.clone(), options.clone());
        let (machine, mut first_gpu) = (new_gpu()?, new_gpu()?);
        machine.check_mode().map_err(|error| Failure::Input(error.to_string()))?;
        let mut program =
            Program::new(&self.command[0], &self.command[1..]).map_err(start_failure)?;
        claim_input(program.path())?;
        inputs::claim_arguments(&self.command[1..])?;

        let json = self.json.as_deref().map(Destination::open).transpose()?;
        if json.as_ref().is_some_and(Destination::is_stdout) {
            program.divert_output();
        }
        let recording = self.record.as_deref().map(|path| Recording::start(path, &mut first_gpu));
        let recording = recording.transpose()?;
        let observation = self.observers.start(machine.config())?;
        let plan = Arc::new(self.plan()?);
        let log = Arc::new(Mutex::new(Log::default()));
        program.warnings().for_each(|warning| lock(&log).warn(warning));

        let attach = {
            let (plan, log, observers) =
                (Arc::clone(&plan), Arc::clone(&log), observation.observers.clone());
            let (first_gpu, records) = (Mutex::new(Some(first_gpu)), recording.is_some());
            move || -> (Gpu, Box<dyn Driver>) {
                let first = lock(&first_gpu).take();
                let runner = Runner::new(&plan, &log, records && first.is_none());
                let mut gpu = first.unwrap_or_else(|| new_gpu().expect("the config is valid"));
                observers.attach(&mut gpu);
                (gpu, Box::new(runner))
            }
        };
        let tell = {
            let log = Arc::clone(&log);
            move |bypass| lock(&log).note_bypass(bypass)
        };
        // A signal is the program's to answer. Its launches go on until it ends, as on a card.
        signals::defer(Arc::default());
        let running = program.start(attach, tell).map_err(start_failure)?;
        let ending = Ending::wait_for(running, &interrupt, &log)?;

        let mut log = lock(&log);
        log.close(&plan, &ending);
        let (breakdown, observed) = observation.finish();
        let report = Report {
            workload: &self.command[0].to_string_lossy(),
            machine: &self.machine.describe(),
            seed: self.simulation.seed,
            gpu: &machine,
            module_of: &|kernel| &log.modules[kernel],
            outcome: &log.outcome,
            stopped: log.stopped.as_deref(),
            notes: &log.notes(None),
            quality: None,
            sass: None,
            program: Some(&log.program),
            breakdown: breakdown.as_ref(),
            host_time: start.elapsed(),
        };
        let recorded = recording.map_or(Ok(()), Recording::finish);
        let written = json.map_or(Ok(()), |it| it.write(|out| show::json::write(out, &report)));
        // With no standard error there is nobody to tell.
        let _ = self.summarise(&report, &log);
        match recorded.and(observed).and(written) {
            Ok(()) | Err(Failure::ClosedPipe) => log.verdict(),
            Err(failure) => Err(failure),
        }
    }

    fn plan(&self) -> Result<Plan, Failure> {
        let folder = self.capture.as_deref().map(WorkloadFolder::for_capture).transpose()?;
        let workers = self.recombine.then(|| self.simulation.start_workers()).transpose()?;
        let which = self.capture_launch.clone().unwrap_or_else(Selection::first);
        let capture = folder.map(|folder| (which, folder));
        Ok(Plan { timed: self.time.clone(), capture, workers })
    }

    fn summarise(&self, report: &Report<'_>, log: &Log) -> io::Result<()> {
        let mut text = Vec::new();
        if report.outcome.launch_count > 0 {
            writeln!(text)?;
            show::summary::write(&mut text, report)?;
        }
        show::program::write(&mut text, report, &log.program)?;
        if self.profile {
            show::profile::write(&mut text, report)?;
        }
        say(format_args!("{}", String::from_utf8_lossy(&text).trim_end()));
        Ok(())
    }
}
