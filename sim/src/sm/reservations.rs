//! What is reserved for the coming cycles of an SM.

use super::config::MAX_UNITS;
use super::op::Banks;
use crate::base::containers::BitSet as SlotSet;
use crate::base::containers::{View, Wrapping};
use crate::base::cycle::Cycle;
use crate::base::host::prefetch;
use std::hint::select_unpredictable;
use std::ops::Range;

/// The reservations of one cycle.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Reserved<const N: usize> {
    /// Slots whose next instruction becomes ready.
    pub ready: SlotSet<N>,
    /// Register banks whose port is taken.
    pub banks: Banks,
    pub results: Results,
}

/// What is written back in a cycle. From the lowest bit up: a bit for each unit that can deliver no more,
/// whether a shared load has the write-back of the load/store unit, and the result buses that are taken.
/// It is one word, since the host stalls if it reads fields together that it has just written apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Results(u32);

impl Results {
    const ALL_UNITS: u32 = (1 << MAX_UNITS) - 1;
    const SHARED_LOAD: u32 = 1 << MAX_UNITS;
    const BUS: u32 = 1 << 24;

    /// Of the eight units from `first_unit` on: those that have a result, or all if the buses are taken.
    #[inline]
    pub fn taken_units(self, first_unit: u32) -> u8 {
        (self.0 >> first_unit) as u8
    }

    /// `unit`, as a mask, delivers on one of so many buses.
    #[inline]
    pub fn add(&mut self, unit: u32, buses: u8) {
        let more = self.0 + Self::BUS;
        self.0 =
            more | select_unpredictable((more / Self::BUS) as u8 == buses, Self::ALL_UNITS, unit);
    }

    #[inline]
    pub fn has_shared_load(self) -> bool {
        self.0 & Self::SHARED_LOAD != 0
    }

    #[inline]
    pub fn add_shared_load_if(&mut self, has_one: bool) {
        self.0 |= u32::from(has_one) * Self::SHARED_LOAD;
    }
}

/// A ring of cycles, in which those that have passed are blank.
///
/// An instruction reserves at most `margin` cycles past all earlier reservations. The ring is kept so much
/// longer than they reach, and so no single reservation needs a check.
#[derive(Clone, Debug)]
pub struct ReservationTable<const N: usize> {
    cycles: Wrapping<Reserved<N>>,
    margin: u64,
    /// How far ahead reservations may lie before it has to grow.
    reach: u64,
}

impl<const N: usize> ReservationTable<N> {
    pub fn new(margin: u64) -> Self {
        let cycles = Wrapping::new(Reserved::default(), margin as usize + 32);
        Self { reach: cycles.len() as u64 - margin, cycles, margin }
    }

    #[inline]
    pub fn at(&mut self, cycle: Cycle) -> &mut Reserved<N> {
        &mut self.cycles[cycle as usize]
    }

    /// The cycles by their cycles, for several uses in a row.
    #[inline]
    pub fn cycles(&mut self) -> View<'_, Reserved<N>> {
        self.cycles.view()
    }

    /// Must follow the reservations of each instruction, with the last cycle of its way.
    #[inline(always)]
    pub fn cover(&mut self, now: Cycle, cycle: Cycle) {
        if cycle - now >= self.reach {
            self.grow(now, cycle);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, now: Cycle, cycle: Cycle) {
        self.cycles.grow(
            (cycle - now + self.margin + 1) as usize,
            now as usize,
            Reserved::default(),
        );
        self.reach = self.cycles.len() as u64 - self.margin;
    }

    /// Makes sure of a margin, in cycle `now`.
    pub fn widen(&mut self, now: Cycle, margin: u64) {
        if margin > self.margin {
            self.margin = margin;
            self.grow(now, now + self.reach - 1);
        }
    }

    /// For a table that nobody [takes](Self::take) from: ends the cycles `passed`, and grows as long as `other`.
    pub fn catch_up(&mut self, passed: Range<Cycle>, other: &Self) {
        let now = passed.end;
        self.skip(passed.start..now.min(passed.start + self.cycles.len() as u64));
        if self.cycles.len() < other.cycles.len() {
            self.cycles.grow(other.cycles.len(), now as usize, Reserved::default());
        }
    }

    /// Ends a cycle, and returns the slots that became ready.
    #[inline(always)]
    pub fn take(&mut self, now: Cycle) -> SlotSet<N> {
        std::mem::take(self.at(now)).ready
    }

    /// Asks the host for the cycles of a usual window.
    pub fn prefetch(&self, now: Cycle) {
        let cycles = (now as usize..).take(self.cycles.len().min(128));
        cycles.step_by(4).for_each(|reserved| prefetch(&self.cycles[reserved]));
    }

    /// Whether no slot is reserved to become ready.
    pub fn is_blank(&self) -> bool {
        self.cycles.as_slice().iter().all(|reserved| reserved.ready.is_empty())
    }

    /// The first of these cycles in which a slot becomes ready.
    #[inline]
    pub fn next_ready(&self, mut cycles: Range<Cycle>) -> Option<Cycle> {
        cycles.find(|&cycle| !self.cycles[cycle as usize].ready.is_empty())
    }

    /// Ends cycles in which none does.
    #[inline]
    pub fn skip(&mut self, cycles: Range<Cycle>) {
        let mut view = self.cycles.view();
        for cycle in cycles {
            *view.at(cycle as usize) = Reserved::default();
            // They are too few to gain from unrolling.
            std::hint::black_box(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_survive_growth_and_are_gone_once_passed() {
        let mut table = ReservationTable::<1>::new(10);
        table.at(1003).banks = 7;
        table.at(1060).ready = SlotSet::of(1);
        table.cover(1000, 1900);
        table.at(1900).ready = SlotSet::of(2);
        table.skip(1000..1002);
        assert_eq!((table.next_ready(1002..1060), table.at(1003).banks), (None, 7));
        for (start, ready, slot) in [(1002, 1060, 1), (1061, 1900, 2)] {
            assert_eq!(table.next_ready(start..2000), Some(ready));
            table.skip(start..ready);
            assert_eq!(table.take(ready), SlotSet::of(slot));
        }
        assert!(
            table.is_blank() && table.cycles.as_slice().iter().all(|reserved| reserved.banks == 0)
        );
    }
}
