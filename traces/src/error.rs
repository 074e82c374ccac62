//! Why a trace was not replayed to its end.

use std::fmt::Display;
use std::path::Path;

use warpsim_sim::{Error, Fault};

use crate::contents::Contents;

/// Why a trace was not recorded, or not replayed to its end.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The trace is missing, cut or corrupt, or does not suit the machine.
    #[error("{0}")]
    Input(String),
    /// The host failed, as when a temporary file cannot be written.
    #[error("{0}")]
    Host(String),
    /// A launch deadlocked, passed the limit of cycles or was interrupted.
    #[error("{fault}\n --> {place}")]
    #[non_exhaustive]
    Fault {
        /// How.
        fault: Box<Fault>,
        /// The file, and the launch in it.
        place: String,
        /// The text of the kernels that have run.
        contents: Box<Contents>,
    },
}

impl TraceError {
    pub(crate) fn at(place: impl Display, cause: impl Display) -> Self {
        Self::Input(format!("{place}: {cause}"))
    }

    pub(crate) fn reading(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot read {}: {cause}", path.display()))
    }

    pub(crate) fn spooling(cause: std::io::Error) -> Self {
        let folder = std::env::temp_dir();
        Self::Host(format!("cannot use a temporary file in {}: {cause}", folder.display()))
    }

    /// What the simulator made of the launch at `place`.
    pub(crate) fn of_launch(place: impl Display, error: Error) -> Self {
        match error {
            Error::Fault(fault) => {
                Self::Fault { fault, place: place.to_string(), contents: Box::default() }
            }
            _ => Self::at(place, error),
        }
    }
}
