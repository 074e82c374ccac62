//! What `std` lacks for starting a program under a library, and for sharing memory with it.

#![allow(unsafe_code, reason = "system calls")]

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicI32, Ordering};

fn checked(result: i32) -> io::Result<i32> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// A file without a name, which is gone when the last process closes it.
pub(crate) fn file_in_memory(contents: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string, and the new descriptor is nobody else's.
    let mut file = unsafe {
        File::from_raw_fd(checked(libc::memfd_create(c"libcudart".as_ptr(), libc::MFD_CLOEXEC))?)
    };
    file.write_all(contents)?;
    Ok(file)
}

/// Maps a part of a file for good. Others may write it, as a host may write pinned memory.
pub(crate) fn map(file: &File, bytes: u64) -> io::Result<*mut u8> {
    let (protection, file) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
    // SAFETY: the kernel chooses a free address.
    match unsafe {
        libc::mmap(std::ptr::null_mut(), bytes as usize, protection, libc::MAP_SHARED, file, 0)
    } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address.cast()),
    }
}

/// Gives the pages of a part of a file back to the system, so that it reads as zeros.
pub(crate) fn discard(file: &File, offset: u64, bytes: u64) -> io::Result<()> {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::fallocate(file.as_raw_fd(), mode, offset as _, bytes as _) }).map(drop)
}

/// The program's process; or, while there is none, minus a signal that has come.
static CHILD: AtomicI32 = AtomicI32::new(0);

/// Starts a program that inherits `door`. From then on, a signal that would end this process is
/// passed to the program, so that we outlive it and can write the results.
pub(crate) fn spawn(command: &mut Command, door: RawFd) -> io::Result<Child> {
    // SAFETY: between fork and exec it only makes system calls.
    unsafe {
        command.pre_exec(move || {
            // Registered host memory keeps its address on the device, and so decides cache sets.
            // Where this is not allowed, only the cycles of such programs vary.
            libc::personality((libc::personality(0xFFFF_FFFF) | libc::ADDR_NO_RANDOMIZE) as _);
            checked(libc::fcntl(door, libc::F_SETFD, 0)).map(drop)
        });
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: zeros are a valid `sigaction`, and the handler is safe to run at any time.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            // One that is ignored, as under `nohup`, stays so for the program.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = pass_on as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }
    let child = command.spawn()?;
    if let early @ ..0 = CHILD.swap(child.id() as i32, Ordering::Relaxed) {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(child.id() as i32, -early) };
    }
    Ok(child)
}

/// To be called once the program has been waited for, since its number may be used again.
pub(crate) fn forget_child() {
    CHILD.store(0, Ordering::Relaxed);
}

extern "C" fn pass_on(signal: i32, info: &libc::siginfo_t, _: *mut libc::c_void) {
    let child = CHILD.compare_exchange(0, -signal, Ordering::Relaxed, Ordering::Relaxed);
    // What the terminal sends has reached the program already.
    let is_from_a_process = info.si_code <= 0;
    if let (Err(child @ 1..), true) = (child, is_from_a_process) {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(child, signal) };
    }
}
