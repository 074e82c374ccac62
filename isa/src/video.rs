//! The video instructions, which compute on the bytes and halves of words.

use crate::types::keywords;
use crate::{Compare, Type};

/// A video instruction: `d <- a, b, [c]`. All operands are 32 bits wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Video {
    /// What it computes of each pair of elements.
    pub op: VideoOp,
    /// 1, or the 2 or 4 that ends the opcode.
    pub elements: u8,
    /// `.u32` or `.s32`, for the signs of `d`, `a` and `b`. The result of `vset` is unsigned.
    pub types: [Type; 3],
    /// `.sat`.
    pub saturate: bool,
    /// How the result is combined with `c`. Without it, `c` fills what `d`'s selector leaves.
    pub secondary: Option<Secondary>,
    /// What follows the names of `d`, `a` and `b`.
    pub selectors: [Option<Selector>; 3],
}

/// The operation of a [`Video`] instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VideoOp {
    /// `vadd`.
    Add,
    /// `vsub`.
    Sub,
    /// `vavrg2` and `vavrg4`.
    Average,
    /// `vabsdiff`.
    AbsDiff,
    /// `vmin`.
    Min,
    /// `vmax`.
    Max,
    /// `vshl` and `vshr`.
    Shift {
        /// `vshl`.
        left: bool,
        /// `.clamp`, or else `.wrap`.
        clamp: bool,
    },
    /// `vset`.
    Set(Compare),
    /// `vmad`.
    Mad {
        /// Which of `a`, `b` and `c` have a minus sign.
        negated: [bool; 3],
        /// `.po`.
        plus_one: bool,
        /// 0, or the 7 or 15 of `.shr7` and `.shr15`.
        shift: u8,
    },
}

keywords! {
    /// The second operation of a [`Video`] instruction.
    Secondary {
        Add = "add",
        Min = "min",
        Max = "max",
    }
}

/// Bytes or halves of a word, such as `.b2` or `.h10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Selector {
    halves: bool,
    count: u8,
    /// Four bits for each.
    digits: u16,
}

impl Selector {
    /// Reads `b2`, `h10` or `b7654`.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let digits = name.strip_prefix(['b', 'h']).filter(|digits| digits.len() <= 4)?;
        let (halves, count) = (name.starts_with('h'), digits.len() as u8);
        Some(Self { halves, count, digits: u16::from_str_radix(digits, 16).ok()? })
    }

    /// The width of what it selects: 8 or 16.
    pub fn bits(self) -> u32 {
        if self.halves { 16 } else { 8 }
    }

    /// The numbers of the bytes or halves, from the last digit to the first.
    pub fn parts(self) -> impl Iterator<Item = u32> + Clone {
        (0..self.count).map(move |place| u32::from(self.digits >> (4 * place) & 15))
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (letter, width) = (if self.halves { 'h' } else { 'b' }, self.count.into());
        write!(f, ".{letter}{:0width$x}", self.digits)
    }
}
