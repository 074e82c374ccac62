//! Removes half-written files when a signal, or a lack of memory, ends the process.
//!
//! The handlers are set when the first file is begun, so a run that writes none pays nothing.
#![allow(unsafe_code, reason = "calls that are safe in a signal handler")]

use std::ffi::CString;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering, fence};
use std::sync::{Mutex, PoisonError};

use crate::signals;

/// The temporary files that exist. The process does not end while this is locked.
static DRAFTS: Mutex<Vec<CString>> = Mutex::new(Vec::new());
/// The signal that is to end the process, once one has come.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Runs `work`, which must be short, to its end even if Ctrl-C comes meanwhile.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    with_drafts(|_| work())
}

/// Makes the file `path` with `create`. It is removed at an early end, unless [`forget`] came first.
pub fn create<T>(path: &Path, create: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let name = CString::new(path.as_os_str().as_encoded_bytes())?;
    with_drafts(|drafts| create().inspect(|_| drafts.push(name)))
}

/// For a file that has been renamed or removed.
pub fn forget(path: &Path) {
    with_drafts(|drafts| drafts.retain(|it| it.as_bytes() != path.as_os_str().as_encoded_bytes()));
}

fn with_drafts<T>(work: impl FnOnce(&mut Vec<CString>) -> T) -> T {
    signals::catch();
    let result = work(&mut DRAFTS.lock().unwrap_or_else(PoisonError::into_inner));
    end_if_asked();
    result
}

/// Ends the process by this signal, as soon as no file is being put in place.
pub fn end_by(signal: i32) {
    PENDING.store(signal, Ordering::Relaxed);
    end_if_asked();
}

/// Whoever holds the lock comes here after it, so a signal that finds it taken is not lost.
fn end_if_asked() {
    fence(Ordering::SeqCst);
    if let signal @ 1.. = PENDING.load(Ordering::Relaxed)
        && let Ok(drafts) = DRAFTS.try_lock()
    {
        os::remove(&drafts);
        signals::die_of(signal);
    }
}

pub use os::exit_instead_of_aborting;

#[cfg(unix)]
mod os {
    use std::ffi::{CString, c_int};

    use rustix::process::{Resource, getrlimit};

    /// To be called when an allocation fails. Rust aborts next, unless the caller can do without.
    #[cold]
    pub fn exit_instead_of_aborting() {
        extern "C" fn on_abort(_: c_int) {
            let message = match getrlimit(Resource::As).current {
                None => {
                    "error: the host has too little memory for this; allow more, or choose a \
                     smaller workload, a smaller machine or fewer threads\n"
                }
                Some(_) => {
                    "error: the limit on address space leaves too little memory for this; raise \
                     `ulimit -v`, or choose a smaller workload, a smaller machine or fewer threads\n"
                }
            };
            if let Ok(drafts) = super::DRAFTS.try_lock() {
                remove(&drafts);
            }
            if !std::thread::panicking() {
                // SAFETY: the pointer and the length are those of a string.
                unsafe {
                    libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
                    libc::_exit(1);
                }
            }
        }
        // SAFETY: the handler uses atomics and system calls alone. Unlike `signal_hook`, this call
        // needs no memory.
        unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as usize) };
    }

    pub fn remove(files: &[CString]) {
        // SAFETY: each is a C string.
        files.iter().for_each(|file| _ = unsafe { libc::unlink(file.as_ptr()) });
    }
}

#[cfg(not(unix))]
mod os {
    pub fn exit_instead_of_aborting() {}
    pub fn remove(_: &[std::ffi::CString]) {}
}
