//! `warpsim tune`.

use std::path::PathBuf;

use warpsim_experiments::Failure;
use warpsim_experiments::methods::require_approximation;
use warpsim_experiments::methods::tuning::Tuner;

use super::improving::{Task, TaskOptions, parse_loss};
use crate::show::tuning::Summary;
use crate::terminal::print;

/// Find the fastest sites and settings of the approximating units within a limit on quality
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  warpsim tune mandelbrot --config gtx480-branch-herding --max-loss 0.02 --out tuned\n  \
 warpsim tune --config gtx480-termination --max-loss 0.05 --out tuned --output out.pgm -- ./app 512"
)]
pub struct Tune {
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
    task: TaskOptions,
}

impl Tune {
    pub fn execute(self) -> Result<(), Failure> {
        let task = Task::load(&self.task, &self.out)?;
        task.require_output()?;
        require_approximation(task.machine(), &task.config)?;
        let (workers, folder) = &task.start(&[])?;

        let (workload, Task { config, options, .. }) = (&*task.workload, &task);
        let (limit, budget) = (self.max_loss, self.budget.map(usize::from));
        let tuner = Tuner { workload, config, options, workers, limit, budget };
        let tuning = tuner.tune()?;
        let pictures = tuner.pictures(&tuning)?;
        folder.write(workload, &tuning.config, &pictures, &[])?;
        let summary = Summary {
            title: task.title(),

            limit,
            tuning: &tuning,
            folder: &self.out,
            pictures: &pictures,
        };
        print(&summary.text())
    }
}
