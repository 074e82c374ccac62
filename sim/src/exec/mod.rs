//! What PTX instructions compute, a warp at a time.

mod memory;

pub use memory::{Buffer, Element, Memory};
mod placeholder;
pub(crate) use placeholder::{Executor, Invocation};
pub use placeholder::{LoadedModule, VectorPath};
