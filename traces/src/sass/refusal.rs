//! Why a trace cannot be read.

use std::io;

/// Why a kernel file was not read. Whoever knows the place adds it.
#[derive(Debug)]
pub(super) enum Refusal {
    Input(String),
    Spool(io::Error),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self::Input(cause)
    }
}

impl From<&str> for Refusal {
    fn from(cause: &str) -> Self {
        Self::Input(cause.to_owned())
    }
}

impl Refusal {
    pub(super) fn at(self, place: impl std::fmt::Display) -> crate::TraceError {
        match self {
            Self::Input(cause) => crate::TraceError::at(place, cause),
            Self::Spool(error) => crate::TraceError::spooling(error),
        }
    }
}

/// The start of some input, for a message.
pub(super) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let rest = if text.len() > SHOWN { "..." } else { "" };
    format!("`{}{rest}`", text[..text.len().min(SHOWN)].escape_ascii())
}
