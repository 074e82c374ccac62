//! Puts the start of the heap on huge pages.
//!
//! A short run touches a few megabytes once, and with small pages spends a tenth of its time in page
//! faults. An allocator that brings huge pages itself costs as much to start, and much more memory.
#![allow(unsafe_code)]

/// Must come before other threads start. Where the host has no huge pages, it changes nothing.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn use_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    /// Address space only: a page is taken when it is first touched.
    const HEAP: usize = 16 * HUGE_PAGE;

    // SAFETY: `mallopt` takes plain numbers. Each block that is freed came from `malloc`, and
    // `madvise` only gives advice, on whole pages of a block that is ours at the time.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, HEAP as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * HEAP as i32);
        let heap = std::hint::black_box(libc::malloc(HEAP - HUGE_PAGE));
        if heap.is_null() {
            return;
        }
        let unaligned = heap.align_offset(HUGE_PAGE);
        libc::madvise(heap.add(unaligned), HEAP - 2 * HUGE_PAGE, libc::MADV_HUGEPAGE);
        // What lies before the first huge page stays taken, and is never touched.
        std::hint::black_box(libc::realloc(heap, unaligned.max(1)));
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn use_huge_pages() {}
