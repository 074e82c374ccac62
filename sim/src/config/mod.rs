//! The description of a machine.

mod load;
mod machine;
mod merge;
mod validate;

pub use crate::divergence::Mechanism;
pub use crate::memory::{DramPolicy, Replacement};
pub use crate::sm::SchedulerPolicy;
pub use load::ConfigError;
pub use machine::*;
pub use validate::InvalidField;
