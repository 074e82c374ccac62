//! `warpsim neuralize`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use warpsim_sim::Gpu;
use warpsim_train::Activation;
use warpsim_workloads::Loaded;

use super::tune::{parse_loss, require_output};
use crate::destination::{print, with_folder};
use crate::failure::Failure;
use crate::neural::{self, Controls, Flow};
use crate::options::{MachineOptions, SimulationOptions};
use crate::report::neural::summary;
use crate::report::tuning::files;

/// Replace divergent regions of the PTX by neural networks, as far as a limit on quality allows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim neuralize kinematics --max-loss 0.04 --out neural")]
pub struct Neuralize {
    /// A built-in name, a .ron file, or a folder that holds workload.ron
    workload: PathBuf,
    /// The most quality that may be lost, from 0 to 1; 0.04 is 4%
    #[arg(long, value_name = "X", value_parser = parse_loss, allow_negative_numbers = true)]
    max_loss: f64,
    /// The folder for the rewritten workload, its config.ron, the weights and the CUDA function
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Try only the regions that start at this PTX line, or else those that hold it
    #[arg(long, value_name = "LINE")]
    region: Option<u32>,
    /// The widths of one or two hidden layers, each from 2 to 32, as in 8,4 [default: search]
    #[arg(long, value_name = "N[,N]", value_parser = parse_topology)]
    topology: Option<Topology>,
    /// That of the hidden layers [default: the best of relu, relu2 and clamp]
    #[arg(long, value_name = "NAME", value_parser = activations())]
    activation: Option<Activation>,
    /// Drop this share of the weights [default: as many as the limit allows; with --topology, 0]
    #[arg(long, value_name = "SHARE", value_parser = parse_share, allow_negative_numbers = true)]
    prune: Option<f64>,
    /// Keep the exact code for threads whose inputs lie outside the range of the samples
    #[arg(long)]
    fallback: bool,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
}

#[derive(Clone)]
struct Topology(Vec<usize>);

fn parse_topology(text: &str) -> Result<Topology, &'static str> {
    let width = |it: &str| it.trim().parse().ok().filter(|width| (2..=32).contains(width));
    let widths = text.split(',').map(width).collect::<Option<Vec<_>>>().filter(|it| it.len() <= 2);
    widths.map(Topology).ok_or("expected one or two widths from 2 to 32, as in 8 or 16,8")
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..1.0).contains(share));
    share.ok_or("expected a share from 0 to under 1, as in 0.5")
}

fn activations() -> impl TypedValueParser<Value = Activation> {
    use Activation::*;
    const ALL: [Activation; 4] = [Relu, Relu2, Clamp, Sigmoid];
    let named = |name: String| ALL.into_iter().find(|it| it.name() == name).ok_or("it is unknown");
    PossibleValuesParser::new(ALL.map(Activation::name)).try_map(named)
}

impl Neuralize {
    pub fn execute(self) -> Result<(), Failure> {
        let (config, options) = (self.machine.load()?, self.simulation.options());
        let workload = Loaded::load(&self.workload)?;
        require_output(self.workload.display(), &workload)?;
        if config.approximates() {
            return Err(Failure::Input(format!(
                "{} approximates in hardware, and `neuralize` needs an exact machine",
                self.machine.describe()
            )));
        }
        workload.prepare(&mut Gpu::new(config.clone())?)?;
        with_folder(&self.out, || workload.check_folder(&self.out))?;

        let flow = Flow {
            workload: &workload,
            config: &config,
            options: &options,
            workers: &self.simulation.start_workers()?,
            limit: self.max_loss,
            controls: Controls {
                region: self.region,
                topology: self.topology.map(|it| it.0),
                activation: self.activation,
                prune: self.prune,
                fallback: self.fallback,
            },
        };
        let found = flow.neuralize()?;

        let (result, pictures) = match &found.chosen {
            Some(it) => (&it.workload, it.run.outputs.pictures(&found.baseline.outputs)),
            None => (&workload, Vec::new()),
        };
        let texts = neural::files::all(&flow, &found);
        with_folder(&self.out, || result.write_folder_with(&self.out, &config, &pictures, &texts))?;
        let title = format!("{} on {}", self.workload.display(), self.machine.describe());
        print(&format!(
            "{}\n{}",
            summary(&title, self.max_loss, &found),
            files(&self.out, &pictures)
        ))
    }
}
