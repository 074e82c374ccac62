//! The memory that the program and the simulator both map, for pinned and managed allocations.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use crate::abi::wire::{ARENA_BYTES, Address};
use crate::os;

const ALIGNMENT: u64 = 256;

pub(crate) struct Arena {
    file: File,
    /// Where the program has it.
    base: Address,
    /// Where we have it, once it is needed. It is never unmapped.
    mapping: Option<*mut u8>,
    /// The size of each free part, by offset.
    free: BTreeMap<u64, u64>,
    /// The same for each part in use.
    taken: BTreeMap<u64, u64>,
}

impl Arena {
    pub fn new(file: File, base: Address) -> Self {
        let free = BTreeMap::from([(0, ARENA_BYTES)]);
        Self { file, base, mapping: None, free, taken: BTreeMap::new() }
    }

    /// The program's address of `bytes` new zeros, and our view of them.
    pub fn take(&mut self, bytes: u64) -> io::Result<(Address, &'static mut [u8])> {
        let size = bytes.clamp(1, ARENA_BYTES + 1).next_multiple_of(ALIGNMENT);
        let (&offset, &room) =
            self.free.iter().find(|&(_, &room)| room >= size).ok_or_else(|| {
                let limit = ARENA_BYTES >> 30;
                io::Error::other(format!("pinned and managed memory is limited to {limit} GiB"))
            })?;
        let mapping = match self.mapping {
            Some(mapping) => mapping,
            None => {
                self.file.set_len(ARENA_BYTES)?;
                *self.mapping.insert(os::map(&self.file, ARENA_BYTES)?)
            }
        };
        self.free.remove(&offset);
        self.free.extend((room > size).then_some((offset + size, room - size)));
        self.taken.insert(offset, size);
        // SAFETY: the part is within a mapping that lasts, and is nobody's until `give_back`. If the
        // program writes it during a launch, that is a race of its own, as on a card.
        #[allow(unsafe_code)]
        let view =
            unsafe { std::slice::from_raw_parts_mut(mapping.add(offset as usize), bytes as usize) };
        Ok((self.base + offset, view))
    }

    /// Frees the part at `address`, if there is one. Its view must have been dropped.
    pub fn give_back(&mut self, address: Address) {
        let mut offset = address.wrapping_sub(self.base);
        let Some(mut size) = self.taken.remove(&offset) else { return };
        // New memory is not promised to be zeros, so a failure costs only the pages.
        let _ = os::discard(&self.file, offset, size);
        size += self.free.remove(&(offset + size)).unwrap_or(0);
        if let Some((&before, &room)) = self.free.range(..offset).next_back()
            && before + room == offset
        {
            (offset, size) = (before, room + size);
        }
        self.free.insert(offset, size);
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let _ = os::discard(&self.file, 0, ARENA_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_parts_are_joined_and_used_again() {
        let mut arena = Arena::new(os::file_in_memory(&[]).unwrap(), 0x1000);
        let addresses = [1, 300, 256, 1].map(|bytes| arena.take(bytes).unwrap().0);
        assert_eq!(addresses, [0x1000, 0x1100, 0x1300, 0x1400]);
        [0x1000, 0x1300, 0x1100].into_iter().for_each(|address| arena.give_back(address));
        assert_eq!(arena.take(0x401).unwrap().0, 0x1500);
        assert_eq!(arena.take(0x400).unwrap().0, 0x1000);
        assert!(arena.take(u64::MAX).unwrap_err().to_string().contains("16 GiB"));
    }
}
