//! What is known of the contents of a register: for each bit, the kind of number it belongs to.
//!
//! Shifts, masks and `or`s move bits without changing their kind. So a word that was packed from
//! several numbers still shows where each of them starts.

use warpsim_isa::Type;

/// A shift by fewer bits is taken for a multiplication, unless something is `or`ed below it.
pub(super) const NARROWEST_CHANNEL: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Integer,
    F16,
    BF16,
    F32,
    F64,
    /// A literal, which PTX writes as an integer whatever it is.
    Constant,
    /// Copied from memory, and used in no way that tells its type.
    Copied,
    /// Made in a way that fits no one type.
    Unknown,
}

impl Kind {
    /// The kind of a float type, or of each half of a pair.
    pub fn of_float(ty: Type) -> Option<Self> {
        match ty.element() {
            Type::F16 => Some(Self::F16),
            Type::BF16 => Some(Self::BF16),
            Type::F32 | Type::TF32 => Some(Self::F32),
            Type::F64 => Some(Self::F64),
            _ => None,
        }
    }

    pub fn float_bits(self) -> Option<u32> {
        match self {
            Self::F16 | Self::BF16 => Some(16),
            Self::F32 => Some(32),
            Self::F64 => Some(64),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bit {
    Zero,
    /// Set in some constant.
    One,
    /// This bit of a number of this kind, from its lowest.
    Of(Kind, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    bits: [Bit; 64],
    /// Whether an integer in it may be negative.
    pub is_signed: bool,
}

/// Neighbouring bits that make one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Piece {
    pub low: u32,
    pub width: u32,
    pub kind: Kind,
}

impl Value {
    fn from_fn(is_signed: bool, bit: impl Fn(u32) -> Bit) -> Self {
        Self { bits: std::array::from_fn(|at| bit(at as u32)), is_signed }
    }

    fn bit(&self, at: u32) -> Bit {
        self.bits.get(at as usize).copied().unwrap_or(Bit::Zero)
    }

    /// One number of `width` bits.
    pub fn number(kind: Kind, width: u32, is_signed: bool) -> Self {
        Self::from_fn(is_signed, |at| if at < width { Bit::Of(kind, at as u8) } else { Bit::Zero })
    }

    /// A float, or a pair of them, if `ty` is such a type.
    pub fn float(ty: Type) -> Option<Self> {
        let one = Self::number(Kind::of_float(ty)?, ty.element().bits(), false);
        Some(if ty.elements() == 2 { one.or(one.shifted(16)) } else { one })
    }

    pub fn constant(bits: u64, width: u32) -> Self {
        let signed = (bits << (64 - width)) as i64 >> (64 - width);
        let is_signed = (-0xFFFF..0).contains(&signed);
        Self::from_fn(is_signed, |at| if bits >> at & 1 == 1 { Bit::One } else { Bit::Zero })
    }

    pub fn signed(self, is_signed: bool) -> Self {
        Self { is_signed, ..self }
    }

    /// `width` bits from `low` on, moved to the bottom.
    pub fn part(self, low: u32, width: u32) -> Self {
        Self::from_fn(self.is_signed, |at| if at < width { self.bit(at + low) } else { Bit::Zero })
    }

    /// Shifted to the left.
    pub fn shifted(self, by: u32) -> Self {
        Self::from_fn(self.is_signed, |at| at.checked_sub(by).map_or(Bit::Zero, |at| self.bit(at)))
    }

    fn zip(self, other: Self, bit: impl Fn(Bit, Bit) -> Bit) -> Self {
        Self::from_fn(self.is_signed || other.is_signed, |at| bit(self.bit(at), other.bit(at)))
    }

    pub fn or(self, other: Self) -> Self {
        self.zip(other, |one, other| match (one, other) {
            (Bit::One, Bit::Of(Kind::Integer, _)) | (Bit::Of(Kind::Integer, _), Bit::One) => {
                Bit::One
            }
            _ => overlaid(one, other),
        })
    }

    pub fn xor(self, other: Self) -> Self {
        self.zip(other, overlaid)
    }

    pub fn and(self, other: Self) -> Self {
        let is_signed = self.is_signed && (other.is_signed || other.is_constant());
        let bit = |one, other| match (one, other) {
            (Bit::Zero, _) | (_, Bit::Zero) => Bit::Zero,
            _ => overlaid(one, other),
        };
        self.zip(other, bit).signed(is_signed)
    }

    /// What a register holds that is sometimes this and sometimes `other`.
    pub fn either(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        self.unscaled().zip(other.unscaled(), |one, other| match (one, other) {
            (Bit::Of(one, at), Bit::Of(other, other_at)) => {
                let kind = match (one, other) {
                    _ if one == other => one,
                    // Both are values of one variable of the source, so they have one type.
                    (Kind::Copied, kind) | (kind, Kind::Copied) => kind,
                    _ => Kind::Unknown,
                };
                Bit::Of(kind, at.min(other_at))
            }
            _ => overlaid(one, other),
        })
    }

    /// A small multiple of an integer as a plain one.
    fn unscaled(self) -> Self {
        match self.numbers()[..] {
            [Piece { low: low @ 1..NARROWEST_CHANNEL, width, kind: Kind::Integer }]
                if self.low_zeros() == low =>
            {
                Self::number(Kind::Integer, low + width, self.is_signed)
            }
            _ => self,
        }
    }

    pub fn is_constant(&self) -> bool {
        self.count(|_| true) == 0
    }

    /// The bits that belong to numbers of the kinds for which `holds` does.
    pub fn count(&self, holds: impl Fn(Kind) -> bool) -> usize {
        self.bits.iter().filter(|bit| matches!(bit, Bit::Of(kind, _) if holds(*kind))).count()
    }

    pub fn low_zeros(&self) -> u32 {
        self.bits.iter().take_while(|&&bit| bit == Bit::Zero).count() as u32
    }

    /// Its pieces that are not constant.
    pub fn numbers(&self) -> Vec<Piece> {
        self.runs(64).filter(|run| run.kind != Kind::Constant).collect()
    }

    /// Each run of constant bits, or of the bits of one number in their order. A part of a float is
    /// of unknown kind.
    fn runs(&self, width: u32) -> impl Iterator<Item = Piece> {
        let continues = |&low: &Bit, &high: &Bit| match (low, high) {
            (Bit::Of(kind, at), _) => high == Bit::Of(kind, at + 1),
            _ => !matches!(high, Bit::Of(..)),
        };
        self.bits[..width as usize].chunk_by(continues).scan(0, |end, run| {
            let (low, width) = (*end, run.len() as u32);
            *end += width;
            let kind = match run[0] {
                Bit::Of(Kind::F32, 16) => {
                    if width == 16 {
                        Kind::BF16
                    } else {
                        Kind::Unknown
                    }
                }
                Bit::Of(kind, _) if kind.float_bits().is_some_and(|it| it != width) => {
                    Kind::Unknown
                }
                Bit::Of(Kind::Copied, _) if width <= 8 => Kind::Integer,
                Bit::Of(kind, _) => kind,
                _ => Kind::Constant,
            };
            Some(Piece { low, width, kind })
        })
    }

    /// The numbers in its lowest `width` bits, which they fill. Only an integer can be of any width
    /// and at any bit.
    pub fn pieces(&self, width: u32) -> Vec<Piece> {
        let is_zero = |it: Piece| self.part(it.low, it.width).low_zeros() == 64;
        let mut pieces: Vec<Piece> = Vec::new();
        for run in self.runs(width) {
            // Zeros above an integer extend it, and those below it multiply it.
            match pieces.last_mut() {
                Some(last) if last.kind == Kind::Integer && is_zero(run) => last.width += run.width,
                Some(last) if run.kind == Kind::Integer && is_zero(*last) => {
                    (last.width, last.kind) = (last.width + run.width, Kind::Integer);
                }
                _ => pieces.push(run),
            }
        }
        for piece in pieces.iter_mut().filter(|it| it.kind == Kind::Constant && !it.is_aligned()) {
            piece.kind = Kind::Integer;
        }
        if pieces.iter().any(|it| it.kind != Kind::Integer && !it.is_aligned()) {
            return vec![Piece { low: 0, width, kind: Kind::Unknown }];
        }
        pieces
    }
}

impl Piece {
    /// Whether it could be an element of its own.
    pub fn is_aligned(self) -> bool {
        [8, 16, 32, 64].contains(&self.width) && self.low.is_multiple_of(self.width)
    }
}

/// The bit of a word into which two values are packed. The upper bits of the lower number are
/// then zero, so the bit belongs to the number that started last.
fn overlaid(one: Bit, other: Bit) -> Bit {
    match (one, other) {
        (Bit::Of(kind, at), Bit::Of(other_kind, other_at)) if at == other_at => {
            Bit::Of(if kind == other_kind { kind } else { Kind::Unknown }, at)
        }
        (Bit::Of(_, at), Bit::Of(_, other_at)) if other_at < at => other,
        (Bit::Of(..), _) | (_, Bit::Zero) => one,
        _ => other,
    }
}
