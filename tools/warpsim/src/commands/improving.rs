//! The first and last steps of `tune`, `herd`, `recombine` and `neuralize`, which each search for a
//! faster form of one workload and write it to a folder.

use std::path::Path;

use warpsim_experiments::files::folder::WorkloadFolder;
use warpsim_experiments::methods::{ByModule, pictures, require_exact};
use warpsim_experiments::subject::Code;
use warpsim_experiments::text::clipped;
use warpsim_experiments::{Failure, Shared, Subject, Workers};
use warpsim_report::names::{demangled, label, machine_label};
use warpsim_sim::{Config, Options};
use warpsim_workloads::{Outputs, Picture};

use crate::options::{MachineOptions, SimulationOptions};
use crate::show::tuning::files;
use crate::subjects::{ConfirmOptions, OneSubject};
use crate::terminal::print;

/// What all four take besides their own options.
#[derive(clap::Args)]
pub struct TaskOptions {
    #[command(flatten)]
    subject: OneSubject,
    #[command(flatten)]
    confirm: ConfirmOptions,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    simulation: SimulationOptions,
}

/// A workload, the machine that it is to be faster on, and the folder for the result.
pub struct Task<'a> {
    pub workload: Shared,
    pub config: Config,
    pub options: Options,
    name: String,
    out: &'a Path,
    given: &'a TaskOptions,
}

impl<'a> Task<'a> {
    pub fn load(given: &'a TaskOptions, out: &'a Path) -> Result<Self, Failure> {
        let (config, options) = (given.machine.load()?, given.simulation.options());
        let (name, workload) = given.subject.load(&given.confirm)?;
        Ok(Self { workload, config, options, name, out, given })
    }

    pub fn machine(&self) -> String {
        self.given.machine.describe()
    }

    pub fn require_output(&self) -> Result<(), Failure> {
        self.workload.require_output(&self.name)
    }

    pub fn require_exact_machine(&self, command: &str) -> Result<(), Failure> {
        require_exact(self.machine(), &self.config, command)
    }

    /// Finds what would otherwise fail only during or after the search, and starts its threads.
    /// `others` are the files that the command writes beside the workload and its pictures.
    pub fn start(&self, others: &[&str]) -> Result<(Workers, WorkloadFolder), Failure> {
        if !self.workload.has_values() {
            self.require_output()?;
        }
        self.workload.check(&self.config)?;
        let folder = WorkloadFolder::for_variant(self.out, &*self.workload, &self.config, others)?;
        Ok((self.given.simulation.start_workers()?, folder))
    }

    pub fn title(&self) -> String {
        format!("{} on {}", label(&self.name), machine_label(&self.machine()))
    }

    /// The pictures of what a rewriter found.
    pub fn pictures<R>(
        &self,
        found: &ByModule<R>,
        exact: &Outputs,
    ) -> Result<Vec<Picture>, Failure> {
        let of = |it: &dyn Subject| pictures(it, &self.config, &self.options, exact);
        found.rewritten.as_deref().map_or(Ok(Vec::new()), of)
    }

    /// Writes what a rewriter `found`, and prints the `summary` of each module under its title.
    pub fn finish<R>(
        &self,
        folder: &WorkloadFolder,
        found: &ByModule<R>,
        (pictures, texts): (&[Picture], &[(&str, String)]),
        summary: impl Fn(&str, &Code, &R) -> String,
    ) -> Result<(), Failure> {
        folder.write(
            found.rewritten.as_deref().unwrap_or(&*self.workload),
            &self.config,
            pictures,
            texts,
        )?;
        let sections = found.searches.iter().enumerate().map(|(index, (code, result))| {
            let kernels = Vec::from_iter(code.shapes.keys().map(|it| demangled(it))).join(", ");
            let title = match (found.searches.len(), index) {
                (1, _) => self.title(),
                (_, 0) => format!("{}, the module of {}", self.title(), clipped(&kernels, 40)),
                _ => format!("With that, the module of {}", clipped(&kernels, 40)),
            };
            summary(&title, code, result) + "\n"
        });
        print(&(sections.collect::<String>() + &files(self.out, pictures)))
    }
}

pub fn parse_loss(text: &str) -> Result<f64, String> {
    let loss = text.parse().ok().filter(|loss| (0.0..=1.0).contains(loss));
    loss.ok_or("expected a share from 0 to 1, such as 0.05 for 5%".to_owned())
}
