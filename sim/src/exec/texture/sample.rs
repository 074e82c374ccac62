//! What a fetch returns, by the rules of the CUDA programming guide.

use crate::exec::texture::object::{AddressMode, Filter, Texel, Texture};

/// The weights of a linear filter have so many bits.
const FRACTION_BITS: u32 = 8;

/// One thread's fetch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Request {
    /// How many of `coordinates` count.
    pub axes: usize,
    /// The bits of floats, or else of integers.
    pub coordinates: [u32; 3],
    pub are_floats: bool,
    /// In texels.
    pub offsets: [i32; 3],
    pub layer: u32,
    /// For `tld4`, the channel.
    pub gathered: Option<usize>,
}

/// The face of a cube that a direction points at, and the place on it from 0 to 1.
pub(crate) fn cube_face([x, y, z]: [f32; 3]) -> (u32, [f32; 2]) {
    let (face, major, s, t) = match () {
        () if z.abs() >= x.abs() && z.abs() >= y.abs() => (4, z, x * z.signum(), -y),
        () if y.abs() >= x.abs() => (2, y, x, z * y.signum()),
        () => (0, x, -z * x.signum(), -y),
    };
    (face + u32::from(major < 0.0), [s, t].map(|it| (it / major.abs() + 1.0) / 2.0))
}

impl Texture {
    /// The four results, and the offset in `texels` of the first texel that it read, if any.
    pub(crate) fn sample(&self, texels: &[u8], request: &Request) -> ([u32; 4], Option<usize>) {
        let blends =
            request.gathered.is_some() || request.are_floats && self.filter == Filter::Linear;
        // On each axis: the lower texel, and the weight of the upper one.
        let places: [_; 3] = std::array::from_fn(|axis| match axis.checked_sub(request.axes) {
            None => self.place(request, axis, blends),
            Some(0) => (request.layer.min(self.size[axis] - 1).into(), 0.0),
            Some(_) => (0, 0.0),
        });
        let mut first = None;
        // Bit `axis` of a corner chooses the upper texel.
        let mut read = |corner: usize| {
            let offset =
                self.offset([0, 1, 2].map(|axis| places[axis].0 + (corner >> axis & 1) as i64));
            first = first.or(offset);
            match offset {
                Some(offset) => self.channels_of(&texels[offset..][..self.texel_bytes()]),
                None if self.linear_memory => [0; 4],
                None => self.border.map(f32::to_bits),
            }
        };
        let results = if let Some(channel) = request.gathered {
            [0b10, 0b11, 0b01, 0b00].map(|corner| read(corner)[channel])
        } else if blends {
            let mut sums = [0.0; 4];
            for corner in 0..1 << request.axes {
                let part = |axis: usize| [1.0 - places[axis].1, places[axis].1][corner >> axis & 1];
                let weight = part(0) * part(1) * part(2);
                if weight > 0.0 {
                    let values = read(corner).map(|bits| f64::from(f32::from_bits(bits)));
                    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                }
            }
            sums.map(|sum| if sum.is_nan() { 0x7FFF_FFFF } else { (sum as f32).to_bits() })
        } else {
            read(0)
        };
        (results, first)
    }

    fn place(&self, request: &Request, axis: usize, blends: bool) -> (i64, f64) {
        let (bits, offset) = (request.coordinates[axis], i64::from(request.offsets[axis]));
        if !request.are_floats {
            return (i64::from(bits as i32) + offset, 0.0);
        }
        let scale = if self.normalized_coordinates { self.size[axis] as f32 } else { 1.0 };
        let x = f32::from_bits(bits) * scale;
        let x = if x.is_nan() { 0.0 } else { f64::from(x).clamp(-1e12, 1e12) };
        if !blends {
            return (x.floor() as i64 + offset, 0.0);
        }
        let steps = f64::from(1 << FRACTION_BITS);
        let fixed = ((x - 0.5) * steps + 0.5).floor() as i64;
        ((fixed >> FRACTION_BITS) + offset, fixed.rem_euclid(1 << FRACTION_BITS) as f64 / steps)
    }

    /// Of the texel that stands at a place, unless that is beyond a border.
    fn offset(&self, place: [i64; 3]) -> Option<usize> {
        let within = |axis: usize| {
            let (at, size) = (place[axis], i64::from(self.size[axis]));
            Some(match self.address_modes[axis] {
                _ if (0..size).contains(&at) => at,
                _ if self.linear_memory => return None,
                AddressMode::Border => return None,
                AddressMode::Clamp => at.clamp(0, size - 1),
                AddressMode::Wrap => at.rem_euclid(size),
                AddressMode::Mirror => at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size)),
            } as u64)
        };
        Some(
            self.row_offset(within(1)?, within(2)?) as usize
                + within(0)? as usize * self.texel_bytes(),
        )
    }

    /// Those that it lacks are zero.
    fn channels_of(&self, texel: &[u8]) -> [u32; 4] {
        let (mut channels, width) = ([0; 4], self.texel.bytes());
        for (channel, bytes) in channels.iter_mut().zip(texel.chunks(width)) {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
            let integer = |value: i32, most: f32| match self.normalized_reads {
                true => (value as f32 / most).max(-1.0).to_bits(),
                false => value as u32,
            };
            *channel = match self.texel {
                Texel::U8 => integer(bits as i32, u8::MAX.into()),
                Texel::I8 => integer((bits as i8).into(), i8::MAX.into()),
                Texel::U16 => integer(bits as i32, u16::MAX.into()),
                Texel::I16 => integer((bits as i16).into(), i16::MAX.into()),
                Texel::F16 => widen_half(bits),
                Texel::U32 | Texel::I32 | Texel::F32 => bits,
            };
        }
        channels
    }
}

fn widen_half(bits: u32) -> u32 {
    let (sign, size) = (bits >> 15 << 31, (bits & 0x7FFF) << 13);
    // The factor is 2 to the difference of the two biases.
    let finite = (f32::from_bits(size) * f32::from_bits((127 + 112) << 23)).to_bits();
    sign | if bits & 0x7C00 == 0x7C00 { size | 0x7F80_0000 } else { finite }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_channels_are_extended_or_normalised() {
        let channels = |texel, normalized_reads, bytes: &[u8]| {
            Texture { normalized_reads, ..Texture::new(0, texel, 2, [1; 3]) }.channels_of(bytes)
        };
        assert_eq!(channels(Texel::I8, false, &[0x80, 5]), [-128_i32 as u32, 5, 0, 0]);
        assert_eq!(channels(Texel::U16, false, &[0, 0x80, 1, 0]), [0x8000, 1, 0, 0]);
        let floats =
            |texel, normalized, bytes| channels(texel, normalized, bytes).map(f32::from_bits);
        assert_eq!(floats(Texel::U8, true, &[255, 51]), [1.0, 0.2, 0.0, 0.0]);
        assert_eq!(floats(Texel::I16, true, &[0, 0x80, 0xFF, 0x7F])[..2], [-1.0, 1.0]);
        assert_eq!(floats(Texel::F16, false, &[0, 0xC1, 1, 0])[..2], [-2.5, 1.0 / 16_777_216.0]);
        assert_eq!(floats(Texel::F16, false, &[0, 0x7C, 0, 0])[0], f32::INFINITY);
    }

    #[test]
    fn each_direction_finds_its_face() {
        let directions = [[4, 1, 2], [-4, 1, 2], [1, 4, 2], [1, -4, 2], [1, 2, 4], [1, 2, -4_i8]];
        let eighths = directions.map(|it| cube_face(it.map(f32::from)));
        let eighths = eighths.map(|(face, place)| (face, place.map(|it| (8.0 * it) as u8)));
        assert_eq!(
            eighths,
            [(0, [2, 3]), (1, [6, 3]), (2, [5, 6]), (3, [5, 2]), (4, [5, 2]), (5, [3, 2])]
        );
    }
}
