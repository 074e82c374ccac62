//! What the commands show of their results: text for the terminal, JSON and CSV.

mod approximation;
pub mod comparison;
pub mod herding;
pub mod json;
mod listing;
pub mod neural;
pub mod notes;
pub mod profile;
pub mod program;
pub mod recombination;
pub mod safety;
pub mod study;
pub mod summary;
pub mod sweep;
pub mod text;
pub mod timeline;
pub mod tuning;

use std::time::Duration;

use warpsim_isa::Module;
use warpsim_sim::Gpu;
use warpsim_traces::Contents;
use warpsim_workloads::{Outcome, Quality};

/// A run that has finished, or was stopped.
pub struct Report<'a> {
    /// The workload and the machine, as the user named them.
    pub workload: &'a str,
    pub machine: &'a str,
    pub seed: u64,
    pub gpu: &'a Gpu,
    /// The text that the lines of a kernel refer to.
    pub module_of: &'a dyn Fn(&str) -> &'a Module,
    pub outcome: &'a Outcome,
    /// Why it did not come to its end.
    pub stopped: Option<&'a str>,
    /// What its workload or its program should be known for, in sentences.
    pub notes: &'a [String],
    /// Against an exact run, if the machine approximates.
    pub quality: Option<&'a Quality>,
    /// If it replayed a trace of Accel-Sim's.
    pub sass: Option<&'a Contents>,
    /// If it ran a CUDA program.
    pub program: Option<&'a program::ProgramRun>,
    /// From reading the inputs to the end of the last launch.
    pub host_time: Duration,
}

impl Report<'_> {
    /// What its lines are written in.
    fn language(&self) -> &'static str {
        if self.sass.is_some() { "SASS" } else { "PTX" }
    }

    fn warp_instructions_per_second(&self) -> f64 {
        self.outcome.total.warp_instructions as f64 / self.host_time.as_secs_f64().max(1e-9)
    }
}
