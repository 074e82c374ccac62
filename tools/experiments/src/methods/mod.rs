//! The searches for a faster form of a workload.
//!
//! Each checks its inputs with the `require_` functions. A caller can use those earlier, to have the
//! user's own names in the message.

pub(crate) mod common;
pub mod herding;
pub mod neural;
pub mod recombination;
mod score;
pub mod tuning;

pub use common::{require_approximation, require_exact, require_output};
pub use score::Score;
