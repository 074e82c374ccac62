//! NumPy's `.npy` files.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read, Write};

use npyz::{Endianness, NpyHeader, Order, WriterBuilder};

use crate::format::Image;
use crate::number::{DType, with_element};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's name for the type, without the byte order.
fn type_code(dtype: DType) -> String {
    let kind = match dtype.integer_range() {
        None => 'f',
        Some((0, _)) => 'u',
        Some(_) => 'i',
    };
    format!("{kind}{}", dtype.bytes())
}

/// Reads an array that fills `bytes` exactly, with its last index running fastest.
pub(crate) fn read(
    mut file: impl Read,
    dtype: DType,
    image: Option<Image>,
    bytes: &mut [u8],
) -> Result<(), String> {
    let header = read_header(&mut file).map_err(|error| format!("bad .npy header: {error}"))?;
    let (expected, len) = (type_code(dtype), (bytes.len() / dtype.bytes()) as u64);
    let found = match header.dtype() {
        npyz::DType::Plain(found) if found.to_string()[1..] == expected => found,
        npyz::DType::Plain(found) if dtype == DType::U16 && found.to_string().ends_with("f2") => {
            return Err(
                "expected U16 elements, found halves; keep their bits with .view('u2')".into()
            );
        }
        other => {
            return Err(format!(
                "expected {dtype:?} elements, found {}; convert them with .astype('{expected}')",
                other.descr()
            ));
        }
    };
    if header.len() != len {
        return Err(format!("expected {len} elements, found {}", header.len()));
    }
    image.map_or(Ok(()), |image| check_shape(header.shape(), image))?;
    let result = match header.order() {
        Order::C => file.read_exact(bytes),
        Order::Fortran => read_transposed(file, header.shape(), dtype.bytes(), bytes),
    };
    result.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => format!("the file ends before its {len} elements do"),
        _ => error.to_string(),
    })?;
    if found.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(dtype.bytes()).for_each(<[u8]>::reverse);
    }
    Ok(())
}

/// Reads an array of any type and size.
pub(crate) fn read_any(file: &[u8]) -> Result<(DType, Vec<u8>), String> {
    use DType::*;
    let header = read_header(&mut &*file).map_err(|error| format!("bad .npy header: {error}"))?;
    let found = header.dtype().descr();
    let mut all = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64].into_iter();
    let dtype = all.find(|&it| found.trim_end_matches('\'').ends_with(&type_code(it)));
    let dtype =
        dtype.ok_or(format!("its elements are {found}, and no integers or floats of a `dtype`"))?;
    if header.len() > (file.len() / dtype.bytes()) as u64 {
        return Err(format!("the file ends before its {} elements do", header.len()));
    }
    let mut bytes = vec![0; header.len() as usize * dtype.bytes()];
    read(file, dtype, None, &mut bytes).map(|()| (dtype, bytes))
}

/// The array may join or split the axes of the picture, but not have them in another order.
fn check_shape(shape: &[u64], image: Image) -> Result<(), String> {
    let expected = [image.height, image.width, image.channels].map(u64::from);
    let steps = |shape: &[u64]| -> BTreeSet<u64> {
        (0..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
    };
    if steps(shape).is_subset(&steps(&expected)) || steps(shape).is_superset(&steps(&expected)) {
        return Ok(());
    }
    let (names, axes) =
        if image.channels == 1 { ("height, width", 2) } else { ("height, width, channels", 3) };
    Err(format!(
        "expected the image's shape [{names}] = {:?}, found {shape:?}; transpose the array, or correct `image`",
        &expected[..axes]
    ))
}

/// Reads elements of `size` bytes from a file in which the first index runs fastest.
fn read_transposed(
    file: impl Read,
    shape: &[u64],
    size: usize,
    bytes: &mut [u8],
) -> io::Result<()> {
    let mut file = BufReader::new(file);
    for number in 0..(bytes.len() / size) as u64 {
        let next_axis = |(rest, place), extent| (rest / extent, place * extent + rest % extent);
        let (_, place): (u64, u64) = shape.iter().copied().fold((number, 0), next_axis);
        file.read_exact(&mut bytes[place as usize * size..][..size])?;
    }
    Ok(())
}

/// `npyz` trusts a header's size, nesting and dimensions, so they are bounded first.
fn read_header(file: &mut impl Read) -> io::Result<NpyHeader> {
    const MAX_BYTES: usize = 4096;
    let mut header = vec![0; 12];
    file.read_exact(&mut header)?;
    let (start, size) = match header[MAGIC.len()] {
        1 => (10, usize::from(u16::from_le_bytes([header[8], header[9]]))),
        _ => (12, u32::from_le_bytes([header[8], header[9], header[10], header[11]]) as usize),
    };
    if !(2..=MAX_BYTES).contains(&size) {
        return Err(io::Error::other(format!("it has {size} bytes, of at most {MAX_BYTES}")));
    }
    header.resize(start + size, 0);
    file.read_exact(&mut header[12..])?;

    let text = String::from_utf8_lossy(&header[start..]);
    if text.matches(['{', '[', '(']).count() > 2 {
        return Err(io::Error::other("expected an array of plain numbers"));
    }
    let shape = text.split(['(', ')']).nth(1).unwrap_or("");
    let dimensions = shape.split(',').filter_map(|it| it.trim().parse::<f64>().ok());
    if dimensions.map(|it| it.max(1.0)).product::<f64>() > u64::MAX as f64 / 2.0 {
        return Err(io::Error::other("its shape is too large"));
    }
    NpyHeader::from_reader(&header[..])
}

/// Writes `bytes` as an array of one dimension.
pub(crate) fn write(file: impl Write, dtype: DType, bytes: &[u8]) -> io::Result<()> {
    let order = if dtype.bytes() == 1 { '|' } else { '<' };
    let descr = format!("{order}{}", type_code(dtype)).parse().map_err(io::Error::other)?;
    let (descr, shape) = (npyz::DType::Plain(descr), [(bytes.len() / dtype.bytes()) as u64]);
    with_element!(dtype, T => {
        let options = npyz::WriteOptions::<T>::new().dtype(descr).shape(&shape);
        let mut writer = options.writer(file).begin_nd()?;
        writer.extend(bytes.as_chunks().0.iter().map(|&element| T::from_le_bytes(element)))?;
        writer.finish()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads four `U16` from a file with these entries in its header and the bytes 1 to `data`.
    fn read_with(descr: &str, fortran: &str, shape: &str, data: u8) -> Result<[u8; 8], String> {
        let text = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        let mut file =
            [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat();
        file.extend(1..=data);
        let mut bytes = [0; 8];
        read(&file[..], DType::U16, None, &mut bytes).map(|()| bytes)
    }

    #[test]
    fn any_shape_and_byte_order_is_read() {
        assert_eq!(read_with("'<u2'", "False", "(2, 2)", 8), Ok([1, 2, 3, 4, 5, 6, 7, 8]));
        assert_eq!(read_with("'<u2'", "True", "(4, 1)", 8), Ok([1, 2, 3, 4, 5, 6, 7, 8]));
        assert_eq!(read_with("'>u2'", "False", "(4,)", 8), Ok([2, 1, 4, 3, 6, 5, 8, 7]));
    }

    #[test]
    fn fortran_order_gives_the_same_array() {
        assert_eq!(read_with("'<u2'", "True", "(2, 2)", 8), Ok([1, 2, 5, 6, 3, 4, 7, 8]));
        assert_eq!(read_with("'>u2'", "True", "(2, 1, 2)", 8), Ok([2, 1, 6, 5, 4, 3, 8, 7]));
        // Each element is its own place in C order.
        let file: Vec<u8> = (0..24).map(|at| at % 2 * 12 + at / 2 % 3 * 4 + at / 6).collect();
        let mut bytes = [0; 24];
        read_transposed(&file[..], &[2, 3, 4], 1, &mut bytes).unwrap();
        assert!(bytes.into_iter().eq(0..24));
    }

    #[test]
    fn an_image_takes_only_an_array_whose_axes_are_in_its_order() {
        let image = Image { width: 8, height: 4, channels: 3, range: None };
        for shape in [&[96][..], &[4, 8, 3], &[4, 24], &[32, 3], &[1, 4, 8, 3], &[2, 2, 8, 3]] {
            assert_eq!(check_shape(shape, image), Ok(()), "{shape:?}");
        }
        for shape in [&[8, 4, 3][..], &[3, 4, 8], &[3, 8, 4], &[8, 12], &[3, 32]] {
            assert!(check_shape(shape, image).unwrap_err().contains("[4, 8, 3]"), "{shape:?}");
        }
        let grey = Image { channels: 1, ..image };
        assert!(check_shape(&[4, 8], grey).is_ok() && check_shape(&[8, 4, 1], grey).is_err());
    }

    #[test]
    fn a_mismatch_says_what_was_expected() {
        let nested = format!("{}4{}", "(".repeat(500), ",)".repeat(500));
        for (result, expected) in [
            (read_with("'<i2'", "False", "(4,)", 8), "expected U16 elements, found '<i2'"),
            (read_with("'<u2'", "False", "(3,)", 6), "expected 4 elements, found 3"),
            (read_with("'<f2'", "False", "(4,)", 8), ".view('u2')"),
            (read_with("'<u2'", "True", "(2, 2)", 7), "ends before"),
            (read_with("'<u2'", "False", "(4,)", 7), "ends before"),
            (read_with("[('a', '<u2')]", "False", "(4,)", 8), "plain numbers"),
            (read_with("'<u2'", "False", &nested, 8), "plain numbers"),
            (read_with("'<u2'", "False", "(9223372036854775810, 2)", 8), "too large"),
        ] {
            assert!(result.as_ref().is_err_and(|it| it.contains(expected)), "{result:?}");
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let bytes: Vec<u8> = (0..=255).rev().collect();
        for dtype in [DType::I8, DType::U32, DType::I64, DType::F32] {
            let (mut file, mut again) = (Vec::new(), vec![0; 256]);
            write(&mut file, dtype, &bytes).unwrap();
            read(&file[..], dtype, None, &mut again).unwrap();
            assert_eq!(again, bytes);
        }
    }
}
