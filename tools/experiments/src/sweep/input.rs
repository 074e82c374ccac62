//! What a sweep runs, and the digest of its contents.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use warpsim_sim::FileError;
use warpsim_workloads::{BUILTINS, Loaded};

use super::file::{Entry, Sweep};
use crate::failure::Failure;
use crate::files::inputs;
use crate::files::key::Key;
use crate::files::kind::Kind;
use crate::subject::Shared;

pub struct Input {
    pub subject: Shared,
    pub key: Key,
    /// The files that each point reads again, as they were when the key was made.
    files: Vec<(PathBuf, Option<Stamp>)>,
}

/// The size of a file, and when it was last written.
type Stamp = (u64, SystemTime);

impl Input {
    pub fn load(sweep: &Sweep<'_>, entry: &Entry<'_>, sweep_path: &Path) -> Result<Self, Failure> {
        let refuse = |message: String| sweep.file.error(entry.ron, message);
        let built_in = BUILTINS.iter().map(|it| it.name);
        let path = entry.locate(sweep_path, "workload", built_in).map_err(refuse)?;
        let kind = Kind::of_subject(&path).map_err(|failure| refuse(failure.to_string()))?;
        let subject: Shared = if kind == Kind::Workload {
            let placed = |error: FileError| match error.line() {
                Some(_) => error,
                None => refuse(error.to_string()),
            };
            let loaded = Loaded::load(&path).map_err(placed)?;
            inputs::claim_workload(&path, &loaded)?;
            Arc::new(loaded)
        } else {
            inputs::subject(&path)?
        };
        // The cause of a failure names the trace.
        let label = (kind == Kind::Trace).then_some(&entry.label);
        let (key, files) =
            (Key::of((label, Key::of_bytes(subject.contents().as_bytes()))), subject.files());
        let files: Vec<_> = files.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        let contents = files.iter().map(|(path, _)| key_of_file(path).map_err(refuse));
        let key = Key::of((key, contents.collect::<Result<Vec<_>, _>>()?));
        Ok(Self { subject, key, files })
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
