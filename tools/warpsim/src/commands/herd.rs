//! `warpsim herd`.

use std::path::PathBuf;

use super::improving::{Task, parse_loss};
use crate::destination::print;
use crate::failure::Failure;
use crate::methods::has_image;
use crate::methods::herding::{Shepherd, herder};
use crate::options::{MachineOptions, SimulationOptions};
use crate::show::herding::summary;
use crate::show::tuning::files;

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
        let shepherd = Shepherd {
            workload,
            herder: &herder(workload, config),
            config,
            options,
            workers,
            limit: self.max_loss,
            budget: None,
            is_plain: self.plain,
        };
        let herding = shepherd.herd()?;

        let chosen = herding.confirmation.chosen.as_ref();
        let herded = chosen.map(|(trial, _)| shepherd.rewritten(workload, &trial.choice));
        let mut herded = herded.transpose()?;
        if let Some(herded) = &mut herded {
            herded.add_note("Its PTX is approximated: `warpsim herd` rewrote it.".to_owned());
        }
        let pictures = match herded.as_ref().filter(|_| has_image(workload)) {
            Some(it) => it.measure(config, options)?.outputs.pictures(&herding.baseline.outputs),
            None => Vec::new(),
        };
        folder.write(herded.as_ref().unwrap_or(workload), config, &pictures, &[])?;
        let summary = summary(&task.title(), &shepherd, &herding);
        print(&format!("{summary}\n{}", files(&self.out, &pictures)))
    }
}
