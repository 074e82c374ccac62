//! Fetch and decode: one slot a cycle, in rotation among those with an empty buffer.

use super::read_only_cache::{Lookup, ReadOnlyCache};
use super::{Outside, SlotSet, Sm};
use crate::config::SmConfig;
use crate::cycle::Cycle;
use crate::source::Source;
use crate::stats::Stall;

/// Where code lies, as the caches see it.
const CODE_BASE: u64 = 0xF000_0000;
const INSTRUCTION_BYTES: u64 = 8;
/// A fetch is decoded in the next cycle, and can issue in the one after.
const FETCH_TO_ISSUE: Cycle = 2;

#[derive(Clone, Debug)]
pub(super) struct Fetch<const N: usize> {
    pub cache: ReadOnlyCache,
    width: u8,
    /// Slots with threads, an empty buffer and no pending miss.
    pub wanting: SlotSet<N>,
    /// Those of them that the cache has refused, and will refuse until it serves a miss. They use
    /// up their turns all the same.
    refused: SlotSet<N>,
    next: usize,
}

impl<const N: usize> Fetch<N> {
    pub fn new(config: &SmConfig, cache: ReadOnlyCache) -> Self {
        Self {
            cache,
            width: config.fetch_width as u8,
            wanting: SlotSet::NONE,
            refused: SlotSet::NONE,
            next: 0,
        }
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        !(self.wanting - self.refused).is_empty() | self.cache.is_busy()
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

    #[inline(always)]
    fn take_turn(&mut self) -> usize {
        let slot = self.wanting.first_from(self.next);
        self.next = slot + 1;
        slot
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Returns whether a buffer was filled.
    #[inline(always)]
    pub(super) fn tick_fetch(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) -> bool {
        let slot = if self.fetch.cache.can_serve() {
            self.fetch.refused = SlotSet::NONE;
            self.fetch.cache.serve().map(|slot| slot as usize)
        } else if !self.fetch.wanting.is_empty() {
            self.fetch_next(outside)
        } else {
            None
        };
        self.fetch.cache.send_miss(now, &mut outside.port);
        let Some(slot) = slot else { return false };

        let width = self.fetch.width;
        let state = self.slot_mut(slot);
        (state.buffered, state.decoded) = (width, now + FETCH_TO_ISSUE);
        self.await_buffer(slot, now + FETCH_TO_ISSUE);
        true
    }

    /// Gives a slot its turn at the cache, and returns it if it hit.
    #[inline(always)]
    fn fetch_next(&mut self, outside: &mut Outside<'_, S::Device>) -> Option<usize> {
        let slot = self.fetch.take_turn();
        let state = self.slot(slot);
        let right_index = self.ops[state.pc as usize].code_index;
        let index = std::hint::select_unpredictable(
            self.wrong_path.contains(slot),
            state.wrong_index,
            right_index,
        );
        let lookup =
            self.fetch.cache.read(CODE_BASE + u64::from(index) * INSTRUCTION_BYTES, slot as u32);
        if lookup == Lookup::Refused {
            self.fetch.refused.insert(slot);
            return None;
        }
        self.fetch.wanting.remove(slot);
        outside.tally.counters.instruction_fetches += 1;
        outside.tally.counters.instruction_misses += u64::from(lookup == Lookup::Miss);
        (lookup == Lookup::Hit).then_some(slot)
    }

    /// Lets the scheduler see the head of a slot's buffer, in `earliest` or once it has its operands.
    #[inline(always)]
    pub(super) fn await_buffer(&mut self, slot: usize, earliest: Cycle) {
        if self.wrong_path.contains(slot) {
            self.calendar.at(earliest).ready.insert(slot);
            self.slot_mut(slot).stalls = [Stall::Fetch; 2];
        } else {
            self.await_operands(slot, earliest);
        }
    }

    /// Empties the buffer of a slot, which then fetches at its pc.
    #[inline(always)]
    pub(super) fn flush(&mut self, slot: usize) {
        self.wrong_path.remove(slot);
        self.ready.remove(slot);
        self.fetch.wanting.insert(slot);
        let state = self.slot_mut(slot);
        (state.buffered, state.stalls[0]) = (0, Stall::Fetch);
    }
}
