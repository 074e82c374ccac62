//! What the result of a CUDA program has beyond the statistics of its launches.

use serde::Serialize;
use warpsim_sim::stats::timeline::Timeline;
use warpsim_sim::stats::{Counters, Series};

/// The `program` of the JSON result.
#[derive(Default, Serialize)]
pub struct ProgramRun {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Its exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// That signal.
    pub signal: Option<i32>,
    /// For each of the result's `launches`, its number among all that the program made, from 1.
    pub launch_numbers: Vec<u64>,
    /// The launches that `--time` left out. They are in no other figure.
    pub untimed_launches: u64,
    /// Their counters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untimed: Option<Counters>,
    /// The launches that were refused, or failed midway.
    pub failed_launches: u64,
    /// What `--recombine` did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recombined: Vec<Recombined>,
    /// The first errors.
    pub errors: Vec<String>,
    /// The first warnings.
    pub warnings: Vec<String>,
    /// The failed launches whose counters so far are in the figures.
    #[serde(skip)]
    pub stopped_launches: u64,
    /// Its work over time, if one process launched.
    #[serde(skip)]
    pub series: Option<Series>,
    /// That of its first process to launch, if one was asked for.
    #[serde(skip)]
    pub timeline: Option<Timeline>,
}

/// What recombination made of a kernel, at the launch on which it was tried.
#[derive(Serialize)]
pub struct Recombined {
    /// Its name.
    pub kernel: String,
    /// The block that the program launched it with.
    pub block: [u32; 3],
    /// Whether a rewrite was faster.
    pub rewritten: bool,
    /// Those of that launch as it was.
    pub cycles_before: u64,
    /// Those with the rewrite.
    pub cycles: u64,
}
