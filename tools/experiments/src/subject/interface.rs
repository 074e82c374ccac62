//! What experiments ask of that which they run.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpsim_sim::{Config, Options};
use warpsim_workloads::{Measurement, Outputs, Picture};

use super::code::{Code, Rewrite};
use super::stop::Stop;
use crate::failure::Failure;

const NO_VALUES: &str = "a trace has no values, so it can be neither approximated nor rewritten; use the \
    workload or the program itself";

/// A subject that several runs can hold.
pub type Shared = Arc<dyn Subject>;

/// Anything that runs. The defaults are those of a trace, which has no values.
pub trait Subject: Send + Sync {
    /// Finds what would stop it from starting on this machine, and gives any warnings.
    fn check(&self, config: &Config) -> Result<Vec<String>, Failure>;

    /// Runs it on a new GPU.
    fn measure(&self, config: &Config, options: &Options) -> Result<Measurement, Stop>;

    /// The files that each run reads again.
    fn files(&self) -> Vec<PathBuf>;

    /// All else that its results depend on, as text.
    fn contents(&self) -> String {
        String::new()
    }

    /// A guess at its work, so that the longest runs can start first.
    fn size(&self) -> u64 {
        u64::MAX
    }

    /// A guess at what each run costs the host besides simulation, in warp instructions.
    fn overhead(&self) -> u64 {
        0
    }

    /// What its results should say of how it was made.
    fn notes(&self) -> &[String] {
        &[]
    }

    /// Whether it computes values, as all but a trace do.
    fn has_values(&self) -> bool {
        false
    }

    /// Fails if it is known beforehand to have no output. The user calls it `name`.
    fn require_output(&self, name: &str) -> Result<(), Failure> {
        Err(Failure::Input(format!("{name}: {NO_VALUES}")))
    }

    /// Whether its outputs differ from [`Self::exact_outputs`] even on an exact machine.
    fn is_approximated(&self) -> bool {
        false
    }

    /// The outputs that those of an approximated run are compared with.
    fn exact_outputs(&self, _: &Config, _: &Options) -> Result<Outputs, Stop> {
        Err(Stop::Refused(NO_VALUES.to_owned()))
    }

    /// What a search has to beat: its timed run on an exact machine, with outputs to compare with.
    fn baseline(&self, config: &Config, options: &Options) -> Result<Measurement, Stop> {
        self.measure(&config.exact(), options)
    }

    /// Each module that it launches.
    fn code(&self, _: &Config, _: &Options) -> Result<Vec<Code>, Stop> {
        Err(Stop::Refused(NO_VALUES.to_owned()))
    }

    /// The same with other random inputs, if it has any. Each `draw` from 1 gives different ones.
    fn reseeded(&self, _draw: u64) -> Option<Shared> {
        None
    }

    /// The same with each of the inputs on which its user wants a choice confirmed.
    fn confirmations(&self) -> Vec<Shared> {
        Vec::new()
    }

    /// The same with another form of one of its modules.
    fn rewritten(&self, _: &Code, _: &Rewrite<'_>) -> Result<Shared, Stop> {
        Err(Stop::Refused(NO_VALUES.to_owned()))
    }

    /// Runs it under functional options, with the PTX that `instrument` gives for the address of a buffer of so many
    /// `bytes`. Returns what that has written to the buffer.
    fn sample(
        &self,
        _: &Code,
        _machine: (&Config, &Options),
        _bytes: usize,
        _instrument: &dyn Fn(u64) -> String,
    ) -> Result<Vec<u8>, Stop> {
        Err(Stop::Refused(NO_VALUES.to_owned()))
    }

    /// Finds what would stop it from being written to `folder`, and gives the names of the pictures that it is
    /// known to have.
    fn check_folder(&self, _folder: &Path) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Writes itself and its machine to a new `folder`. `texts` are more files, each a name and its text.
    fn write(
        &self,
        _folder: &Path,
        _: &Config,
        _: &[Picture],
        _texts: &[(&str, String)],
    ) -> io::Result<()> {
        Err(io::Error::other(NO_VALUES))
    }
}

/// What decides how the blocks of a functional run interleave, and so the outputs of a program
/// with races or floating-point atomics.
pub(crate) type Residency = [u32; 7];

pub(crate) fn residency(config: &Config) -> Residency {
    let sm = &config.sm;
    let shared = config.shared_memory.bytes;
    [sm.count, sm.warps, sm.blocks, sm.registers, sm.register_granule, sm.schedulers, shared]
}
