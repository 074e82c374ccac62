//! CUDA arrays. Each is a buffer of rows without gaps, and its handle is the buffer's address.

#![allow(clippy::too_many_arguments, reason = "they are CUDA's")]

use super::copies::{DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, Rows, direction};
use super::memory::Origin;
use super::properties::extents;
use super::refusal::{Answer, ensure, invalid, unsupported};
use super::textures::Format;
use super::{Context, Process, check_flags, check_out};
use crate::abi::status::Status;
use crate::abi::wire::{Address, Extent};
use crate::record::Record;

const LAYERED: u32 = 1;
const SURFACE: u32 = 2;
const CUBEMAP: u32 = 4;
const GATHER: u32 = 8;
/// Colour attachments, sparse arrays and deferred mapping.
const UNSUPPORTED: u32 = 0xE0;

#[derive(Clone, Copy)]
pub(super) struct Array {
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
    fn limits(&self) -> Option<[u32; 3]> {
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
    fn size(&self) -> [u64; 3] {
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

impl<P: Process> Context<P> {
    pub(super) fn array(&self, array: Address) -> Answer<Array> {
        let unknown = || Status::InvalidResourceHandle.because("there is no such array");
        self.state.arrays.get(&array).copied().ok_or_else(unknown)
    }

    pub(super) fn malloc_array(
        &mut self,
        out: Address,
        format: Address,
        width: u64,
        height: u64,
        flags: u32,
    ) -> Answer {
        check_flags(flags, SURFACE | GATHER | UNSUPPORTED)?;
        self.malloc_3d_array(out, format, Extent([width, height, 0]), flags)
    }

    pub(super) fn malloc_3d_array(
        &mut self,
        out: Address,
        format: Address,
        Extent(extent): Extent,
        flags: u32,
    ) -> Answer {
        check_out(out)
            .and(check_flags(flags, LAYERED | SURFACE | CUBEMAP | GATHER | UNSUPPORTED))?;
        if flags & UNSUPPORTED != 0 {
            return Err(unsupported("sparse arrays, deferred mapping and colour attachments"));
        }
        let format = Format::new(Record(&self.fetch(format, 20)?).u32s(0))?;
        let mut array = Array { address: 0, format, extent, flags };
        let limits = array.limits().ok_or_else(|| {
            invalid(format!("an array with the flags {flags:#x} cannot have the extent {extent:?}"))
        })?;
        let fits = (0..3).all(|axis| extent[axis] <= limits[axis].into());
        let why = format_args!("the extent {extent:?} is beyond the limit of {limits:?}");
        ensure(fits, Status::InvalidValue, why)?;
        let bytes = array.size().into_iter().fold(1, u64::saturating_mul);
        array.address = self.allocate(bytes, Origin::Array)?;
        self.state.arrays.insert(array.address, array);
        self.give_u64(out, array.address)
    }

    pub(super) fn free_array(&mut self, array: Address) -> Answer {
        self.state.arrays.remove(&array);
        self.release(array, |origin| *origin == Origin::Array)
    }

    pub(super) fn get_array_format(&mut self, out: Address, array: Address) -> Answer {
        self.give(out, self.array(array)?.format.description.map(u32::to_le_bytes).as_flattened())
    }

    pub(super) fn get_array_info(
        &mut self,
        format_out: Address,
        extent_out: Address,
        flags_out: Address,
        array: Address,
    ) -> Answer {
        let Array { extent, flags, .. } = self.array(array)?;
        if format_out != 0 {
            self.get_array_format(format_out, array)?;
        }
        if extent_out != 0 {
            self.give(extent_out, extent.map(u64::to_le_bytes).as_flattened())?;
        }
        if flags_out == 0 { Ok(()) } else { self.give_u32(flags_out, flags) }
    }

    /// The address of a byte and a row. A copy from there may run on into the next rows.
    fn place(&self, array: Address, x: u64, y: u64) -> Answer<Address> {
        Ok(self.array(array)?.rows([x, y, 0], [0, 1, 1])?.address)
    }

    pub(super) fn copy_to_array(
        &mut self,
        array: Address,
        x: u64,
        y: u64,
        from: Address,
        bytes: u64,
        kind: u32,
    ) -> Answer {
        self.copy(self.place(array, x, y)?, from, bytes, direction(kind, HOST_TO_DEVICE)?)
    }

    pub(super) fn copy_from_array(
        &mut self,
        to: Address,
        array: Address,
        x: u64,
        y: u64,
        bytes: u64,
        kind: u32,
    ) -> Answer {
        self.copy(to, self.place(array, x, y)?, bytes, direction(kind, DEVICE_TO_HOST)?)
    }

    pub(super) fn copy_between_arrays(
        &mut self,
        to: Address,
        to_x: u64,
        to_y: u64,
        from: Address,
        from_x: u64,
        from_y: u64,
        bytes: u64,
        kind: u32,
    ) -> Answer {
        let (to, from) = (self.place(to, to_x, to_y)?, self.place(from, from_x, from_y)?);
        self.copy(to, from, bytes, direction(kind, DEVICE_TO_DEVICE)?)
    }

    pub(super) fn copy_2d_to_array(
        &mut self,
        array: Address,
        x: u64,
        y: u64,
        from: Address,
        pitch: u64,
        width: u64,
        height: u64,
        kind: u32,
    ) -> Answer {
        let size = [width, height, 1];
        let to = self.array(array)?.rows([x, y, 0], size)?;
        self.copy_box(to, Rows::flat(from, pitch)?, size, direction(kind, HOST_TO_DEVICE)?)
    }

    pub(super) fn copy_2d_from_array(
        &mut self,
        to: Address,
        pitch: u64,
        array: Address,
        x: u64,
        y: u64,
        width: u64,
        height: u64,
        kind: u32,
    ) -> Answer {
        let size = [width, height, 1];
        let from = self.array(array)?.rows([x, y, 0], size)?;
        self.copy_box(Rows::flat(to, pitch)?, from, size, direction(kind, DEVICE_TO_HOST)?)
    }

    pub(super) fn copy_2d_between_arrays(
        &mut self,
        to: Address,
        to_x: u64,
        to_y: u64,
        from: Address,
        from_x: u64,
        from_y: u64,
        width: u64,
        height: u64,
        kind: u32,
    ) -> Answer {
        let size = [width, height, 1];
        let to = self.array(to)?.rows([to_x, to_y, 0], size)?;
        let from = self.array(from)?.rows([from_x, from_y, 0], size)?;
        self.copy_box(to, from, size, direction(kind, DEVICE_TO_DEVICE)?)
    }
}
