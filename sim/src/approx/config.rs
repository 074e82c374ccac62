//! The `approx` section of a config.

use crate::config::{Config, sections};
use serde::{Deserialize, Serialize};

sections! {
    /// The units that trade exact results for speed.
    pub struct ApproxConfig {
        /// All lanes of a branch follow their majority.
        pub branch_herding: BranchHerdingConfig,
        /// All lanes of a load go to the most popular blocks.
        pub data_herding: DataHerdingConfig,
        /// The minority of a branch is cut short.
        pub termination: TerminationConfig,
        /// The most rounds that a thread makes of a loop which approximation might keep from ending.
        pub loop_cap: u32,
        /// Approximate at unsafe sites too. The program may then fault or hang.
        pub allow_unsafe: bool,
    }

    /// Branch herding.
    pub struct BranchHerdingConfig {
        /// Whether the unit is there.
        pub enabled: bool,
        /// The branches that it acts on.
        pub sites: Sites,
        /// The share of the active lanes that a side needs to take the others along, from 0.5 to 1.
        pub threshold: f64,
    }

    /// Data herding.
    pub struct DataHerdingConfig {
        /// Whether the unit is there.
        pub enabled: bool,
        /// The loads that it acts on.
        pub sites: Sites,
        /// The 128-byte blocks that a load keeps.
        pub blocks: u32,
    }

    /// The termination unit.
    pub struct TerminationConfig {
        /// Whether the unit is there.
        pub enabled: bool,
        /// The branches that it acts on.
        pub sites: Sites,
        /// P, the chance that a minority is chosen. A controller starts from it. 0 terminates
        /// nothing, whatever the target.
        pub probability: f64,
        /// K, the instructions that chosen threads may still run. A controller never exceeds it.
        pub instructions: u32,
        /// A side with more threads than this is no minority.
        pub max_lanes: u32,
        /// What becomes of a terminated thread.
        pub action: TerminationAction,
        /// What the controller steers P and K toward.
        pub target: TerminationTarget,
        /// The warp instructions that an SM issues between two steps of its controller.
        pub epoch: u32,
    }
}

/// Where a unit acts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Sites {
    /// Wherever it may.
    All,
    /// At these PTX lines. One that is no site, or an unsafe one, is refused.
    Only(Vec<u32>),
}

/// What becomes of a terminated thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TerminationAction {
    /// It goes on at the reconvergence point, with the registers that it has.
    Skip,
    /// It exits.
    Exit,
}

/// What the controller of the termination unit aims at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TerminationTarget {
    /// Nothing: P and K stay as they are given.
    Fixed,
    /// At least this SIMD efficiency, with as little termination as that takes.
    SimdEfficiency(f64),
    /// This many terminations for each thread launched, and never more.
    Budget(f64),
}

impl Config {
    /// Whether an approximating unit is enabled, so that outputs may differ from the exact ones.
    pub fn approximates(&self) -> bool {
        let ApproxConfig { branch_herding, data_herding, termination, .. } = &self.approx;
        branch_herding.enabled || data_herding.enabled || termination.enabled
    }
}
