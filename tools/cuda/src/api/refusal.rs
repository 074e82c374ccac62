//! The ways in which a call can fail.

use std::io;

use crate::abi::status::Status;

pub(super) type Answer<T = ()> = Result<T, Refusal>;

#[derive(Debug)]
pub(super) enum Refusal {
    /// A card would refuse it too. Benchmarks seldom look at a status, so the user is told why.
    Invalid(Status, String),
    /// It needs what the simulator lacks.
    Lacking(Status, String),
    /// Earlier work failed, of which the user has been told.
    Earlier(Status),
    /// The status is what the call asks for, and does not become the last error.
    Asked(Status),
    /// The process has to end.
    Stop,
    /// The process has gone.
    Lost(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

impl Status {
    pub(super) fn because(self, why: impl ToString) -> Refusal {
        Refusal::Invalid(self, why.to_string())
    }
}

pub(super) fn ensure(holds: bool, status: Status, why: impl ToString) -> Answer {
    if holds { Ok(()) } else { Err(status.because(why)) }
}

pub(super) fn invalid(why: impl ToString) -> Refusal {
    Status::InvalidValue.because(why)
}

pub(super) fn unsupported(what: &str) -> Refusal {
    Refusal::Lacking(Status::NotSupported, format!("warpsim does not support {what}"))
}
