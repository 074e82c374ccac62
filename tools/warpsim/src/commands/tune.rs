//! `warpsim tune`.

use std::fmt::Display;
use std::path::PathBuf;

use warpsim_sim::Gpu;
use warpsim_workloads::Loaded;

use crate::destination::{print, with_folder};
use crate::failure::Failure;
use crate::options::{MachineOptions, SimulationOptions};
use crate::report::tuning::Summary;
use crate::tuning::Tuner;

/// Find the fastest sites and settings of the approximating units within a limit on quality
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  warpsim tune mandelbrot --config gtx480-branch-herding --max-loss 0.02 --out tuned"
)]
pub struct Tune {
    /// A built-in name, a .ron file, or a folder that holds workload.ron
    workload: PathBuf,
    /// The most quality that may be lost, from 0 to 1; 0.05 is 5%
    #[arg(long, value_name = "X", value_parser = parse_loss, allow_negative_numbers = true)]
    max_loss: f64,
    /// The folder for the workload, its tuned config.ron and its pictures
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The timed runs that the search may take [default: 24 to 200, by the workload's size]
    #[arg(long, value_name = "RUNS", value_parser = clap::value_parser!(u16).range(12..=5000))]
    budget: Option<u16>,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
}

pub fn parse_loss(text: &str) -> Result<f64, String> {
    let loss = text.parse().ok().filter(|loss| (0.0..=1.0).contains(loss));
    loss.ok_or("expected a share from 0 to 1, such as 0.05 for 5%".to_owned())
}

pub fn require_output(name: impl Display, workload: &Loaded) -> Result<(), Failure> {
    if !workload.workload().buffers.iter().any(|buffer| buffer.output && buffer.len > 0) {
        return Err(Failure::Input(format!(
            "{name} has no output buffer, so its quality cannot be measured or tuned; give a \
                 buffer `output: true`"
        )));
    }
    Ok(())
}

impl Tune {
    pub fn execute(self) -> Result<(), Failure> {
        let (config, options) = (self.machine.load()?, self.simulation.options());
        let (name, workload) = (self.workload.display(), Loaded::load(&self.workload)?);
        require_output(&name, &workload)?;
        if !config.approximates() {
            return Err(Failure::Input(format!(
                "{} approximates nothing, so there is nothing to tune; use --config with \
                 gtx480-branch-herding, gtx480-data-herding or gtx480-termination",
                self.machine.describe()
            )));
        }
        workload.prepare(&mut Gpu::new(config.clone())?)?;
        with_folder(&self.out, || workload.check_folder(&self.out))?;

        let workers = self.simulation.start_workers()?;
        let tuner = Tuner {
            workload: &workload,
            config: &config,
            options: &options,
            workers: &workers,
            limit: self.max_loss,
            budget: self.budget.map(usize::from),
        };
        let tuning = tuner.tune()?;
        let pictures = tuner.pictures(&tuning)?;
        with_folder(&self.out, || workload.write_folder(&self.out, &tuning.config, &pictures))?;
        let summary = Summary {
            title: format!("{name} on {}", self.machine.describe()),
            module: workload.ptx().module(),
            limit: self.max_loss,
            tuning: &tuning,
            folder: &self.out,
            pictures: &pictures,
        };
        print(&summary.text())
    }
}
