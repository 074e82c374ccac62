//! What a sweep runs, and the digest of its contents.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use warpsim_sim::{Config, Gpu};
use warpsim_workloads::{BUILTINS, Loaded};

use super::file::{Entry, Sweep};
use super::key::Key;
use crate::failure::Failure;

pub struct Input {
    pub workload: Loaded,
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
        let workload = Loaded::load(&path).map_err(|error| match error.line() {
            Some(_) => error,
            None => refuse(error.to_string()),
        })?;
        let files: Vec<_> =
            workload.data_files().into_iter().map(|it| (it.clone(), stamp(&it))).collect();
        let mut keys = vec![
            Key::of(workload.workload()),
            Key::of_bytes(workload.ptx().module().text().as_bytes()),
        ];
        for (path, _) in &files {
            keys.push(key_of_file(path).map_err(refuse)?);
        }
        Ok(Self { workload, key: Key::of(keys), files })
    }

    /// Finds what would stop it from starting on this machine.
    pub fn check(&self, config: Config) -> Result<(), Failure> {
        self.workload.prepare(&mut Gpu::new(config)?)?;
        Ok(())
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
