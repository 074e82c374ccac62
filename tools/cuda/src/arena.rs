//! The memory that the program and the simulator both map, for pinned and managed allocations.
//!
//! Each side maps only what is in use, since clusters limit the address space of a job.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io;

use crate::abi::wire::{ARENA_BYTES, Address};
use crate::os::{self, Mapping};

const ALIGNMENT: u64 = 256;
/// Mappings start and end at multiples of this.
const STEP: u64 = 2 << 20;

/// Makes the program map so many bytes of the file from an offset.
type MapInProgram = Box<dyn FnMut(u64, u64) -> io::Result<()>>;

pub(crate) struct Arena {
    file: File,
    /// Where the program has it.
    base: Address,
    /// How much of it the program has mapped.
    length: u64,
    pub map_in_program: MapInProgram,
    /// Our mappings by [`window`], each with the number of parts in it. A part must not move while
    /// it is in use, so mappings overlap rather than grow.
    windows: BTreeMap<(u64, u64), (Mapping, usize)>,
    /// The size of each free part, by offset.
    free: BTreeMap<u64, u64>,
    /// The same for each part in use.
    taken: BTreeMap<u64, u64>,
}

/// The start and the end of the mapping that holds a part.
fn window(offset: u64, size: u64) -> (u64, u64) {
    (offset - offset % STEP, (offset + size).next_multiple_of(STEP))
}

impl Arena {
    pub fn new(file: File, base: Address) -> Self {
        Self {
            file,
            base,
            length: 0,
            map_in_program: Box::new(|_, _| Ok(())),
            windows: BTreeMap::new(),
            free: BTreeMap::from([(0, ARENA_BYTES)]),
            taken: BTreeMap::new(),
        }
    }

    /// The program's address of `bytes` new zeros, and our view of them. The view must be dropped
    /// before the part is given back, and before the arena is dropped.
    pub fn take(&mut self, bytes: u64) -> io::Result<(Address, &'static mut [u8])> {
        let size = bytes.clamp(1, ARENA_BYTES + 1).next_multiple_of(ALIGNMENT);
        let (&offset, &room) =
            self.free.iter().find(|&(_, &room)| room >= size).ok_or_else(|| {
                let limit = ARENA_BYTES >> 30;
                io::Error::other(format!("pinned and managed memory is limited to {limit} GiB"))
            })?;
        let start = self.map(offset, size).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => io::Error::other(format!(
                "there is no address space left for {bytes} bytes of pinned or managed memory; \
                 raise `ulimit -v`"
            )),
            _ => io::Error::other(format!("cannot map pinned or managed memory: {error}")),
        })?;
        self.free.remove(&offset);
        self.free.extend((room > size).then_some((offset + size, room - size)));
        self.taken.insert(offset, size);
        // SAFETY: the part is within a mapping that lasts, and is nobody's, until `give_back`. If the
        // program writes it during a launch, that is a race of its own, as on a card.
        #[allow(unsafe_code)]
        let view = unsafe { std::slice::from_raw_parts_mut(start, bytes as usize) };
        Ok((self.base + offset, view))
    }

    /// Maps a part on both sides, and gives our address of it.
    fn map(&mut self, offset: u64, size: u64) -> io::Result<*mut u8> {
        let (start, end) = window(offset, size);
        let (mapping, parts) = match self.windows.entry((start, end)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mapping = Mapping::new(&self.file, start, end - start)?;
                if end > self.length {
                    self.file.set_len(end)?;
                    (self.map_in_program)(self.length, end - self.length)?;
                    self.length = end;
                }
                entry.insert((mapping, 0))
            }
        };
        *parts += 1;
        Ok(mapping.start.wrapping_add((offset - start) as usize))
    }

    /// Frees the part at `address`, if there is one. Its view must have been dropped.
    pub fn give_back(&mut self, address: Address) {
        let mut offset = address.wrapping_sub(self.base);
        let Some(mut size) = self.taken.remove(&offset) else { return };
        if let Entry::Occupied(mut entry) = self.windows.entry(window(offset, size)) {
            entry.get_mut().1 -= 1;
            if entry.get().1 == 0 {
                entry.remove();
            }
        }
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
        let _ = os::discard(&self.file, 0, self.length);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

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

    #[test]
    fn each_view_is_its_part_of_the_file_and_only_parts_in_use_are_mapped() {
        let mut arena = Arena::new(os::file_in_memory(&[]).unwrap(), 0);
        let parts = [300, STEP, 5, 3 * STEP, 7].map(|bytes| arena.take(bytes).unwrap());
        for (mark, (address, view)) in (1..).zip(parts) {
            let (last, mut byte) = (view.len() - 1, [0]);
            view[last] = mark;
            arena.file.read_exact_at(&mut byte, address + last as u64).unwrap();
            assert_eq!(byte, [mark]);
            arena.give_back(address);
        }
        assert_eq!((arena.length, arena.windows.len()), (5 * STEP, 0));
    }
}
