//! The first and last steps of `tune`, `herd`, `recombine` and `neuralize`, which each search for a
//! faster form of one workload and write it to a folder.

use std::path::Path;

use warpsim_experiments::files::folder::WorkloadFolder;
use warpsim_experiments::files::inputs;
use warpsim_experiments::methods::{require_exact, require_output};
use warpsim_experiments::{Failure, Workers};
use warpsim_sim::{Config, Gpu, Options};
use warpsim_workloads::Loaded;

use crate::options::{MachineOptions, SimulationOptions};

/// A workload, the machine that it is to be faster on, and the folder for the result.
pub struct Task<'a> {
    pub workload: Loaded,
    pub config: Config,
    pub options: Options,
    name: &'a Path,
    out: &'a Path,
    machine: &'a MachineOptions,
    simulation: &'a SimulationOptions,
}

impl<'a> Task<'a> {
    pub fn load(
        name: &'a Path,
        out: &'a Path,
        machine: &'a MachineOptions,
        simulation: &'a SimulationOptions,
    ) -> Result<Self, Failure> {
        let (config, options) = (machine.load()?, simulation.options());
        Ok(Self {
            workload: inputs::workload(name)?,
            config,
            options,
            name,
            out,
            machine,
            simulation,
        })
    }

    pub fn require_output(&self) -> Result<(), Failure> {
        require_output(self.name.display(), &self.workload)
    }

    pub fn require_exact_machine(&self, command: &str) -> Result<(), Failure> {
        require_exact(self.machine.describe(), &self.config, command)
    }

    /// Finds what would otherwise fail only during or after the search, and starts its threads.
    /// `others` are the files that the command writes beside the workload and its pictures.
    pub fn start(&self, others: &[&str]) -> Result<(Workers, WorkloadFolder), Failure> {
        self.workload.prepare(&mut Gpu::new(self.config.clone())?)?;
        let folder = WorkloadFolder::for_variant(self.out, &self.workload, &self.config, others)?;
        Ok((self.simulation.start_workers()?, folder))
    }

    pub fn title(&self) -> String {
        format!("{} on {}", self.name.display(), self.machine.describe())
    }
}

pub fn parse_loss(text: &str) -> Result<f64, String> {
    let loss = text.parse().ok().filter(|loss| (0.0..=1.0).contains(loss));
    loss.ok_or("expected a share from 0 to 1, such as 0.05 for 5%".to_owned())
}
