//! What is booked for the coming cycles of an SM.

use super::SlotSet;
use super::decode::Banks;
use crate::containers::{View, Wrapping};
use crate::cycle::Cycle;

/// The bookings of one cycle.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Day<const N: usize> {
    /// Slots whose next instruction becomes ready.
    pub ready: SlotSet<N>,
    /// Register banks whose port is taken.
    pub banks: Banks,
    /// The SPs and the SFUs that deliver a result, and how many result buses they take.
    pub units: [u8; 2],
    pub buses: u8,
    /// A shared load has the write-back of the load/store unit.
    pub shared_write_back: bool,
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
    /// A slot is booked to be ready at most so long after today or the last result.
    const READY_DELAY: u64 = 2;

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

    /// Whether no slot is booked to become ready.
    pub fn is_blank(&self) -> bool {
        self.days.as_slice().iter().all(|day| day.ready.is_empty())
    }

    /// What [`Self::skip`] would return.
    #[inline(always)]
    pub fn next_ready(&self, now: Cycle, limit: Cycle, last_result: Cycle) -> Cycle {
        let mut booked = now..limit.min(last_result.max(now) + Self::READY_DELAY + 1);
        booked.find(|&cycle| !self.days[cycle as usize].ready.is_empty()).unwrap_or(limit)
    }

    /// Ends the days from `now` until a slot becomes ready, or else until `limit`. Returns the next.
    /// No result is booked after `last_result`.
    #[inline(always)]
    pub fn skip(&mut self, now: Cycle, limit: Cycle, last_result: Cycle) -> Cycle {
        let mut days = self.days.view();
        for cycle in now..limit.min(last_result.max(now) + Self::READY_DELAY + 1) {
            let day = days.at(cycle as usize);
            if !day.ready.is_empty() {
                return cycle;
            }
            *day = Day::default();
        }
        limit.max(now)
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
        assert_eq!((calendar.skip(1000, 1002, 1900), calendar.at(1003).banks), (1002, 7));
        assert_eq!((calendar.skip(1002, 5000, 1900), calendar.take(1060)), (1060, SlotSet::of(1)));
        assert_eq!((calendar.skip(1061, 5000, 1900), calendar.take(1900)), (1900, SlotSet::of(2)));
        assert_eq!(calendar.skip(1901, 5000, 1900), 5000);
        assert!(calendar.is_blank() && calendar.days.as_slice().iter().all(|day| day.banks == 0));
    }
}
