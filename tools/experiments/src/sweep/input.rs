//! What a sweep runs, and the digest of its contents.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use warpsim_sim::{Config, FileError, Gpu};
use warpsim_traces::Trace;
use warpsim_workloads::{BUILTINS, Loaded};

use super::file::{Entry, Sweep};
use crate::failure::Failure;
use crate::files::inputs;
use crate::files::key::Key;

pub struct Input {
    pub source: Source,
    pub key: Key,
    /// The files that each point reads again, as they were when the key was made.
    files: Vec<(PathBuf, Option<Stamp>)>,
}

pub enum Source {
    Workload(Box<Loaded>),
    Trace(Trace),
}

/// The size of a file, and when it was last written.
type Stamp = (u64, SystemTime);

impl Input {
    pub fn load(sweep: &Sweep<'_>, entry: &Entry<'_>, sweep_path: &Path) -> Result<Self, Failure> {
        let refuse = |message: String| sweep.file.error(entry.ron, message);
        let mut built_in = BUILTINS.iter().map(|it| it.name);
        let path = entry.locate(sweep_path, "workload", built_in.clone()).map_err(refuse)?;
        let (source, key, files) = if built_in.all(|it| it != entry.label) && Trace::is_trace(&path)
        {
            let trace = inputs::trace(&path)?;
            let files = trace.files();
            // The cause of a failure names the trace.
            (Source::Trace(trace), Key::of(&entry.label), files)
        } else {
            let placed = |error: FileError| match error.line() {
                Some(_) => error,
                None => refuse(error.to_string()),
            };
            let loaded = Loaded::load(&path).map_err(placed)?;
            inputs::claim_workload(&path, &loaded)?;
            let ptx = Key::of_bytes(loaded.ptx().module().text().as_bytes());
            let (key, files) = (Key::of((loaded.workload(), ptx)), loaded.data_files());
            (Source::Workload(Box::new(loaded)), key, files)
        };
        let files: Vec<_> = files.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        let contents = files.iter().map(|(path, _)| key_of_file(path).map_err(refuse));
        let key = Key::of((key, contents.collect::<Result<Vec<_>, _>>()?));
        Ok(Self { source, key, files })
    }

    /// What a workload says of how it was made.
    pub fn notes(&self) -> &[String] {
        match &self.source {
            Source::Workload(loaded) => &loaded.workload().notes,
            Source::Trace(_) => &[],
        }
    }

    /// Finds what would stop it from starting on this machine. Returns a trace's warnings.
    pub fn check(&self, config: &Config) -> Result<Vec<String>, Failure> {
        let mut gpu = Gpu::new(config.clone())?;
        match &self.source {
            Source::Workload(loaded) => Ok(loaded.prepare(&mut gpu).map(|_| Vec::new())?),
            Source::Trace(trace) => Ok(trace.check(&mut gpu)?.warnings),
        }
    }

    /// Fails if a result that was made now might not be that of the key.
    pub fn ensure_unchanged(&self) -> Result<(), Failure> {
        match self.files.iter().find(|(path, before)| stamp(path) != *before) {
            None => Ok(()),
            Some((path, _)) => Err(Failure::Host(format!(
                "{} changed while the sweep ran; run the command again",
                path.display()
            ))),
        }
    }
}

fn key_of_file(path: &Path) -> Result<Key, String> {
    // A pipe could be read only once, and a device may never end.
    let key = path.metadata().and_then(|metadata| match metadata.is_file() {
        true => Key::of_file(path),
        false => Err(std::io::Error::other("it is not a plain file")),
    });
    key.map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
