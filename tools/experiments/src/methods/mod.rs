//! The searches for a faster form of a workload.
//!
//! Each checks its inputs with the `require_` functions. A caller can use those earlier, to have the
//! user's own names in the message.

pub(crate) mod common;
pub mod herding;
mod modules;
pub mod neural;
pub mod recombination;
mod score;
pub mod tuning;

pub use common::{pictures, require_approximation, require_exact};
pub use modules::{ByModule, by_module};
pub use score::Score;
