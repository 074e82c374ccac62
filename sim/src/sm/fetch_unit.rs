//! The instruction cache of an SM, and the slots that wait for their turn at it.

use super::config::{INSTRUCTION_BYTES, SmConfig};
use super::read_only_cache::ReadOnlyCache;
use crate::base::containers::BitSet as SlotSet;
use crate::memory::config::CacheConfig;

/// Where code lies, as the caches see it.
const CODE_BASE: u64 = 0xF000_0000;

/// Stands for the slot that waits for a prefetched line.
pub const NO_SLOT: u32 = u32::MAX;

/// The line of the instruction cache for an instruction of this [code index](crate::base::program::OpInfo).
pub fn code_line(cache: &CacheConfig, index: u32) -> u32 {
    ((CODE_BASE + u64::from(index) * INSTRUCTION_BYTES) / u64::from(cache.line_bytes)) as u32
}

pub struct Fetch<const N: usize> {
    pub cache: ReadOnlyCache,
    /// Whether the cache has a miss to send or a waiter to serve.
    pub cache_is_busy: bool,
    /// Fetches so far, hits and misses.
    pub count: u64,
    pub width: u8,
    /// The lines that it fetches after one that misses.
    pub prefetched_lines: u32,
    /// Slots with threads, an empty buffer and no pending miss.
    pub wanting: SlotSet<N>,
    /// Those of them that the cache has refused, and will refuse until it serves a miss. They use
    /// up their turns all the same.
    pub refused: SlotSet<N>,
    pub next: usize,
}

impl<const N: usize> Fetch<N> {
    pub fn new(config: &SmConfig, cache: ReadOnlyCache) -> Self {
        Self {
            cache,
            cache_is_busy: false,
            count: 0,
            width: config.fetch_width as u8,
            prefetched_lines: config.instruction_prefetch,
            wanting: SlotSet::NONE,
            refused: SlotSet::NONE,
            next: 0,
        }
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        !(self.wanting - self.refused).is_empty() | self.cache_is_busy
    }

    #[inline]
    pub fn is_prefetching(&self) -> bool {
        self.prefetched_lines > 0 && self.cache.has_misses()
    }

    pub fn fill(&mut self, mshr: u16, sectors: u32) {
        self.cache.fill(mshr, sectors);
        self.cache_is_busy = self.cache.is_busy();
    }

    /// Lets cycles pass while it is not busy.
    #[inline(always)]
    pub fn sleep(&mut self, cycles: u64) {
        if !self.wanting.is_empty() && cycles > 0 {
            for _ in 0..=(cycles - 1) % u64::from(self.wanting.count()) {
                self.take_turn();
            }
        }
    }

    #[inline]
    pub fn take_turn(&mut self) -> usize {
        let slot = self.wanting.first_from(self.next);
        self.next = slot + 1;
        slot
    }
}
