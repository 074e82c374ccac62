//! Writes a program as a folder that runs the same binary, with what a search has made of it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::PoisonError;
use std::{fs, io};

use warpsim_workloads::Picture;

use super::file::{Replacement, Search};
use super::loaded::{Program, binary_digest};
use crate::files::folder::MAIN_FILE;

impl Program {
    pub(super) fn write_folder(
        &self,
        folder: &Path,
        pictures: &[Picture],
        texts: &[(&str, String)],
    ) -> io::Result<()> {
        let (source, working_folder) = (&self.source, self.source.inputs.working_folder());
        source.inputs.copy_to(&folder.join(&working_folder), false)?;
        pictures.iter().try_for_each(|it| fs::write(folder.join(it.file_name()), &it.png))?;
        texts.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        let mut rewritten = Vec::new();
        for (index, (original, it)) in self.rewrites.modules.iter().enumerate() {
            let ptx = if index == 0 {
                "kernel.ptx".to_owned()
            } else {
                format!("kernel-{}.ptx", index + 1)
            };
            fs::write(folder.join(&ptx), it.module.text())?;
            rewritten.push(Replacement {
                module: original.clone(),
                ptx,
                kernels: it.kernels.clone(),
            });
        }
        let mut file = source.file.clone();
        file.folder = working_folder.to_string_lossy().into_owned();
        let (binary, notes) =
            (binary_digest(&source.commands[0].binary), self.rewrites.notes.clone());
        file.search = Some(Search { binary, modules: self.launched_modules(), notes, rewritten });
        fs::write(folder.join(MAIN_FILE), file.to_ron())
    }

    /// The digests of those that its exact runs so far have launched.
    fn launched_modules(&self) -> Vec<String> {
        let surveys = self.source.known[0].surveys.lock().unwrap_or_else(PoisonError::into_inner);
        let surveys = surveys.values().filter_map(|once| once.get()?.as_ref().ok());
        let digests = surveys.flat_map(|survey| survey.usage.code()).map(|code| code.original);
        Vec::from_iter(BTreeSet::from_iter(digests.chain(self.rewrites.seen.clone())))
    }
}
