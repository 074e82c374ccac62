//! `warpsim herd`.

use std::path::PathBuf;

use warpsim_experiments::Failure;
use warpsim_experiments::methods::herding::{HerdingSearch, herder};

use super::improving::{Task, parse_loss};
use crate::options::{MachineOptions, SimulationOptions};
use crate::show::herding::summary;
use crate::show::tuning::files;
use crate::terminal::print;

/// Rewrite the PTX so that warps vote on their branches, as far as a limit on quality allows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim herd polyroots --max-loss 0.05 --out herded")]
pub struct Herd {
    /// A built-in name, a .ron file, or a folder that holds workload.ron
    workload: PathBuf,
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
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
}

impl Herd {
    pub fn execute(self) -> Result<(), Failure> {
        let task = Task::load(&self.workload, &self.out, &self.machine, &self.simulation)?;
        task.require_output()?;
        task.require_exact_machine("herd")?;
        let (workers, folder) = &task.start(&[])?;

        let Task { workload, config, options, .. } = &task;
        let search = HerdingSearch {
            workload,
            herder: &herder(workload, config),
            config,
            options,
            workers,
            limit: self.max_loss,
            budget: None,
            is_plain: self.plain,
        };
        let herding = search.herd()?;
        let pictures = search.pictures(&herding)?;
        folder.write(herding.workload.as_ref().unwrap_or(workload), config, &pictures, &[])?;
        let summary = summary(&task.title(), &search, &herding);
        print(&format!("{summary}\n{}", files(&self.out, &pictures)))
    }
}
