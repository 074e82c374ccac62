//! The arguments that say what to run: workloads by name, or a CUDA program after `--`.

use std::path::{Path, PathBuf};

use warpsim_experiments::files::inputs;
#[cfg(target_os = "linux")]
use warpsim_experiments::program::{Program, ProgramFile};
use warpsim_experiments::{Failure, Shared};
use warpsim_report::names::label;
use warpsim_workloads::{DType, OutputFile};

/// A program that has no file.
#[derive(clap::Args)]
#[command(next_help_heading = "A CUDA program, in place of a workload")]
pub struct ProgramOptions {
    /// The program, as `warpsim build` makes it, and its arguments. Each run has a folder of its own,
    /// with copies of the files that the arguments name
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<String>,
    /// A file that it writes, by which its quality is judged; - is its standard output, and a raw array needs
    /// its type, as in depth.bin:F32; repeatable [default: what it copies back from the device]
    #[arg(long, value_name = "FILE[:DTYPE]", requires = "command", value_parser = output)]
    output: Vec<OutputFile>,
    /// A file or folder that it reads, and that no argument names; repeatable
    #[arg(long, value_name = "PATH", requires = "command")]
    input: Vec<String>,
}

/// The inputs on which a search confirms its choice.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "A CUDA program, in place of a workload")]
pub struct ConfirmOptions {
    /// Other arguments, in one word with spaces, on which a choice must hold too; repeatable
    #[arg(long, value_name = "ARGUMENTS", requires = "command", allow_hyphen_values = true)]
    confirm: Vec<String>,
}

fn output(text: &str) -> Result<OutputFile, &'static str> {
    let typed = text.rsplit_once(':').and_then(|(file, dtype)| {
        Some((file, ron::from_str::<DType>(&dtype.to_uppercase()).ok()?))
    });
    Ok(typed.map_or_else(
        || OutputFile::new(text, None),
        |(file, dtype)| OutputFile::new(file, Some(dtype)),
    ))
}

impl ProgramOptions {
    /// The program and its arguments, without their folders.
    pub fn name(&self) -> String {
        let short = |word: &String| if word.contains('/') { label(word) } else { word.clone() };
        Vec::from_iter(self.command.iter().map(short)).join(" ")
    }

    #[cfg(target_os = "linux")]
    pub fn program(&self, confirm: &ConfirmOptions) -> Result<Program, Failure> {
        let mut file = ProgramFile::new(self.command.clone());
        (file.inputs, file.outputs) = (self.input.clone(), self.output.clone());
        let command = |arguments: &String| {
            self.command[..1]
                .iter()
                .cloned()
                .chain(arguments.split_whitespace().map(str::to_owned))
                .collect()
        };
        file.confirm = confirm.confirm.iter().map(command).collect();
        Program::new(file, Path::new(""))
    }

    /// The `workloads` and then the program, each with its name.
    pub fn load(
        &self,
        workloads: &[PathBuf],
        confirm: &ConfirmOptions,
    ) -> Result<Vec<(String, Shared)>, Failure> {
        let named =
            workloads.iter().map(|path| Ok((path.display().to_string(), inputs::subject(path)?)));
        let mut all = named.collect::<Result<Vec<_>, Failure>>()?;
        if self.is_given() {
            #[cfg(target_os = "linux")]
            all.push((self.name(), std::sync::Arc::new(self.program(confirm)?)));
            #[cfg(not(target_os = "linux"))]
            return Err(Failure::Input("CUDA programs run on Linux only".to_owned()));
        }
        Ok(all)
    }

    pub fn is_given(&self) -> bool {
        !self.command.is_empty()
    }
}

/// One workload, or else a program.
#[derive(clap::Args)]
pub struct OneSubject {
    /// A built-in name, a .ron file with a Workload or a Program, or a folder that holds workload.ron
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    pub workload: Option<PathBuf>,
    #[command(flatten)]
    pub program: ProgramOptions,
}

impl OneSubject {
    /// With its name.
    pub fn load(&self, confirm: &ConfirmOptions) -> Result<(String, Shared), Failure> {
        Ok(self.program.load(self.workload.as_slice(), confirm)?.remove(0))
    }
}
