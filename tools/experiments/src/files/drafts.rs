//! Removes half-written files when a signal, or a lack of memory, ends the process.
//!
//! This module keeps the list of those files. A program that wants them removed calls [`end_by`] or
//! [`remove_all`] from its signal handlers.

use std::ffi::CString;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering, fence};
use std::sync::{Mutex, PoisonError};

/// The temporary files that exist. The process does not end while this is locked.
static DRAFTS: Mutex<Vec<CString>> = Mutex::new(Vec::new());
/// The signal that is to end the process, once one has come.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Runs `work`, which must be short, to its end even if Ctrl-C comes meanwhile.
pub(crate) fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    with_drafts(|_| work())
}

/// Makes the file `path` with `create`. It is removed at an early end, unless [`forget`] came first.
pub(crate) fn create<T>(path: &Path, create: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let name = CString::new(path.as_os_str().as_encoded_bytes())?;
    with_drafts(|drafts| create().inspect(|_| drafts.push(name)))
}

/// For a file that has been renamed or removed.
pub(crate) fn forget(path: &Path) {
    with_drafts(|drafts| drafts.retain(|it| it.as_bytes() != path.as_os_str().as_encoded_bytes()));
}

fn with_drafts<T>(work: impl FnOnce(&mut Vec<CString>) -> T) -> T {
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
        remove(&drafts);
        die_of(signal);
    }
}

/// For a process that is about to end. It does nothing while a file is being put in place.
pub fn remove_all() {
    if let Ok(drafts) = DRAFTS.try_lock() {
        remove(&drafts);
    }
}

/// Unlike `fs::remove_file` this allocates nothing, so a signal handler may call it.
#[cfg_attr(not(unix), allow(unused_variables))]
fn remove(files: &[CString]) {
    #[cfg(unix)]
    files.iter().for_each(|file| _ = rustix::fs::unlink(file.as_c_str()));
}

/// Ends the process by the signal itself, which tells a shell to stop its script too.
pub fn die_of(signal: i32) -> ! {
    #[cfg(unix)]
    {
        // The first process of a container does not get signals that it has no handler for.
        if !rustix::process::getpid().is_init() {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        signal_hook::low_level::exit(128 + signal)
    }
    #[cfg(not(unix))]
    std::process::exit(128 + signal)
}
