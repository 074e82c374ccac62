//! `warpsim herd`.

use std::path::PathBuf;

use warpsim_sim::Gpu;
use warpsim_workloads::Loaded;

use super::tune::{parse_loss, require_output};
use crate::destination::{print, with_folder};
use crate::failure::Failure;
use crate::herding::{Shepherd, herder};
use crate::options::{MachineOptions, SimulationOptions};
use crate::report::herding::summary;
use crate::report::tuning::files;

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
        let (config, options) = (self.machine.load()?, self.simulation.options());
        let workload = Loaded::load(&self.workload)?;
        require_output(self.workload.display(), &workload)?;
        if config.approximates() {
            return Err(Failure::Input(format!(
                "{} approximates in hardware, and `herd` needs an exact machine; use `tune` for \
                 that config",
                self.machine.describe()
            )));
        }
        workload.prepare(&mut Gpu::new(config.clone())?)?;
        with_folder(&self.out, || workload.check_folder(&self.out))?;

        let herder = herder(&workload, &config);
        let shepherd = Shepherd {
            workload: &workload,
            herder: &herder,
            config: &config,
            options: &options,
            workers: &self.simulation.start_workers()?,
            limit: self.max_loss,
            budget: None,
            is_plain: self.plain,
        };
        let herding = shepherd.herd()?;

        let herded = herding
            .confirmation
            .chosen
            .as_ref()
            .map(|(trial, _)| shepherd.rewritten(&workload, &trial.choice));
        let herded = herded.transpose()?;
        let result = herded.as_ref().unwrap_or(&workload);
        let has_image =
            workload.workload().buffers.iter().any(|it| it.output && it.image.is_some());
        let pictures = match herded.as_ref().filter(|_| has_image) {
            Some(herded) => {
                herded.measure(&config, &options)?.outputs.pictures(&herding.baseline.outputs)
            }
            None => Vec::new(),
        };
        with_folder(&self.out, || result.write_folder(&self.out, &config, &pictures))?;
        let title = format!("{} on {}", self.workload.display(), self.machine.describe());
        print(&format!("{}\n{}", summary(&title, &shepherd, &herding), files(&self.out, &pictures)))
    }
}
