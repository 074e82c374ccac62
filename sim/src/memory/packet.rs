//! What travels between the SMs and L2.

use super::crossbar::Packet;

/// The unit of L2's fills and replies.
pub(crate) const SECTOR_BYTES: u32 = 32;
/// A request lies within one aligned segment of this size.
pub(crate) const MAX_REQUEST_BYTES: u32 = 128;
pub(crate) const SEGMENT_SECTORS: usize = (MAX_REQUEST_BYTES / SECTOR_BYTES) as usize;

/// Why a request was sent. It decides what L2 does, and who gets the reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    #[default]
    InstructionFill,
    ConstantFill,
    TextureFill,
    LocalFill,
    GlobalFill,
    /// A load that bypasses L1D.
    UncachedLoad,
    Atomic,
    Store,
    /// A dirty line from L1D. It alone gets no reply.
    WriteBack,
}

impl Purpose {
    #[inline(always)]
    pub fn is_write(self) -> bool {
        matches!(self, Self::Store | Self::WriteBack)
    }

    /// Whether the request carries data, and so makes its sectors dirty.
    #[inline(always)]
    pub fn has_data(self) -> bool {
        self.is_write() || self == Self::Atomic
    }

    #[inline(always)]
    pub fn is_global_read(self) -> bool {
        matches!(self, Self::GlobalFill | Self::UncachedLoad | Self::Atomic)
    }
}

/// Some sectors of one segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Footprint {
    /// The bytes of each sector that a write covers.
    pub bytes: [u32; SEGMENT_SECTORS],
    /// The address of the segment, with the sectors in its low bits.
    place: u64,
}

impl Footprint {
    /// Bit `i` of `sectors` stands for sector `i` of the segment that holds `address`.
    #[inline(always)]
    pub fn new(address: u64, sectors: u8, bytes: [u32; SEGMENT_SECTORS]) -> Self {
        Self { bytes, place: address & !u64::from(MAX_REQUEST_BYTES - 1) | u64::from(sectors) }
    }

    /// All of the line of `line_bytes` that holds `address`.
    #[inline(always)]
    pub fn line(address: u64, line_bytes: u32) -> Self {
        let offset = address as u32 & (MAX_REQUEST_BYTES - line_bytes);
        let sectors = ((1u32 << (line_bytes / SECTOR_BYTES)) - 1) << (offset / SECTOR_BYTES);
        Self::new(address, sectors as u8, [u32::MAX; SEGMENT_SECTORS])
    }

    #[inline(always)]
    pub fn segment(&self) -> u64 {
        self.place & !u64::from(MAX_REQUEST_BYTES - 1)
    }

    #[inline(always)]
    pub fn sectors(&self) -> u8 {
        (self.place % u64::from(MAX_REQUEST_BYTES)) as u8
    }

    #[inline(always)]
    pub fn add_sectors(&mut self, sectors: u8) {
        self.place |= u64::from(sectors);
    }

    /// The address of its first sector.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        self.segment() + u64::from(self.place.trailing_zeros() * SECTOR_BYTES)
    }

    /// `bytes` as one mask.
    #[inline(always)]
    pub fn byte_mask(&self) -> u128 {
        self.bytes.iter().rfold(0, |mask, &bytes| mask << SECTOR_BYTES | u128::from(bytes))
    }

    #[inline(always)]
    pub fn set_byte_mask(&mut self, mask: u128) {
        self.bytes = std::array::from_fn(|sector| (mask >> (sector as u32 * SECTOR_BYTES)) as u32);
    }

    #[inline(always)]
    pub fn sector_count(&self) -> u32 {
        self.sectors().count_ones()
    }
}

/// The answer for one sector of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(8))]
pub(crate) struct Reply {
    pub sm: u16,
    pub purpose: Purpose,
    pub flits: u8,
    /// Means something to the sender alone: an MSHR, a load or a block.
    pub tag: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Request {
    pub footprint: Footprint,
    /// What comes back, once for each sector.
    pub reply: Reply,
    pub slice: u32,
    pub flits: u32,
}

impl Packet for Reply {
    #[inline(always)]
    fn receiver(&self) -> usize {
        self.sm.into()
    }

    #[inline(always)]
    fn flits(&self) -> u64 {
        self.flits.into()
    }
}

impl Packet for Request {
    #[inline(always)]
    fn receiver(&self) -> usize {
        self.slice as usize
    }

    #[inline(always)]
    fn flits(&self) -> u64 {
        self.flits.into()
    }
}
