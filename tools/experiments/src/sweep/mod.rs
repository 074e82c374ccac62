//! Design-space sweeps: many workloads on many machines, in a folder that can be resumed.
//!
//! A *design* takes one value from each axis, and a *point* is a workload on a design. Each point
//! is stored under a key that digests all that its result depends on. So nothing is
//! ever invalidated: what has changed has another key, and is missing.
//!
//! [`Sweep`] runs one, and [`Table`] reads the results of a folder.

// `file` reads the sweep, `space` and `input` load what it names, and `plan` lists the points.
// `runner` or `slurm` simulates those that `folder` lacks, and `results` gathers them into
// `results.csv`. `recorded` reads a folder of another build. `steps` puts these in order.
mod file;
mod folder;
mod input;
mod manifest;
pub mod pareto;
mod plan;
mod record;
mod recorded;
mod request;
mod results;
mod runner;
pub mod slurm;
mod space;
mod steps;
mod survey;
mod table;

pub use manifest::Axis;
pub use record::LOSS;
pub use request::Request;
pub use results::Tally;
pub use steps::{Status, Stored, Summary, Sweep, check, files};
pub use table::{Row, Table};
