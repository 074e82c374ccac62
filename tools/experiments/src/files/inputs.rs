//! Reads each kind of input, and claims every file that it consists of.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use warpsim_configs::PRESETS;
use warpsim_sim::Config;
use warpsim_sim::ron_file::RonFile;
use warpsim_traces::Trace;
use warpsim_workloads::Loaded;

use super::claims::{Role, claim, claim_input};
use super::kind::Kind;
use crate::failure::Failure;
use crate::subject::Shared;

/// Loads a built-in name, a `.ron` file, or a folder that holds `workload.ron`.
pub fn workload(name: &Path) -> Result<Loaded, Failure> {
    let workload = Loaded::load(name)?;
    claim_workload(name, &workload)?;
    Ok(workload)
}

/// For a `workload` that was loaded from `name`.
pub(crate) fn claim_workload(name: &Path, workload: &Loaded) -> Result<(), Failure> {
    workload.files(name).iter().try_for_each(|file| claim_input(file))
}

/// Loads a workload, a `Program` or a trace.
pub fn subject(name: &Path) -> Result<Shared, Failure> {
    Ok(match Kind::of_subject(name)? {
        Kind::Trace => Arc::new(trace(name)?),
        #[cfg(target_os = "linux")]
        Kind::Program => Arc::new(crate::program::Program::load(name)?),
        #[cfg(not(target_os = "linux"))]
        Kind::Program => return Err(Failure::Input("CUDA programs run on Linux only".to_owned())),
        _ => Arc::new(workload(name)?),
    })
}

/// Opens a recorded trace, or one of Accel-Sim's.
pub fn trace(path: &Path) -> Result<Trace, Failure> {
    let trace = Trace::open(path)?;
    trace.files().iter().try_for_each(|file| claim_input(file))?;
    Ok(trace)
}

/// Loads a preset or a RON file. Each override is `PATH=VALUE`.
pub fn config(name: &Path, overrides: &[String]) -> Result<Config, Failure> {
    let config = Config::load_with(name, overrides)?;
    claim_config(name)?;
    Ok(config)
}

/// For a config that has been loaded, and whose chain of bases therefore has an end.
pub(crate) fn claim_config(name: &Path) -> Result<(), Failure> {
    let first = (!is_preset(name)).then(|| name.to_owned());
    std::iter::successors(first, |file| base_file(file)).try_for_each(|file| claim_input(&file))
}

pub(crate) fn is_preset(name: &Path) -> bool {
    PRESETS.iter().any(|preset| name.as_os_str() == preset.name)
}

fn base_file(config: &Path) -> Option<PathBuf> {
    // A pipe can be read only once.
    let file = config.is_file().then(|| RonFile::read(config))?.ok()?;
    let fields = file.fields(file.text(), "Config").ok()?;
    let (_, base) = fields.into_iter().find(|(name, _)| *name == "base")?;
    let base = file.parse_part(base, |parser| PathBuf::deserialize(parser)).ok()?;
    (!is_preset(&base)).then(|| config.with_file_name(base))
}

/// Claims the files that a program may read: its standard input, and any that an argument names,
/// also within it as in `--in=FILE` or `sh -c "./app <FILE"`.
#[cfg(target_os = "linux")]
pub fn claim_arguments(arguments: &[std::ffi::OsString]) -> Result<(), Failure> {
    use std::os::unix::ffi::OsStrExt;

    // The program may be about to write a file that an argument names.
    let mut missing = arguments.iter().map(Path::new).filter(|path| !path.exists());
    missing.try_for_each(|path| claim(path, Role::Input))?;
    let words = arguments.iter().flat_map(|argument| {
        let whole = argument.as_bytes();
        let value = whole.splitn(2, |&byte| byte == b'=').nth(1);
        let after_letter = whole.strip_prefix(b"-").and_then(|option| option.get(1..));
        let parts = whole.split(|byte| b" \t\n=,:;<>|&()'\"@".contains(byte));
        [whole].into_iter().chain(value).chain(after_letter).chain(parts)
    });
    let files = words.map(|word| Path::new(std::ffi::OsStr::from_bytes(word)));
    files.chain([Path::new("/dev/stdin")]).try_for_each(claim_input)
}
