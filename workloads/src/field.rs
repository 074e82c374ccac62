//! The fields of a buffer: the arrays, members of structs and channels that share its bytes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::number::DType;

/// Numbers of one type at regular places in an output buffer, whose quality is measured apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Field {
    /// The type of its elements.
    pub dtype: FieldType,
    /// Bytes of the buffer before its first element.
    #[serde(default)]
    pub offset: u64,
    /// Bytes from an element to the next, if they have gaps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stride: Option<u64>,
    /// The bytes of a row of the buffer, if the elements start anew in each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pitch: Option<u64>,
    /// The byte before which it ends, if that is not the buffer's end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<u64>,
    /// The lowest bit and the number of bits, if it is a part of an integer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bits: Option<(u32, u32)>,
}

/// The type of a [`Field`]: a [`DType`], a float of 16 bits, or as in PTX, bits of unknown meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its type")]
pub enum FieldType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
    B8,
    B16,
    B32,
    B64,
}

/// What the bits of a number mean, whatever their count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    Untyped,
}

/// Each type with its encoding, its size, and the type of a buffer that holds only it.
const TYPES: [(FieldType, Encoding, usize, DType); 16] = {
    use {Encoding::*, FieldType::*};
    [
        (U8, Unsigned, 1, DType::U8),
        (I8, Signed, 1, DType::I8),
        (U16, Unsigned, 2, DType::U16),
        (I16, Signed, 2, DType::I16),
        (U32, Unsigned, 4, DType::U32),
        (I32, Signed, 4, DType::I32),
        (U64, Unsigned, 8, DType::U64),
        (I64, Signed, 8, DType::I64),
        (F32, Float, 4, DType::F32),
        (F64, Float, 8, DType::F64),
        (F16, Float, 2, DType::U16),
        (BF16, BrainFloat, 2, DType::U16),
        (B8, Untyped, 1, DType::U8),
        (B16, Untyped, 2, DType::U16),
        (B32, Untyped, 4, DType::U32),
        (B64, Untyped, 8, DType::U64),
    ]
};

impl FieldType {
    pub(crate) fn new(encoding: Encoding, bytes: usize) -> Option<Self> {
        TYPES.iter().find(|it| (it.1, it.2) == (encoding, bytes)).map(|it| it.0)
    }

    fn row(self) -> (Self, Encoding, usize, DType) {
        TYPES.into_iter().find(|it| it.0 == self).expect("the table has every type")
    }

    pub(crate) fn encoding(self) -> Encoding {
        self.row().1
    }

    pub(crate) fn bytes(self) -> usize {
        self.row().2
    }

    /// The type of a buffer that holds nothing else.
    pub(crate) fn storage(self) -> DType {
        self.row().3
    }
}

impl From<DType> for FieldType {
    fn from(dtype: DType) -> Self {
        TYPES.iter().find(|it| it.3 == dtype).expect("the table has every type").0
    }
}

impl Field {
    /// All of a buffer as one array.
    pub(crate) fn whole(dtype: FieldType) -> Self {
        Self { dtype, offset: 0, stride: None, pitch: None, end: None, bits: None }
    }

    /// Checks that it has at least one element in a buffer of `len` bytes.
    pub(crate) fn check(&self, len: u64) -> Result<(), String> {
        let (dtype, size, end) = (self.dtype, self.dtype.bytes() as u64, self.end.unwrap_or(len));
        let is_integer = matches!(dtype.encoding(), Encoding::Signed | Encoding::Unsigned);
        let fits = |(low, count)| count > 0 && u64::from(low) + u64::from(count) <= 8 * size;
        if end > len {
            Err(format!("`end` is {end}, but the buffer has {len} bytes"))
        } else if self.offset.saturating_add(size) > end {
            Err(format!("no {dtype:?} fits between `offset` {} and byte {end}", self.offset))
        } else if self.stride.is_some_and(|stride| !(size..=len).contains(&stride)) {
            Err(format!("expected a `stride` of {size} to {len} bytes"))
        } else if self.pitch.is_some_and(|pitch| pitch == 0 || self.offset % pitch + size > pitch) {
            Err(format!("the first {dtype:?} does not fit its row of `pitch` bytes"))
        } else if self.bits.is_some() && !is_integer {
            Err(format!("`bits` needs an integer type, not {dtype:?}"))
        } else if !self.bits.is_none_or(fits) {
            Err(format!("expected the lowest of the {} bits and a count that fits", 8 * size))
        } else {
            Ok(())
        }
    }

    /// The first byte of each element in a buffer of `len` bytes.
    pub(crate) fn places(&self, len: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let (size, offset) = (self.dtype.bytes(), self.offset as usize);
        let stride = self.stride.map_or(size, |it| it as usize);
        let end = self.end.map_or(len, |it| it as usize);
        let pitch = self.pitch.map_or(len, |it| it.min(len as u64) as usize).max(1);
        (offset / pitch..end.div_ceil(pitch)).flat_map(move |row| {
            let row_end = end.min((row + 1) * pitch);
            (row * pitch + offset % pitch..(row_end + 1).saturating_sub(size)).step_by(stride)
        })
    }

    /// How to get the number out of an element.
    pub(crate) fn reading(&self) -> Reading {
        let (low, width) = self.bits.unwrap_or((0, 8 * self.dtype.bytes() as u32));
        Reading { encoding: self.dtype.encoding(), low, width }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((low, count)) = self.bits {
            write!(f, "bits {low} to {} of ", low + count - 1)?;
        }
        write!(f, "{:?} at byte {}", self.dtype, self.offset)
    }
}

/// The little-endian element of `size` bytes at `place`.
pub(crate) fn element(bytes: &[u8], place: usize, size: usize) -> u64 {
    bytes[place..place + size].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// One way to see some bits of an element as a number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub encoding: Encoding,
    pub low: u32,
    pub width: u32,
}

impl Reading {
    pub fn bits(self, element: u64) -> u64 {
        element >> self.low & u64::MAX >> (64 - self.width)
    }

    /// Integers beyond 2^53 are rounded.
    pub fn value(self, element: u64) -> f64 {
        let (bits, spare) = (self.bits(element), 64 - self.width);
        match (self.encoding, self.width) {
            (Encoding::Unsigned | Encoding::Untyped, _) => bits as f64,
            (Encoding::Signed, _) => ((bits << spare) as i64 >> spare) as f64,
            (Encoding::BrainFloat, _) => f32::from_bits((bits as u32) << 16).into(),
            (Encoding::Float, 16) => half(bits as u16),
            (Encoding::Float, 32) => f32::from_bits(bits as u32).into(),
            (Encoding::Float, _) => f64::from_bits(bits),
        }
    }

    /// All that an untyped element of this width could hold. Each bit alone stands for the unsigned
    /// fields of any width, since a sum of bits cannot lose a greater share than its worst bit.
    pub fn possibilities(self) -> impl Iterator<Item = Self> {
        let types = TYPES.into_iter().map(|(_, encoding, bytes, _)| (encoding, 8 * bytes as u32));
        let types = types
            .filter(move |&(encoding, width)| encoding != Encoding::Untyped && width <= self.width);
        types.chain([(Encoding::Unsigned, 1)]).flat_map(move |(encoding, width)| {
            (0..self.width / width).map(move |at| Self { encoding, low: at * width, width })
        })
    }
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let size = match exponent {
        0 => libm::scalbn(fraction, -24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => libm::scalbn(1024.0 + fraction, exponent - 25),
    };
    if bits >> 15 == 0 { size } else { -size }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(text: &str) -> Field {
        warpsim_sim::ron_file::dialect().from_str(text).unwrap()
    }

    #[test]
    fn elements_lie_where_the_field_says() {
        for (text, expected) in [
            ("(dtype: F64)", &[0, 8, 16, 24][..]),
            ("(dtype: F32, offset: 8, stride: 12)", &[8, 20, 32]),
            ("(dtype: F16, offset: 4, end: 9)", &[4, 6]),
            ("(dtype: U16, offset: 18, stride: 6, pitch: 16)", &[18, 24, 30, 34]),
        ] {
            assert_eq!(field(text).check(36), Ok(()));
            assert_eq!(Vec::from_iter(field(text).places(36)), expected, "{text}");
        }
    }

    #[test]
    fn each_type_gives_its_number() {
        for (text, element, expected) in [
            ("(dtype: F16)", 0xC100, -2.5),
            ("(dtype: F16)", 0x0001, 1.0 / 16_777_216.0),
            ("(dtype: F16)", 0x7C00, f64::INFINITY),
            ("(dtype: BF16)", 0xC020, -2.5),
            ("(dtype: I64)", u64::MAX, -1.0),
            ("(dtype: U16, bits: (5, 6))", 0xFC1F, 32.0),
            ("(dtype: I16, bits: (5, 6))", 0xFC1F, -32.0),
        ] {
            assert_eq!(field(text).reading().value(element), expected, "{text}");
        }
    }

    #[test]
    fn a_field_that_cannot_be_is_refused() {
        for (text, expected) in [
            ("(dtype: U8, end: 37)", "has 36 bytes"),
            ("(dtype: F32, offset: 33)", "no F32 fits"),
            ("(dtype: F32, offset: 18446744073709551615)", "no F32 fits"),
            ("(dtype: F32, stride: 0)", "`stride` of 4 to 36"),
            ("(dtype: F32, pitch: 0)", "does not fit its row"),
            ("(dtype: F32, offset: 6, pitch: 8)", "does not fit its row"),
            ("(dtype: F32, bits: (0, 8))", "integer type"),
            ("(dtype: U8, bits: (4, 5))", "count that fits"),
            ("(dtype: U8, bits: (4, 0))", "count that fits"),
        ] {
            assert!(field(text).check(36).unwrap_err().contains(expected), "{text}");
        }
    }
}
