//! NumPy's `.npy` files.

use std::io::{self, Read, Write};

use npyz::{Endianness, NpyHeader, Order, WriterBuilder};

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

/// Reads an array of any shape that fills `bytes` exactly.
pub(crate) fn read(mut file: impl Read, dtype: DType, bytes: &mut [u8]) -> Result<(), String> {
    let header = read_header(&mut file).map_err(|error| format!("bad .npy header: {error}"))?;
    let (expected, len) = (type_code(dtype), (bytes.len() / dtype.bytes()) as u64);
    let found = match header.dtype() {
        npyz::DType::Plain(found) if found.to_string()[1..] == expected => found,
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
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&it| it > 1).count() > 1 {
        return Err("expected C order, found Fortran order; save np.ascontiguousarray(a)".into());
    }
    file.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => format!("the file ends before its {len} elements do"),
        _ => error.to_string(),
    })?;
    if found.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(dtype.bytes()).for_each(<[u8]>::reverse);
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
        read(&file[..], DType::U16, &mut bytes).map(|()| bytes)
    }

    #[test]
    fn any_shape_and_byte_order_is_read() {
        assert_eq!(read_with("'<u2'", "False", "(2, 2)", 8), Ok([1, 2, 3, 4, 5, 6, 7, 8]));
        assert_eq!(read_with("'<u2'", "True", "(4, 1)", 8), Ok([1, 2, 3, 4, 5, 6, 7, 8]));
        assert_eq!(read_with("'>u2'", "False", "(4,)", 8), Ok([2, 1, 4, 3, 6, 5, 8, 7]));
    }

    #[test]
    fn a_mismatch_says_what_was_expected() {
        let nested = format!("{}4{}", "(".repeat(500), ",)".repeat(500));
        for (result, expected) in [
            (read_with("'<i2'", "False", "(4,)", 8), "expected U16 elements, found '<i2'"),
            (read_with("'<u2'", "False", "(3,)", 6), "expected 4 elements, found 3"),
            (read_with("'<u2'", "True", "(2, 2)", 8), "expected C order"),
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
            read(&file[..], dtype, &mut again).unwrap();
            assert_eq!(again, bytes);
        }
    }
}
