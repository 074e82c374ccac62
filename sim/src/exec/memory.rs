//! Device memory: the buffers of the host, and the variables of modules.

use crate::error::Error;

/// Variables lie above a kernel's parameters, which share the constant cache with them.
const VARIABLES_START: u64 = 0x1_0000;
const BUFFERS_START: u64 = 0xC000_0000;
const BUFFER_ALIGNMENT: u64 = 256;
/// Every region is aligned to this, so an aligned address is an aligned offset into it.
const WIDEST_ACCESS: u64 = 16;

/// A handle to a buffer or variable of one [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    address: u64,
    len: usize,
    index: usize,
}

impl Buffer {
    /// The device address of its first byte.
    pub fn address(self) -> u64 {
        self.address
    }

    /// Its size in bytes.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether its size is zero.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// One allocation. Each has its own, so that memory grows without moving.
pub(super) struct Region {
    pub name: String,
    pub address: u64,
    pub bytes: Box<[u8]>,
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
}

/// The memory of a GPU.
///
/// # Panics
///
/// Methods that take a [`Buffer`] panic if it is not one of this memory's.
#[derive(Default)]
pub struct Memory {
    // Both in order of address.
    buffers: Vec<Region>,
    variables: Vec<Region>,
}

impl Memory {
    /// The most bytes that all buffers together can take: 4 GiB.
    pub const MAX_BYTES: u64 = 4 << 30;

    /// A memory without buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a buffer of zeros after the last one. `name` appears in fault messages.
    pub fn allocate(&mut self, name: &str, bytes: usize) -> Result<Buffer, Error> {
        let free = self.buffers.last().map_or(BUFFERS_START, Region::end);
        let address = free.next_multiple_of(BUFFER_ALIGNMENT);
        let left = BUFFERS_START + Self::MAX_BYTES - address;
        if bytes as u64 > left {
            return Err(Error::Input(format!(
                "buffer `{name}` needs {bytes} bytes, but device memory is limited to {} GiB, \
                 of which {left} bytes are left",
                Self::MAX_BYTES >> 30
            )));
        }
        push_region(&mut self.buffers, name, address, bytes, false)
    }

    /// Adds a `.global` or `.const` variable of zeros.
    pub(super) fn allocate_variable(
        &mut self,
        name: &str,
        bytes: u64,
        alignment: u64,
        constant: bool,
    ) -> Result<Buffer, Error> {
        let free = self.variables.last().map_or(VARIABLES_START, Region::end);
        let address = free.next_multiple_of(alignment.max(WIDEST_ACCESS));
        if address.saturating_add(bytes) >= BUFFERS_START {
            return Err(Error::Input(format!(
                "variable `{name}` needs {bytes} bytes, but all variables together are limited \
                 to 3 GiB"
            )));
        }
        push_region(&mut self.variables, name, address, bytes as usize, constant)
    }

    /// The contents of `buffer`.
    pub fn bytes(&self, buffer: Buffer) -> &[u8] {
        let region = self.regions(buffer.address).get(buffer.index);
        &region.filter(|region| is_handle_of(buffer, region)).expect(FOREIGN_BUFFER).bytes
    }

    /// The contents of `buffer`, to change.
    pub fn bytes_mut(&mut self, buffer: Buffer) -> &mut [u8] {
        let region = self.regions_mut(buffer.address).get_mut(buffer.index);
        &mut region.filter(|region| is_handle_of(buffer, region)).expect(FOREIGN_BUFFER).bytes
    }

    /// Copies `values` to the start of `buffer`, or fails if they do not fit.
    pub fn write<T: Element>(&mut self, buffer: Buffer, values: &[T]) -> Result<(), Error> {
        let bytes = self.bytes_mut(buffer);
        if size_of_val(values) > bytes.len() {
            return Err(Error::Input(format!(
                "cannot write {} bytes to `{}`, which holds {}",
                size_of_val(values),
                self.regions(buffer.address)[buffer.index].name,
                buffer.len
            )));
        }
        for (value, place) in values.iter().zip(bytes.chunks_exact_mut(size_of::<T>())) {
            value.store(place);
        }
        Ok(())
    }

    /// The whole elements that `buffer` holds.
    pub fn read<T: Element>(&self, buffer: Buffer) -> Vec<T> {
        self.bytes(buffer).chunks_exact(size_of::<T>()).map(T::load).collect()
    }

    /// The only region that can hold `address`. The caller checks that it reaches so far.
    #[inline(always)]
    pub(super) fn region_at(&mut self, address: u64) -> Option<&mut Region> {
        let regions = self.regions_mut(address);
        let after = regions.partition_point(|region| region.address <= address);
        regions.get_mut(after.wrapping_sub(1))
    }

    pub(super) fn all_regions(&self) -> impl Iterator<Item = &Region> {
        self.variables.iter().chain(&self.buffers)
    }

    /// Where an access that is not within one region lies, for a fault message.
    pub(super) fn describe_miss(&self, address: u64) -> String {
        let distance = |region: &&Region| match address.checked_sub(region.end()) {
            Some(past) => past,
            None => region.address.saturating_sub(address),
        };
        // A null pointer with an index is nearest to some variable only by chance.
        if address < VARIABLES_START / 2 {
            return "a null pointer, or an offset from one".to_owned();
        }
        let Some(region) = self.buffers.iter().chain(&self.variables).min_by_key(distance) else {
            return "and there are no buffers".to_owned();
        };
        let place = if address < region.address {
            format!("{} bytes before the start", region.address - address)
        } else if address < region.end() {
            "across the end".to_owned()
        } else {
            format!("{} bytes past the end", address - region.end())
        };
        format!(
            "{place} of `{}` ({} bytes at {:#x})",
            region.name,
            region.bytes.len(),
            region.address
        )
    }

    fn regions(&self, address: u64) -> &[Region] {
        if address >= BUFFERS_START { &self.buffers } else { &self.variables }
    }

    #[inline(always)]
    fn regions_mut(&mut self, address: u64) -> &mut [Region] {
        if address >= BUFFERS_START { &mut self.buffers } else { &mut self.variables }
    }
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let regions = self.variables.iter().chain(&self.buffers);
        f.debug_map().entries(regions.map(|it| (&it.name, it.address..it.end()))).finish()
    }
}

const FOREIGN_BUFFER: &str = "the buffer belongs to another memory";

fn is_handle_of(buffer: Buffer, region: &Region) -> bool {
    (buffer.address, buffer.len) == (region.address, region.bytes.len())
}

fn push_region(
    regions: &mut Vec<Region>,
    name: &str,
    address: u64,
    len: usize,
    constant: bool,
) -> Result<Buffer, Error> {
    // A zeroed allocation takes no host pages until they are touched.
    let bytes = bytemuck::allocation::try_zeroed_slice_box(len).map_err(|()| {
        Error::Input(format!("`{name}` needs {len} bytes, which is more than the host can give"))
    })?;
    regions.push(Region { name: name.to_owned(), address, bytes, constant });
    Ok(Buffer { address, len, index: regions.len() - 1 })
}

/// A number that a buffer can hold: the integers of 8 to 64 bits, `f32` and `f64`.
pub trait Element: sealed::LittleEndian {}

mod sealed {
    pub trait LittleEndian: Copy {
        fn load(bytes: &[u8]) -> Self;
        fn store(self, bytes: &mut [u8]);
    }
}

macro_rules! elements {
    ($($number:ty),*) => {$(
        impl Element for $number {}

        impl sealed::LittleEndian for $number {
            #[inline]
            fn load(bytes: &[u8]) -> Self {
                Self::from_le_bytes(std::array::from_fn(|index| bytes[index]))
            }

            #[inline]
            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}

elements!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_placed_in_order_whatever_variables_exist() {
        let mut memory = Memory::new();
        let first = memory.allocate("first", 257).unwrap();
        let variable = memory.allocate_variable("table", 20, 4, true).unwrap();
        let empty = memory.allocate("empty", 0).unwrap();
        let last = memory.allocate("last", 4).unwrap();
        let addresses = [first, variable, empty, last].map(Buffer::address);
        assert_eq!(addresses, [0xC000_0000, 0x1_0000, 0xC000_0200, 0xC000_0200]);
        assert_eq!(memory.region_at(0xC000_0200).unwrap().name, "last");
        assert!(memory.bytes(empty).is_empty());
    }

    #[test]
    fn typed_values_are_little_endian_and_must_fit() {
        let mut memory = Memory::new();
        let buffer = memory.allocate("x", 6).unwrap();
        memory.write(buffer, &[0x0102_u16, 0xFFFE]).unwrap();
        assert_eq!(memory.bytes(buffer), [2, 1, 0xFE, 0xFF, 0, 0]);
        assert_eq!(memory.read::<i16>(buffer), [0x0102, -2, 0]);
        let error = memory.write(buffer, &[1.0_f64]).unwrap_err();
        assert_eq!(error.to_string(), "cannot write 8 bytes to `x`, which holds 6");
    }

    #[test]
    fn sizes_past_the_limit_are_refused() {
        let mut memory = Memory::new();
        assert!(memory.allocate("huge", usize::MAX).unwrap_err().to_string().contains("4 GiB"));
        assert!(memory.allocate_variable("huge", u64::MAX, 4, false).is_err());
    }

    #[test]
    fn a_miss_names_the_nearest_buffer() {
        let mut memory = Memory::new();
        memory.allocate("x", 10).unwrap();
        memory.allocate("y", 16).unwrap();
        for (offset, expected) in [
            (8, "across the end of `x`"),
            (16, "6 bytes past the end of `x`"),
            (252, "4 bytes before the start of `y`"),
            (276, "4 bytes past the end of `y`"),
        ] {
            let text = memory.describe_miss(BUFFERS_START + offset);
            assert!(text.starts_with(expected), "{text}");
        }
        assert!(memory.describe_miss(8).contains("null pointer"));
    }
}
