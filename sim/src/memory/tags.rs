//! The tag array that every cache is built on.

use crate::config::CacheConfig;
use serde::{Deserialize, Serialize};

/// Which line of a full set makes room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Replacement {
    /// The one that was used longest ago.
    Lru,
    /// The one that was allocated longest ago.
    Fifo,
}

const INVALID: u64 = u64::MAX;
const HINTS: usize = 256;

/// Which lines a cache holds. A cache keeps what else it knows of a line by the line's index here.
#[derive(Clone, Debug)]
pub(crate) struct Tags {
    ways: usize,
    set_mask: u64,
    line_shift: u32,
    replacement: Replacement,
    /// Address over line size.
    lines: Vec<u64>,
    /// The lowest of a set goes first; that of an invalid line is 0.
    ranks: Vec<u64>,
    last_rank: u64,
    /// The way in which a line with these low bits was last, which is looked at first.
    hints: Box<[u16; HINTS]>,
}

/// The line of an address, and the set where it belongs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    line: u64,
    first_way: usize,
}

impl Tags {
    pub fn new(config: &CacheConfig) -> Self {
        let lines = (config.sets * config.ways) as usize;
        Self {
            ways: config.ways as usize,
            set_mask: u64::from(config.sets - 1),
            line_shift: config.line_bytes.ilog2(),
            replacement: config.replacement,
            lines: vec![INVALID; lines],
            ranks: vec![0; lines],
            last_rank: 0,
            hints: Box::new([0; HINTS]),
        }
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    #[inline(always)]
    pub fn line_bytes(&self) -> u32 {
        1 << self.line_shift
    }

    /// The set is given by the bits above the line.
    #[inline(always)]
    pub fn place(&self, address: u64) -> Place {
        self.place_in_set(address, address >> self.line_shift)
    }

    /// The set is given by the low bits of `set`.
    #[inline(always)]
    pub fn place_in_set(&self, address: u64, set: u64) -> Place {
        Place {
            line: address >> self.line_shift,
            first_way: (set & self.set_mask) as usize * self.ways,
        }
    }

    #[inline(always)]
    pub fn find(&mut self, place: Place) -> Option<usize> {
        let hint = &mut self.hints[place.line as usize % HINTS];
        if self.lines.get(place.first_way + usize::from(*hint)) == Some(&place.line) {
            return Some(place.first_way + usize::from(*hint));
        }
        let way = self.lines[place.first_way..][..self.ways]
            .iter()
            .position(|&line| line == place.line)?;
        *hint = way as u16;
        Some(place.first_way + way)
    }

    /// The line of the set that should go next, among those that are not `reserved`.
    #[inline(always)]
    pub fn victim(&self, place: Place, reserved: impl Fn(usize) -> bool) -> Option<usize> {
        let mut best = (u64::MAX, 0);
        for (index, &rank) in (place.first_way..).zip(&self.ranks[place.first_way..][..self.ways]) {
            let rank = std::hint::select_unpredictable(reserved(index), u64::MAX, rank);
            best = std::hint::select_unpredictable(rank < best.0, (rank, index), best);
        }
        (best.0 != u64::MAX).then_some(best.1)
    }

    #[inline(always)]
    pub fn touch(&mut self, index: usize) {
        match self.replacement {
            Replacement::Lru => self.rank_last(index),
            Replacement::Fifo => {}
        }
    }

    #[inline(always)]
    pub fn install(&mut self, index: usize, place: Place) {
        self.lines[index] = place.line;
        self.hints[place.line as usize % HINTS] = (index - place.first_way) as u16;
        self.rank_last(index);
    }

    /// The address of a valid line.
    #[inline(always)]
    pub fn address(&self, index: usize) -> u64 {
        self.lines[index] << self.line_shift
    }

    #[inline(always)]
    pub fn invalidate(&mut self, index: usize) {
        self.lines[index] = INVALID;
        self.ranks[index] = 0;
    }

    #[inline(always)]
    fn rank_last(&mut self, index: usize) {
        self.last_rank += 1;
        self.ranks[index] = self.last_rank;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// The lines that hit, when `lines` are read in order from one set of two ways.
    fn hits(replacement: Replacement, lines: &[u64]) -> Vec<u64> {
        let config = CacheConfig { sets: 1, ways: 2, replacement, ..Config::gtx480().l1d.cache };
        let mut tags = Tags::new(&config);
        let mut read = |line: u64| {
            let place = tags.place(line * 128);
            let found = tags.find(place);
            match found {
                Some(index) => tags.touch(index),
                None => tags.install(tags.victim(place, |_| false).unwrap(), place),
            }
            found.is_some()
        };
        lines.iter().copied().filter(|&line| read(line)).collect()
    }

    #[test]
    fn a_hit_protects_a_line_under_lru_only() {
        assert_eq!(hits(Replacement::Lru, &[1, 2, 1, 3, 1]), [1, 1]);
        assert_eq!(hits(Replacement::Fifo, &[1, 2, 1, 3, 2, 1]), [1, 2]);
    }

    #[test]
    fn a_reserved_line_is_never_the_victim() {
        let tags = Tags::new(&Config::gtx480().l1d.cache);
        assert_eq!(tags.victim(tags.place(128), |index| index != 6), Some(6));
        assert_eq!(tags.victim(tags.place(128), |_| true), None);
    }
}
