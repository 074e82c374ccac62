//! A cycle-level GPU simulator that runs PTX.

mod error;
mod exec;
mod lanes;
mod launch;
mod program;
mod source;

pub use error::{Error, Fault, FaultKind};
pub use exec::{Buffer, Element, Memory};
pub use launch::{Arg, Launch};
