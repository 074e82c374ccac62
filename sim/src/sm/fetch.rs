//! Fetch and decode: one slot a cycle, in rotation among those with an empty buffer.

use super::read_only_cache::{Lookup, ReadOnlyCache};
use super::{Outside, SlotSet, Sm};
use crate::config::SmConfig;
use crate::cycle::Cycle;
use crate::lanes::first_from;
use crate::source::Source;
use crate::stats::Stall;

/// Where code lies, as the caches see it.
const CODE_BASE: u64 = 0xF000_0000;
const INSTRUCTION_BYTES: u64 = 8;
/// A fetch is decoded in the next cycle, and can issue in the one after.
const FETCH_TO_ISSUE: Cycle = 2;

#[derive(Clone, Debug)]
pub(super) struct Fetch {
    pub cache: ReadOnlyCache,
    width: u8,
    /// Slots with threads, an empty buffer and no pending miss.
    pub wanting: SlotSet,
    /// Those of them that the cache has refused, and will refuse until it serves a miss. They use
    /// up their turns all the same.
    refused: SlotSet,
    next: usize,
}

impl Fetch {
    pub fn new(config: &SmConfig, cache: ReadOnlyCache) -> Self {
        Self { cache, width: config.fetch_width as u8, wanting: 0, refused: 0, next: 0 }
    }

    #[inline]
    pub fn is_busy(&self) -> bool {
        (self.wanting & !self.refused != 0) | self.cache.is_busy()
    }

    /// Lets cycles pass while it is not busy.
    #[inline]
    pub fn sleep(&mut self, cycles: u64) {
        if self.wanting != 0 && cycles > 0 {
            for _ in 0..=(cycles - 1) % u64::from(self.wanting.count_ones()) {
                self.take_turn();
            }
        }
    }

    #[inline]
    fn take_turn(&mut self) -> usize {
        let slot = first_from(self.wanting, self.next);
        self.next = slot + 1;
        slot
    }
}

impl<S: Source> Sm<'_, S> {
    /// Returns whether a buffer was filled.
    #[inline]
    pub(super) fn tick_fetch(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) -> bool {
        let slot = if let Some(slot) = self.fetch.cache.serve() {
            self.fetch.refused = 0;
            Some(slot as usize)
        } else if self.fetch.wanting != 0 {
            self.fetch_next(outside)
        } else {
            None
        };
        self.fetch.cache.send_miss(now, &mut outside.port);
        let Some(slot) = slot else { return false };

        let width = self.fetch.width;
        let state = self.slot(slot);
        (state.buffered, state.decoded) = (width, now + FETCH_TO_ISSUE);
        if self.wrong_path & 1 << slot == 0 {
            self.await_operands(slot, now + FETCH_TO_ISSUE);
        } else {
            self.await_flush(slot, now + FETCH_TO_ISSUE);
        }
        true
    }

    /// Gives a slot its turn at the cache, and returns it if it hit.
    #[inline]
    fn fetch_next(&mut self, outside: &mut Outside<'_, S::Device>) -> Option<usize> {
        let slot = self.fetch.take_turn();
        let (bit, state) = (1 << slot, &self.slots[slot]);
        let index = if self.wrong_path & bit == 0 {
            self.code.ops[state.pc as usize].code_index
        } else {
            state.wrong_index
        };
        let lookup =
            self.fetch.cache.read(CODE_BASE + u64::from(index) * INSTRUCTION_BYTES, slot as u32);
        if lookup == Lookup::Refused {
            self.fetch.refused |= bit;
            return None;
        }
        self.fetch.wanting &= !bit;
        outside.tally.counters.instruction_fetches += 1;
        outside.tally.counters.instruction_misses += u64::from(lookup == Lookup::Miss);
        (lookup == Lookup::Hit).then_some(slot)
    }

    /// Lets the scheduler see, from `cycle` on, a buffer that holds the wrong path.
    #[inline]
    pub(super) fn await_flush(&mut self, slot: usize, cycle: Cycle) {
        self.calendar.at(cycle).ready |= 1 << slot;
        self.slot(slot).stall = Stall::Fetch;
    }

    /// Empties the buffer of a slot, which then fetches at its pc.
    #[inline]
    pub(super) fn flush(&mut self, slot: usize) {
        let bit = 1 << slot;
        self.wrong_path &= !bit;
        self.ready &= !bit;
        self.fetch.wanting |= bit;
        let state = self.slot(slot);
        (state.buffered, state.stall) = (0, Stall::Fetch);
    }
}
