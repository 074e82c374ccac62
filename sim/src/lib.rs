//! A cycle-level GPU simulator that runs PTX.

pub mod approx;
mod barriers;
mod chip;
pub mod config;
mod containers;
mod crew;
mod cycle;
pub mod divergence;
mod energy;
mod error;
mod exec;
mod functional;
mod gpu;
mod host;
mod host_threads;
mod job;
mod lanes;
mod launch;
mod log;
mod memory;
mod occupancy;
mod program;
mod resources;
// Shared with warpsim's own crates; not a stable interface.
#[doc(hidden)]
pub mod ron_file;
mod round;
mod sm;
mod source;
pub mod stats;
mod stuck;
#[cfg(test)]
mod testing;
pub mod texture;
// For the traces crate; not a stable interface.
#[doc(hidden)]
pub mod trace;

pub use config::{Config, ConfigError};
pub use error::{Error, Fault, FaultKind, Warning};
pub use exec::{Buffer, Element, LoadedModule, Memory, VectorPath};
pub use gpu::{Gpu, Options};
pub use host_threads::HostThreads;
pub use job::Progress;
pub use launch::{Arg, Launch};
pub use resources::Resources;
pub use ron_file::FileError;
