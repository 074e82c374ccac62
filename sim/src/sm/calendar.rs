//! What is booked for the coming cycles of an SM.

use super::SlotSet;
use super::decode::{Banks, Pipe};
use crate::containers::{View, Wrapping};
use crate::cycle::Cycle;
use crate::host::prefetch;
use std::hint::select_unpredictable;
use std::ops::Range;

/// The bookings of one cycle.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Day<const N: usize> {
    /// Slots whose next instruction becomes ready.
    pub ready: SlotSet<N>,
    /// Register banks whose port is taken.
    pub banks: Banks,
    pub results: Results,
}

/// What is written back in a cycle. From the lowest byte up: the SPs and the SFUs that can deliver no
/// more, the result buses that are taken, and whether a shared load has the write-back of the
/// load/store unit. The host stalls if it reads fields together that it has just written apart.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Results(u32);

impl Results {
    const BUS: u32 = 1 << 16;
    const SHARED_LOAD: u32 = 1 << 24;

    /// The units of an arithmetic pipe that have a result, or all if the buses are taken.
    #[inline(always)]
    pub fn taken_units(self, pipe: Pipe) -> u8 {
        (self.0 >> (8 * (pipe as u32 % 2))) as u8
    }

    /// `unit`, as a mask, delivers on one of so many buses.
    #[inline(always)]
    pub fn add(&mut self, pipe: Pipe, unit: u8, buses: u8) {
        let (more, unit) = (self.0 + Self::BUS, u32::from(unit) << (8 * (pipe as u32 % 2)));
        self.0 = more | select_unpredictable((more / Self::BUS) as u8 == buses, 0xFFFF, unit);
    }

    #[inline(always)]
    pub fn has_shared_load(self) -> bool {
        self.0 & Self::SHARED_LOAD != 0
    }

    #[inline(always)]
    pub fn add_shared_load_if(&mut self, has_one: bool) {
        self.0 |= u32::from(has_one) * Self::SHARED_LOAD;
    }
}

/// A ring of days, in which those that have passed are blank.
///
/// An instruction books at most `margin` cycles past all earlier bookings. The ring is kept so much
/// longer than they reach, and so no single booking needs a check.
#[derive(Clone, Debug)]
pub(super) struct Calendar<const N: usize> {
    days: Wrapping<Day<N>>,
    margin: u64,
    /// How far ahead bookings may lie before it has to grow.
    reach: u64,
}

impl<const N: usize> Calendar<N> {
    pub fn new(margin: u64) -> Self {
        let days = Wrapping::new(Day::default(), margin as usize + 32);
        Self { reach: days.len() as u64 - margin, days, margin }
    }

    #[inline(always)]
    pub fn at(&mut self, cycle: Cycle) -> &mut Day<N> {
        &mut self.days[cycle as usize]
    }

    /// The days by their cycles, for several uses in a row.
    #[inline(always)]
    pub fn days(&mut self) -> View<'_, Day<N>> {
        self.days.view()
    }

    /// Must follow the bookings of each instruction, with the last cycle of its way.
    #[inline(always)]
    pub fn cover(&mut self, now: Cycle, cycle: Cycle) {
        if cycle - now >= self.reach {
            self.grow(now, cycle);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, now: Cycle, cycle: Cycle) {
        self.days.grow((cycle - now + self.margin + 1) as usize, now as usize, Day::default());
        self.reach = self.days.len() as u64 - self.margin;
    }

    /// Ends a day, and returns the slots that became ready.
    #[inline(always)]
    pub fn take(&mut self, now: Cycle) -> SlotSet<N> {
        std::mem::take(self.at(now)).ready
    }

    /// Asks the host for the days of a usual window.
    pub fn prefetch(&self, now: Cycle) {
        let days = (now as usize..).take(self.days.len().min(128));
        days.step_by(4).for_each(|day| prefetch(&self.days[day]));
    }

    /// Whether no slot is booked to become ready.
    pub fn is_blank(&self) -> bool {
        self.days.as_slice().iter().all(|day| day.ready.is_empty())
    }

    /// The first of these days in which a slot becomes ready.
    #[inline(always)]
    pub fn next_ready(&self, mut days: Range<Cycle>) -> Option<Cycle> {
        days.find(|&cycle| !self.days[cycle as usize].ready.is_empty())
    }

    /// Ends days in which none does.
    #[inline(always)]
    pub fn skip(&mut self, days: Range<Cycle>) {
        let mut view = self.days.view();
        for cycle in days {
            *view.at(cycle as usize) = Day::default();
            // They are too few to gain from unrolling.
            std::hint::black_box(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bookings_survive_growth_and_are_gone_once_passed() {
        let mut calendar = Calendar::<1>::new(10);
        calendar.at(1003).banks = 7;
        calendar.at(1060).ready = SlotSet::of(1);
        calendar.cover(1000, 1900);
        calendar.at(1900).ready = SlotSet::of(2);
        calendar.skip(1000..1002);
        assert_eq!((calendar.next_ready(1002..1060), calendar.at(1003).banks), (None, 7));
        for (start, ready, slot) in [(1002, 1060, 1), (1061, 1900, 2)] {
            assert_eq!(calendar.next_ready(start..2000), Some(ready));
            calendar.skip(start..ready);
            assert_eq!(calendar.take(ready), SlotSet::of(slot));
        }
        assert!(calendar.is_blank() && calendar.days.as_slice().iter().all(|day| day.banks == 0));
    }
}
