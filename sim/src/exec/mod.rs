//! What PTX instructions compute, a warp at a time.

mod memory;

pub use memory::{Buffer, Element, Memory};
