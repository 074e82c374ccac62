//! The heap of device `malloc`. Each SM has an arena of its own, so that what a thread gets does
//! not depend on how the host interleaves the SMs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Where the arenas lie.
pub(super) const ADDRESSES: Range<u64> = 0x2_0000_0000..0x100_0000_0000;
/// The size of an arena unless it is set, as in CUDA.
pub(super) const DEFAULT_BYTES: u64 = 8 << 20;
const ALIGNMENT: u64 = 16;

#[derive(Clone, Default)]
pub(super) struct Arena {
    addresses: Range<u64>,
    /// The size of each block, by its address.
    used: BTreeMap<u64, u64>,
    /// The size and address of each gap between them.
    gaps: BTreeSet<(u64, u64)>,
}

impl Arena {
    pub fn new(addresses: Range<u64>) -> Self {
        let gaps = [(addresses.end - addresses.start, addresses.start)].into();
        Self { addresses, used: BTreeMap::new(), gaps }
    }

    pub fn holds(&self, address: u64) -> bool {
        self.addresses.contains(&address)
    }

    /// The start of the tightest gap with room.
    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let &(room, address) = self.gaps.range((bytes, 0)..).next()?;
        self.gaps.remove(&(room, address));
        self.gaps.extend((room > bytes).then_some((room - bytes, address + bytes)));
        self.used.insert(address, bytes);
        Some(address)
    }

    /// Tells whether a block started there.
    pub fn free(&mut self, address: u64) -> bool {
        let Some(bytes) = self.used.remove(&address) else { return false };
        let before = self.used.range(..address).next_back();
        let start = before.map_or(self.addresses.start, |(at, size)| at + size);
        let end = self.used.range(address..).next().map_or(self.addresses.end, |(&at, _)| at);
        self.gaps.remove(&(address - start, start));
        self.gaps.remove(&(end - address - bytes, address + bytes));
        self.gaps.insert((end - start, start));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_join() {
        let mut arena = Arena::new(1024..1088);
        let blocks = [1, 17, 0, 1].map(|bytes| arena.allocate(bytes));
        assert_eq!(blocks, [Some(1024), Some(1040), Some(1072), None]);
        assert_eq!([1072, 1024, 1024, 1056].map(|at| arena.free(at)), [true, true, false, false]);
        assert_eq!([arena.allocate(32), arena.allocate(u64::MAX)], [None, None]);
        assert!(arena.free(1040));
        assert_eq!(arena.allocate(64), Some(1024));
    }
}
