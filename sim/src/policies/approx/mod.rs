//! Approximating units.

pub mod branch_herding;
pub mod data_herding;
pub mod termination;
