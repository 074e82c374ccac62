//! Design-space sweeps: many workloads on many machines, in a folder that can be resumed.
//!
//! A *design* takes one value from each axis, and a *point* is a workload on a design. Each point
//! is stored under a [`Key`](key::Key) that digests all that its result depends on. So nothing is
//! ever invalidated: what has changed has another key, and is missing.
//!
//! [`mod@file`] reads the sweep, [`space`] and [`input`] load what it names, and [`plan`] lists the
//! points. [`runner`] or [`slurm`] simulates those that [`folder`] lacks, [`results`] gathers them
//! into `results.csv`, and [`table`] reads that back. [`recorded`] is for a folder of another build.

mod file;
pub mod folder;
mod input;
pub mod key;
pub mod manifest;
pub mod pareto;
pub mod plan;
pub mod record;
pub mod recorded;
pub mod results;
pub mod runner;
pub mod slurm;
mod space;
mod survey;
pub mod table;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpsim_sim::ron_file::RonFile;

use crate::destination::warn;
use crate::failure::Failure;
use crate::show::text::counted;
use crate::workers::Workers;

/// The sweep's file, and what the command line adds to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub file: PathBuf,
    pub config: Option<PathBuf>,
    pub set: Vec<String>,
    pub sample: Option<u64>,
    pub seed: u64,
    pub max_cycles: Option<u64>,
}

/// Does all that a sweep does before its first point, and describes it.
pub fn check(path: &Path, set: &[String]) -> Result<String, Failure> {
    let request = Request { file: path.to_owned(), set: set.to_vec(), ..Request::default() };
    let file = RonFile::read(path)?;
    let workers = Workers::new(None, true)?;
    let plan = plan::Plan::whole(&file, &request, &workers)?;
    plan.check(&HashSet::new(), &workers)?.iter().for_each(warn);
    Ok(format!("sweep of {}\n", counted(plan.points.len() as u64, "point")))
}

/// Tells the user something on the way. The sweep goes on if nobody listens.
pub fn note(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{message}");
}
