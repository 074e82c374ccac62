//! The allocations of device memory in order of address, and the gaps that freeing has left.

use crate::error::Error;
use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut, Range};

/// Where [`Regions::place`] puts buffers.
pub(super) const BUFFERS: Range<u64> = 0xC000_0000..0xC000_0000 + super::Memory::MAX_BYTES;
pub(super) const BUFFER_ALIGNMENT: u64 = 256;

/// The contents of a region.
pub(super) enum Bytes {
    Owned(Box<[u8]>),
    Lent(&'static mut [u8]),
}

impl Bytes {
    pub fn zeroed(name: &str, len: usize) -> Result<Self, Error> {
        // A zeroed allocation takes no host pages until they are touched.
        bytemuck::allocation::try_zeroed_slice_box(len).map(Self::Owned).map_err(|()| {
            Error::Input(format!(
                "`{name}` needs {len} bytes, which is more than the host can give"
            ))
        })
    }
}

/// A copy of lent bytes is its own.
impl Clone for Bytes {
    fn clone(&self) -> Self {
        Self::Owned(Box::from(&**self))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Lent(bytes) => bytes,
        }
    }
}

impl DerefMut for Bytes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Lent(bytes) => bytes,
        }
    }
}

/// One allocation. Each has its own bytes, so that memory grows without moving.
#[derive(Clone)]
pub(super) struct Region {
    pub name: String,
    pub address: u64,
    pub bytes: Bytes,
    /// A `.const` variable, which only the host may write.
    pub constant: bool,
}

impl Region {
    pub fn holds(&self, address: u64) -> bool {
        (self.address..self.end()).contains(&address)
    }

    pub fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }

    /// How far outside it an address is.
    pub fn distance(&self, address: u64) -> u64 {
        address.checked_sub(self.end()).unwrap_or(self.address.saturating_sub(address))
    }
}

#[derive(Clone, Default)]
pub(super) struct Regions {
    list: Vec<Region>,
    /// The size and start of each aligned gap in [`BUFFERS`] that a region follows.
    gaps: BTreeSet<(u64, u64)>,
}

impl Deref for Regions {
    type Target = [Region];

    #[inline(always)]
    fn deref(&self) -> &[Region] {
        &self.list
    }
}

impl DerefMut for Regions {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Region] {
        &mut self.list
    }
}

impl Regions {
    /// How many start at or before `address`.
    #[inline(always)]
    pub fn rank(&self, address: u64) -> usize {
        self.partition_point(|region| region.address <= address)
    }

    /// The one with this extent. Empty ones can share their address with the next.
    pub fn position(&self, address: u64, len: usize) -> Option<usize> {
        let starting = (0..self.rank(address)).rev().take_while(|&at| self[at].address == address);
        starting.into_iter().find(|&at| self[at].bytes.len() == len)
    }

    /// The address for a new buffer: the tightest gap, or else after the last. If there is no
    /// room, the error is the size of the largest place.
    pub fn place(&self, len: u64) -> Result<u64, u64> {
        if let Some(&(_, start)) = self.gaps.range((len, 0)..).next().filter(|_| len > 0) {
            return Ok(start);
        }
        let top = self.free_from(self.rank(BUFFERS.end - 1)).min(BUFFERS.end);
        let largest = self.gaps.last().map_or(0, |&(size, _)| size);
        if len <= BUFFERS.end - top { Ok(top) } else { Err(largest.max(BUFFERS.end - top)) }
    }

    /// A region that is in the way of these addresses.
    pub fn overlap(&self, addresses: Range<u64>) -> Option<&Region> {
        let index = self.rank(addresses.start);
        let before = self[..index].last().filter(|region| region.end() > addresses.start);
        before.or(self.get(index).filter(|region| region.address < addresses.end))
    }

    pub fn insert(&mut self, region: Region) {
        let index = self.rank(region.address);
        self.forget_gap(index);
        self.list.insert(index, region);
        self.gaps.extend([self.gap_before(index), self.gap_before(index + 1)].iter().flatten());
    }

    pub fn remove(&mut self, index: usize) -> Region {
        self.forget_gap(index);
        self.forget_gap(index + 1);
        let region = self.list.remove(index);
        self.gaps.extend(self.gap_before(index));
        region
    }

    /// The first aligned address after the regions before `index`.
    fn free_from(&self, index: usize) -> u64 {
        self[..index].last().map_or(BUFFERS.start, Region::end).next_multiple_of(BUFFER_ALIGNMENT)
    }

    fn gap_before(&self, index: usize) -> Option<(u64, u64)> {
        let end = self.get(index).map(|region| region.address).filter(|at| BUFFERS.contains(at))?;
        let start = self.free_from(index);
        (start < end).then(|| (end - start, start))
    }

    fn forget_gap(&mut self, index: usize) {
        if let Some(gap) = self.gap_before(index) {
            self.gaps.remove(&gap);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Memory;
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn buffers_never_overlap_and_all_freed_room_comes_back(
            steps in prop::collection::vec((0..3_000_usize, any::<bool>()), 1..60),
        ) {
            let (mut memory, mut live) = (Memory::new(), Vec::new());
            for (size, frees) in steps {
                if frees && !live.is_empty() {
                    memory.free(live.swap_remove(size % live.len())).unwrap();
                    continue;
                }
                let new = memory.allocate("x", size).unwrap();
                let end = |it: crate::Buffer| it.address() + it.len() as u64;
                prop_assert_eq!(new.address() % BUFFER_ALIGNMENT, 0);
                prop_assert!(live.iter().all(|&old| end(old) <= new.address() || end(new) <= old.address()));
                live.push(new);
            }
            prop_assert_eq!(memory.allocated_bytes(), live.iter().map(|it| it.len() as u64).sum::<u64>());
            for buffer in live {
                prop_assert!(buffer.is_empty() || memory.find(buffer.address()) == Some(buffer));
                memory.free(buffer).unwrap();
            }
            prop_assert_eq!(memory.allocate("x", 1).unwrap().address(), BUFFERS.start);
            prop_assert_eq!(memory.allocate("x", 1).unwrap().address(), BUFFERS.start + 256);
        }
    }
}
