//! What travels between the SMs and L2.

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
    GlobalFill,
    LocalFill,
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
}

/// Some sectors of one segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Footprint {
    /// A multiple of [`MAX_REQUEST_BYTES`].
    pub segment: u64,
    /// Bit `i` stands for sector `i` of the segment.
    pub sectors: u8,
    /// The bytes of each sector that a write covers.
    pub bytes: [u32; SEGMENT_SECTORS],
}

impl Footprint {
    /// All of the line of `line_bytes` that holds `address`.
    #[inline(always)]
    pub fn line(address: u64, line_bytes: u32) -> Self {
        let offset = address as u32 & (MAX_REQUEST_BYTES - line_bytes);
        Self {
            segment: address & !u64::from(MAX_REQUEST_BYTES - 1),
            sectors: ((1 << (line_bytes / SECTOR_BYTES)) - 1) << (offset / SECTOR_BYTES),
            bytes: [u32::MAX; SEGMENT_SECTORS],
        }
    }

    /// The address of its first sector.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        self.segment + u64::from(self.sectors.trailing_zeros() * SECTOR_BYTES)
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
        self.sectors.count_ones()
    }
}

/// The answer for one sector of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(8))]
pub(crate) struct Reply {
    pub sm: u16,
    pub purpose: Purpose,
    /// Means something to the sender alone: an MSHR, a load or a block.
    pub tag: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Request {
    pub footprint: Footprint,
    /// What comes back, once for each sector.
    pub reply: Reply,
}
