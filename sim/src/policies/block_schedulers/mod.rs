//! Block schedulers.

pub mod consecutive;
pub mod round_robin;
