//! The ways in which an experiment can end early.

use std::fmt::Display;
use std::io;
use std::path::Path;

use warpsim_sim::FileError;
use warpsim_sim::config::InvalidField;
use warpsim_traces::TraceError;
use warpsim_workloads::RunError;

/// Why an experiment ended early. The messages are complete, and meant for the user.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The host failed, as when a file cannot be written.
    #[error("{0}")]
    Host(String),
    /// A workload, config, trace or sweep is wrong.
    #[error("{0}")]
    Input(String),
    /// The simulated program failed: a bad address, a deadlock, a trap or the cycle limit.
    #[error("{0}")]
    Program(String),
    /// An output is a pipe, and its reader has closed it.
    #[error("the reader of the output has closed it")]
    ClosedPipe,
}

impl Failure {
    /// For an error in writing `what`.
    pub fn writing(what: impl Display, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Host(format!("cannot write {what}: {error}")),
        }
    }

    /// For the errors of a workload folder.
    pub fn writing_folder(folder: &Path, error: &io::Error) -> Self {
        let message = format!("cannot write the folder {}: {error}", folder.display());
        if error.kind() == io::ErrorKind::InvalidInput {
            Self::Input(message)
        } else {
            Self::Host(message)
        }
    }

    /// Says which of several runs it was.
    pub fn during(mut self, run: impl Display) -> Self {
        if let Self::Host(message) | Self::Input(message) | Self::Program(message) = &mut self {
            *message = format!("{run}: {message}");
        }
        self
    }

    /// The text for the user. A closed pipe has none.
    pub fn message(&self) -> &str {
        match self {
            Self::Host(message) | Self::Input(message) | Self::Program(message) => message,
            Self::ClosedPipe => "",
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<InvalidField> for Failure {
    fn from(error: InvalidField) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<TraceError> for Failure {
    fn from(error: TraceError) -> Self {
        match error {
            TraceError::Input(message) => Self::Input(message),
            TraceError::Host(message) => Self::Host(message),
            _ => Self::Program(error.to_string()),
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Input(error) => error.into(),
            _ => Self::Program(error.to_string()),
        }
    }
}
