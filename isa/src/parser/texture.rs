//! The mnemonics and operands of the instructions on textures and surfaces.

use super::error::{Result, unsupported};
use super::mnemonic::Mnemonic;
use super::operand::Fit::{AtLeast, Exactly};
use super::state::Parser;
use crate::Geometry::{self, Cube, LayeredCube, LayeredLine, LayeredPlane, Line, Plane, Volume};
use crate::Type::{self, B8, B16, B32, B64, F32, S32, U32, U64};
use crate::{
    CacheOp, Dest, Instruction, Op, Operand, Sampling, SurfaceAccess, TextureFetch, TextureProperty,
};

pub(super) fn operation(m: &mut Mnemonic) -> Result<Op> {
    match m.opcode {
        "tex" | "tld4" => fetch(m),
        "txq" | "suq" => query(m),
        _ => surface_access(m),
    }
}

fn fetch(m: &mut Mnemonic) -> Result<Op> {
    if m.flag("2dms") || m.flag("a2dms") {
        return m.unsupported("a multisample texture");
    }
    if m.flag("f16") || m.flag("f16x2") {
        return m.unsupported("a texture fetch with half-precision results");
    }
    let (sampling, geometry) = if m.opcode == "tld4" {
        const CHANNELS: [&str; 4] = ["r", "g", "b", "a"];
        let channel = m.take_with(|word| CHANNELS.iter().position(|&name| name == word));
        let channel = channel.map_or_else(|| m.needs(CHANNELS), Ok)?;
        (Sampling::Gather(channel as u8), m.required_of(&[Plane, LayeredPlane, Cube, LayeredCube])?)
    } else {
        let sampling = m.take_with(|word| match word {
            "base" => Some(Sampling::Plain),
            "level" => Some(Sampling::Level),
            "grad" => Some(Sampling::Gradient),
            _ => None,
        });
        (sampling.unwrap_or(Sampling::Plain), m.required()?)
    };
    if !m.flag("v4") {
        return m.needs(["v4"]);
    }
    let result = m.ty(&[&[U32, S32, F32]])?;
    let is_continuous = m.opcode == "tld4" || matches!(geometry, Cube | LayeredCube);
    let coordinate = m.ty(&[if is_continuous { &[F32] } else { &[S32, F32] }])?;
    Ok(Op::Texture(TextureFetch { geometry, sampling, result, coordinate, has_offsets: false }))
}

fn query(m: &mut Mnemonic) -> Result<Op> {
    use TextureProperty::{Depth, Height, Layers, Width};
    const OTHERS: &str = "level channel_data_type channel_order num_mipmap_levels num_samples \
        force_unnormalized_coords memory_layout";
    if let Some(word) = OTHERS.split(' ').find(|word| m.flag(word)) {
        return m.unsupported(&format!("`{}` with `.{word}`", m.opcode));
    }
    let of_surface = m.opcode == "suq";
    let property =
        if of_surface { m.required_of(&[Width, Height, Depth, Layers])? } else { m.required()? };
    m.ty(&[&[B32]])?;
    Ok(Op::TextureQuery { property, of_surface })
}

fn surface_access(m: &mut Mnemonic) -> Result<Op> {
    if !m.flag("b") {
        return m.unsupported("a formatted access to a surface");
    }
    let geometry = m.required_of(&[Line, Plane, Volume, LayeredLine, LayeredPlane])?;
    let _: Option<CacheOp> = m.optional();
    let elements = if m.flag("v4") { 4 } else { 1 + u8::from(m.flag("v2")) };
    let ty = m.ty(&[&[B8, B16, B32], if elements < 4 { &[B64] } else { &[] }])?;
    let access = SurfaceAccess { geometry, ty, elements, boundary: m.required()? };
    Ok(if m.opcode == "suld" { Op::SurfaceLoad(access) } else { Op::SurfaceStore(access) })
}

impl Parser<'_> {
    /// `{d, e, f, g}, [texture, {x, y}], level or gradients, offsets`
    pub(super) fn fetch_operands(
        &mut self,
        mut fetch: TextureFetch,
        i: &mut Instruction,
    ) -> Result<()> {
        self.vector(4, Exactly(fetch.result), &mut i.dests, Self::dest_or_sink, Dest::Reg)?;
        if self.tokens.at("|") {
            return unsupported(self.tokens.next.span(), "a fetch from a sparse texture");
        }
        self.comma()?;
        self.object_and_coordinates(fetch.geometry, fetch.coordinate, i)?;
        let details = match fetch.sampling {
            Sampling::Level => &[(1, fetch.coordinate)][..],
            Sampling::Gradient => &[(fetch.vector_operands(), F32); 2],
            _ => &[],
        };
        for &(count, ty) in details {
            self.comma()?;
            self.vector(count as u8, Exactly(ty), &mut i.sources, Self::value, Operand::Reg)?;
        }
        while self.tokens.eat(",") {
            if fetch.has_offsets || self.vector_length().is_none() {
                return unsupported(self.tokens.next.span(), "a fetch from a depth texture");
            }
            let count = fetch.vector_operands() as u8;
            self.vector(count, Exactly(S32), &mut i.sources, Self::value, Operand::Reg)?;
            fetch.has_offsets = true;
        }
        i.op = Op::Texture(fetch);
        Ok(())
    }

    /// `d, [texture]`
    pub(super) fn query_operands(&mut self, i: &mut Instruction) -> Result<()> {
        self.dest_and_comma(i, Exactly(B32))?;
        self.tokens.expect("[")?;
        i.sources.push(Operand::Reg(self.register(Exactly(U64))?));
        self.tokens.expect("]")
    }

    /// `{d, e}, [surface, {x, y}]`, or the reverse for a store.
    pub(super) fn surface_operands(
        &mut self,
        access: SurfaceAccess,
        i: &mut Instruction,
    ) -> Result<()> {
        let (count, fit) = (access.elements, AtLeast(access.ty));
        if matches!(i.op, Op::SurfaceLoad(_)) {
            self.vector(count, fit, &mut i.dests, Self::dest_or_sink, Dest::Reg)?;
            self.comma()?;
            return self.object_and_coordinates(access.geometry, S32, i);
        }
        self.object_and_coordinates(access.geometry, S32, i)?;
        self.comma()?;
        self.vector(count, fit, &mut i.sources, Self::value, Operand::Reg)
    }

    fn object_and_coordinates(
        &mut self,
        geometry: Geometry,
        ty: Type,
        i: &mut Instruction,
    ) -> Result<()> {
        self.tokens.expect("[")?;
        i.sources.push(Operand::Reg(self.register(Exactly(U64))?));
        self.comma()?;
        if geometry.is_layered() && self.tokens.eat("{") {
            i.sources.push(self.value(Exactly(U32))?);
            self.sources(i, &[ty; 3][..geometry.operands() - 1])?;
            self.tokens.expect("}")?;
        } else {
            // Old compilers give four coordinates whatever the geometry.
            let count = if self.vector_length() == Some(4) { 4 } else { geometry.operands() as u8 };
            self.vector(count, Exactly(ty), &mut i.sources, Self::value, Operand::Reg)?;
            i.sources.truncate(1 + geometry.operands());
        }
        self.tokens.expect("]")
    }
}
