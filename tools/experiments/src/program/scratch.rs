//! The folder of one run.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A temporary folder that goes even if this process is killed.
pub(super) struct Scratch {
    folder: TempDir,
    /// It removes the folder once its input closes. A signal handler could not, since that takes allocation.
    cleaner: Child,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("warpsim-").tempdir()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"read -r _; rm -rf -- "$0""#]).arg(folder.path());
        // In a group of its own, Ctrl-C does not reach it.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { cleaner: command.spawn()?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.cleaner.wait();
    }
}
