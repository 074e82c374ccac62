//! Miss status holding registers: who waits for each pending miss.

use crate::base::containers::Ring;
use crate::memory::config::CacheConfig;

#[derive(Clone, Copy, Debug)]
struct Entry<W> {
    /// The waiter that is served next.
    next: W,
    waiters: u16,
    served: u16,
    /// Sectors that have not come back.
    sectors: u16,
    /// While it is free: the next that is.
    next_free: u16,
}

/// The pending misses of a cache. An entry is free again once its last waiter has been served.
#[derive(Clone, Debug)]
pub(crate) struct Mshrs<W> {
    capacity: usize,
    merges: usize,
    /// Both grow as entries are first needed: most runs use few.
    entries: Vec<Entry<W>>,
    /// `merges` places for each entry, for the waiters after the first.
    merged: Vec<W>,
    /// The list of free entries ends with one that does not exist yet.
    first_free: u16,
    filled: Ring<u16>,
}

impl<W: Copy> Mshrs<W> {
    pub fn new(config: &CacheConfig) -> Self {
        Self {
            capacity: config.mshrs as usize,
            merges: config.mshr_merges as usize,
            entries: Vec::new(),
            merged: Vec::new(),
            first_free: 0,
            filled: Ring::default(),
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        usize::from(self.first_free) == self.capacity
    }

    /// Takes an entry for a miss of so many sectors. There must be one.
    #[inline(always)]
    pub fn allocate(&mut self, sectors: u32, waiter: W) -> u16 {
        debug_assert!(!self.is_full());
        let mshr = self.first_free;
        let taken =
            Entry { next: waiter, waiters: 1, served: 0, sectors: sectors as u16, next_free: 0 };
        self.first_free = match self.entries.get_mut(usize::from(mshr)) {
            Some(entry) => std::mem::replace(entry, taken).next_free,
            None => {
                self.entries.push(taken);
                mshr + 1
            }
        };
        mshr
    }

    /// Adds a waiter to a pending miss, unless the entry is full.
    #[inline(always)]
    pub fn merge(&mut self, mshr: u16, waiter: W) -> bool {
        let entry = &mut self.entries[usize::from(mshr)];
        let has_room = usize::from(entry.waiters) < self.merges;
        if has_room {
            let place = usize::from(mshr) * self.merges + usize::from(entry.waiters);
            if self.merged.len() <= place {
                self.merged.resize(place + 1, waiter);
            }
            self.merged[place] = waiter;
            entry.waiters += 1;
        }
        has_room
    }

    /// For a cache that keeps the order of its fills by itself: whether these sectors are the last.
    #[inline]
    pub fn count_sectors(&mut self, mshr: u16, sectors: u32) -> bool {
        let entry = &mut self.entries[usize::from(mshr)];
        entry.sectors -= sectors as u16;
        entry.sectors == 0
    }

    /// Sectors have come back. Returns whether they were the last, so that the waiters can be served.
    #[inline(always)]
    pub fn fill(&mut self, mshr: u16, sectors: u32) -> bool {
        let is_last = self.count_sectors(mshr, sectors);
        if is_last {
            self.filled.push(mshr);
        }
        is_last
    }

    #[inline]
    pub fn can_serve(&self) -> bool {
        !self.filled.is_empty()
    }

    /// The next waiter of a miss that has been filled.
    #[inline(always)]
    pub fn serve(&mut self) -> Option<W> {
        let (waiter, is_last) = self.next_waiter(*self.filled.first()?);
        if is_last {
            self.filled.take(0);
        }
        Some(waiter)
    }

    /// For such a cache too: the next waiter of this miss, and
    /// whether it is the last.
    #[inline(always)]
    pub fn next_waiter(&mut self, mshr: u16) -> (W, bool) {
        let entry = &mut self.entries[usize::from(mshr)];
        let waiter = entry.next;
        entry.served += 1;
        let is_last = entry.served == entry.waiters;
        if is_last {
            entry.next_free = std::mem::replace(&mut self.first_free, mshr);
        } else {
            entry.next = self.merged[usize::from(mshr) * self.merges + usize::from(entry.served)];
        }
        (waiter, is_last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    #[test]
    fn an_entry_is_held_until_its_last_waiter_is_served() {
        let config = CacheConfig { mshrs: 2, mshr_merges: 2, ..Config::gtx480().l1d.cache };
        let mut mshrs = Mshrs::new(&config);
        let (first, second) = (mshrs.allocate(1, 'a'), mshrs.allocate(2, 'b'));
        assert!(mshrs.merge(second, 'c') && !mshrs.merge(second, 'd'));
        assert!(!mshrs.fill(second, 1) && !mshrs.can_serve());
        assert!(mshrs.fill(second, 1) && mshrs.fill(first, 1));
        assert_eq!((mshrs.serve(), mshrs.is_full()), (Some('b'), true));
        assert_eq!((mshrs.serve(), mshrs.is_full()), (Some('c'), false));
        assert_eq!((mshrs.serve(), mshrs.serve()), (Some('a'), None));
    }
}
