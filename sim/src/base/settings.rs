//! How a part declares its section of the config, and checks its values.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// Makes each struct a strict section of the config file, to which fields can be added.
macro_rules! sections {
    ($($section:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        $section
    )*};
}
pub(crate) use sections;

/// A field whose value cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{path}` {reason}")]
#[non_exhaustive]
pub struct InvalidField {
    /// The field, as `--set` spells it.
    pub path: String,
    /// What is wrong and what would be right; it continues a sentence that begins with the path.
    pub reason: String,
}

/// The result of a check.
pub type Checked = Result<(), InvalidField>;

// The upper limits lie well above any real machine.
pub(crate) const MAX_QUEUE: u32 = 65_536;
pub(crate) const MAX_LATENCY: u32 = 10_000;

pub(crate) fn require(holds: bool, path: impl Display, reason: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(InvalidField { path: path.to_string(), reason: reason() }) }
}

/// Refuses a value outside its range.
pub fn within<T: PartialOrd + Display>(
    path: impl Display,
    value: T,
    range: RangeInclusive<T>,
) -> Checked {
    require(range.contains(&value), path, || {
        format!("is {value}, but must be from {} to {}", range.start(), range.end())
    })
}

pub(crate) fn power_of_two(path: impl Display, value: u32, range: RangeInclusive<u32>) -> Checked {
    require(value.is_power_of_two() && range.contains(&value), path, || {
        format!("is {value}, but must be a power of two from {} to {}", range.start(), range.end())
    })
}

pub(crate) fn address_bits(path: &str, bits: &[u32], lowest: u32, most: usize) -> Checked {
    let rising = bits.is_sorted_by(|a, b| a < b);
    let in_range = bits.iter().all(|bit| (lowest..48).contains(bit));
    require(rising && in_range && bits.len() <= most, path, || {
        format!("is {bits:?}, but must be at most {most} rising bit numbers from {lowest} to 47")
    })
}

impl InvalidField {
    /// The same field, as it is called from outside `section`.
    pub(crate) fn under(self, section: &str) -> Self {
        Self { path: format!("{section}.{}", self.path), ..self }
    }
}
