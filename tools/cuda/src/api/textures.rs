//! Texture and surface objects.

use warpsim_sim::texture::{AddressMode, Filter, Texel, Texture};

use super::properties::{TEXTURE_ALIGNMENT, TEXTURE_PITCH_ALIGNMENT, extents};
use super::refusal::{Answer, ensure, invalid, unsupported};
use super::{Context, Process, check_out};
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::record::Record;

/// As much of a `cudaResourceDesc` as CUDA 12 and 13 have in common.
const RESOURCE_BYTES: usize = 64;
const SAMPLING_BYTES: usize = 72;

/// A `cudaChannelFormatDesc` that is valid.
#[derive(Clone, Copy)]
pub(super) struct Format {
    /// The bits of each channel, and their kind.
    pub description: [u32; 5],
    texel: Texel,
    channels: u8,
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

/// The structs that a texture was made from.
pub(super) struct Description {
    resource: Vec<u8>,
    /// A surface has none.
    sampling: Option<Vec<u8>>,
}

impl<P: Process> Context<P> {
    /// A card aligns a variable as it does an allocation. Ours lie closer together, so an address
    /// counts from the start of its buffer.
    fn check_texture_start(&self, address: Address) -> Answer {
        let buffer =
            self.gpu.memory().find(address).filter(|_| self.registered_range(address).is_none());
        let offset = address - buffer.map_or(0, |buffer| buffer.address());
        let why = format_args!("{address:#x} is not aligned to {TEXTURE_ALIGNMENT} bytes");
        ensure(offset.is_multiple_of(TEXTURE_ALIGNMENT), Status::InvalidValue, why)
    }

    /// A texture over what a `cudaResourceDesc` names.
    fn texture_over(&self, resource: Record<'_>) -> Answer<(Texture, Format)> {
        let (address, [first, second, third]) = (resource.u64(8), resource.u64s(40));
        let own_format = || Format::new(resource.u32s(16));
        let (format, size, pitch) = match resource.u32(0) {
            0 => {
                let array = self.array(address)?;
                let size = match array.extent {
                    [width, 0, layers] => [width, layers.max(1), 1],
                    extent => extent.map(|extent| extent.max(1)),
                };
                (array.format, size, size[0] * array.element_bytes())
            }
            1 => return Err(unsupported("mipmaps")),
            2 => {
                let (format, most) = (own_format()?, extents::LINEAR);
                let texels = first / format.bytes();
                self.check_texture_start(address)?;
                let why = format_args!("it has {texels} texels; the limit is {most}");
                ensure(texels <= most.into(), Status::InvalidValue, why)?;
                (format, [texels, 1, 1], first)
            }
            3 => {
                let (format, given, most) =
                    (own_format()?, [first, second, third], extents::PITCHED);
                self.check_texture_start(address)?;
                let why =
                    format_args!("the pitch {third} is no multiple of {TEXTURE_PITCH_ALIGNMENT}");
                ensure(third.is_multiple_of(TEXTURE_PITCH_ALIGNMENT), Status::InvalidValue, why)?;
                let why =
                    format_args!("width, height and pitch are {given:?}; the limit is {most:?}");
                ensure((0..3).all(|it| given[it] <= most[it].into()), Status::InvalidValue, why)?;
                (format, [first, second, 1], third)
            }
            _ => return Err(invalid("there is no such type of resource")),
        };
        let size = size.map(|extent| u32::try_from(extent).unwrap_or(u32::MAX));
        let mut texture = Texture::new(address, format.texel, format.channels, size);
        (texture.pitch, texture.linear_memory) = (pitch, resource.u32(0) == 2);
        Ok((texture, format))
    }

    pub(super) fn create_texture(
        &mut self,
        out: Address,
        resource: Address,
        sampling: Address,
        view: Address,
    ) -> Answer {
        let resource = self.fetch(resource, RESOURCE_BYTES)?;
        let sampling = self.fetch(sampling, SAMPLING_BYTES)?;
        let (mut texture, format) = self.texture_over(Record(&resource))?;
        let array =
            (Record(&resource).u32(0) == 0).then(|| self.array(texture.address)).transpose()?;
        if view != 0 {
            ensure(array.is_some(), Status::InvalidValue, "only an array can have a view")?;
            return Err(unsupported("resource views"));
        }
        let (is_seamless, is_cubemap) =
            (Record(&sampling).u32(68) != 0, array.is_some_and(|it| it.is_cubemap()));
        ensure(!is_seamless || is_cubemap, Status::InvalidValue, "only a cubemap can be seamless")?;
        set_sampling(&mut texture, format, Record(&sampling))?;
        self.add_texture(out, texture, Description { resource, sampling: Some(sampling) })
    }

    pub(super) fn create_surface(&mut self, out: Address, resource: Address) -> Answer {
        let resource = self.fetch(resource, RESOURCE_BYTES)?;
        let (kind, array) = (Record(&resource).u32(0), Record(&resource).u64(8));
        let why = "a surface needs an array that was made with cudaArraySurfaceLoadStore";
        ensure(kind == 0 && self.array(array)?.is_surface(), Status::InvalidValue, why)?;
        let (texture, _) = self.texture_over(Record(&resource))?;
        self.add_texture(out, texture, Description { resource, sampling: None })
    }

    fn add_texture(&mut self, out: Address, texture: Texture, description: Description) -> Answer {
        check_out(out)?;
        let handle = self.gpu.memory_mut().create_texture(texture).map_err(invalid)?;
        self.state.textures.insert(handle, description);
        self.give_u64(out, handle)
    }

    fn description(&self, handle: u64, is_surface: bool) -> Answer<&Description> {
        let found =
            self.state.textures.get(&handle).filter(|it| it.sampling.is_none() == is_surface);
        let kind = if is_surface { "surface" } else { "texture" };
        found.ok_or_else(|| invalid(format!("there is no such {kind}")))
    }

    fn destroy(&mut self, handle: u64, is_surface: bool) -> Answer {
        if handle == 0 {
            return Ok(());
        }
        self.description(handle, is_surface)?;
        self.state.textures.remove(&handle);
        self.gpu.memory_mut().destroy_texture(handle).map_err(invalid)
    }

    pub(super) fn destroy_texture(&mut self, texture: u64) -> Answer {
        self.destroy(texture, false)
    }

    pub(super) fn destroy_surface(&mut self, surface: u64) -> Answer {
        self.destroy(surface, true)
    }

    pub(super) fn get_texture_resource(&mut self, out: Address, texture: u64) -> Answer {
        self.give(out, self.description(texture, false)?.resource.clone())
    }

    pub(super) fn get_surface_resource(&mut self, out: Address, surface: u64) -> Answer {
        self.give(out, self.description(surface, true)?.resource.clone())
    }

    pub(super) fn get_texture_sampling(&mut self, out: Address, texture: u64) -> Answer {
        self.give(out, self.description(texture, false)?.sampling.clone().unwrap_or_default())
    }
}

/// Applies a `cudaTextureDesc`.
fn set_sampling(texture: &mut Texture, format: Format, sampling: Record<'_>) -> Answer {
    let [modes @ .., filter, read_mode, srgb] = sampling.u32s::<6>(0);
    if srgb != 0 {
        return Err(unsupported("sRGB textures"));
    }
    ensure(read_mode <= 1, Status::InvalidValue, "there is no such read mode")?;
    let is_float = matches!(format.texel, Texel::F16 | Texel::F32);
    texture.normalized_reads = read_mode != 0 && !is_float;
    let is_narrow = !matches!(format.texel, Texel::I32 | Texel::U32);
    let why = "32-bit integers cannot be read as normalised floats";
    ensure(is_narrow || read_mode == 0, Status::InvalidNormSetting, why)?;
    if texture.linear_memory {
        return Ok(());
    }
    ensure(filter <= 1, Status::InvalidValue, "there is no such filter mode")?;
    ensure(modes.iter().all(|&it| it <= 3), Status::InvalidValue, "there is no such address mode")?;
    let why = "linear filtering needs a texture that is read as floats";
    ensure(filter == 0 || is_float || read_mode != 0, Status::InvalidFilterSetting, why)?;
    texture.filter = if filter == 0 { Filter::Point } else { Filter::Linear };
    texture.border = sampling.u32s(24).map(f32::from_bits);
    texture.normalized_coordinates = sampling.u32(40) != 0;
    // Coordinates that are not normalised can neither wrap nor mirror.
    texture.address_modes = modes.map(|mode| match (mode, texture.normalized_coordinates) {
        (0, true) => AddressMode::Wrap,
        (2, true) => AddressMode::Mirror,
        (3, _) => AddressMode::Border,
        _ => AddressMode::Clamp,
    });
    Ok(())
}
