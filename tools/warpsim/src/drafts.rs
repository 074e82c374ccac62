//! Removes half-written files when a signal, or a lack of memory, ends the process.
//!
//! The handlers are set when the first file is begun, so a run that writes none pays nothing.
#![allow(unsafe_code, reason = "signal handlers")]

use std::ffi::{CString, c_int};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering, fence};
use std::sync::{Mutex, Once, PoisonError};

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
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(os::catch_interrupts);
    let result = work(&mut DRAFTS.lock().unwrap_or_else(PoisonError::into_inner));
    end_if_asked();
    result
}

extern "C" fn on_interrupt(signal: c_int) {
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
        os::die_of(signal);
    }
}

pub use os::{exit_instead_of_aborting, survive_file_size_limit};

#[cfg(unix)]
mod os {
    use std::ffi::{CString, c_int};

    /// Leaves alone a signal that is ignored, as under `nohup`, or that `exec` passes on.
    fn catch(signal: c_int, handler: extern "C" fn(c_int)) {
        // SAFETY: zeros are a valid `sigaction`. The handlers use atomics and system calls alone.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_RESTART);
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }

    pub fn catch_interrupts() {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXCPU] {
            catch(signal, super::on_interrupt);
        }
    }

    /// Makes a write past `ulimit -f` fail as on a full disk, where it would end the process. Unlike
    /// an ignored signal, a caught one is not inherited.
    pub fn survive_file_size_limit() {
        extern "C" fn nothing(_: c_int) {}
        catch(libc::SIGXFSZ, nothing);
    }

    /// To be called when an allocation fails. Rust aborts next, unless the caller can do without.
    #[cold]
    pub fn exit_instead_of_aborting() {
        extern "C" fn on_abort(_: c_int) {
            const MESSAGE: &str = "error: the host has too little memory for this; allow more, or \
                choose a smaller workload, a smaller machine or fewer threads\n";
            if let Ok(drafts) = super::DRAFTS.try_lock() {
                remove(&drafts);
            }
            if !std::thread::panicking() {
                // SAFETY: the pointer and the length are those of a string.
                unsafe {
                    libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
                    libc::_exit(1);
                }
            }
        }
        catch(libc::SIGABRT, on_abort);
    }

    pub fn remove(files: &[CString]) {
        // SAFETY: each is a C string.
        files.iter().for_each(|file| _ = unsafe { libc::unlink(file.as_ptr()) });
    }

    /// Ends by the signal itself, which tells a shell to stop its script too.
    pub fn die_of(signal: c_int) {
        // SAFETY: the set is made empty before it is used.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&raw mut set);
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const set, std::ptr::null_mut());
            libc::raise(signal);
            // The first process of a container does not get signals that it has no handler for.
            libc::_exit(128 + signal);
        }
    }
}

#[cfg(not(unix))]
mod os {
    pub fn catch_interrupts() {}
    pub fn survive_file_size_limit() {}
    pub fn exit_instead_of_aborting() {}
    pub fn remove(_: &[std::ffi::CString]) {}
    pub fn die_of(_: i32) {}
}
