//! Buffers from and to PNG pictures.

use std::io::{self, Cursor, Read, Write};

use png::{BitDepth, ColorType, Transformations};

use crate::format::Image;
use crate::number::{DType, Number};

pub(crate) const MAGIC: &[u8] = b"\x89PNG";
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The index of that channel in an RGBA pixel.
const ALPHA: usize = 3;

/// Checks that `image` describes a buffer of `len` elements.
pub(crate) fn check(image: Image, len: u64) -> Result<(), String> {
    let Image { width, height, channels, range } = image;
    let needed = u128::from(width) * u128::from(height) * u128::from(channels);
    if ![1, 3, 4].contains(&channels) {
        Err(format!("expected 1, 3 or 4 channels, not {channels}"))
    } else if needed == 0 {
        Err("an image needs at least one pixel".to_owned())
    } else if needed != u128::from(len) {
        Err(format!("{width} x {height} x {channels} is {needed} elements, but `len` is {len}"))
    } else if range.is_some_and(|(black, white)| !(white - black).is_normal()) {
        Err("`range` needs two different, finite values".to_owned())
    } else {
        Ok(())
    }
}

/// Fills `bytes` with the pixels. Without `image`, the length says how many channels are wanted.
pub(crate) fn read(
    file: impl Read,
    dtype: DType,
    image: Option<Image>,
    bytes: &mut [u8],
) -> Result<(), String> {
    let damaged = |error| format!("bad PNG: {error}");
    let mut contents = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut contents).map_err(|error| error.to_string())?;
    if contents.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("a PNG may have at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    let mut decoder = png::Decoder::new(Cursor::new(contents));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let channels = wanted_channels(reader.info().size(), image, bytes.len() / dtype.bytes())?;
    let mut samples = Vec::new();
    let size = reader.output_buffer_size().filter(|&size| samples.try_reserve_exact(size).is_ok());
    samples.resize(size.ok_or("the picture is too large for the host's memory")?, 0);
    let frame = reader.next_frame(&mut samples).map_err(damaged)?;

    let sample_bytes = if frame.bit_depth == BitDepth::Sixteen { 2 } else { 1 };
    let full = (1 << (8 * sample_bytes)) - 1;
    let pixels = samples.chunks_exact(frame.color_type.samples() * sample_bytes);
    let values = pixels.flat_map(|pixel| {
        let mut stored = pixel.chunks_exact(sample_bytes);
        let stored = std::array::from_fn(|_| {
            stored
                .next()
                .map_or(full, |it| it.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte)))
        });
        convert(stored, frame.color_type, channels).into_iter().take(channels)
    });
    // Opaque pixels have an alpha at full scale, which must not darken their colours.
    let table = |channel: usize| {
        let is_alike = |&(at, _): &(usize, u32)| (at % channels == ALPHA) == (channel == ALPHA);
        let largest = values.clone().enumerate().filter(is_alike).map(|(_, value)| value).max();
        element_table(dtype, full, largest.unwrap_or(0), image.and_then(|image| image.range))
    };
    let (colours, alphas, size) = (table(0)?, table(ALPHA)?, dtype.bytes());
    for (at, (place, value)) in bytes.chunks_exact_mut(size).zip(values).enumerate() {
        let elements = if at % channels == ALPHA { &alphas } else { &colours };
        place.copy_from_slice(&elements[value as usize * size..][..size]);
    }
    Ok(())
}

fn wanted_channels(size: (u32, u32), image: Option<Image>, len: usize) -> Result<usize, String> {
    let (width, height) = size;
    if let Some(image) = image.filter(|image| (image.width, image.height) != size) {
        let expected = format!("{} x {}", image.width, image.height);
        return Err(format!("expected a picture of {expected}, found {width} x {height}"));
    }
    let pixels = u128::from(width) * u128::from(height);
    [1, 3, 4].into_iter().find(|&channels| channels as u128 * pixels == len as u128).ok_or(format!(
        "a picture of {width} x {height} needs a `len` of {pixels} for grey, {} for RGB or {} for \
         RGBA, not {len}",
        3 * pixels,
        4 * pixels
    ))
}

/// A pixel as grey or RGBA. Entries of `stored` that its colour type lacks are at full scale.
fn convert(stored: [u32; 4], color: ColorType, channels: usize) -> [u32; 4] {
    let [red, green, blue, _] = stored;
    match color {
        ColorType::Grayscale | ColorType::GrayscaleAlpha => {
            [stored[0], stored[0], stored[0], stored[1]]
        }
        // The luma of ITU-R BT.601.
        _ if channels == 1 => [(299 * red + 587 * green + 114 * blue + 500) / 1000; 4],
        _ => stored,
    }
}

/// The element for each sample from 0 to `largest`, end to end. White is the sample `full`.
fn element_table(
    dtype: DType,
    full: u32,
    largest: u32,
    range: Option<(f64, f64)>,
) -> Result<Vec<u8>, String> {
    let integers = dtype.integer_range();
    let natural = match integers {
        None => 1.0,
        Some((_, max)) if max < largest.into() => max as f64,
        Some(_) => full.into(),
    };
    let (black, white) = range.unwrap_or((0.0, natural));
    let mut table = Vec::new();
    for sample in 0..=largest {
        let value = black + f64::from(sample) * (white - black) / f64::from(full);
        let value = if integers.is_some() { value.round() } else { value };
        table.extend(dtype.encode(Number::Real(value)).map_err(|it| format!("bad `range`: {it}"))?);
    }
    Ok(table)
}

/// Writes `bytes` as a picture of 8 bits a channel.
pub(crate) fn write(file: impl Write, dtype: DType, image: Image, bytes: &[u8]) -> io::Result<()> {
    encode(file, image, &samples(dtype, bytes, black_and_white(dtype, image, bytes)))
}

/// The values that a picture of `bytes` shows as black and as white.
pub(crate) fn black_and_white(dtype: DType, image: Image, bytes: &[u8]) -> (f64, f64) {
    image.range.unwrap_or_else(|| match dtype {
        DType::U8 => (0.0, 255.0),
        _ => (dtype.decode(bytes).filter(|value| value.is_finite()))
            .fold((f64::MAX, f64::MIN), |(min, max), value| (min.min(value), max.max(value))),
    })
}

pub(crate) fn samples(dtype: DType, bytes: &[u8], (black, white): (f64, f64)) -> Vec<u8> {
    // The cast clamps, and turns NaN into black.
    let sample = |value: f64| ((value - black) / (white - black) * 255.0).round() as u8;
    dtype.decode(bytes).map(sample).collect()
}

pub(crate) fn encode(file: impl Write, image: Image, samples: &[u8]) -> io::Result<()> {
    let mut encoder = png::Encoder::new(file, image.width, image.height);
    encoder.set_color(match image.channels {
        1 => ColorType::Grayscale,
        3 => ColorType::Rgb,
        _ => ColorType::Rgba,
    });
    let mut writer = encoder.write_header()?;
    writer.write_image_data(samples)?;
    Ok(writer.finish()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A picture of two pixels in a row.
    fn picture(color: ColorType, depth: BitDepth, data: &[u8]) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, 2, 1);
        encoder.set_color(color);
        encoder.set_depth(depth);
        if color == ColorType::Indexed {
            encoder.set_palette(&[1, 2, 3, 4, 5, 6][..]);
        }
        encoder.write_header().unwrap().write_image_data(data).unwrap();
        file
    }

    fn values(
        file: &[u8],
        dtype: DType,
        image: Option<Image>,
        len: usize,
    ) -> Result<Vec<f64>, String> {
        let mut bytes = vec![0; len * dtype.bytes()];
        read(file, dtype, image, &mut bytes).map(|()| dtype.decode(&bytes).collect())
    }

    #[test]
    fn every_kind_of_picture_is_converted_to_the_buffer() {
        use {BitDepth::*, ColorType::*, DType::*};
        for (file, dtype, expected) in [
            (picture(Grayscale, Eight, &[0, 51]), F64, &[0.0, 0.2][..]),
            (picture(Grayscale, One, &[0x40]), U8, &[0., 255.]),
            (picture(Grayscale, Eight, &[7, 9]), U8, &[7., 7., 7., 255., 9., 9., 9., 255.]),
            (picture(GrayscaleAlpha, Eight, &[7, 1, 9, 2]), I32, &[7., 7., 7., 1., 9., 9., 9., 2.]),
            (picture(Grayscale, Sixteen, &[1, 2, 255, 255]), U16, &[258., 65535.]),
            (picture(Grayscale, Sixteen, &[1, 2, 255, 255]), U8, &[1., 255.]),
            (picture(Grayscale, Sixteen, &[1, 2, 127, 255]), I16, &[258., 32767.]),
            (picture(Grayscale, Sixteen, &[1, 2, 255, 255]), I16, &[129., 32767.]),
            (picture(Grayscale, Sixteen, &[0, 2, 0, 200]), U8, &[2., 200.]),
            (
                picture(Grayscale, Sixteen, &[0, 7, 1, 0]),
                I16,
                &[7., 7., 7., 32767., 256., 256., 256., 32767.],
            ),
            (picture(Grayscale, Eight, &[7, 127]), I8, &[7., 127.]),
            (picture(Rgb, Eight, &[255, 0, 0, 9, 9, 9]), U8, &[76., 9.]),
            (picture(Rgba, Eight, &[1, 2, 3, 4, 5, 6, 7, 8]), U8, &[1., 2., 3., 5., 6., 7.]),
            (picture(Indexed, Eight, &[1, 0]), U8, &[4., 5., 6., 1., 2., 3.]),
        ] {
            assert_eq!(values(&file, dtype, None, expected.len()).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_picture_of_another_size_or_a_damaged_one_is_refused() {
        let file = picture(ColorType::Grayscale, BitDepth::Eight, &[0, 51]);
        assert!(values(&file, DType::U8, None, 5).unwrap_err().contains("2 for grey, 6 for RGB"));
        let upright = Image { width: 1, height: 2, channels: 1, range: None };
        assert!(values(&file, DType::U8, Some(upright), 2).unwrap_err().contains("found 2 x 1"));
        assert!(values(&file[..45], DType::U8, None, 2).unwrap_err().contains("bad PNG"));
    }

    #[test]
    fn a_dump_spans_the_range_or_else_the_finite_values() {
        let bytes = [-1.0, 0.0, 4.0, f32::NAN, f32::INFINITY].map(f32::to_le_bytes).concat();
        for (range, expected) in
            [(None, [0., 51., 255., 0., 255.]), (Some((0.0, 10.0)), [0., 0., 102., 0., 255.])]
        {
            let mut file = Vec::new();
            let image = Image { width: 5, height: 1, channels: 1, range };
            write(&mut file, DType::F32, image, &bytes).unwrap();
            assert_eq!(values(&file, DType::U8, None, 5).unwrap(), expected);
        }
    }
}
