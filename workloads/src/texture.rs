//! The texture objects of a workload.

use serde::{Deserialize, Serialize};
use warpsim_sim::texture::{AddressMode, Filter, Texel, Texture};
use warpsim_sim::{Buffer, Error, Memory};

use crate::number::DType;

/// A texture or surface object over a buffer. The fields are those of [`Texture`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Texture", deny_unknown_fields)]
#[non_exhaustive]
pub struct TextureSpec {
    /// What an [`Argument::Texture`](crate::Argument::Texture) calls it.
    pub name: String,
    /// The buffer that has this name before the first step.
    pub buffer: String,
    /// Texels in x, y and z.
    pub size: [u32; 3],
    /// The type of a channel, if not that of the buffer's elements.
    #[serde(default, skip_serializing_if = "is_default")]
    pub texel: Option<Texel>,
    /// 1, 2 or 4.
    #[serde(default = "one")]
    pub channels: u8,
    /// Bytes of the buffer before the first texel.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: u64,
    /// Bytes from a row to the next, if they have gaps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pitch: Option<u64>,
    /// Zeros lie beyond the edge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub linear_memory: bool,
    /// What a fetch between texels gives.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filter: Filter,
    /// What lies beyond the edge in x, y and z.
    #[serde(default, skip_serializing_if = "is_default")]
    pub address_modes: [AddressMode; 3],
    /// The channels of the border.
    #[serde(default, skip_serializing_if = "is_default")]
    pub border: [f32; 4],
    /// Coordinates go from 0 to 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub normalized_coordinates: bool,
    /// Integers are read as floats of at most 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub normalized_reads: bool,
    /// The value by which kernels know it, if their data holds that. Else it is its number, from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub handle: Option<u64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl TextureSpec {
    /// What makes `texture` again under its handle, over the buffer of this name and extent.
    // For `warpsim exec`; not a stable interface.
    #[doc(hidden)]
    pub fn of(
        name: &str,
        buffer_name: &str,
        buffer: Buffer,
        handle: u64,
        texture: &Texture,
    ) -> Self {
        Self {
            name: name.to_owned(),
            buffer: buffer_name.to_owned(),
            size: texture.size,
            texel: Some(texture.texel),
            channels: texture.channels,
            offset: texture.address - buffer.address(),
            pitch: Some(texture.pitch),
            linear_memory: texture.linear_memory,
            filter: texture.filter,
            address_modes: texture.address_modes,
            border: texture.border,
            normalized_coordinates: texture.normalized_coordinates,
            normalized_reads: texture.normalized_reads,
            handle: Some(handle),
        }
    }

    /// Its handle, if it is at this index among the workload's textures.
    pub(crate) fn handle_at(&self, index: usize) -> u64 {
        self.handle.unwrap_or(index as u64 + 1)
    }

    pub(crate) fn create(
        &self,
        index: usize,
        (buffer, dtype): (Buffer, DType),
        memory: &mut Memory,
    ) -> Result<(), Error> {
        let texel = match (self.texel, dtype) {
            (Some(texel), _) => texel,
            (_, DType::U8) => Texel::U8,
            (_, DType::I8) => Texel::I8,
            (_, DType::U16) => Texel::U16,
            (_, DType::I16) => Texel::I16,
            (_, DType::U32) => Texel::U32,
            (_, DType::I32) => Texel::I32,
            (_, DType::F32) => Texel::F32,
            _ => return Err(Error::Input(format!("a texture over {dtype:?} needs a `texel`"))),
        };
        if self.offset >= buffer.len() as u64 {
            return Err(Error::Input(format!("the `offset` is past the end of `{}`", self.buffer)));
        }
        let mut it = Texture::new(buffer.address() + self.offset, texel, self.channels, self.size);
        (it.pitch, it.linear_memory) = (self.pitch.unwrap_or(it.pitch), self.linear_memory);
        (it.filter, it.address_modes, it.border) = (self.filter, self.address_modes, self.border);
        it.normalized_coordinates = self.normalized_coordinates;
        it.normalized_reads = self.normalized_reads;
        memory.create_texture_as(self.handle_at(index), it)
    }
}

pub(crate) fn one<T: From<u8>>() -> T {
    T::from(1)
}
