//! The fields of a little-endian C struct, by their offsets.

/// A field past the end reads as 0.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a>(pub &'a [u8]);

impl Record<'_> {
    fn field<const N: usize>(self, offset: usize) -> [u8; N] {
        self.0.get(offset..).and_then(|rest| rest.first_chunk()).copied().unwrap_or([0; N])
    }

    pub fn u16(self, offset: usize) -> u16 {
        u16::from_le_bytes(self.field(offset))
    }

    pub fn u32(self, offset: usize) -> u32 {
        u32::from_le_bytes(self.field(offset))
    }

    pub fn u64(self, offset: usize) -> u64 {
        u64::from_le_bytes(self.field(offset))
    }

    pub fn u32s<const N: usize>(self, offset: usize) -> [u32; N] {
        std::array::from_fn(|index| self.u32(offset + 4 * index))
    }

    pub fn u64s<const N: usize>(self, offset: usize) -> [u64; N] {
        std::array::from_fn(|index| self.u64(offset + 8 * index))
    }
}
