//! All that is shown of one run.

use std::time::Duration;

use serde::Serialize;
use warpsim_experiments::observers::Breakdown;
use warpsim_isa::Module;
use warpsim_sim::Gpu;
use warpsim_sim::stats::{Counters, Series};
use warpsim_traces::Contents;
use warpsim_workloads::{Outcome, Quality};

/// The `program` of the JSON result.
#[derive(Default, Serialize)]
pub struct ProgramRun {
    /// One of these says how it ended.
    pub status: Option<i32>,
    pub signal: Option<i32>,
    /// For each of the result's `launches`, its number among all that the program made, from 1.
    pub launch_numbers: Vec<u64>,
    /// The launches that `--time` left out. They are in no other figure.
    pub untimed_launches: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untimed: Option<Counters>,
    pub failed_launches: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recombined: Vec<Recombined>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The failed launches whose counters so far are in the figures.
    #[serde(skip)]
    pub stopped_launches: u64,
    #[serde(skip)]
    pub series: Option<Series>,
}

/// What recombination made of a kernel, at the launch on which it was tried.
#[derive(Serialize)]
pub struct Recombined {
    pub kernel: String,
    pub block: [u32; 3],
    pub rewritten: bool,
    pub cycles_before: u64,
    pub cycles: u64,
}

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
    pub program: Option<&'a ProgramRun>,
    /// If `--breakdown` asked for it.
    pub breakdown: Option<&'a Breakdown>,
    /// From reading the inputs to the end of the last launch.
    pub host_time: Duration,
}

impl Report<'_> {
    /// What its lines are written in.
    pub(super) fn language(&self) -> &'static str {
        if self.sass.is_some() { "SASS" } else { "PTX" }
    }

    pub(super) fn warp_instructions_per_second(&self) -> f64 {
        self.outcome.total.warp_instructions as f64 / self.host_time.as_secs_f64().max(1e-9)
    }
}
