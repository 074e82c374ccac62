//! Fetch and decode: one slot a cycle, in rotation among those with an empty buffer.

use crate::base::cycle::Cycle;
use crate::base::lanes::set_bits;
use crate::base::source::Source;
use crate::base::stats::Stall;
use crate::policy::Event;
use crate::sm::fetch_unit::NO_SLOT;
use crate::sm::op::Op;
use crate::sm::read_only_cache::Lookup;
use crate::sm::state::{Outside, Sm};
use crate::sm::warps::SlotSet;

/// A fetch is decoded in the next cycle, and can issue in the one after.
const FETCH_TO_ISSUE: Cycle = 2;

impl<const N: usize> Sm<N> {
    #[inline(always)]
    pub(super) fn tick_fetch<S: Source>(&mut self, now: Cycle, outside: &mut Outside<'_, S>) {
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
    fn fetch_among_misses<S: Source>(&mut self, now: Cycle, outside: &mut Outside<'_, S>) {
        let slot = if self.fetch.cache.can_serve() {
            self.fetch.refused = SlotSet::NONE;
            if self.fetch.prefetched_lines > 0 && self.blocks.exited != 0 {
                set_bits(self.blocks.exited)
                    .for_each(|block| self.blocks.slots[block].drain_until(now));
                self.look_again();
            }
            self.fetch.cache.serve().filter(|&slot| slot != NO_SLOT).map(|slot| slot as usize)
        } else if !self.fetch.wanting.is_empty() {
            self.fetch_next(outside)
        } else {
            None
        };
        if self.fetch.cache.send_miss(now, &mut outside.port) {
            self.wakeups.attention = now;
        }
        self.fetch.cache_is_busy = self.fetch.cache.is_busy();
        if let Some(slot) = slot {
            let cause = self.cause(slot, self.slot(slot).pc);
            self.events.add(|| Event::Fetch { cycle: now, cause });
            self.fill_buffer(slot, now);
        }
    }

    /// Gives a slot its turn at the cache, and returns it if it hit.
    fn fetch_next<S: Source>(&mut self, outside: &mut Outside<'_, S>) -> Option<usize> {
        let slot = self.fetch.take_turn();
        let address =
            u64::from(self.slot(slot).code_line) * u64::from(self.fetch.cache.line_bytes());
        let cause = self.cause(slot, self.slot(slot).pc);
        let lookup = self.fetch.cache.read(address, slot as u32, cause);
        if lookup == Lookup::Refused {
            self.fetch.refused.insert(slot);
            return None;
        }
        self.fetch.wanting.remove(slot);
        self.fetch.count += 1;
        if lookup == Lookup::Miss {
            let lines = self.fetch.cache.prefetch_after(
                address,
                self.fetch.prefetched_lines,
                NO_SLOT,
                cause,
            );
            outside.tally.counters.instruction_misses += 1 + lines;
        }
        (lookup == Lookup::Hit).then_some(slot)
    }

    #[inline(always)]
    fn fill_buffer(&mut self, slot: usize, now: Cycle) {
        self.slot_mut(slot).buffered = self.fetch.width;
        self.warps.decoded[slot / 64 % N][slot % 64] = now + FETCH_TO_ISSUE;
        self.await_buffer(slot, SlotSet::of(slot), now + FETCH_TO_ISSUE);
    }

    /// Empties the buffer of a slot, which then fetches at its pc.
    #[inline(always)]
    pub(super) fn flush(&mut self, slot: usize) {
        self.warps.wrong_path.remove(slot);
        self.warps.ready.remove(slot);
        self.fetch.wanting.insert(slot);
        let state = self.slot_mut(slot);
        (state.buffered, state.stalls[0]) = (0, Stall::Fetch as u8);
        self.find_hazards(slot);
    }

    /// The slot goes on with what its buffer holds next, or else with a fetch.
    #[inline(always)]
    pub(super) fn go_on(&mut self, slot: usize, now: Cycle) {
        if !self.warps.wrong_path.contains(slot) {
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
