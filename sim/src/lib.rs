//! A cycle-level GPU simulator that runs PTX.

mod error;
mod exec;
mod lanes;
mod launch;
mod program;
// Shared with warpsim's own crates; not a stable interface.
#[doc(hidden)]
pub mod ron_file;
mod source;

pub use error::{Error, Fault, FaultKind};
pub use exec::{Buffer, Element, Memory};
pub use launch::{Arg, Launch};
pub use ron_file::FileError;
