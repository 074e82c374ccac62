//! Where a workload's files are: on disk, compiled in, or just captured.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpsim_sim::FileError;
use warpsim_sim::ron_file::{RonFile, read_text, unknown_name};

pub(crate) const MAIN_FILE: &str = "workload.ron";

/// A workload that is compiled in.
#[derive(Debug)]
pub struct Builtin {
    /// What [`Loaded::load`](crate::Loaded::load) calls it.
    pub name: &'static str,
    /// One line on what it computes and stresses.
    pub description: &'static str,
    files: &'static [(&'static str, &'static [u8])],
}

/// The built-in workloads, in order of name.
pub static BUILTINS: &[Builtin] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

impl Builtin {
    /// The name and contents of each of its files, the CUDA source included.
    pub fn files(&self) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        self.files.iter().copied()
    }

    fn file(&self, name: &str) -> io::Result<&'static [u8]> {
        let file = self.files().find(|(file, _)| *file == name);
        file.map(|(_, bytes)| bytes).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

/// What the paths in a workload are relative to.
#[derive(Clone, Debug)]
pub(crate) enum Folder {
    Builtin(&'static Builtin),
    Disk(PathBuf),
    Memory(Arc<BTreeMap<String, Vec<u8>>>),
}

impl Folder {
    /// The folder and RON file of a built-in name, or else of a file or folder.
    pub fn find(name: &Path) -> Result<(Self, RonFile), FileError> {
        let text = name.to_string_lossy();
        if let Some(builtin) = BUILTINS.iter().find(|builtin| builtin.name == text) {
            let folder = Self::Builtin(builtin);
            let file = RonFile::new(folder.display(MAIN_FILE), folder.text(MAIN_FILE, u64::MAX)?);
            return Ok((folder, file));
        }
        if !text.contains(['/', '\\', '.']) && !name.exists() {
            let names = BUILTINS.iter().map(|builtin| builtin.name);
            return Err(FileError::new(unknown_name("workload", &text, names)));
        }
        if name.extension().is_some_and(|it| it == "ptx" || it == "cu") && name.is_file() {
            return Err(FileError::new(format!(
                "{text} is not a workload; expected a .ron file that names the PTX, its buffers \
                 and its launches. A compiled CUDA program comes after `--`, as in `warpsim run -- ./app`"
            )));
        }
        let path = main_file(name);
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Ok((Self::Disk(folder), RonFile::read(&path)?))
    }

    /// What messages call the file `name`.
    pub fn display(&self, name: &str) -> String {
        match self {
            Self::Builtin(builtin) => format!("{}/{name}", builtin.name),
            Self::Disk(folder) => folder.join(name).display().to_string(),
            Self::Memory(_) => name.to_owned(),
        }
    }

    pub fn open(&self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Builtin(builtin) => Box::new(builtin.file(name)?),
            Self::Disk(folder) => Box::new(std::fs::File::open(folder.join(name))?),
            Self::Memory(files) => Box::new(&files.get(name).ok_or(io::ErrorKind::NotFound)?[..]),
        })
    }

    pub fn text(&self, name: &str, max_bytes: u64) -> Result<String, FileError> {
        match self {
            Self::Builtin(_) | Self::Memory(_) => {
                self.open(name).and_then(io::read_to_string).map_err(|error| {
                    FileError::new(format!("cannot read {}: {error}", self.display(name)))
                })
            }
            Self::Disk(folder) => read_text(&folder.join(name), max_bytes),
        }
    }
}

pub(crate) fn main_file(name: &Path) -> PathBuf {
    if name.is_dir() { name.join(MAIN_FILE) } else { name.to_owned() }
}
