//! CUDA arrays, and the formats of their elements.

use warpsim_sim::texture::Texel;

use super::limits::extents;
use super::rows::Rows;
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::refusal::{Answer, ensure, unsupported};

/// A `cudaChannelFormatDesc` that is valid.
#[derive(Clone, Copy)]
pub struct Format {
    /// The bits of each channel, and their kind.
    pub description: [u32; 5],
    pub(crate) texel: Texel,
    pub(crate) channels: u8,
}

impl Format {
    pub fn new(description: [u32; 5]) -> Answer<Self> {
        let bad =
            || Status::InvalidChannelDescriptor.because(format!("{description:?} is no format"));
        let [bits, y, z, w, kind] = description;
        let channels = match [y, z, w] {
            [0, 0, 0] => 1,
            rest if rest == [bits, 0, 0] => 2,
            rest if rest == [bits; 3] => 4,
            _ => return Err(bad()),
        };
        let texel = match (kind, bits) {
            (0, 8) => Texel::I8,
            (0, 16) => Texel::I16,
            (0, 32) => Texel::I32,
            (1, 8) => Texel::U8,
            (1, 16) => Texel::U16,
            (1, 32) => Texel::U32,
            (2, 16) => Texel::F16,
            (2, 32) => Texel::F32,
            (4.., _) => return Err(unsupported("normalised, planar and compressed formats")),
            _ => return Err(bad()),
        };
        Ok(Self { description, texel, channels })
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.description[0] / 8) * u64::from(self.channels)
    }
}

pub(crate) const LAYERED: u32 = 1;
pub(crate) const SURFACE: u32 = 2;
pub(crate) const CUBEMAP: u32 = 4;
pub(crate) const GATHER: u32 = 8;

#[derive(Clone, Copy)]
pub struct Array {
    pub address: Address,
    pub format: Format,
    /// In elements, with 0 for an axis that it lacks.
    pub extent: [u64; 3],
    pub flags: u32,
}

impl Array {
    pub fn element_bytes(&self) -> u64 {
        self.format.bytes()
    }

    pub fn is_surface(&self) -> bool {
        self.flags & SURFACE != 0
    }

    pub fn is_cubemap(&self) -> bool {
        self.flags & CUBEMAP != 0
    }

    /// The largest extent of its kind, if its flags and its extent make a kind.
    pub(crate) fn limits(&self) -> Option<[u32; 3]> {
        use extents::{CUBE, CUBE_LAYERS, FLAT, LAYER, LAYERS, SURFACE_1D, TEXTURE_1D, VOLUME};
        const LAYERED_CUBEMAP: u32 = LAYERED | CUBEMAP;
        let [width, height, depth] = self.extent;
        Some(match (self.flags & !SURFACE, (width, height, depth)) {
            (0, (1.., 0, 0)) => [if self.is_surface() { SURFACE_1D } else { TEXTURE_1D }, 0, 0],
            (0, (1.., 1.., 0)) => [FLAT[0], FLAT[1], 0],
            (0, (1.., 1.., 1..)) => [VOLUME; 3],
            (GATHER, (1.., 1.., 0)) => [extents::GATHER, extents::GATHER, 0],
            (LAYERED, (1.., _, 1..)) => [LAYER, LAYER, LAYERS],
            (CUBEMAP, (1.., _, 6)) if width == height => [CUBE, CUBE, 6],
            (LAYERED_CUBEMAP, (1.., _, 1..)) if width == height && depth.is_multiple_of(6) => {
                [CUBE, CUBE, CUBE_LAYERS]
            }
            _ => return None,
        })
    }

    /// Bytes of a row, rows, and slices.
    pub(crate) fn size(&self) -> [u64; 3] {
        let [width, height, depth] = self.extent.map(|extent| extent.max(1));
        [width.saturating_mul(self.element_bytes()), height, depth]
    }

    /// The rows of a box, whose first axis is in bytes.
    pub fn rows(&self, corner: [u64; 3], size: [u64; 3]) -> Answer<Rows> {
        let whole = self.size();
        let fits = (0..3).all(|axis| corner[axis].saturating_add(size[axis]) <= whole[axis]);
        ensure(fits, Status::InvalidValue, "the copy reaches outside its array")?;
        let why = "an offset into an array must be a whole number of elements";
        ensure(corner[0].is_multiple_of(self.element_bytes()), Status::InvalidValue, why)?;
        let rows = Rows { address: self.address, pitch: whole[0], height: whole[1] };
        Ok(Rows { address: rows.at(corner), ..rows })
    }
}
