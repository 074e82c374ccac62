//! Data types and state spaces.

use std::fmt;

/// Declares an enum whose variants PTX spells as words, with the lookup in both directions.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`.", $word, "`")] #[doc = ""] $(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// As PTX spells it, without the dot.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl $crate::types::Keyword for $name {
            const NAMES: &[&str] = &[$($word),*];

            fn word(self) -> &'static str {
                self.name()
            }

            fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use keywords;

/// An enum declared by [`keywords!`].
pub(crate) trait Keyword: Copy {
    const NAMES: &[&str];

    fn word(self) -> &'static str;

    fn from_name(name: &str) -> Option<Self>;
}

keywords! {
    /// The type of a register, a variable's elements or an operation.
    Type {
        Pred = "pred",
        B8 = "b8",
        B16 = "b16",
        B32 = "b32",
        B64 = "b64",
        U8 = "u8",
        U16 = "u16",
        U32 = "u32",
        U64 = "u64",
        S8 = "s8",
        S16 = "s16",
        S32 = "s32",
        S64 = "s64",
        F32 = "f32",
        F64 = "f64",
        F16 = "f16",
        /// Two `.f16`, of which the first is in the low bits.
        F16x2 = "f16x2",
        /// The upper half of an `.f32`.
        BF16 = "bf16",
        BF16x2 = "bf16x2",
        /// An `.f32` whose last 13 bits are zero. Only `cvt` makes one.
        TF32 = "tf32",
    }
}

impl Type {
    /// Its width; 1 for a predicate.
    pub fn bits(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::B8 | Self::U8 | Self::S8 => 8,
            Self::B16 | Self::U16 | Self::S16 | Self::F16 | Self::BF16 => 16,
            Self::B32 | Self::U32 | Self::S32 | Self::F32 => 32,
            Self::F16x2 | Self::BF16x2 | Self::TF32 => 32,
            Self::B64 | Self::U64 | Self::S64 | Self::F64 => 64,
        }
    }

    /// Its width in bytes, rounded up.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether it is one of `.s8` to `.s64`.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::TF32) || self.is_half()
    }

    /// Whether it is `.f16` or `.bf16`, or a pair of them.
    pub fn is_half(self) -> bool {
        matches!(self.element(), Self::F16 | Self::BF16)
    }

    /// The type of each half of a pair. Any other type is its own element.
    pub fn element(self) -> Self {
        match self {
            Self::F16x2 => Self::F16,
            Self::BF16x2 => Self::BF16,
            _ => self,
        }
    }

    /// 2 for a pair, or else 1.
    pub fn elements(self) -> usize {
        if self.element() == self { 1 } else { 2 }
    }

    /// Whether it is one of `.b8` to `.b64`, which say nothing of what the bits mean.
    pub fn is_untyped(self) -> bool {
        matches!(self, Self::B8 | Self::B16 | Self::B32 | Self::B64)
    }

    /// The integer type of twice the width, which a `.wide` product has.
    pub fn widened(self) -> Option<Self> {
        match self {
            Self::U16 => Some(Self::U32),
            Self::U32 => Some(Self::U64),
            Self::S16 => Some(Self::S32),
            Self::S32 => Some(Self::S64),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

keywords! {
    /// A state space that has addresses.
    Space {
        Global = "global",
        Shared = "shared",
        Local = "local",
        Const = "const",
        Param = "param",
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}
