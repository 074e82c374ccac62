//! Miss status holding registers: who waits for each pending miss.

use crate::config::CacheConfig;
use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    waiters: u16,
    served: u16,
    /// Sectors that have not come back.
    sectors: u8,
}

/// The pending misses of a cache. An entry is free again once its last waiter has been served.
#[derive(Clone, Debug)]
pub(crate) struct Mshrs<W> {
    capacity: usize,
    merges: usize,
    /// Grows as entries are first needed: most runs use few.
    entries: Vec<Entry>,
    /// `merges` for each entry.
    waiters: Vec<W>,
    free: Vec<u16>,
    filled: VecDeque<u16>,
}

impl<W: Copy> Mshrs<W> {
    pub fn new(config: &CacheConfig) -> Self {
        Self {
            capacity: config.mshrs as usize,
            merges: config.mshr_merges as usize,
            entries: Vec::new(),
            waiters: Vec::new(),
            free: Vec::new(),
            filled: VecDeque::new(),
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.free.is_empty() && self.entries.len() == self.capacity
    }

    /// Takes an entry for a miss of so many sectors. There must be one.
    #[inline(always)]
    pub fn allocate(&mut self, sectors: u32, waiter: W) -> u16 {
        debug_assert!(!self.is_full());
        let mshr = self.free.pop().unwrap_or_else(|| {
            self.entries.push(Entry::default());
            self.waiters.resize(self.entries.len() * self.merges, waiter);
            self.entries.len() as u16 - 1
        });
        self.entries[usize::from(mshr)] = Entry { waiters: 1, served: 0, sectors: sectors as u8 };
        self.waiters[usize::from(mshr) * self.merges] = waiter;
        mshr
    }

    /// Adds a waiter to a pending miss, unless the entry is full.
    #[inline(always)]
    pub fn merge(&mut self, mshr: u16, waiter: W) -> bool {
        let entry = &mut self.entries[usize::from(mshr)];
        let has_room = usize::from(entry.waiters) < self.merges;
        if has_room {
            self.waiters[usize::from(mshr) * self.merges + usize::from(entry.waiters)] = waiter;
            entry.waiters += 1;
        }
        has_room
    }

    /// Whether one sector of a miss is still to come, and no more.
    #[inline(always)]
    pub fn awaits_last_sector(&self, mshr: u16) -> bool {
        self.entries[usize::from(mshr)].sectors == 1
    }

    /// A sector has come back. Returns whether it was the last, so that the waiters can be served.
    #[inline(always)]
    pub fn fill_sector(&mut self, mshr: u16) -> bool {
        let entry = &mut self.entries[usize::from(mshr)];
        entry.sectors -= 1;
        if entry.sectors == 0 {
            self.filled.push_back(mshr);
        }
        entry.sectors == 0
    }

    #[inline(always)]
    pub fn can_serve(&self) -> bool {
        !self.filled.is_empty()
    }

    /// The next waiter of a miss that has been filled.
    #[inline(always)]
    pub fn serve(&mut self) -> Option<W> {
        let mshr = *self.filled.front()?;
        let entry = &mut self.entries[usize::from(mshr)];
        let waiter = self.waiters[usize::from(mshr) * self.merges + usize::from(entry.served)];
        entry.served += 1;
        if entry.served == entry.waiters {
            self.filled.pop_front();
            self.free.push(mshr);
        }
        Some(waiter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn an_entry_is_held_until_its_last_waiter_is_served() {
        let config = CacheConfig { mshrs: 2, mshr_merges: 2, ..Config::gtx480().l1d.cache };
        let mut mshrs = Mshrs::new(&config);
        let (first, second) = (mshrs.allocate(1, 'a'), mshrs.allocate(2, 'b'));
        assert!(mshrs.merge(second, 'c') && !mshrs.merge(second, 'd'));
        assert!(!mshrs.fill_sector(second) && !mshrs.can_serve());
        assert!(mshrs.fill_sector(second) && mshrs.fill_sector(first));
        assert_eq!((mshrs.serve(), mshrs.is_full()), (Some('b'), true));
        assert_eq!((mshrs.serve(), mshrs.is_full()), (Some('c'), false));
        assert_eq!((mshrs.serve(), mshrs.serve()), (Some('a'), None));
    }
}
