//! A program whose file has been read, and whose binary and inputs have been found.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use warpsim_sim::FileError;
use warpsim_sim::ron_file::{Key, RonFile};
use warpsim_workloads::{Outcome, OutputFile, Outputs, PtxFile};

use super::file::ProgramFile;
use super::inputs::Inputs;
use crate::exec::rewrites::{Rewrites, Rewritten, digest};
use crate::exec::usage::Usage;
use crate::exec::{Plan, find};
use crate::failure::Failure;
use crate::files::claims::claim_input;
use crate::files::folder::MAIN_FILE;
use crate::subject::{Residency, Stop};

/// A CUDA program with its inputs and outputs, and perhaps with rewritten kernels.
#[derive(Clone)]
pub struct Program {
    pub(super) source: Arc<Source>,
    /// Which of the source's commands it is.
    pub(super) command: usize,
    pub(super) rewrites: Arc<Rewrites>,
    /// By command: what is known of its runs with these rewrites.
    pub(super) known: Arc<[Known]>,
}

/// What all forms of a program share.
pub(super) struct Source {
    pub file: ProgramFile,
    /// Its own command, and then those to confirm on.
    pub commands: Vec<Command>,
    /// Those of all commands.
    pub inputs: Inputs,
    /// By command: what is known of its runs with its own kernels.
    pub known: Arc<[Known]>,
}

pub(super) struct Command {
    pub words: Vec<String>,
    /// The absolute path of the file that is run.
    pub binary: PathBuf,
    pub inputs: Inputs,
}

/// The first to need a result computes it, and others wait for that.
pub(super) type Once<T> = OnceLock<Result<T, Stop>>;

/// The runs on exact machines that have been made, so that no search repeats them.
#[derive(Default)]
pub(super) struct Known {
    pub surveys: Mutex<BTreeMap<Residency, Arc<Once<Arc<Survey>>>>>,
    /// By config and limit.
    pub baselines: Mutex<BTreeMap<String, Arc<Once<Outcome>>>>,
    /// Whether two runs gave the same outputs.
    pub repeats: Once<()>,
}

/// A run without timing on an exact machine.
pub(super) struct Survey {
    pub outputs: Outputs,
    pub usage: Usage,
    pub launches: u64,
    pub time_in_host: Duration,
    pub has_read_event_times: bool,
    pub end: std::time::SystemTime,
}

pub(super) fn nothing_known(commands: usize) -> Arc<[Known]> {
    (0..commands).map(|_| Known::default()).collect()
}

/// The digest of the PTX in a binary, unless it has none. Two builds of one source agree in that, whereas their
/// bytes may differ.
pub(super) fn binary_digest(binary: &Path) -> Option<String> {
    let texts = warpsim_cuda::embedded_ptx(binary);
    (!texts.is_empty()).then(|| digest(&texts.concat()))
}

impl Program {
    /// Reads a `.ron` file, or a folder that holds `workload.ron`.
    pub fn load(path: &Path) -> Result<Self, Failure> {
        let ((file, ron, rewrites), folder) =
            (read_file(path)?, main_file(path).with_file_name(""));
        let program =
            Self::placed(file, &folder, rewrites, &|place, why| ron.error_at(place, why))?;
        check_binary(
            &program.source.file,
            &program.source.commands[0].binary,
            &path.to_string_lossy(),
        )?;
        Ok(program)
    }

    /// A program that has no file. Its paths are relative to `folder`.
    pub fn new(file: ProgramFile, folder: &Path) -> Result<Self, Failure> {
        Self::placed(file, folder, Rewrites::default(), &|_, why| FileError::new(why))
    }

    fn placed(
        file: ProgramFile,
        folder: &Path,
        rewrites: Rewrites,
        error: &dyn Fn(&[Key], String) -> FileError,
    ) -> Result<Self, Failure> {
        file.check().map_err(|(place, why)| error(&place, why))?;
        let (base, all) =
            (folder.join(&file.folder), || [&file.command].into_iter().chain(&file.confirm));
        let inputs =
            Inputs::find(&base, &file, all()).map_err(|why| error(&[Key::Field("inputs")], why))?;
        let commands = all().enumerate().map(|(index, words)| {
            let place = match index.checked_sub(1) {
                None => vec![Key::Field("command")],
                Some(index) => vec![Key::Field("confirm"), Key::Index(index)],
            };
            let binary = locate(&base, &words[0]).map_err(|why| error(&place, why))?;
            let inputs = Inputs::find(&base, &file, [words].into_iter())
                .map_err(|why| error(&place, why))?;
            claim_input(&binary)?;
            Ok::<_, Failure>(Command { words: words.clone(), binary, inputs })
        });
        let commands = commands.collect::<Result<Vec<_>, _>>()?;
        inputs.files.values().try_for_each(|file| claim_input(file))?;
        let source =
            Arc::new(Source { known: nothing_known(commands.len()), file, commands, inputs });
        let known = if rewrites.modules.is_empty() {
            Arc::clone(&source.known)
        } else {
            nothing_known(source.commands.len())
        };
        Ok(Self { source, command: 0, rewrites: Arc::new(rewrites), known })
    }

    /// The program and its arguments.
    pub fn command(&self) -> &[String] {
        &self.source.commands[self.command].words
    }

    /// The files that it is judged by.
    pub fn outputs(&self) -> &[OutputFile] {
        &self.source.file.outputs
    }

    /// Has `plan` run the kernels that a search left in `folder`, in place of those of `binary`. Returns what
    /// results are to say of them.
    pub fn apply(folder: &Path, binary: &Path, plan: &mut Plan) -> Result<Vec<String>, Failure> {
        let (file, _, rewrites) = read_file(folder)?;
        check_binary(&file, binary, &folder.to_string_lossy())?;
        plan.rewrites = Arc::new(rewrites);
        Ok(plan.rewrites.notes.clone())
    }
}

fn main_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(MAIN_FILE) } else { path.to_owned() }
}

fn read_file(path: &Path) -> Result<(ProgramFile, RonFile, Rewrites), Failure> {
    let path = main_file(path);
    let ron = RonFile::read(&path)?;
    claim_input(&path)?;
    let file = ProgramFile::parse(&ron)?;
    let search = file.search.clone().unwrap_or_default();
    let mut rewrites =
        Rewrites { modules: BTreeMap::new(), notes: search.notes, seen: search.modules };
    for replacement in search.rewritten {
        let ptx = path.with_file_name(&replacement.ptx);
        let module = Arc::new(PtxFile::read(&ptx)?.module().clone());
        claim_input(&ptx)?;
        rewrites
            .modules
            .insert(replacement.module, Rewritten { module, kernels: replacement.kernels });
    }
    Ok((file, ron, rewrites))
}

fn check_binary(file: &ProgramFile, binary: &Path, name: &str) -> Result<(), Failure> {
    let made_for = file.search.as_ref().and_then(|search| search.binary.as_ref());
    if made_for.is_some_and(|made_for| binary_digest(binary).is_some_and(|it| it != *made_for)) {
        return Err(Failure::Input(format!(
            "{name} was made for another binary: the PTX of {} is not that of the `{}` which was searched; \
             search again with this one",
            binary.display(),
            file.command.first().map_or("", String::as_str)
        )));
    }
    Ok(())
}

/// The absolute path of the file that `name` stands for in `base`, once that is known to be fit to run.
fn locate(base: &Path, name: &str) -> Result<PathBuf, String> {
    let beside = base.join(name);
    let path = if name.contains('/') {
        Path::new(".").join(&beside).components().collect()
    } else {
        PathBuf::from(name)
    };
    if name.contains('/') && !beside.is_file() {
        return Err(format!("cannot run {name}: there is no file {}", beside.display()));
    }
    let program =
        find(&OsString::from(path), &[]).map_err(|failure| match failure.to_string() {
            why if !name.contains('/') && beside.is_file() && !why.contains("`./`") => {
                format!("{why}; for the file beside this one, put `./` before it")
            }
            why => why,
        })?;
    std::path::absolute(program.path()).map_err(|error| error.to_string())
}
