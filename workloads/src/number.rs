//! Element types, and numbers as a workload writes them.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its Rust type")]
pub enum DType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// Evaluates `$body` with `$element` as the Rust type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $element:ident => $body:expr) => {
        with_element!($dtype, $element => $body;
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($dtype:expr, $element:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $element = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_element;

impl DType {
    /// The size of an element.
    pub fn bytes(self) -> usize {
        with_element!(self, T => size_of::<T>())
    }

    /// The least and greatest value, for an integer type.
    pub(crate) fn integer_range(self) -> Option<(i128, i128)> {
        let is_float = matches!(self, Self::F32 | Self::F64);
        (!is_float).then(|| with_element!(self, T => (T::MIN as i128, T::MAX as i128)))
    }

    /// The bytes of `number` as one element, or why it cannot be one.
    pub(crate) fn encode(self, number: Number) -> Result<Vec<u8>, String> {
        let Some((min, max)) = self.integer_range() else {
            let value = number.to_f64();
            return match self {
                Self::F32 => narrow(value).map(|value| value.to_le_bytes().to_vec()),
                _ => Ok(value.to_le_bytes().to_vec()),
            };
        };
        let whole = match number {
            Number::Integer(value) => Some(value),
            // From 2^53 on, the digits in the file may have been rounded away.
            Number::Real(value) => (value.fract() == 0.0 && value.abs() < (1_u64 << 53) as f64)
                .then_some(value as i128),
        };
        match whole.filter(|value| (min..=max).contains(value)) {
            Some(value) => Ok(value.to_le_bytes()[..self.bytes()].to_vec()),
            None => Err(format!("{self:?} holds the integers from {min} to {max}, not {number}")),
        }
    }

    /// The elements in `bytes`. Integers beyond 2^53 are rounded.
    #[allow(clippy::unnecessary_cast, reason = "the cast is needed for all types but one")]
    pub(crate) fn decode(self, bytes: &[u8]) -> impl Iterator<Item = f64> + Clone {
        bytes.chunks_exact(self.bytes()).map(move |element| {
            with_element!(self, T => T::from_le_bytes(std::array::from_fn(|at| element[at])) as f64)
        })
    }
}

/// A number written as `7` or as `7.0`. Integers stay exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Written without a point.
    Integer(i128),
    /// Written with a point or an exponent.
    Real(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) => match (i64::try_from(value), u64::try_from(value)) {
                (Ok(value), _) => serializer.serialize_i64(value),
                (_, Ok(value)) => serializer.serialize_u64(value),
                _ => serializer.serialize_f64(value as f64),
            },
            Self::Real(value) => serializer.serialize_f64(value),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor)
    }
}

struct NumberVisitor;

impl Visitor<'_> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_i64<E>(self, value: i64) -> Result<Number, E> {
        Ok(Number::Integer(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Number, E> {
        Ok(Number::Integer(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Number, E> {
        Ok(Number::Real(value))
    }
}

/// Reads an `f32`, and refuses a finite number that would round to infinity.
pub(crate) fn finite_f32<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f32, D::Error> {
    narrow(f64::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn narrow(value: f64) -> Result<f32, String> {
    let narrow = value as f32;
    if narrow.is_infinite() && value.is_finite() {
        return Err(format!("{value:?} is too large for F32"));
    }
    Ok(narrow)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(dtype: DType, text: &str) -> Result<Vec<u8>, String> {
        dtype.encode(ron::from_str(text).unwrap())
    }

    #[test]
    fn numbers_are_encoded_exactly() {
        for (dtype, text, expected) in [
            (DType::U64, "18446744073709551615", &u64::MAX.to_le_bytes()[..]),
            (DType::I64, "-9223372036854775807", &(i64::MIN + 1).to_le_bytes()),
            (DType::I64, "-9223372036854775808", &i64::MIN.to_le_bytes()),
            (DType::I8, "-128.0", &[0x80]),
            (DType::U16, "0xBEEF", &[0xEF, 0xBE]),
            (DType::F32, "7", &7_f32.to_le_bytes()),
            (DType::F32, "-inf", &f32::NEG_INFINITY.to_le_bytes()),
            (DType::F64, "0.1", &0.1_f64.to_le_bytes()),
        ] {
            assert_eq!(encoded(dtype, text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn numbers_that_do_not_fit_are_refused() {
        for (dtype, text) in [
            (DType::U8, "256"),
            (DType::U32, "-1"),
            (DType::I32, "2.5"),
            (DType::I32, "NaN"),
            (DType::I64, "-9223372036854775809"),
            (DType::U64, "18446744073709551616"),
            (DType::U64, "9007199254740993.0"),
            (DType::F32, "1e39"),
        ] {
            assert!(encoded(dtype, text).is_err(), "{text}");
        }
    }
}
