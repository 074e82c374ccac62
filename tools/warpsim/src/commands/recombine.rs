//! `warpsim recombine`.

use std::path::PathBuf;

use warpsim_rewrite::recombine::{Layout, Settings};
use warpsim_sim::Gpu;
use warpsim_workloads::Loaded;

use crate::destination::{print, with_folder};
use crate::failure::Failure;
use crate::options::{MachineOptions, SimulationOptions};
use crate::recombination::recombine;
use crate::report::recombination::summary;
use crate::report::tuning::files;

/// Rewrite the PTX so that threads on the same arm of a branch share warps; outputs stay exact
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim recombine particles --out recombined")]
pub struct Recombine {
    /// A built-in name, a .ron file, or a folder that holds workload.ron
    workload: PathBuf,
    /// The folder for the rewritten workload and its config.ron
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Try only this way of giving warps to arms [default: both]
    #[arg(long, value_enum)]
    layout: Option<LayoutName>,
    /// The standard deviations of an arm's threads for which reserved warps have room
    #[arg(long, value_name = "Z", default_value_t = Settings::default().margin)]
    #[arg(value_parser = parse_margin, allow_negative_numbers = true)]
    margin: f64,
    /// Recombine one branch of each kernel even if that is slower
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LayoutName {
    /// Each arm has warps of its own, some of them redundant
    Reserved,
    /// The arms lie end to end in the block's warps
    Packed,
}

fn parse_margin(text: &str) -> Result<f64, &'static str> {
    let margin = text.parse().ok().filter(|margin| (0.0..=10.0).contains(margin));
    margin.ok_or("expected a number from 0 to 10")
}

impl Recombine {
    pub fn execute(self) -> Result<(), Failure> {
        let (config, options) = (self.machine.load()?, self.simulation.options());
        let workload = Loaded::load(&self.workload)?;
        if config.approximates() {
            return Err(Failure::Input(format!(
                "{} approximates in hardware, and `recombine` needs an exact machine",
                self.machine.describe()
            )));
        }
        workload.prepare(&mut Gpu::new(config.clone())?)?;
        with_folder(&self.out, || workload.check_folder(&self.out))?;

        let workers = self.simulation.start_workers()?;
        let found = recombine(&workload, &config, &options, &workers, self.settings())?;
        let result = found.workload.as_ref().unwrap_or(&workload);
        with_folder(&self.out, || result.write_folder(&self.out, &config, &[]))?;
        let title = format!("{} on {}", self.workload.display(), self.machine.describe());
        print(&format!("{}\n{}", summary(&title, &found), files(&self.out, &[])))
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        (settings.margin, settings.is_forced) = (self.margin, self.force);
        settings.layout = self.layout.map(|name| match name {
            LayoutName::Reserved => Layout::Reserved,
            LayoutName::Packed => Layout::Packed,
        });
        settings
    }
}
