//! Reads a workload and its PTX.

use std::path::{Path, PathBuf};

use warpsim_sim::FileError;
use warpsim_sim::ron_file::{Key, RonFile, check_format};

use crate::folder::{Folder, main_file};
use crate::format::{FORMAT, Init, Workload};
use crate::plan::{Action, plan};
use crate::ptx::PtxFile;

/// A workload whose file and PTX have been read and found to agree. It can run on any number of
/// GPUs.
#[derive(Debug)]
pub struct Loaded {
    pub(crate) workload: Workload,
    pub(crate) folder: Folder,
    pub(crate) ptx: PtxFile,
    pub(crate) file: RonFile,
    pub(crate) actions: Vec<Action>,
}

impl Loaded {
    /// Reads a built-in workload, or else a `.ron` file or a folder that holds `workload.ron`.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, FileError> {
        let (folder, file) = Folder::find(name_or_path.as_ref())?;
        let workload = parse(&file)?;
        let text = folder.text(&workload.ptx, PtxFile::MAX_BYTES);
        let text = text.map_err(|error| file.error_at(&[Key::Field("ptx")], error.to_string()))?;
        let ptx = PtxFile::parse(folder.display(&workload.ptx), &text)?;
        Self::new(workload, folder, ptx, file)
    }

    /// `workload` must have the shape of what `file` holds, so that errors can point into it.
    pub(crate) fn new(
        workload: Workload,
        folder: Folder,
        ptx: PtxFile,
        file: RonFile,
    ) -> Result<Self, FileError> {
        let actions = plan(&workload, &file, ptx.module())?;
        Ok(Self { workload, folder, ptx, file, actions })
    }

    /// The contents of its file.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// Adds a sentence to [`Workload::notes`], unless it is there already.
    pub fn add_note(&mut self, note: String) {
        if !self.workload.notes.contains(&note) {
            self.workload.notes.push(note);
        }
    }

    /// Its PTX.
    pub fn ptx(&self) -> &PtxFile {
        &self.ptx
    }

    /// The files from which each [`Loaded::prepare`] reads data. A built-in workload has none.
    // For warpsim's sweeps; not a stable interface.
    #[doc(hidden)]
    pub fn data_files(&self) -> Vec<PathBuf> {
        let Folder::Disk(folder) = &self.folder else { return Vec::new() };
        let path = |init: &mut Init| match init {
            Init::File(name) => Some(folder.join(name)),
            _ => None,
        };
        self.workload.clone().inits_mut().filter_map(path).collect()
    }

    /// Every file of the workload that was loaded from `name`. A built-in one has none.
    // For warpsim's guard of its inputs; not a stable interface.
    #[doc(hidden)]
    pub fn files(&self, name: &Path) -> Vec<PathBuf> {
        let Folder::Disk(folder) = &self.folder else { return Vec::new() };
        [vec![main_file(name), folder.join(&self.workload().ptx)], self.data_files()].concat()
    }
}

fn parse(file: &RonFile) -> Result<Workload, FileError> {
    let parsed = file.parse::<Workload>();
    // A newer file is told that it is newer, rather than that some field is unknown.
    let format = parsed.as_ref().map(|workload| workload.format).ok().or_else(|| {
        let fields = file.fields(file.text(), "Workload").ok()?;
        fields.iter().find(|(name, _)| *name == "format")?.1.trim().parse().ok()
    });
    check_format(format.unwrap_or(FORMAT), FORMAT)
        .map_err(|message| file.error_at(&[Key::Field("format")], message))?;
    parsed
}
