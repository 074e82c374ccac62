//! What a kernel needs of an SM, as a CUDA runtime has to report it.

use super::device::Gpu;
use super::occupancy::Occupancy;
use crate::base::error::Error;
use crate::base::program::Program;
use crate::exec::launch::Launch;
use crate::exec::{Kernel, LoadedModule};
use std::sync::Arc;

/// The needs of a kernel and of the functions that it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// Statically declared shared memory of a block.
    pub shared_bytes: u32,
    /// Local memory of a thread.
    pub local_bytes: u32,
    /// The registers of a thread, for a launch that gives no count.
    pub estimated_registers: u32,
    /// Whether it needs the buffer of `printf`.
    pub prints: bool,
}

impl Gpu {
    /// Decodes a kernel, if that has not been done, and gives its needs.
    pub fn resources(&self, module: &LoadedModule, kernel: &str) -> Result<Resources, Error> {
        let kernel = self.decode(module, kernel)?;
        let program = self.timed_program(&kernel);
        Ok(Resources {
            shared_bytes: program.shared_bytes,
            local_bytes: program.local_bytes,
            estimated_registers: program.estimated_registers,
            prints: kernel.prints(),
        })
    }

    fn timed_program(&self, kernel: &Kernel) -> Arc<Program> {
        let lowering =
            self.config().sm.machine_code.then(|| kernel.lowering(kernel.program(), &[]));
        Arc::clone(lowering.as_ref().map_or(kernel.program(), |it| &it.program))
    }

    /// How many blocks of a launch an SM holds at a time. If none fits, the error says why.
    pub fn blocks_per_sm(&self, module: &LoadedModule, launch: &Launch) -> Result<u32, Error> {
        let kernel = self.decode(module, &launch.kernel)?;
        Ok(Occupancy::new(self.config(), &self.timed_program(&kernel), launch)?.blocks as u32)
    }
}
