//! Makes a lack of memory end the command with a message and status 1, where Rust would abort.
//!
//! Stable Rust has no hook for that. So this passes each allocation on to the system, and catches
//! the abort that follows a failed one.
#![allow(unsafe_code, reason = "a global allocator and a signal handler")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_int;

use rustix::process::{Resource, getrlimit};
use warpsim_experiments::files::drafts;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

struct Watched;

// SAFETY: each call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        watch(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        watch(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        watch(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

/// It does not exit at once, since a caller such as `try_reserve` can do without the memory.
fn watch(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        // SAFETY: the handler uses atomics and system calls alone. Unlike `signal_hook`, this call
        // needs no memory.
        unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as usize) };
    }
    block
}

extern "C" fn on_abort(_: c_int) {
    let message = match getrlimit(Resource::As).current {
        None => {
            "error: the host has too little memory for this; allow more, or choose a smaller \
             workload, a smaller machine or fewer threads\n"
        }
        Some(_) => {
            "error: the limit on address space leaves too little memory for this; raise \
             `ulimit -v`, or choose a smaller workload, a smaller machine or fewer threads\n"
        }
    };
    drafts::remove_all();
    if !std::thread::panicking() {
        let _ = rustix::io::write(rustix::stdio::stderr(), message.as_bytes());
        signal_hook::low_level::exit(1);
    }
}
