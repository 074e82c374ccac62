//! `warpsim check`.

use std::path::{Path, PathBuf};

use warpsim_configs::PRESETS;
use warpsim_experiments::sweep::{self, Request};
use warpsim_experiments::text::counted;
use warpsim_experiments::{Failure, Workers};
use warpsim_isa::safety::Safety;
use warpsim_sim::ron_file::{read_text, unknown_name};
use warpsim_sim::{Config, Gpu};
use warpsim_traces::Trace;
use warpsim_workloads::{BUILTINS, Loaded, PtxFile};

use crate::options::MachineOptions;
use crate::show::safety::listing;
use crate::terminal::{Terminal, print, warn};

/// Validate a PTX, workload, config, sweep or trace without running it, and list what is safe to approximate
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim check kernel.ptx")]
pub struct Check {
    /// A file of any of these kinds, a workload's folder, or a built-in name. The launches of a
    /// workload or a trace must fit the machine
    file: PathBuf,
    #[command(flatten)]
    machine: MachineOptions,
}

#[derive(Debug, PartialEq)]
enum Kind {
    Ptx,
    Workload,
    Config,
    Sweep,
    Trace,
}

impl Check {
    pub fn execute(self) -> Result<(), Failure> {
        let mut gpu = Gpu::new(self.machine.load()?)?;
        let verdict = match kind_of(&self.file)? {
            Kind::Ptx => {
                let ptx = PtxFile::read(&self.file)?;
                ptx.check(&mut gpu)?;
                let kernels: Vec<_> =
                    ptx.module().kernels().map(|it| format!("\n  {}", it.name)).collect();
                let count = counted(kernels.len() as u64, "kernel");
                let sites = listing(ptx.module(), &Safety::new(ptx.module()));
                format!("PTX with {count}{}\n{sites}", kernels.concat())
            }
            Kind::Workload => {
                let loaded = Loaded::load(&self.file)?;
                loaded.prepare(&mut gpu)?;
                let sites = listing(loaded.ptx().module(), &loaded.safety());
                format!("workload for {}\n{sites}", self.machine.describe())
            }
            Kind::Trace => {
                let contents = Trace::open(&self.file)?.check(&mut gpu)?;
                contents.warnings.iter().for_each(warn);
                let launches = counted(contents.launches, "launch");
                format!("trace of {launches} for {}\n", self.machine.describe())
            }
            Kind::Config => {
                Config::load_with(&self.file, self.machine.overrides())?;
                "config\n".to_owned()
            }
            Kind::Sweep => {
                let (file, set) = (self.file.clone(), self.machine.overrides().to_vec());
                let workers = Workers::new(None)?.with_progress(Terminal::with_bars());
                let points = sweep::check(&Request { file, set, ..Request::default() }, &workers)?;
                format!("sweep of {}\n", counted(points as u64, "point"))
            }
        };
        print(&format!("{}: valid {verdict}", self.file.display()))
    }
}

fn kind_of(path: &Path) -> Result<Kind, Failure> {
    let name = path.to_string_lossy();
    let workloads = BUILTINS.iter().map(|builtin| builtin.name);
    let presets = PRESETS.iter().map(|preset| preset.name);
    if presets.clone().any(|preset| preset == name) {
        return Ok(Kind::Config);
    } else if workloads.clone().any(|workload| workload == name) {
        return Ok(Kind::Workload);
    } else if Trace::is_trace(path) {
        return Ok(Kind::Trace);
    } else if path.is_dir() {
        return Ok(Kind::Workload);
    } else if !name.contains(['/', '\\', '.']) && !path.exists() {
        let what = "file, workload or preset";
        return Err(Failure::Input(unknown_name(what, &name, workloads.chain(presets))));
    }
    // A text that starts like none of them is best explained by the parser that its name suggests.
    let by_name = path.extension().is_some_and(|it| it == "ptx").then_some(Kind::Ptx);
    kind_of_text(&read_text(path, PtxFile::MAX_BYTES)?).or(by_name).ok_or_else(|| {
        Failure::Input(format!(
            "{name} is not PTX, a workload or a config, nor a sweep; expected it to start with \
             `.version`, `Workload(`, `Config(` or `Sweep(`"
        ))
    })
}

fn kind_of_text(text: &str) -> Option<Kind> {
    // PTX has the comments of RON, which a new parser skips.
    let code = ron::Deserializer::from_str(text).ok()?.remainder();
    if code.starts_with('.') {
        Some(Kind::Ptx)
    } else if code.starts_with("Sweep") || (code.starts_with('(') && code.contains("workloads:")) {
        Some(Kind::Sweep)
    } else if code.starts_with("Workload") || (code.starts_with('(') && code.contains("ptx:")) {
        Some(Kind::Workload)
    } else {
        (code.starts_with("Config") || code.starts_with('(')).then_some(Kind::Config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_token_tells_the_kind() {
        assert_eq!(kind_of_text("// Workload(\r\n/* a */ .version 8.1"), Some(Kind::Ptx));
        assert_eq!(kind_of_text("// .version\nWorkload(pxt: 1)"), Some(Kind::Workload));
        assert_eq!(kind_of_text("#![enable(implicit_some)] (ptx: \"a\")"), Some(Kind::Workload));
        assert_eq!(kind_of_text("(sm: (count: 8))"), Some(Kind::Config));
        assert_eq!(kind_of_text("{\"sm\": 8}"), None);
    }
}
