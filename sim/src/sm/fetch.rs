//! Fetch and decode: one slot a cycle, in rotation among those with an empty buffer.

use super::decode::Op;
use super::read_only_cache::{Lookup, ReadOnlyCache};
use super::{Outside, SlotSet, Sm};
use crate::config::{CacheConfig, SmConfig};
use crate::cycle::Cycle;
use crate::source::Source;
use crate::stats::Stall;

/// Where code lies, as the caches see it.
const CODE_BASE: u64 = 0xF000_0000;
const INSTRUCTION_BYTES: u64 = 8;
/// A fetch is decoded in the next cycle, and can issue in the one after.
const FETCH_TO_ISSUE: Cycle = 2;

/// The line of the instruction cache for an instruction of this [code index](crate::program::OpInfo).
pub(super) fn code_line(cache: &CacheConfig, index: u32) -> u32 {
    ((CODE_BASE + u64::from(index) * INSTRUCTION_BYTES) / u64::from(cache.line_bytes)) as u32
}

#[derive(Clone, Debug)]
pub(super) struct Fetch<const N: usize> {
    pub cache: ReadOnlyCache,
    /// Whether the cache has a miss to send or a waiter to serve.
    cache_is_busy: bool,
    /// Fetches so far, hits and misses.
    pub count: u64,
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
            cache_is_busy: false,
            count: 0,
            width: config.fetch_width as u8,
            wanting: SlotSet::NONE,
            refused: SlotSet::NONE,
            next: 0,
        }
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        !(self.wanting - self.refused).is_empty() | self.cache_is_busy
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

    #[inline(always)]
    fn take_turn(&mut self) -> usize {
        let slot = self.wanting.first_from(self.next);
        self.next = slot + 1;
        slot
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    #[inline(always)]
    pub(super) fn tick_fetch(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) {
        if self.fetch.cache_is_busy {
            return self.fetch_among_misses(now, outside);
        }
        if self.fetch.wanting.is_empty() {
            return;
        }
        let slot = self.fetch.wanting.first_from(self.fetch.next);
        if !self.fetch.cache.hits_recent(u64::from(self.slot(slot).code_line)) {
            return self.fetch_among_misses(now, outside);
        }
        self.fetch.next = slot + 1;
        self.fetch.wanting.remove(slot);
        self.fetch.count += 1;
        self.fill_buffer(slot, now);
    }

    /// The whole of a cycle of fetch, of which [`Self::tick_fetch`] has the usual case.
    #[cold]
    #[inline(never)]
    fn fetch_among_misses(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) {
        let slot = if self.fetch.cache.can_serve() {
            self.fetch.refused = SlotSet::NONE;
            self.fetch.cache.serve().map(|slot| slot as usize)
        } else if !self.fetch.wanting.is_empty() {
            self.fetch_next(outside)
        } else {
            None
        };
        if self.fetch.cache.send_miss(now, &mut outside.port) {
            self.attention = now;
        }
        self.fetch.cache_is_busy = self.fetch.cache.is_busy();
        if let Some(slot) = slot {
            self.fill_buffer(slot, now);
        }
    }

    /// Gives a slot its turn at the cache, and returns it if it hit.
    fn fetch_next(&mut self, outside: &mut Outside<'_, S::Device>) -> Option<usize> {
        let slot = self.fetch.take_turn();
        let address =
            u64::from(self.slot(slot).code_line) * u64::from(self.fetch.cache.line_bytes());
        let lookup = self.fetch.cache.read(address, slot as u32);
        if lookup == Lookup::Refused {
            self.fetch.refused.insert(slot);
            return None;
        }
        self.fetch.wanting.remove(slot);
        self.fetch.count += 1;
        outside.tally.counters.instruction_misses += u64::from(lookup == Lookup::Miss);
        (lookup == Lookup::Hit).then_some(slot)
    }

    #[inline(always)]
    fn fill_buffer(&mut self, slot: usize, now: Cycle) {
        self.slot_mut(slot).buffered = self.fetch.width;
        self.decoded[slot / 64 % N][slot % 64] = now + FETCH_TO_ISSUE;
        self.await_buffer(slot, SlotSet::of(slot), now + FETCH_TO_ISSUE);
    }

    /// Empties the buffer of a slot, which then fetches at its pc.
    #[inline(always)]
    pub(super) fn flush(&mut self, slot: usize) {
        self.wrong_path.remove(slot);
        self.ready.remove(slot);
        self.fetch.wanting.insert(slot);
        let state = self.slot_mut(slot);
        (state.buffered, state.stalls[0]) = (0, Stall::Fetch as u8);
        self.find_hazards(slot);
    }

    /// The slot goes on with what its buffer holds next, or else with a fetch.
    #[inline(always)]
    pub(super) fn go_on(&mut self, slot: usize, now: Cycle) {
        if !self.wrong_path.contains(slot) {
            self.find_hazards(slot);
        }
        self.await_next(slot, now);
    }

    /// The same after `op`, if that leads to the next instruction.
    #[inline(always)]
    pub(super) fn go_straight_on(&mut self, slot: usize, op: &Op, now: Cycle) {
        self.meet_needs(slot, &op.next);
        self.await_next(slot, now);
    }

    #[inline(always)]
    fn await_next(&mut self, slot: usize, now: Cycle) {
        let emptied = SlotSet::of(slot).only_if(self.slot(slot).buffered == 0);
        self.fetch.wanting |= emptied;
        self.await_buffer(slot, SlotSet::of(slot) - emptied, now + 1);
    }
}
