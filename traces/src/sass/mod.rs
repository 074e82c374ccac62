//! The SASS traces of Accel-Sim.
//!
//! A kernel file is read once, from [`text`] or from [`tracez`]. The distinct instructions of its
//! lines make a program ([`code`]), and the rest goes to a [`spool`], from which [`replay`] serves
//! the warps in the order that the machine wants.

mod active;
mod code;
mod header;
mod kernel;
mod line;
mod list;
mod opcode;
mod replay;
mod spool;
#[cfg(test)]
mod tests;
mod text;
mod tracez;

pub use list::{KernelList, is_named_as_trace};

use std::io;

/// Why a kernel file was not read. Whoever knows the place adds it.
#[derive(Debug)]
enum Refusal {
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
    fn at(self, place: impl std::fmt::Display) -> crate::TraceError {
        match self {
            Self::Input(cause) => crate::TraceError::at(place, cause),
            Self::Spool(error) => crate::TraceError::spooling(error),
        }
    }
}

/// The start of some input, for a message.
fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let rest = if text.len() > SHOWN { "..." } else { "" };
    format!("`{}{rest}`", text[..text.len().min(SHOWN)].escape_ascii())
}
