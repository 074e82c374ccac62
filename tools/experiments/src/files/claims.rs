//! Keeps a process from replacing what it reads, and from writing one file twice.
//!
//! Inputs and outputs are claimed as they are opened. Files are compared by identity, so no path or
//! link gets round the check. It is off until [`enforce`] is called, since a program that runs
//! several experiments may well write a file in one and read it in the next.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::failure::Failure;

/// The files of this process, each with the path by which it was first named.
static CLAIMS: OnceLock<Mutex<BTreeMap<Identity, (Role, PathBuf)>>> = OnceLock::new();

/// Checks all claims from now on, for as long as the process lives.
pub fn enforce() {
    CLAIMS.get_or_init(Mutex::default);
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Input,
    Output,
}

/// What is the same for every name of a file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    /// Its device and inode.
    #[cfg(unix)]
    Number(u64, u64),
    /// Its path without links, for a file that is yet to be made.
    Place(PathBuf),
}

/// Notes that the command reads `path`. A pipe or a terminal cannot be overwritten, and is let pass.
pub fn claim_input(path: &Path) -> Result<(), Failure> {
    if path.is_file() { claim(path, Role::Input) } else { Ok(()) }
}

/// Fails if the command reads `path`, or writes something else to it.
pub fn claim_output(path: &Path) -> Result<(), Failure> {
    if is_same_file(path, Path::new("/dev/null")) { Ok(()) } else { claim(path, Role::Output) }
}

pub(super) fn claim(path: &Path, role: Role) -> Result<(), Failure> {
    let Some(claims) = CLAIMS.get() else { return Ok(()) };
    let mut claims = claims.lock().unwrap_or_else(PoisonError::into_inner);
    let identity = identity(path);
    let Some((earlier_role, earlier)) = claims.get(&identity) else {
        claims.insert(identity, (role, path.to_owned()));
        return Ok(());
    };
    let (earlier, path) = (earlier.display(), path.display());
    let (output, input) = match (earlier_role, role) {
        (Role::Input, Role::Input) => return Ok(()),
        (Role::Input, Role::Output) => (path, earlier),
        (Role::Output, Role::Input) => (earlier, path),
        (Role::Output, Role::Output) => {
            return Err(Failure::Input(format!(
                "two outputs, {earlier} and {path}, go to the same place; each needs a file of its own"
            )));
        }
    };
    Err(Failure::Input(format!(
        "writing {output} would overwrite {input}, which is an input of this command; choose \
         another place for the output"
    )))
}

pub(super) fn is_same_file(first: &Path, second: &Path) -> bool {
    first.exists() && identity(first) == identity(second)
}

fn identity(path: &Path) -> Identity {
    // A folder that is yet to be made may be left again, as in `new/../old`.
    let place = if path.exists() { path.to_owned() } else { place_of(path) };
    #[cfg(unix)]
    if let Ok(file) = fs::metadata(&place) {
        use std::os::unix::fs::MetadataExt;
        return Identity::Number(file.dev(), file.ino());
    }
    Identity::Place(place_of(&place))
}

/// Where `path` leads once its missing folders have been made.
pub(super) fn place_of(path: &Path) -> PathBuf {
    let mut place = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            place.pop();
        } else {
            place.push(part);
        }
        place = fs::canonicalize(&place).unwrap_or(place);
    }
    place
}
