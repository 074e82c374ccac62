//! What `exec` reports beyond the statistics of the launches.

use std::io::{self, Write};

use serde::Serialize;
use warpsim_sim::stats::{Counters, Series};

use super::Report;
use super::text::{clipped, counted};
use crate::signals;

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

pub fn write(out: &mut dyn Write, report: &Report<'_>, run: &ProgramRun) -> io::Result<()> {
    if let Some(untimed) = &run.untimed {
        let launches = counted(run.untimed_launches, "launch");
        let work = counted(untimed.warp_instructions, "warp instruction");
        writeln!(out, "Not timed, and in none of these figures: {launches}, {work}")?;
    }
    for it in &run.recombined {
        let (kernel, speedup) =
            (clipped(&it.kernel, 50), it.cycles_before as f64 / it.cycles as f64);
        match it.rewritten {
            true => writeln!(out, "Recombined {kernel}: {speedup:.2}x on its first launch")?,
            false => writeln!(out, "Left {kernel} as it is: recombination does not help")?,
        }
    }
    let ending = match (run.status, run.signal) {
        (_, Some(signal)) => format!("was ended by {}", signals::name(signal)),
        (status, _) => format!("exited with status {}", status.unwrap_or(0)),
    };
    let finished = report.outcome.launch_count + run.untimed_launches - run.stopped_launches;
    let finished = counted(finished, "launch");
    let failed = match run.failed_launches {
        0 => String::new(),
        count => format!(", and {count} that failed"),
    };
    writeln!(out, "{} {ending} after {finished}{failed}", report.workload)
}
