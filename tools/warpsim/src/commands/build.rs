//! `warpsim build`, and the hidden command through which it sends nvcc and the linker.

use std::ffi::OsString;
use std::path::PathBuf;

use warpsim_cuda::StartError;
use warpsim_experiments::Failure;

/// Run make, cmake or nvcc so that what it builds runs under `exec`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim build -- make -j4")]
pub struct Build {
    /// The command of the build, and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct BuildTool {
    program: PathBuf,
    #[arg(required = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

impl Build {
    pub fn execute(self) -> Result<(), Failure> {
        Err(failure(warpsim_cuda::start_build(&self.command)))
    }
}

impl BuildTool {
    pub fn execute(self) -> Result<(), Failure> {
        Err(failure(warpsim_cuda::adapt_tool(&self.program, &self.command)))
    }
}

fn failure(error: StartError) -> Failure {
    match error {
        StartError::Program(message) => Failure::Input(message),
        StartError::Host(message) => Failure::Host(message),
    }
}
