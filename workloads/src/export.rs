//! Writes a workload and its machine as a folder that needs no other file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path};

use tempfile::TempDir;
use warpsim_sim::Config;

use crate::folder::{Folder, MAIN_FILE};
use crate::format::{Init, Workload};
use crate::loaded::Loaded;
use crate::outputs::Picture;

const CONFIG_FILE: &str = "config.ron";

impl Loaded {
    /// Finds what would stop [`Loaded::write_folder`], and leaves nothing behind. The workload's own
    /// folder is refused with [`io::ErrorKind::InvalidInput`], since its files would be lost.
    pub fn check_folder(&self, folder: &Path) -> io::Result<()> {
        self.draft(folder).map(drop)
    }

    /// As [`Loaded::check_folder`], for a workload that is yet to be made.
    // For `warpsim exec`; not a stable interface.
    #[doc(hidden)]
    pub fn check_new_folder(folder: &Path) -> io::Result<()> {
        scratch_near(&std::path::absolute(folder)?).map(drop)
    }

    /// Writes `workload.ron`, the PTX, the data, `config.ron` and `pictures` to `folder`.
    ///
    /// Nothing appears until all is written. In a folder that exists, files of these names are
    /// replaced and others are kept.
    pub fn write_folder(
        &self,
        folder: &Path,
        config: &Config,
        pictures: &[Picture],
    ) -> io::Result<()> {
        self.write_folder_with(folder, config, pictures, &[])
    }

    /// [`Loaded::write_folder`] with more files, each a name and its text.
    // For warpsim's rewriters; not a stable interface.
    #[doc(hidden)]
    pub fn write_folder_with(
        &self,
        folder: &Path,
        config: &Config,
        pictures: &[Picture],
        texts: &[(&str, String)],
    ) -> io::Result<()> {
        let scratch = self.draft(folder)?;
        // The scratch folder is private, whereas this one has the usual permissions.
        let draft = scratch.path().join("draft");
        let mut names = Names::default();
        let mut write = |name: &str, mut contents: &mut dyn io::Read| -> io::Result<String> {
            let name = names.claim(name);
            let path = draft.join(&name);
            fs::create_dir_all(path.parent().unwrap_or(&draft))?;
            io::copy(&mut contents, &mut File::create(path)?).map(|_| name)
        };
        write(MAIN_FILE, &mut io::empty())?;
        write(CONFIG_FILE, &mut config.to_ron().as_bytes())?;
        for (name, text) in texts {
            write(name, &mut text.as_bytes())?;
        }
        let mut workload = self.workload().clone();
        workload.ptx = write(&workload.ptx, &mut self.ptx().module().text().as_bytes())?;
        let mut copies = BTreeMap::new();
        for init in workload.inits_mut() {
            let Init::File(name) = init else { continue };
            if !copies.contains_key(name) {
                copies.insert(name.clone(), write(name, &mut self.folder.open(name)?)?);
            }
            *name = copies[name].clone();
        }
        for picture in pictures {
            write(&picture.file_name(), &mut &picture.png[..])?;
        }
        // The original text has the author's comments and layout.
        let is_unchanged = self.file.parse::<Workload>().is_ok_and(|it| it == workload);
        let text = if is_unchanged { self.file.text().to_owned() } else { workload.to_ron() };
        fs::write(draft.join(MAIN_FILE), text)?;
        publish(&draft, folder, &names.in_order)
    }

    /// A temporary folder from which files can be renamed into `folder`.
    fn draft(&self, folder: &Path) -> io::Result<TempDir> {
        let folder = std::path::absolute(folder)?;
        if let (Folder::Disk(own), Ok(real)) = (&self.folder, folder.canonicalize())
            && Path::new(".").join(own).canonicalize()? == real
        {
            let message = "it is the workload's own folder, whose files would be overwritten";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        scratch_near(&folder)
    }
}

fn scratch_near(folder: &Path) -> io::Result<TempDir> {
    let nearest = folder.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(folder);
    if !nearest.is_dir() {
        return Err(io::Error::other(format!("{} is not a folder", nearest.display())));
    }
    tempfile::Builder::new().prefix(".warpsim-").tempdir_in(nearest)
}

/// Moves the files `names` from `draft` to `folder`.
fn publish(draft: &Path, folder: &Path, names: &[String]) -> io::Result<()> {
    let make_parent = |path: &Path| path.parent().map_or(Ok(()), fs::create_dir_all);
    if !folder.exists() {
        make_parent(folder)?;
        return fs::rename(draft, folder);
    }
    if let Some(name) = names.iter().find(|name| folder.join(name).is_dir()) {
        return Err(io::Error::other(format!("its `{name}` is a folder")));
    }
    // `workload.ron` was claimed first and so comes last, once all that it names is there.
    names.iter().rev().try_for_each(|name| {
        make_parent(&folder.join(name))?;
        fs::rename(draft.join(name), folder.join(name))
    })
}

/// The names of the folder's files.
#[derive(Default)]
struct Names {
    in_order: Vec<String>,
    /// In lower case, since some file systems ignore case.
    taken: BTreeSet<String>,
}

impl Names {
    /// `path` if it stays inside the folder and is free, and else a free name like its last part.
    fn claim(&mut self, path: &str) -> String {
        let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
        let mut parts: Vec<_> = parts.collect();
        if !parts.iter().all(|part| matches!(part, Component::Normal(_))) {
            parts.drain(..parts.len() - 1);
        }
        let parts: Vec<_> = parts.iter().map(|part| part.as_os_str().to_string_lossy()).collect();
        let (mut name, mut copy) = (parts.join("/"), 1);
        while !self.taken.insert(name.to_lowercase()) {
            copy += 1;
            name = format!("{copy}-{}", parts.join("/"));
        }
        self.in_order.push(name.clone());
        name
    }
}
