//! `warpsim neuralize`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use warpsim_experiments::files::folder::NETWORK_FILES;
use warpsim_experiments::methods::by_module;
use warpsim_experiments::methods::neural::{self, Controls, NeuralSearch, Neuralizing};
use warpsim_experiments::subject::Code;
use warpsim_experiments::{Failure, Subject};
use warpsim_train::Activation;

use super::improving::{Task, TaskOptions, parse_loss};
use crate::show::neural::summary;

/// Replace divergent regions of the PTX by neural networks, as far as a limit on quality allows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim neuralize kinematics --max-loss 0.04 --out neural")]
pub struct Neuralize {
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
    task: TaskOptions,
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
        let task = Task::load(&self.task, &self.out)?;
        task.require_output()?;
        task.require_exact_machine("neuralize")?;
        let (workers, folder) = &task.start(&NETWORK_FILES)?;

        let (Task { config, options, .. }, limit) = (&task, self.max_loss);
        let controls = Controls {
            region: self.region,
            topology: self.topology.map(|it| it.0),
            activation: self.activation,
            prune: self.prune,
            fallback: self.fallback,
        };
        let search = |workload: &dyn Subject, code: &Code| {
            let controls = controls.clone();
            NeuralSearch { workload, code, config, options, workers, limit, controls }.neuralize()
        };
        let found = by_module(&*task.workload, (config, options), search, Neuralizing::workload)?;
        let pictures = task.pictures(&found, &found.searches[0].1.baseline.outputs)?;
        let texts = neural::files::all(&controls, &found.searches);
        task.finish(folder, &found, (&pictures, &texts), |title, _, it| summary(title, limit, it))
    }
}
