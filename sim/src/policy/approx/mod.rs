//! Approximating units, and the safeguards that the simulator puts around them.

pub mod herder;
mod loop_cap;
pub mod unit;
