//! What is known of the arguments of a launch.

use std::sync::Arc;

use crate::{FuncId, Module};

/// The buffers that one launch passes to its kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Binding {
    /// The kernel.
    pub kernel: FuncId,
    /// For each argument, any number that identifies the buffer it points into; `None` for others.
    pub buffers: Vec<Option<u64>>,
}

impl Binding {
    /// A launch of `kernel` with these arguments.
    pub fn new(kernel: FuncId, buffers: Vec<Option<u64>>) -> Self {
        Self { kernel, buffers }
    }
}

/// A module of a program, and the launches of its kernels.
#[derive(Clone, Debug)]
pub struct Launched {
    /// Its PTX.
    pub module: Arc<Module>,
    /// Those that the program makes.
    pub launches: Vec<Binding>,
}
