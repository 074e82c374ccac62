//! The system's allocator behind [`small_blocks`]. Running out of memory ends in a message and status 1.
#![allow(unsafe_code, reason = "a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};

use crate::small_blocks;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        crate::drafts::exit_instead_of_aborting();
    }
    block
}

// SAFETY: each block goes back to where it came from, and calls for the system are passed on as they are.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        small_blocks::take(layout).unwrap_or_else(|| checked(unsafe { System.alloc(layout) }))
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(block) = small_blocks::take(layout) else {
            return checked(unsafe { System.alloc_zeroed(layout) });
        };
        unsafe { block.write_bytes(0, layout.size()) };
        block
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if !small_blocks::holds(block) {
                return checked(System.realloc(block, layout, size));
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                small_blocks::give_back(block, layout.size());
            }
            moved
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if small_blocks::holds(block) {
            unsafe { small_blocks::give_back(block, layout.size()) }
        } else {
            unsafe { System.dealloc(block, layout) }
        }
    }
}
