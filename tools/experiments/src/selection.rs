//! A choice among the launches of a program.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// Launches by number, by kernel, or between the calls that start and stop the profiler.
#[derive(Clone, Debug)]
pub struct Selection(Vec<Item>);

#[derive(Clone, Debug)]
enum Item {
    Numbers(RangeInclusive<u64>),
    /// A part of a name, and numbers among the launches of a kernel that has it.
    Kernel(String, RangeInclusive<u64>),
    Profiled,
}

/// Where a launch stands in its program. Numbers start at 1.
#[derive(Clone, Copy)]
pub(crate) struct Position<'a> {
    pub number: u64,
    pub kernel: &'a str,
    pub of_kernel: u64,
    pub is_profiling: bool,
}

/// How many launches each kernel has had. It shows as ``2 of `a`, 1 of `b` ``.
#[derive(Default)]
pub(crate) struct Launches {
    all: u64,
    by_kernel: BTreeMap<String, u64>,
}

impl Launches {
    /// Counts a new one.
    pub fn add<'a>(&mut self, kernel: &'a str, is_profiling: bool) -> Position<'a> {
        let of_kernel = self.by_kernel.entry(kernel.to_owned()).or_default();
        (self.all, *of_kernel) = (self.all + 1, *of_kernel + 1);
        Position { number: self.all, kernel, of_kernel: *of_kernel, is_profiling }
    }

    pub fn all(&self) -> u64 {
        self.all
    }

    #[cfg(target_os = "linux")]
    pub fn has(&self, kernel: &str) -> bool {
        self.by_kernel.contains_key(kernel)
    }
}

impl fmt::Display for Launches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = Vec::from_iter(
            self.by_kernel.iter().map(|(name, count)| format!("{count} of `{name}`")),
        );
        f.write_str(&if counts.is_empty() { "none".into() } else { counts.join(", ") })
    }
}

impl Selection {
    /// The first launch alone.
    pub fn first() -> Self {
        Self(vec![Item::Numbers(1..=1)])
    }

    /// Whether it depends on the calls that start and stop the profiler.
    pub fn needs_profiler(&self) -> bool {
        self.0.iter().any(|item| matches!(item, Item::Profiled))
    }

    pub(crate) fn holds(&self, launch: Position<'_>) -> bool {
        self.0.iter().any(|item| match item {
            Item::Numbers(numbers) => numbers.contains(&launch.number),
            Item::Kernel(part, numbers) => {
                launch.kernel.contains(part) && numbers.contains(&launch.of_kernel)
            }
            Item::Profiled => launch.is_profiling,
        })
    }
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').map(|it| item(it.trim())).collect::<Result<_, _>>().map(Self)
    }
}

fn item(text: &str) -> Result<Item, String> {
    let (name, numbers) = text.split_once(':').unwrap_or((text, "1-"));
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_$".contains(c);
    if text == "@profiler" {
        Ok(Item::Profiled)
    } else if text.starts_with(|c: char| c.is_ascii_digit()) {
        range(text).map(Item::Numbers)
    } else if name.is_empty() || !name.chars().all(is_name) || numbers.starts_with(':') {
        Err(format!("`{text}` is neither a number nor a part of a kernel's mangled name"))
    } else {
        Ok(Item::Kernel(name.to_owned(), range(numbers)?))
    }
}

fn range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), if last.is_empty() { Ok(u64::MAX) } else { last.parse() }) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err(format!("expected numbers from 1, such as 3, 3-8 or 3-, and found `{text}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The chosen of eight launches that alternate between two kernels; the last two are profiled.
    fn chosen(text: &str) -> Vec<u64> {
        let selection: Selection = text.parse().unwrap();
        let position = |number: u64| Position {
            number,
            kernel: ["_Z6reducePf", "_Z5relaxPfi"][number as usize % 2],
            of_kernel: number.div_ceil(2),
            is_profiling: number > 6,
        };
        (1..=8).filter(|&number| selection.holds(position(number))).collect()
    }

    #[test]
    fn launches_are_chosen_by_number_name_or_profiler() {
        assert_eq!(chosen("2, 4-5,7-"), [2, 4, 5, 7, 8]);
        assert_eq!(chosen("relax"), [1, 3, 5, 7]);
        assert_eq!(chosen("reduce:2-3,1"), [1, 4, 6]);
        assert_eq!(chosen("@profiler"), [7, 8]);
    }

    #[test]
    fn what_can_choose_nothing_is_refused() {
        for text in ["", "0", "5-2", "1,,2", "-3", "3x", "relax:", "relax:0", "ns::relax", "a<int>"]
        {
            assert!(text.parse::<Selection>().is_err(), "{text}");
        }
    }
}
