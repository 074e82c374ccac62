//! `warpsim check`.

use std::path::{Path, PathBuf};

use warpsim_experiments::files::kind::Kind;
use warpsim_experiments::sweep::{self, Request};
use warpsim_experiments::text::counted;
use warpsim_experiments::{Failure, Subject, Workers};
use warpsim_isa::safety::Safety;
use warpsim_sim::{Config, Gpu, Options};
use warpsim_traces::Trace;
use warpsim_workloads::{Loaded, PtxFile};

use crate::options::MachineOptions;
use crate::show::machine_code::machine_code;
use crate::show::safety::listing;
use crate::subjects::{ConfirmOptions, ProgramOptions};
use crate::terminal::{Terminal, print, warn};

/// Validate a PTX, workload, program, config, sweep or trace, and list what is safe to approximate
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim check kernel.ptx")]
pub struct Check {
    /// A file of any of these kinds, a workload's folder, or a built-in name. The launches of a
    /// workload or a trace must fit the machine. A program is run once without timing, to see what it launches
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    file: Option<PathBuf>,
    /// Print the machine-like code that a PTX file or a workload is timed as under `sm.machine_code`
    #[arg(long, conflicts_with = "command")]
    machine_code: bool,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    machine: MachineOptions,
}

impl Check {
    pub fn execute(self) -> Result<(), Failure> {
        let kind = self.file.as_deref().map(Kind::of).transpose()?;
        match (&self.file, kind) {
            (Some(file), Some(Kind::Ptx)) if self.machine_code => {
                print(&machine_code(PtxFile::read(file)?.module()))
            }
            (Some(file), _) if self.machine_code => {
                print(&machine_code(Loaded::load(file)?.ptx().module()))
            }
            (Some(file), Some(kind)) if kind != Kind::Program => self.check_file(file, kind),
            (file, _) => {
                let config = self.machine.load()?;
                let (name, program) =
                    self.program.load(file.as_slice(), &ConfirmOptions::default())?.remove(0);
                print(&format!("{name}: valid {}", self.launched(&*program, &config)?))
            }
        }
    }

    fn launched(&self, program: &dyn Subject, config: &Config) -> Result<String, Failure> {
        let modules = program.code(config, &Options::default())?;
        let kernels = counted(modules.iter().map(|it| it.shapes.len() as u64).sum(), "kernel");
        let sites = modules.iter().map(|code| listing(&code.module, &code.safety()));
        Ok(format!(
            "program for {}, which launches {kernels}\n{}",
            self.machine.describe(),
            sites.collect::<String>()
        ))
    }

    fn check_file(&self, file: &Path, kind: Kind) -> Result<(), Failure> {
        let mut gpu = Gpu::new(self.machine.load()?)?;
        let verdict = match kind {
            Kind::Ptx => {
                let ptx = PtxFile::read(file)?;
                ptx.check(&mut gpu)?;
                let kernels: Vec<_> =
                    ptx.module().kernels().map(|it| format!("\n  {}", it.name)).collect();
                let count = counted(kernels.len() as u64, "kernel");
                let sites = listing(ptx.module(), &Safety::new(ptx.module()));
                format!("PTX with {count}{}\n{sites}", kernels.concat())
            }
            Kind::Workload | Kind::Program => {
                let loaded = Loaded::load(file)?;
                loaded.prepare(&mut gpu)?;
                let sites = listing(loaded.ptx().module(), &loaded.safety());
                format!("workload for {}\n{sites}", self.machine.describe())
            }
            Kind::Trace => {
                let contents = Trace::open(file)?.check(&mut gpu)?;
                contents.warnings.iter().for_each(warn);
                let launches = counted(contents.launches, "launch");
                format!("trace of {launches} for {}\n", self.machine.describe())
            }
            Kind::Config => {
                Config::load_with(file, self.machine.overrides())?;
                "config\n".to_owned()
            }
            Kind::Sweep => {
                let (file, set) = (file.to_owned(), self.machine.overrides().to_vec());
                let workers = Workers::new(None)?.with_progress(Terminal::with_bars());
                let points = sweep::check(&Request { file, set, ..Request::default() }, &workers)?;
                format!("sweep of {}\n", counted(points as u64, "point"))
            }
        };
        print(&format!("{}: valid {verdict}", file.display()))
    }
}
