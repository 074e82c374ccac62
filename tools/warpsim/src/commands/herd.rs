//! `warpsim herd`.

use std::path::PathBuf;

use warpsim_experiments::Failure;
use warpsim_experiments::methods::herding::herd;

use super::improving::{Task, TaskOptions, parse_loss};
use crate::show::herding::summary;

/// Rewrite the PTX so that warps vote on their branches, as far as a limit on quality allows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim herd polyroots --max-loss 0.05 --out herded")]
pub struct Herd {
    /// The most quality that may be lost, from 0 to 1; 0.05 is 5%
    #[arg(long, value_name = "X", value_parser = parse_loss, allow_negative_numbers = true)]
    max_loss: f64,
    /// The folder for the rewritten workload, its config.ron and its pictures
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Try only the plain majority of the active lanes
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    task: TaskOptions,
}

impl Herd {
    pub fn execute(self) -> Result<(), Failure> {
        let task = Task::load(&self.task, &self.out)?;
        task.require_output()?;
        task.require_exact_machine("herd")?;
        let (workers, folder) = &task.start(&[])?;

        let (Task { config, options, .. }, limit) = (&task, self.max_loss);
        let found = herd(&*task.workload, (config, options), workers, limit, None, self.plain)?;
        let pictures = task.pictures(&found, &found.searches[0].1.baseline.outputs)?;
        task.finish(folder, &found, (&pictures, &[]), |title, code, it| {
            summary(title, code, config, limit, it)
        })
    }
}
