//! Output folders. Warpsim chooses the names in them, so it replaces only files that it wrote itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use warpsim_sim::Config;
use warpsim_workloads::{Loaded, Picture};

use super::claims::{claim_output, place_of};
use super::destination::DRAFT_PREFIX;
use super::drafts;
use super::json::read_json;
use super::key::Key;
use crate::failure::Failure;
use crate::subject::Subject;

pub(crate) const MAIN_FILE: &str = "workload.ron";
/// The machine of a folder.
pub const CONFIG_FILE: &str = "config.ron";
/// The files that `neuralize` adds.
pub const NETWORK_FILES: [&str; 3] = ["network.cu", "weights.json", "candidates.csv"];
/// The file that holds the [`Record`].
const RECORD_FILE: &str = ".warpsim.json";
const FORMAT: u32 = 1;

/// Claims the file `name` of `folder`. One that is there already must be empty, or pass `is_ours`.
pub fn claim_file(
    folder: &Path,
    name: &str,
    is_ours: impl FnOnce(&Path) -> bool,
) -> Result<(), Failure> {
    let path = folder.join(name);
    claim_output(&path)?;
    refuse_if_foreign(&path, is_ours)
}

fn refuse_if_foreign(path: &Path, is_ours: impl FnOnce(&Path) -> bool) -> Result<(), Failure> {
    let real = place_of(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default());
    // A folder in its place is left to fail the writing.
    let has_contents = real.symlink_metadata().is_ok_and(|it| it.len() > 0 && !it.is_dir());
    if has_contents && !is_ours(&real) {
        return Err(Failure::Input(format!(
            "this would overwrite {}, which warpsim did not write, or which was changed since; \
             move it away, or choose another folder",
            path.display()
        )));
    }
    Ok(())
}

/// Whether the file at `path` starts with `start`.
pub fn starts_with(path: &Path, start: &str) -> bool {
    let mut bytes = vec![0; start.len()];
    let read = fs::File::open(path).and_then(|mut it| io::Read::read_exact(&mut it, &mut bytes));
    read.is_ok() && bytes == start.as_bytes()
}

/// Every field of `config`. The last line tells the text from that of version 0.1.0, which is all
/// that marks a folder of that version.
pub fn config_text(config: &Config) -> String {
    config.to_ron() + "// These are all the fields of a machine.\n"
}

/// What warpsim has written to a workload folder.
#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    /// The digest of each file, by its path in the folder.
    files: BTreeMap<String, Key>,
}

impl Record {
    fn read(folder: &Path) -> Result<Self, Failure> {
        let recorded = read_json(&folder.join(RECORD_FILE))?;
        let files = || files_without_record(folder).unwrap_or_default();
        Ok(recorded.unwrap_or_else(|| Self { format: FORMAT, files: files() }))
    }

    fn holds(&self, name: &str, path: &Path) -> bool {
        self.files.get(name).is_some_and(|key| Key::of_file(path).is_ok_and(|it| it == *key))
    }
}

/// Version 0.1.0 kept no record. Its folders have a whole config without a comment, and all their
/// files were written together with that.
fn files_without_record(folder: &Path) -> Option<BTreeMap<String, Key>> {
    const WHOLE_CONFIG_LINES: usize = 100;
    const TOGETHER: Duration = Duration::from_secs(120);
    let config = fs::read_to_string(folder.join(CONFIG_FILE)).ok()?;
    let is_whole = config.starts_with("Config(") && config.lines().count() > WHOLE_CONFIG_LINES;
    (is_whole && !config.contains("//")).then_some(())?;
    let main_file = folder.join(MAIN_FILE);
    let workload = Loaded::load(&main_file).ok()?;
    let mut names =
        BTreeSet::from_iter(Subject::check_folder(&workload, &folder.join("new")).ok()?);
    names.extend(NETWORK_FILES.into_iter().chain([CONFIG_FILE]).map(String::from));
    for file in workload.files(&main_file) {
        names.insert(file.strip_prefix(folder).ok()?.to_str()?.to_owned());
    }
    let time = |name: &str| folder.join(name).metadata().ok()?.modified().ok();
    let written = time(CONFIG_FILE)?;
    let together = written - TOGETHER..written + TOGETHER;
    names.retain(|name| time(name).is_some_and(|time| together.contains(&time)));
    names.into_iter().map(|it| Some((it.clone(), Key::of_file(&folder.join(it)).ok()?))).collect()
}

/// A place for a workload, its machine and their pictures, which was found free before the work began.
pub struct WorkloadFolder {
    path: PathBuf,
    claimed: BTreeSet<String>,
}

impl WorkloadFolder {
    /// For a workload that is yet to be captured.
    #[cfg(target_os = "linux")]
    pub fn for_capture(path: &Path) -> Result<Self, Failure> {
        let folder = Self { path: path.to_owned(), claimed: BTreeSet::new() };
        drafts::uninterrupted(|| folder.scratch().map(drop)).map_err(|it| folder.failure(&it))?;
        folder.claim([MAIN_FILE, CONFIG_FILE, "kernel.ptx"].map(String::from).into())
    }

    /// For some form of `workload`, and for other files of the names `others`.
    pub fn for_variant(
        path: &Path,
        workload: &dyn Subject,
        config: &Config,
        others: &[&str],
    ) -> Result<Self, Failure> {
        let folder = Self { path: path.to_owned(), claimed: BTreeSet::new() };
        let texts: Vec<_> = others.iter().map(|&name| (name, String::new())).collect();
        let names = drafts::uninterrupted(|| {
            let pictures = BTreeSet::from_iter(workload.check_folder(path)?);
            // Only by writing it are the names of its files known.
            if !place_of(path).exists() {
                return Ok(pictures);
            }
            folder.draft(workload, config, &[], &texts).map(|(_, names)| &names | &pictures)
        });
        let names = names.map_err(|error| folder.failure(&error))?;
        folder.claim(names)
    }

    /// The folder, as the user named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn claim(mut self, names: BTreeSet<String>) -> Result<Self, Failure> {
        self.check(&names)?;
        self.claimed = names;
        Ok(self)
    }

    /// Fails if a file of one of these names would be lost.
    fn check(&self, names: &BTreeSet<String>) -> Result<Record, Failure> {
        let record = Record::read(&place_of(&self.path))?;
        for name in names.difference(&self.claimed) {
            claim_output(&self.path.join(name))?;
        }
        for name in names {
            refuse_if_foreign(&self.path.join(name), |path| record.holds(name, path))?;
        }
        Ok(record)
    }

    /// Nothing appears until all is written. `texts` are more files, each a name and its text.
    pub fn write(
        &self,
        workload: &dyn Subject,
        config: &Config,
        pictures: &[Picture],
        texts: &[(&str, String)],
    ) -> Result<(), Failure> {
        drafts::uninterrupted(|| {
            let draft = self.draft(workload, config, pictures, texts);
            let (scratch, names) = draft.map_err(|error| self.failure(&error))?;
            let record = self.check(&names)?;
            self.publish(&draft_in(&scratch), &names, record).map_err(|it| self.failure(&it))
        })
    }

    /// A temporary folder from which files can be renamed into this one.
    fn scratch(&self) -> io::Result<TempDir> {
        let place = place_of(&self.path);
        let nearest = place.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(&place);
        if !nearest.is_dir() {
            return Err(io::Error::other(format!("{} is not a folder", nearest.display())));
        }
        tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(nearest)
    }

    /// Writes the files to a temporary folder, and gives their names.
    fn draft(
        &self,
        workload: &dyn Subject,
        config: &Config,
        pictures: &[Picture],
        texts: &[(&str, String)],
    ) -> io::Result<(TempDir, BTreeSet<String>)> {
        let scratch = self.scratch()?;
        let draft = draft_in(&scratch);
        workload.write(&draft, config, pictures, texts)?;
        fs::write(draft.join(CONFIG_FILE), config_text(config))?;
        Ok((scratch, files_under(&draft, "")?))
    }

    fn publish(
        &self,
        draft: &Path,
        names: &BTreeSet<String>,
        mut record: Record,
    ) -> io::Result<()> {
        for name in names {
            record.files.insert(name.clone(), Key::of_file(&draft.join(name))?);
        }
        fs::write(draft.join(RECORD_FILE), serde_json::to_string_pretty(&record)? + "\n")?;
        let rename = |from: &Path, to: &Path| {
            to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to))
        };
        let folder = place_of(&self.path);
        if !folder.exists() {
            return rename(draft, &folder);
        }
        if let Some(name) = names.iter().find(|name| folder.join(name).is_dir()) {
            return Err(io::Error::other(format!("its `{name}` is a folder")));
        }
        // The workload comes once all that it names is there.
        let others = names.iter().map(String::as_str).filter(|&name| name != MAIN_FILE);
        let mut in_order = others.chain([MAIN_FILE, RECORD_FILE]);
        in_order.try_for_each(|name| rename(&draft.join(name), &folder.join(name)))
    }

    fn failure(&self, error: &io::Error) -> Failure {
        Failure::writing_folder(&self.path, error)
    }
}

/// The scratch folder is private, whereas one within it has the usual permissions.
fn draft_in(scratch: &TempDir) -> PathBuf {
    scratch.path().join("draft")
}

/// The path of each file at any depth of `folder`, after `prefix`.
fn files_under(folder: &Path, prefix: &str) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            names.extend(files_under(&entry.path(), &format!("{name}/"))?);
        } else {
            names.insert(name);
        }
    }
    Ok(names)
}
