//! Why one run gave no result.

use warpsim_sim::{FaultKind, FileError};
use warpsim_workloads::RunError;

use crate::failure::Failure;

/// Why a run gave no result. A search rejects the candidate, unless the host has failed.
#[derive(Clone, Debug)]
pub enum Stop {
    /// It could not start on this machine.
    Refused(String),
    /// It passed a limit on its cycles, its rounds or its time.
    TooSlow(String),
    /// It faulted, crashed or failed its own check.
    Failed(String),
    /// The host failed.
    Host(String),
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Refused(message) => Self::Input(message),
            Stop::TooSlow(message) | Stop::Failed(message) => Self::Program(message),
            Stop::Host(message) => Self::Host(message),
        }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Input(message) => Self::Refused(message),
            Failure::Program(message) => Self::Failed(message),
            other => Self::Host(other.to_string()),
        }
    }
}

impl From<FileError> for Stop {
    fn from(error: FileError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<RunError> for Stop {
    fn from(error: RunError) -> Self {
        let message = error.to_string();
        match error {
            RunError::Input(_) => Self::Refused(message),
            RunError::Fault { fault, .. } if fault.kind == FaultKind::CycleLimit => {
                Self::TooSlow(message)
            }
            // Approximated values can keep a `RepeatUntilClear` loop from ending.
            RunError::LoopLimit(_) => Self::TooSlow(message),
            _ => Self::Failed(message),
        }
    }
}
