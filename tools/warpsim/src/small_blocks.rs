//! A small arena from which the main thread takes its small blocks.
//!
//! Setting up a run makes thousands, and the system's allocator takes ten times as long for each.
//! Other threads, and the main one once the arena is used up, go to the system as usual.
#![allow(unsafe_code, reason = "part of the global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

const ARENA_BYTES: usize = 384 << 10;
/// Every block is aligned to this, and a multiple of it long.
const GRAIN: usize = 16;
const LARGEST: usize = 512;

/// The end of the arena, or null without one. It is set once.
static END: AtomicPtr<u8> = AtomicPtr::new(null_mut());

struct Stock {
    /// The bytes before the end of the arena that were never handed out.
    fresh: Cell<usize>,
    /// By size in grains: a list of free blocks, each of which starts with the address of the next.
    free: [Cell<*mut u8>; LARGEST / GRAIN + 1],
}

thread_local! {
    /// A block that another thread frees goes to that thread's stock, which is safe since no block
    /// is ever given back to the system.
    static STOCK: Stock = const {
        Stock { fresh: Cell::new(0), free: [const { Cell::new(null_mut()) }; LARGEST / GRAIN + 1] }
    };
}

/// Gives the arena to the calling thread. Only the first call does anything.
pub fn open() {
    let layout = const { Layout::new::<[u128; ARENA_BYTES / size_of::<u128>()]>() };
    let Ok(layout) = layout.align_to(GRAIN) else { return };
    // SAFETY: the size is not zero.
    let start = unsafe { System.alloc(layout) };
    let end = start.wrapping_add(ARENA_BYTES);
    if !start.is_null()
        && END.compare_exchange(null_mut(), end, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    {
        STOCK.with(|stock| stock.fresh.set(ARENA_BYTES));
    }
}

/// Whether a block came from [`take`].
#[inline]
pub fn holds(block: *mut u8) -> bool {
    END.load(Ordering::Relaxed).addr().wrapping_sub(block.addr()).wrapping_sub(1) < ARENA_BYTES
}

#[inline]
pub fn take(layout: Layout) -> Option<*mut u8> {
    if layout.size() > LARGEST || layout.align() > GRAIN {
        return None;
    }
    let grains = layout.size().div_ceil(GRAIN);
    STOCK.with(|stock| {
        let (block, fresh) = (stock.free[grains].get(), stock.fresh.get());
        if block.is_null() {
            stock.fresh.set(fresh.checked_sub(grains * GRAIN)?);
            return Some(END.load(Ordering::Relaxed).wrapping_sub(fresh));
        }
        // SAFETY: `give_back` wrote an address there, and nobody has had the block since.
        stock.free[grains].set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    })
}

/// # Safety
///
/// The block must have come from [`take`] with a layout of this size, and must not be used again.
#[inline]
pub unsafe fn give_back(block: *mut u8, size: usize) {
    let next = STOCK.with(|stock| stock.free[size.div_ceil(GRAIN)].replace(block));
    // SAFETY: the block is ours again, and has an aligned grain at least.
    unsafe { block.cast::<*mut u8>().write(next) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_contents_through_growth_reuse_other_threads_and_the_end_of_the_arena() {
        open();
        let fill = |number: usize| {
            (0..number % 700).map(|_| number as u8).fold(Vec::new(), |mut bytes, byte| {
                bytes.push(byte);
                bytes
            })
        };
        let mut blocks: Vec<Vec<u8>> = (1..4000).map(fill).collect();
        assert!(holds(blocks[0].as_mut_ptr()) && !holds(blocks[3900].as_mut_ptr()));
        let moved = blocks.drain(..500).collect::<Vec<_>>();
        let zeroed = std::thread::spawn(move || {
            drop(moved);
            vec![0u8; 100]
        });
        assert_eq!(zeroed.join().unwrap(), [0; 100]);
        assert!((501..).zip(&blocks).all(|(number, block)| *block == fill(number)));
    }
}
