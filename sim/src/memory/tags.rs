//! The tag array that every cache is built on.

use crate::config::CacheConfig;
use crate::containers::Wrapping;
use serde::{Deserialize, Serialize};
use std::hint::select_unpredictable;

/// Which line of a full set makes room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Replacement {
    /// The one that was used longest ago.
    Lru,
    /// The one that was allocated longest ago.
    Fifo,
}

#[derive(Clone, Copy, Debug)]
struct Way {
    /// Address over line size.
    line: u64,
    /// The lowest of a set goes first.
    rank: u64,
}

const INVALID: Way = Way { line: u64::MAX, rank: 0 };

/// Which lines a cache holds. A cache keeps what else it knows of a line by the line's index here.
#[derive(Clone, Debug)]
pub(crate) struct Tags {
    associativity: usize,
    set_mask: u64,
    line_shift: u32,
    replacement: Replacement,
    ways: Wrapping<Way>,
    last_rank: u64,
    /// By the low bits of a line: the index at which it is looked for first.
    hints: Wrapping<u16>,
}

/// The index of the first way of a set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Set(usize);

impl Tags {
    pub fn new(config: &CacheConfig) -> Self {
        let lines = (config.sets * config.ways) as usize;
        Self {
            associativity: config.ways as usize,
            set_mask: u64::from(config.sets - 1),
            line_shift: config.line_bytes.ilog2(),
            replacement: config.replacement,
            ways: Wrapping::new(INVALID, lines),
            last_rank: 0,
            hints: Wrapping::new(0, (4 * lines).clamp(64, 1 << 16)),
        }
    }

    pub fn len(&self) -> usize {
        (self.set_mask as usize + 1) * self.associativity
    }

    #[inline(always)]
    pub fn line_bytes(&self) -> u32 {
        1 << self.line_shift
    }

    #[inline(always)]
    pub fn line_of(&self, address: u64) -> u64 {
        address >> self.line_shift
    }

    /// The set that the low bits of `number` choose.
    #[inline(always)]
    pub fn set(&self, number: u64) -> Set {
        Set((number & self.set_mask) as usize * self.associativity)
    }

    /// The index of a line, if it is found without a search.
    #[inline(always)]
    pub fn find_recent(&self, line: u64) -> Option<usize> {
        let index = usize::from(self.hints[line as usize]);
        (self.ways[index].line == line).then_some(index)
    }

    /// The index of a line, or else the set where it belongs. `set_number` gives that for a line.
    #[inline(always)]
    pub fn find(&mut self, line: u64, set_number: impl FnOnce(u64) -> u64) -> Result<usize, Set> {
        if let Some(index) = self.find_recent(line) {
            return Ok(index);
        }
        let set = self.set(set_number(line));
        let index = set.0 + self.ways_of(set).iter().position(|way| way.line == line).ok_or(set)?;
        self.hints[line as usize] = index as u16;
        Ok(index)
    }

    #[inline(always)]
    fn ways_of(&self, set: Set) -> &[Way] {
        &self.ways.as_slice()[set.0..set.0 + self.associativity]
    }

    /// The line of the set that should go next, among those that are not `reserved`.
    #[inline(always)]
    pub fn victim(&self, set: Set, reserved: impl Fn(usize) -> bool) -> Option<usize> {
        let mut best = (u64::MAX, 0);
        for (index, way) in (set.0..).zip(self.ways_of(set)) {
            let rank = select_unpredictable(reserved(index), u64::MAX, way.rank);
            best = select_unpredictable(rank < best.0, (rank, index), best);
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
    pub fn install(&mut self, index: usize, line: u64) {
        self.ways[index].line = line;
        self.hints[line as usize] = index as u16;
        self.rank_last(index);
    }

    /// The address of a valid line.
    #[inline(always)]
    pub fn address(&self, index: usize) -> u64 {
        self.ways[index].line << self.line_shift
    }

    #[inline(always)]
    pub fn invalidate(&mut self, index: usize) {
        self.ways[index] = INVALID;
    }

    #[inline(always)]
    fn rank_last(&mut self, index: usize) {
        self.last_rank += 1;
        self.ways[index].rank = self.last_rank;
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
            let found = tags.find(line, |line| line);
            match found {
                Ok(index) => tags.touch(index),
                Err(set) => tags.install(tags.victim(set, |_| false).unwrap(), line),
            }
            found.is_ok()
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
        assert_eq!(tags.victim(tags.set(1), |index| index != 6), Some(6));
        assert_eq!(tags.victim(tags.set(1), |_| true), None);
    }
}
