//! The ways in which a command can end early, and the exit status of each.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use warpsim_sim::FileError;
use warpsim_sim::config::InvalidField;
use warpsim_traces::TraceError;
use warpsim_workloads::RunError;

#[derive(Debug)]
pub enum Failure {
    Host(String),
    Input(String),
    Program(String),
    /// The program of `exec` ended with this status, and has spoken for itself.
    Status(u8),
    /// Whoever read our output has seen enough.
    ClosedPipe,
}

impl Failure {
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

    pub fn message(&self) -> &str {
        match self {
            Self::Host(message) | Self::Input(message) | Self::Program(message) => message,
            _ => "",
        }
    }

    pub fn report(self) -> ExitCode {
        let (status, message) = match self {
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::Status(status) => return ExitCode::from(status),
            Self::Host(message) => (1, message),
            Self::Input(message) => (2, message),
            Self::Program(message) => (3, message),
        };
        // If even this cannot be written, the status is all that is left to give.
        let _ = writeln!(io::stderr(), "error: {message}");
        ExitCode::from(status)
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
