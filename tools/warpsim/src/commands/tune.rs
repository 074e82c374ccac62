//! `warpsim tune`.

use std::path::PathBuf;

use warpsim_experiments::Failure;
use warpsim_experiments::methods::require_approximation;
use warpsim_experiments::methods::tuning::Tuner;

use super::improving::{Task, parse_loss};
use crate::options::{MachineOptions, SimulationOptions};
use crate::show::tuning::Summary;
use crate::terminal::print;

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

impl Tune {
    pub fn execute(self) -> Result<(), Failure> {
        let task = Task::load(&self.workload, &self.out, &self.machine, &self.simulation)?;
        task.require_output()?;
        require_approximation(self.machine.describe(), &task.config)?;
        let (workers, folder) = &task.start(&[])?;

        let Task { workload, config, options, .. } = &task;
        let (limit, budget) = (self.max_loss, self.budget.map(usize::from));
        let tuner = Tuner { workload, config, options, workers, limit, budget };
        let tuning = tuner.tune()?;
        let pictures = tuner.pictures(&tuning)?;
        folder.write(workload, &tuning.config, &pictures, &[])?;
        let summary = Summary {
            title: task.title(),
            module: workload.ptx().module(),
            limit,
            tuning: &tuning,
            folder: &self.out,
            pictures: &pictures,
        };
        print(&summary.text())
    }
}
