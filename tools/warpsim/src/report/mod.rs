//! The forms in which a run is shown.

mod approximation;
pub mod comparison;
pub mod herding;
pub mod json;
mod listing;
pub mod profile;
pub mod recombination;
pub mod safety;
pub mod summary;
pub mod sweep;
pub mod text;
pub mod timeline;
pub mod tuning;

use std::time::Duration;

use warpsim_isa::Module;
use warpsim_sim::Gpu;
use warpsim_workloads::{Outcome, Quality};

/// A finished run.
pub struct Report<'a> {
    /// The workload and the machine, as the user named them.
    pub workload: &'a str,
    pub machine: &'a str,
    pub seed: u64,
    pub gpu: &'a Gpu,
    pub module: &'a Module,
    pub outcome: &'a Outcome,
    /// Against an exact run, if the machine approximates.
    pub quality: Option<&'a Quality>,
    /// From reading the inputs to the end of the last launch.
    pub host_time: Duration,
}

impl Report<'_> {
    fn warp_instructions_per_second(&self) -> f64 {
        self.outcome.total.warp_instructions as f64 / self.host_time.as_secs_f64().max(1e-9)
    }
}
