//! What the search for networks is given.

use warpsim_sim::{Config, Options};
use warpsim_train::Activation;

use crate::subject::{Code, Subject};
use crate::workers::Workers;

/// What the user has fixed. The search decides the rest.
#[derive(Clone, Default)]
pub struct Controls {
    /// A PTX line of the region.
    pub region: Option<u32>,
    /// The widths of the hidden layers.
    pub topology: Option<Vec<usize>>,
    /// The activation of the hidden layers.
    pub activation: Option<Activation>,
    /// The share of the weights to drop.
    pub prune: Option<f64>,
    /// Whether inputs unlike the samples take the exact code.
    pub fallback: bool,
}

/// The search for networks that replace divergent regions. The machine must be exact.
pub struct NeuralSearch<'a> {
    /// The workload to make faster.
    pub workload: &'a dyn Subject,
    /// The module of it that is searched.
    pub code: &'a Code,
    /// The machine.
    pub config: &'a Config,
    /// How each run is simulated.
    pub options: &'a Options,
    /// The threads that share the runs.
    pub workers: &'a Workers,
    /// The most quality that may be lost, from 0 to 1.
    pub limit: f64,
    /// What the search need not decide.
    pub controls: Controls,
}
