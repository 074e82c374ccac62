//! The files of a sweep folder. Each appears by a rename, so a sweep can be killed at any moment,
//! and any number of hosts can add points at once.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::manifest::Manifest;
use super::record::Record;
use crate::failure::Failure;
use crate::files::destination::{DRAFT_PREFIX, Destination, create_folder};
use crate::files::folder::{claim_file, starts_with};
use crate::files::json::read_json;
use crate::files::key::Key;
use crate::progress::Progress;

const RESULTS_FILE: &str = "results.csv";
const MANIFEST_FILE: &str = "sweep-manifest.json";

pub struct Folder(pub PathBuf);

/// The right to write the manifest and `results.csv`, and to submit jobs. It ends with its process.
pub struct Lock(#[expect(dead_code, reason = "closing it unlocks")] File);

impl Folder {
    pub fn results_path(&self) -> PathBuf {
        self.0.join(RESULTS_FILE)
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.0.join(MANIFEST_FILE)
    }

    pub fn slurm_path(&self) -> PathBuf {
        self.0.join("slurm")
    }

    fn points_path(&self) -> PathBuf {
        self.0.join("points")
    }

    pub fn manifest(&self) -> Result<Option<Manifest>, Failure> {
        Ok(read_json(&self.manifest_path())?.filter(Manifest::is_consistent))
    }

    /// Moves `results.csv` and a copy of the manifest to a new folder, which `report` can read.
    pub fn set_results_aside(&self, _: &Lock) -> Result<PathBuf, Failure> {
        let mut paths = (1..u64::MAX).map(|number| self.0.join(format!("earlier/{number}")));
        let aside = Self(paths.find(|path| !path.exists()).expect("some number is free"));
        create_folder(&aside.0)?;
        let moved = fs::read(self.manifest_path())
            .map_or(Ok(()), |manifest| fs::write(aside.manifest_path(), manifest))
            .and_then(|()| fs::rename(self.results_path(), aside.results_path()));
        moved.map_err(|error| Failure::writing(aside.0.display(), &error))?;
        Ok(aside.0)
    }

    /// The files that hold its results.
    pub fn files(&self) -> Vec<PathBuf> {
        let points = self.listing().into_iter().map(|name| self.points_path().join(name));
        points.chain([self.results_path(), self.manifest_path()]).collect()
    }

    /// Makes the folder if need be, and waits until no other sweep has it. Fails if a sweep would
    /// replace a file that no sweep wrote.
    pub fn lock(&self, progress: &dyn Progress) -> Result<Lock, Failure> {
        let is_sweep = self.manifest_path().exists() || self.points_path().join("lock").exists();
        claim_file(&self.0, RESULTS_FILE, |_| is_sweep)?;
        let is_manifest = |path: &Path| starts_with(path, "{\"format\":");
        claim_file(&self.0, MANIFEST_FILE, |it| is_manifest(it) || self.points_path().is_dir())?;
        create_folder(&self.points_path())?;
        let file = self.lock_file()?;
        if is_taken(&file) {
            progress.note(&format!("waiting for another sweep in {} to end", self.0.display()));
            file.lock().map_err(|error| Failure::writing(self.0.display(), &error))?;
        }
        remove_abandoned_drafts(&self.0);
        remove_abandoned_drafts(&self.points_path());
        Ok(Lock(file))
    }

    pub fn try_lock(&self) -> Result<Option<Lock>, Failure> {
        let file = self.lock_file()?;
        Ok((!is_taken(&file)).then_some(Lock(file)))
    }

    fn lock_file(&self) -> Result<File, Failure> {
        let path = self.points_path().join("lock");
        let file = File::options().create(true).append(true).open(&path);
        file.map_err(|error| Failure::writing(path.display(), &error))
    }

    /// The keys that have a file. A shared file system answers one listing far sooner than a
    /// question about each.
    pub fn listing(&self) -> HashSet<String> {
        let entries = fs::read_dir(self.points_path()).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    pub fn load(&self, key: &Key) -> Option<Record> {
        Record::from_stored(key, &fs::read_to_string(self.points_path().join(key.as_str())).ok()?)
    }

    pub fn save(&self, key: &Key, record: &Record) -> Result<(), Failure> {
        Destination::File(self.points_path().join(key.as_str()))
            .write(|out| out.write_all(record.stored(key).as_bytes()))
    }
}

/// Takes the lock if it is free. Where a file system has no locks the sweep goes on without one,
/// which at worst does work twice.
fn is_taken(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// A process that is killed as it writes leaves its draft. A young one may still have its owner.
fn remove_abandoned_drafts(folder: &Path) {
    const ABANDONED: Duration = Duration::from_secs(600);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) && age() > Some(ABANDONED)
        {
            // One that stays does no harm.
            let _ = fs::remove_file(entry.path());
        }
    }
}
