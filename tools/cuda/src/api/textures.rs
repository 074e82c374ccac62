//! Texture and surface objects.

use warpsim_sim::texture::{AddressMode, Filter, Texel, Texture};

use super::context::Context;
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::objects::array::Format;
use crate::objects::limits::{TEXTURE_ALIGNMENT, TEXTURE_PITCH_ALIGNMENT, extents};
use crate::objects::settings::Description;
use crate::process::Process;
use crate::refusal::{Answer, ensure, invalid, unsupported};

/// What a texture reads. A format is the description of a [`Format`].
#[derive(Clone, Copy)]
pub enum Resource {
    Array(Address),
    Linear { address: Address, format: [u32; 5], bytes: u64 },
    Pitched { address: Address, format: [u32; 5], width: u64, height: u64, pitch: u64 },
}

/// How a texture is read. The modes have the numbers of CUDA's enums.
pub struct Sampling {
    pub address_modes: [u32; 3],
    pub filter: u32,
    pub read_mode: u32,
    pub is_srgb: bool,
    pub border: [f32; 4],
    pub normalized_coordinates: bool,
    pub is_seamless: bool,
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

    fn texture_over(&self, resource: Resource) -> Answer<(Texture, Format)> {
        let (address, format, size, pitch) = match resource {
            Resource::Array(address) => {
                let array = self.array(address)?;
                let size = match array.extent {
                    [width, 0, layers] => [width, layers.max(1), 1],
                    extent => extent.map(|extent| extent.max(1)),
                };
                (address, array.format, size, size[0] * array.element_bytes())
            }
            Resource::Linear { address, format, bytes } => {
                let (format, most) = (Format::new(format)?, extents::LINEAR);
                let texels = bytes / format.bytes();
                self.check_texture_start(address)?;
                let why = format_args!("it has {texels} texels; the limit is {most}");
                ensure(texels <= most.into(), Status::InvalidValue, why)?;
                // A card takes a size that passes the end of the buffer, as a texture reference has by default.
                let buffer = self.gpu.memory().find(address);
                let bytes =
                    buffer.map_or(bytes, |it| bytes.min(it.address() + it.len() as u64 - address));
                (address, format, [bytes / format.bytes(), 1, 1], bytes)
            }
            Resource::Pitched { address, format, width, height, pitch } => {
                let (format, given, most) =
                    (Format::new(format)?, [width, height, pitch], extents::PITCHED);
                self.check_texture_start(address)?;
                let why =
                    format_args!("the pitch {pitch} is no multiple of {TEXTURE_PITCH_ALIGNMENT}");
                ensure(pitch.is_multiple_of(TEXTURE_PITCH_ALIGNMENT), Status::InvalidValue, why)?;
                let why =
                    format_args!("width, height and pitch are {given:?}; the limit is {most:?}");
                ensure((0..3).all(|it| given[it] <= most[it].into()), Status::InvalidValue, why)?;
                (address, format, [width, height, 1], pitch)
            }
        };
        let size = size.map(|extent| u32::try_from(extent).unwrap_or(u32::MAX));
        let mut texture = Texture::new(address, format.texel, format.channels, size);
        (texture.pitch, texture.linear_memory) =
            (pitch, matches!(resource, Resource::Linear { .. }));
        Ok((texture, format))
    }

    pub fn create_texture(
        &mut self,
        resource: Resource,
        sampling: &Sampling,
        has_view: bool,
        description: Description,
    ) -> Answer<u64> {
        let (mut texture, format) = self.texture_over(resource)?;
        let array = match resource {
            Resource::Array(array) => Some(self.array(array)?),
            _ => None,
        };
        if has_view {
            ensure(array.is_some(), Status::InvalidValue, "only an array can have a view")?;
            return Err(unsupported("resource views"));
        }
        let is_cubemap = array.is_some_and(|it| it.is_cubemap());
        let why = "only a cubemap can be seamless";
        ensure(!sampling.is_seamless || is_cubemap, Status::InvalidValue, why)?;
        set_sampling(&mut texture, format, sampling)?;
        self.add_texture(texture, description)
    }

    pub fn create_surface(&mut self, resource: Resource, description: Description) -> Answer<u64> {
        let is_surface = matches!(resource, Resource::Array(it) if self.array(it)?.is_surface());
        let why = "a surface needs an array that was made with cudaArraySurfaceLoadStore";
        ensure(is_surface, Status::InvalidValue, why)?;
        self.add_texture(self.texture_over(resource)?.0, description)
    }

    fn add_texture(&mut self, texture: Texture, description: Description) -> Answer<u64> {
        let handle = self.gpu.memory_mut().create_texture(texture).map_err(invalid)?;
        self.state.textures.insert(handle, description);
        Ok(handle)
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

    pub fn destroy_texture(&mut self, texture: u64) -> Answer {
        self.destroy(texture, false)
    }

    pub fn destroy_surface(&mut self, surface: u64) -> Answer {
        self.destroy(surface, true)
    }

    pub fn get_texture_resource(&mut self, texture: u64) -> Answer<Vec<u8>> {
        Ok(self.description(texture, false)?.resource.clone())
    }

    pub fn get_surface_resource(&mut self, surface: u64) -> Answer<Vec<u8>> {
        Ok(self.description(surface, true)?.resource.clone())
    }

    pub fn get_texture_sampling(&mut self, texture: u64) -> Answer<Vec<u8>> {
        Ok(self.description(texture, false)?.sampling.clone().unwrap_or_default())
    }
}

fn set_sampling(texture: &mut Texture, format: Format, sampling: &Sampling) -> Answer {
    let Sampling { address_modes: modes, filter, read_mode, .. } = *sampling;
    if sampling.is_srgb {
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
    texture.border = sampling.border;
    texture.normalized_coordinates = sampling.normalized_coordinates;
    // Coordinates that are not normalised can neither wrap nor mirror.
    texture.address_modes = modes.map(|mode| match (mode, texture.normalized_coordinates) {
        (0, true) => AddressMode::Wrap,
        (2, true) => AddressMode::Mirror,
        (3, _) => AddressMode::Border,
        _ => AddressMode::Clamp,
    });
    Ok(())
}
