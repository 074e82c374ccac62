//! What `run`, `replay` and `exec` put around their one simulation.

pub mod dump;
pub mod observing;
pub mod options;
#[cfg(target_os = "linux")]
pub mod program;
pub mod progress;
pub mod recording;
pub mod results;
pub mod stopping;
pub mod timeline;
pub mod trace;
pub mod workload;
