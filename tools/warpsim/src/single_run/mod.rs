//! What `run`, `replay` and `exec` put around their one simulation.

pub mod dump;
pub mod observing;
pub mod progress;
pub mod recording;
pub mod results;
pub mod stopping;
pub mod timeline;
