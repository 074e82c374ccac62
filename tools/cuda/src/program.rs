//! Starts a CUDA program, and serves its processes until it ends.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::thread;

use warpsim_sim::Gpu;

use crate::abi::descriptors;
use crate::abi::wire::DOOR;
use crate::driver::Driver;
use crate::executable::{Executable, locate};
use crate::library::{Library, MAJORS};
use crate::{connection, os};

/// As much as a main thread has, for which the parser's limits on nesting are set.
const STACK_BYTES: usize = 8 << 20;

/// Why a program was not started.
#[derive(Debug)]
pub enum StartError {
    /// It cannot be run.
    Program(String),
    /// The host failed.
    Host(String),
}

/// A program that has been found fit to run.
pub struct Program {
    command: Command,
    executable: Executable,
    name: String,
}

impl Program {
    /// Finds `program` as a shell would, and checks how it was built.
    pub fn new(program: &OsStr, arguments: &[OsString]) -> Result<Self, StartError> {
        let name = program.to_string_lossy().into_owned();
        let refuse = |why| StartError::Program(format!("cannot run {name}: {why}"));
        let path = locate(program).map_err(refuse)?;
        let executable = Executable::read(&path);
        executable.check().map_err(refuse)?;
        let mut command = Command::new(path);
        command.arg0(program).args(arguments);
        Ok(Self { command, executable, name })
    }

    /// The file that is run.
    pub fn path(&self) -> &Path {
        Path::new(self.command.get_program())
    }

    /// What the user should know before it starts.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.executable.driver_users().map(|library| {
            let name = &self.name;
            format!("{name} links {library}, which needs NVIDIA's driver and is not simulated")
        })
    }

    /// Makes the program's standard output our standard error.
    pub fn divert_output(&mut self) {
        self.command.stdout(io::stderr());
    }

    /// Runs it to its end. `attach` gives a GPU and a driver to each process that calls CUDA, on a
    /// thread of its own. A launch that outlasts the program is not waited for.
    pub fn run(
        mut self,
        attach: impl Fn() -> (Gpu, Box<dyn Driver>) + Send + Sync + 'static,
    ) -> Result<ExitStatus, StartError> {
        let host = |error| StartError::Host(format!("cannot set up the CUDA runtime: {error}"));
        let library = Library::new(&self.executable.imports).map_err(StartError::Host)?;
        // Both versions, since a script may start either. A preloaded library stands for any of its
        // name, even if the program has a run path to NVIDIA's.
        let files = MAJORS.iter().map(|&major| os::file_in_memory(&library.image(major)));
        let files = files.collect::<io::Result<Vec<_>>>().map_err(host)?;
        let ours = std::fs::canonicalize("/proc/self").map_err(host)?;
        let mut preload = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        for file in &files {
            preload.push(format!(" {}/fd/{}", ours.display(), file.as_raw_fd()));
        }
        let (door, theirs) = UnixStream::pair().map_err(host)?;
        self.command.env("LD_PRELOAD", preload).env(DOOR, theirs.as_raw_fd().to_string());

        let shared = Arc::new((attach, library.missing));
        let accept = move || {
            while let Ok(Some([socket, arena])) = descriptors::receive(door.as_fd()) {
                let shared = Arc::clone(&shared);
                let serve = move || {
                    let (gpu, driver) = shared.0();
                    connection::serve(socket.into(), arena.into(), gpu, driver, &shared.1);
                };
                // If there is no thread for it, the process finds its socket closed, and says so.
                let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn(serve);
            }
        };
        thread::Builder::new().spawn(accept).map_err(host)?;
        let mut child = os::spawn(&mut self.command, theirs.as_raw_fd())
            .map_err(|error| StartError::Program(format!("cannot run {}: {error}", self.name)))?;
        drop(theirs);
        let status = child.wait().map_err(host);
        os::forget_child();
        status
    }
}
