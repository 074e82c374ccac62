//! What each CUDA call means, as a method of [`Context`] that takes and returns values. Pointers to
//! results and the layout of C structs are in `cudart/`.
//!
//! Work is done at once, in the order in which it is issued. That is a valid order for any streams
//! and events. What a program can see of a kernel's end, its output and its failure, is held back
//! until a card would show it.

mod arrays;
mod context;
mod copies;
mod device;
mod host_memory;
mod kernels;
mod launch;
mod managed;
mod memory;
mod modules;
mod streams;
mod targets;
mod textures;

pub use context::Context;
pub use copies::CopyEnd;
pub use kernels::KernelAttributes;
pub use managed::Location;
pub use memory::PointerKind;
pub use textures::{Resource, Sampling};
