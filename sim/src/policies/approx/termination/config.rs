//! The settings of the termination unit.

use crate::base::settings::{Checked, within};
use crate::policy::{Sites, Technique, settings};
use serde::{Deserialize, Serialize};

settings! {
    /// The termination unit.
    pub struct TerminationConfig {
        /// Whether the unit is there.
        enabled: bool = false;
        /// The branches that it acts on.
        sites: Sites = Sites::All;
        /// P, the chance that a minority is chosen. A controller starts from it. 0 terminates
        /// nothing, whatever the target.
        probability: f64 = 0.5, in 0.0..=1.0;
        /// K, the instructions that chosen threads may still run. A controller never exceeds it.
        instructions: u32 = 32, in 0..=1_000_000;
        /// A side with more threads than this is no minority.
        max_lanes: u32 = 16, in 1..=31;
        /// What becomes of a terminated thread.
        action: TerminationAction = TerminationAction::Skip;
        /// What the controller steers P and K toward.
        target: TerminationTarget = TerminationTarget::Fixed;
        /// The warp instructions that an SM issues between two steps of its controller.
        epoch: u32 = 256, in 1..=1_000_000_000;
    }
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

impl TerminationAction {
    /// The technique under which the safety analysis lists the sites for this action.
    pub fn technique(self) -> Technique {
        match self {
            Self::Skip => Technique::Termination,
            Self::Exit => Technique::TerminationByExit,
        }
    }
}

impl TerminationTarget {
    pub(crate) fn validate(self) -> Checked {
        let path = "approx.termination.target";
        match self {
            Self::Fixed => Ok(()),
            Self::SimdEfficiency(share) => within(path, share, 0.0..=1.0),
            Self::Budget(each) => within(path, each, 0.0..=1000.0),
        }
    }
}
