//! Where output goes. A file appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::claims::{claim_output, is_same_file};
use super::drafts;
use crate::failure::Failure;

/// How the name of a file starts until it is whole.
pub const DRAFT_PREFIX: &str = ".warpsim-";

/// A place that was found writable before the work began.
pub enum Destination {
    /// Standard output.
    Stdout,
    /// A pipe or device, which cannot be replaced.
    Stream(PathBuf, File),
    /// A file, by its real path if it exists, so that a link to it stays a link.
    File(PathBuf),
}

impl Destination {
    /// Fails if `path` cannot be written or is another file of this command, and leaves nothing
    /// behind. `-` is standard output.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        claim_output(if path == Path::new("-") { Path::new("/dev/stdout") } else { path })?;
        Self::open_claimed(path)
    }

    /// The same for a file that has been claimed already.
    pub fn open_claimed(path: &Path) -> Result<Self, Failure> {
        Self::probe(path).map_err(|error| Failure::writing(path.display(), &error))
    }

    fn probe(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") || is_same_file(path, Path::new("/dev/stdout")) {
            return Ok(Self::Stdout);
        }
        let path = match OpenOptions::new().append(true).open(path) {
            Ok(file)
                if !file.metadata()?.is_file() || is_same_file(path, Path::new("/dev/stderr")) =>
            {
                return Ok(Self::Stream(path.to_owned(), file));
            }
            Ok(_) => path.canonicalize()?,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if path.to_string_lossy().ends_with('/') => {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            Err(_) => path.to_owned(),
        };
        draft_beside(&path)?;
        Ok(Self::File(path))
    }

    /// Whether it is standard output, by any name.
    pub fn is_stdout(&self) -> bool {
        matches!(self, Self::Stdout)
    }

    /// For output that is written while the work goes on: the file to write, and what to do when it
    /// is whole. `None` for standard output.
    pub fn start_draft(self) -> Result<Option<(File, Draft)>, Failure> {
        Ok(match self {
            Self::Stdout => None,
            Self::Stream(path, file) => Some((file, Draft { path, temporary: None })),
            Self::File(path) => {
                let (file, temporary) =
                    draft_beside(&path).map_err(|it| Failure::writing(path.display(), &it))?;
                Some((file, Draft { path, temporary: Some(temporary) }))
            }
        })
    }

    /// Writes `contents`. If that fails, an existing file is left as it was.
    pub fn write(
        self,
        contents: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let fill = |sink: &mut dyn Write| {
            let mut buffered = BufWriter::with_capacity(1 << 16, sink);
            contents(&mut buffered)?;
            buffered.flush()
        };
        let (name, written) = match self {
            Self::Stdout => ("standard output".into(), fill(&mut io::stdout().lock())),
            Self::Stream(path, mut file) => (path, fill(&mut file)),
            Self::File(path) => {
                let written = draft_beside(&path).and_then(|(mut file, temporary)| {
                    fill(&mut file)?;
                    temporary.rename(&path)
                });
                (path, written)
            }
        };
        written.map_err(|error| Failure::writing(name.display(), &error))
    }
}

/// A file that is being written. It is removed unless it is finished.
pub struct Draft {
    path: PathBuf,
    temporary: Option<Temporary>,
}

impl Draft {
    /// Puts it in its place, if it was `written`.
    pub fn finish(self, written: io::Result<()>) -> Result<(), Failure> {
        let place = |()| self.temporary.map_or(Ok(()), |it| it.rename(&self.path));
        written.and_then(place).map_err(|error| Failure::writing(self.path.display(), &error))
    }
}

/// A file that is removed when this is dropped or the process is interrupted, unless it is renamed.
struct Temporary {
    path: PathBuf,
    is_renamed: bool,
}

impl Temporary {
    fn rename(mut self, path: &Path) -> io::Result<()> {
        fs::rename(&self.path, path).inspect(|()| self.is_renamed = true)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.is_renamed {
            _ = fs::remove_file(&self.path);
        }
        drafts::forget(&self.path);
    }
}

/// Makes a folder for output, unless it is there.
pub fn create_folder(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder).map_err(|error| {
        Failure::Host(format!("cannot create the folder {}: {error}", folder.display()))
    })
}

/// A temporary file that can be renamed to `path`, with the permissions that `path` has or would get.
fn draft_beside(path: &Path) -> io::Result<(File, Temporary)> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let create = |name: &Path| drafts::create(name, || File::create_new(name));
    let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, create)?;
    let (file, draft) = draft.keep()?;
    let temporary = Temporary { path: draft, is_renamed: false };
    if let Ok(existing) = fs::metadata(path) {
        file.set_permissions(existing.permissions())?;
    }
    Ok((file, temporary))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result.json");
        fs::write(&path, "old").unwrap();
        let failure = Destination::open(&path).unwrap().write(|out| {
            out.write_all(&vec![b'x'; 1 << 20])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(matches!(failure, Err(Failure::Host(_))));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
