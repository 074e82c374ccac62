//! The instructions on texture and surface objects.

use crate::Type;
use crate::types::keywords;

keywords! {
    /// The shape of a texture or surface.
    Geometry {
        Line = "1d",
        Plane = "2d",
        Volume = "3d",
        LayeredLine = "a1d",
        LayeredPlane = "a2d",
        Cube = "cube",
        LayeredCube = "acube",
    }
}

impl Geometry {
    /// Whether its first coordinate is the number of a layer, a u32.
    pub fn is_layered(self) -> bool {
        matches!(self, Self::LayeredLine | Self::LayeredPlane | Self::LayeredCube)
    }

    /// Its coordinates, the layer apart.
    pub fn axes(self) -> usize {
        match self {
            Self::Line | Self::LayeredLine => 1,
            Self::Plane | Self::LayeredPlane => 2,
            Self::Volume | Self::Cube | Self::LayeredCube => 3,
        }
    }

    /// The operands that its coordinates take: 1, 2 or 4, of which the last may mean nothing.
    pub fn operands(self) -> usize {
        (self.axes() + usize::from(self.is_layered())).next_power_of_two()
    }
}

keywords! {
    /// What `txq` and `suq` ask for.
    TextureProperty {
        Width = "width",
        Height = "height",
        Depth = "depth",
        Layers = "array_size",
        NormalizedCoordinates = "normalized_coords",
        FilterMode = "filter_mode",
        AddressModeX = "addr_mode_0",
        AddressModeY = "addr_mode_1",
        AddressModeZ = "addr_mode_2",
    }
}

keywords! {
    /// What an access outside a surface does.
    Boundary {
        Trap = "trap",
        Clamp = "clamp",
        Zero = "zero",
    }
}

/// What a texture fetch returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sampling {
    /// `tex`: the filtered channels.
    Plain,
    /// `tex.level`: the same of a level of detail, which follows the coordinates.
    Level,
    /// `tex.grad`: the same of the level that two gradients choose, which follow the coordinates.
    Gradient,
    /// `tld4`: this channel of each of the four texels that a linear filter would weigh.
    Gather(u8),
}

/// `tex` or `tld4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TextureFetch {
    /// The shape of the texture.
    pub geometry: Geometry,
    /// What is returned.
    pub sampling: Sampling,
    /// The type of the four results: u32, s32 or f32.
    pub result: Type,
    /// The type of the coordinates: s32 or f32.
    pub coordinate: Type,
    /// Whether the last operands are s32 offsets in texels.
    pub has_offsets: bool,
}

impl TextureFetch {
    /// The operands of one gradient, or of the offsets.
    pub fn vector_operands(self) -> usize {
        self.geometry.axes().next_power_of_two()
    }
}

/// `suld.b` or `sust.b`. The x coordinate counts bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SurfaceAccess {
    /// The shape of the surface; never a cube.
    pub geometry: Geometry,
    /// The type of an element.
    pub ty: Type,
    /// 1, 2 or 4; at most 16 bytes in all.
    pub elements: u8,
    /// What happens outside the surface.
    pub boundary: Boundary,
}

impl SurfaceAccess {
    /// The bytes that one thread moves.
    pub fn bytes(self) -> u32 {
        self.ty.bytes() * u32::from(self.elements)
    }
}
