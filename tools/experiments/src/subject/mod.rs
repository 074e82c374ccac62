//! What an experiment runs: a workload, a CUDA program or a trace.

mod code;
mod interface;
mod stop;
mod trace;
mod workload;

pub use code::{Code, Needs, Rewrite};
pub(crate) use interface::{Residency, residency};
pub use interface::{Shared, Subject};
pub use stop::Stop;
