//! What L2 asks of DRAM.

use crate::base::cause::Cause;

/// All of a request but its address. The first word has, from the lowest byte up, its sectors, its slice,
/// whether it is a write, and then its line: that is much quicker to pass on than those fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DramRequest(u64, Cause);

impl DramRequest {
    const WRITE: u64 = 1 << 16;

    #[inline]
    pub fn read(sectors: u8, line: u32, cause: Cause) -> Self {
        Self(u64::from(line) << 32 | u64::from(sectors), cause)
    }

    #[inline]
    pub fn write(sectors: u8, cause: Cause) -> Self {
        Self(Self::WRITE | u64::from(sectors), cause)
    }

    #[inline]
    pub fn of_slice(self, slice: usize) -> Self {
        Self(self.0 | (slice as u64) << 8, self.1)
    }

    pub fn with_sectors(self, more: u8) -> Self {
        Self(self.0 | u64::from(more), self.1)
    }

    pub fn cause(self) -> Cause {
        self.1
    }

    /// Which sectors of a segment.
    #[inline]
    pub fn sectors(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    pub fn is_write(self) -> bool {
        self.0 & Self::WRITE != 0
    }

    /// Who gets the data of a read: the slice, counted within the channel, and its line.
    #[inline]
    pub fn slice(self) -> usize {
        usize::from((self.0 >> 8) as u8)
    }

    #[inline]
    pub fn line(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// A request on its way to the controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Addressed {
    /// Within the channel.
    pub address: u64,
    pub request: DramRequest,
}
