//! `warpsim replay`.

use std::path::PathBuf;
use std::time::Instant;

use warpsim_experiments::Failure;
use warpsim_experiments::files::inputs;
use warpsim_experiments::run::replay;
use warpsim_isa::Module;
use warpsim_sim::Gpu;
use warpsim_traces::{Format, TraceError};

use crate::options::{MachineOptions, SimulationOptions};
use crate::show::Report;
use crate::single_run::observing::ObserverOptions;
use crate::single_run::progress::ProgressDisplay;
use crate::single_run::results::Results;
use crate::single_run::stopping::{Interrupt, conclude};
use crate::single_run::timeline::TimelineOptions;
use crate::terminal::warn;

const EXAMPLES: &str = "\
Examples:
  warpsim run mandelbrot --functional --record mandelbrot.trace
  warpsim replay mandelbrot.trace --config gtx480-pwr
  warpsim replay traces/kernelslist.g --config v100";

/// Time a recorded trace, or the SASS traces of Accel-Sim, and print a summary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Replay {
    /// A file that --record wrote, or of Accel-Sim's a kernelslist.g, its folder or one kernel file
    trace: PathBuf,
    /// Write the result as JSON; with - nothing else goes to standard output
    #[arg(long, value_name = "FILE|-")]
    json: Option<PathBuf>,
    /// After the summary, list the PTX or SASS that ran with the statistics of each line
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    timeline: TimelineOptions,
    #[command(flatten)]
    observers: ObserverOptions,
}

impl Replay {
    pub fn execute(self) -> Result<(), Failure> {
        let start = Instant::now();
        let logging = self.simulation.start_log();
        let mut options = self.simulation.options_for_one_run();
        options.timeline = self.timeline.selection();
        let interrupt = Interrupt::attach(&mut options);
        let mut gpu = Gpu::with_options(self.machine.load()?, options)?;
        let trace = inputs::trace(&self.trace)?;
        let sm_count = gpu.config().sm.count;
        let results = Results::open(self.json.as_deref(), self.profile, &self.timeline, sm_count)?;
        let observation = self.observers.start(gpu.config())?;
        observation.observers.attach(&mut gpu);

        let mut display = ProgressDisplay::at_terminal().filter(|_| !logging);
        interrupt.allow();
        let (outcome, contents) =
            replay(&trace, &mut gpu, &mut |it| display.iter_mut().for_each(|on| on.update(it)));
        drop(display);
        let (contents, stopped) = match contents {
            Ok(contents) => (contents, None),
            Err(ref error @ TraceError::Fault { ref contents, .. }) => {
                (*contents.clone(), Some(Failure::Program(error.to_string())))
            }
            Err(error) => return conclude(None, Err(error.into())),
        };
        let (breakdown, observed) = observation.finish();
        let host_time = start.elapsed();
        contents.warnings.iter().for_each(warn);
        let no_text = Module::of_text("");
        let written = results.write(&Report {
            workload: &self.trace.to_string_lossy(),
            machine: &self.machine.describe(),
            seed: self.simulation.seed,
            gpu: &gpu,
            module_of: &|kernel| contents.module_of(kernel).unwrap_or(&no_text),
            outcome: &outcome,
            stopped: stopped.as_ref().map(Failure::message),
            notes: &[],
            quality: None,
            sass: (trace.format() == Format::AccelSim).then_some(&contents),
            program: None,
            breakdown: breakdown.as_ref(),
            host_time,
        });
        conclude(stopped, observed.and(written))
    }
}
