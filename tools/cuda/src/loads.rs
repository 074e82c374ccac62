//! Looks at each file that a process of the program loads, as `runtime/loads.rs` names them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

pub(crate) struct Loads {
    /// Processes open it through `/proc`, so it works for those that inherit no descriptors.
    pub pipe: PipeWriter,
    reader: JoinHandle<BTreeSet<PathBuf>>,
}

impl Loads {
    /// Calls `inspect` once for each file, on a thread of its own.
    pub fn watch(inspect: impl Fn(&Path) + Send + 'static) -> io::Result<Self> {
        let (paths, pipe) = io::pipe()?;
        let reader = thread::Builder::new().spawn(move || {
            let paths = BufReader::new(paths).split(0).map_while(Result::ok);
            let mut seen = BTreeSet::new();
            for path in paths.take_while(|path| !path.is_empty()) {
                let path = PathBuf::from(OsString::from_vec(path));
                if seen.insert(path.clone()) {
                    inspect(&path);
                }
            }
            seen.retain(|path| path.is_absolute());
            seen
        })?;
        Ok(Self { pipe, reader })
    }

    /// All that has been loaded so far, once it is inspected.
    pub fn finish(mut self) -> BTreeSet<PathBuf> {
        self.pipe.write_all(&[0]).ok().and_then(|()| self.reader.join().ok()).unwrap_or_default()
    }
}
