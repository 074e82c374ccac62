//! `warpsim run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use warpsim_experiments::Failure;
use warpsim_experiments::files::destination::Destination;
use warpsim_experiments::files::inputs;
use warpsim_experiments::run::exact_outputs;
use warpsim_sim::Gpu;
use warpsim_workloads::Outputs;

use crate::options::{MachineOptions, SimulationOptions};
use crate::show::Report;
use crate::single_run::dump::Dump;
use crate::single_run::observing::ObserverOptions;
use crate::single_run::progress::ProgressDisplay;
use crate::single_run::recording::Recording;
use crate::single_run::results::Results;
use crate::single_run::stopping::{Interrupt, conclude};
use crate::single_run::timeline::TimelineOptions;

/// Simulate a workload and print a summary
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim run mandelbrot --set sm.scheduler=Lrr --dump out")]
pub struct Run {
    /// A built-in name, a .ron file, or a folder that holds workload.ron
    workload: PathBuf,
    /// Write the result as JSON; with - nothing else goes to standard output
    #[arg(long, value_name = "FILE|-")]
    json: Option<PathBuf>,
    /// Write each output buffer as DIR/NAME.npy, and as DIR/NAME.png if it is an image; an
    /// approximated image also as DIR/NAME.exact.png and DIR/NAME.difference.png
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// After the summary, list the PTX that ran with the statistics of each line
    #[arg(long)]
    profile: bool,
    /// Compute outputs and instruction counts only, with no timing
    #[arg(long, conflicts_with_all = ["timeline", "requests", "breakdown"])]
    functional: bool,
    /// Write a trace, which `warpsim replay` times under any config that does not approximate
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    timeline: TimelineOptions,
    #[command(flatten)]
    observers: ObserverOptions,
}

impl Run {
    pub fn execute(self) -> Result<(), Failure> {
        let start = Instant::now();
        let logging = self.simulation.start_log();
        let mut options = self.simulation.options_for_one_run();
        options.functional = self.functional;
        options.timeline = self.timeline.selection();
        let interrupt = Interrupt::attach(&mut options);
        let mut gpu = Gpu::with_options(self.machine.load()?, options)?;
        let sm_count = gpu.config().sm.count;
        let loaded = inputs::workload(&self.workload)?;
        // The dump's folder is made first, since the other files may go into it.
        let is_compared = gpu.config().approximates();
        let dump = self.dump.as_deref().map(|it| Dump::open(it, loaded.workload(), is_compared));
        let dump = dump.transpose()?;
        let recording = self.record.as_deref().map(|path| Recording::start(path, &mut gpu));
        let recording = recording.transpose()?;
        let observation = self.observers.start(gpu.config())?;
        observation.observers.attach(&mut gpu);
        let prepared = loaded.prepare(&mut gpu)?;
        let results = Results::open(self.json.as_deref(), self.profile, &self.timeline, sm_count)?;

        interrupt.allow();
        let mut display = ProgressDisplay::at_terminal().filter(|_| !logging);
        let (outcome, error) =
            prepared.run_until_stopped(&mut |it| display.iter_mut().for_each(|on| on.update(it)));
        drop(display);
        let shown = show_messages(&mut gpu, results.is_json_only());
        let mut stopped = error.map(Failure::from);
        // A trace or a dump of half a run would pass for that of a whole one.
        let recording = recording.filter(|_| stopped.is_none());
        let recorded = recording.map_or(Ok(()), Recording::finish);
        let (breakdown, observed) = observation.finish();
        let host_time = start.elapsed();
        let exact = (is_compared && stopped.is_none())
            .then(|| exact_outputs(&loaded, gpu.config(), gpu.options()))
            .and_then(|exact| exact.map_err(|failure| stopped = Some(failure)).ok());
        let compared = exact.map(|exact| (Outputs::new(&outcome, gpu.memory()), exact));
        let quality = compared.as_ref().map(|(got, exact)| got.quality(exact));
        let report = Report {
            workload: &self.workload.to_string_lossy(),
            machine: &self.machine.describe(),
            seed: self.simulation.seed,
            gpu: &gpu,
            module_of: &|_| loaded.ptx().module(),
            outcome: &outcome,
            stopped: stopped.as_ref().map(Failure::message),
            notes: &loaded.workload().notes,
            quality: quality.as_ref(),
            sass: None,
            program: None,
            breakdown: breakdown.as_ref(),
            host_time,
        };

        let dumped = dump.filter(|_| stopped.is_none()).map_or(Ok(()), |dump| {
            let pictures = compared.as_ref().map(|(got, exact)| got.pictures(exact));
            dump.write(&outcome, gpu.memory(), pictures)
        });
        let written =
            shown.and(recorded).and(observed).and(dumped).and_then(|()| results.write(&report));
        // The process ends next, and need not free these piece by piece.
        std::mem::forget((gpu, loaded, outcome));
        conclude(stopped, written)
    }
}

/// What the kernels printed, and were warned of.
fn show_messages(gpu: &mut Gpu, json_only: bool) -> Result<(), Failure> {
    let (printed, mut errors) = (gpu.take_printed(), std::io::stderr());
    if json_only {
        _ = errors.write_all(&printed);
    } else if !printed.is_empty() {
        match Destination::Stdout.write(|out| out.write_all(&printed)) {
            // The files are still to be written, and a fault is still to be told.
            Err(Failure::ClosedPipe) => {}
            other => other?,
        }
    }
    gpu.take_warnings().iter().for_each(|warning| _ = writeln!(errors, "warning: {warning}"));
    Ok(())
}
