//! What is booked for the coming cycles of an SM.

use super::SlotSet;
use super::decode::Banks;
use crate::cycle::Cycle;

/// The bookings of one cycle.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Day<const N: usize> {
    /// Slots whose next instruction becomes ready.
    pub ready: SlotSet<N>,
    /// Register banks whose port is taken.
    pub banks: Banks,
    /// Units that deliver a result, and how many result buses they take.
    pub units: u16,
    pub buses: u16,
}

/// A ring of days that grows to reach as far ahead as anything is booked.
#[derive(Clone, Debug)]
pub(super) struct Calendar<const N: usize> {
    days: Vec<Day<N>>,
    /// Earlier days have been taken, and are blank.
    today: Cycle,
}

impl<const N: usize> Calendar<N> {
    pub fn new(today: Cycle) -> Self {
        Self { days: vec![Day::default(); 64], today }
    }

    #[inline(always)]
    pub fn at(&mut self, cycle: Cycle) -> &mut Day<N> {
        if cycle - self.today >= self.days.len() as u64 {
            self.grow(cycle);
        }
        let index = cycle as usize & (self.days.len() - 1);
        &mut self.days[index]
    }

    #[cold]
    fn grow(&mut self, cycle: Cycle) {
        let mut days = vec![Day::default(); (cycle - self.today + 1).next_power_of_two() as usize];
        let (old_len, len) = (self.days.len(), days.len());
        for day in (self.today as usize..).take(old_len) {
            days[day & (len - 1)] = self.days[day & (old_len - 1)];
        }
        self.days = days;
    }

    /// Ends today, and returns the slots that became ready.
    #[inline(always)]
    pub fn take_today(&mut self) -> SlotSet<N> {
        let index = self.today as usize & (self.days.len() - 1);
        self.today += 1;
        std::mem::take(&mut self.days[index]).ready
    }

    /// Whether no slot is booked to become ready.
    pub fn is_blank(&self) -> bool {
        self.days.iter().all(|day| day.ready.is_empty())
    }

    /// Moves on to the first day when a slot becomes ready, or else to `limit`, and returns it.
    #[inline(always)]
    pub fn skip(&mut self, limit: Cycle) -> Cycle {
        let mask = self.days.len() - 1;
        for cycle in (self.today..limit).take(self.days.len()) {
            let day = &mut self.days[cycle as usize & mask];
            if !day.ready.is_empty() {
                self.today = cycle;
                return cycle;
            }
            *day = Day::default();
        }
        self.today = limit;
        limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bookings_survive_growth_and_are_gone_once_passed() {
        let mut calendar = Calendar::<1>::new(1000);
        calendar.at(1003).banks = 7;
        calendar.at(1060).ready = SlotSet::of(1);
        calendar.at(1900).ready = SlotSet::of(2);
        assert_eq!((calendar.skip(1002), calendar.at(1003).banks), (1002, 7));
        assert_eq!((calendar.skip(5000), calendar.take_today()), (1060, SlotSet::of(1)));
        assert_eq!((calendar.skip(5000), calendar.take_today()), (1900, SlotSet::of(2)));
        assert_eq!(calendar.skip(5000), 5000);
        assert!(calendar.days.iter().all(|day| day.banks == 0 && day.ready.is_empty()));
    }
}
