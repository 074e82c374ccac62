//! Approximating hardware: branch herding, data herding and the termination unit.

mod config;

pub use config::{
    ApproxConfig, BranchHerdingConfig, DataHerdingConfig, Sites, TerminationAction,
    TerminationConfig, TerminationTarget,
};
