//! Gives a buffer the fields that the stores of a launch have written into it.

use std::collections::{BTreeMap, BTreeSet};

use super::flow::Stored;
use super::layout::{Array, Writes, arrays};
use super::operations::unknown;
use super::value::{Kind, Piece, Value};
use super::writers::Site;
use crate::field::{Encoding, Field, FieldType, Reading, element};

/// A number that a store puts into each record. `piece.low` counts from the start of its element.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    piece: Piece,
    /// The first byte and the size of the element that holds it.
    element: (u64, usize),
}

/// What the values of a member say of its type.
#[derive(Clone, Copy, Default)]
struct Evidence {
    /// Some store's integers may be negative.
    is_signed: bool,
    /// The bits that are set in any value.
    bits: u64,
    /// The greatest size of a value, when it is read as a signed integer.
    largest: f64,
    /// Some value would be a float of no everyday size.
    is_odd_float: bool,
}

/// The fields of a buffer that holds `bytes` after the writes at `starts`.
pub(super) fn find(starts: BTreeMap<Site, Vec<u32>>, stored: &Stored, bytes: &[u8]) -> Vec<Field> {
    let stores = starts.into_iter().map(|(site @ (_, size), starts)| {
        let untyped = || vec![unknown(8 * u32::from(size.min(8))); size.div_ceil(8).into()];
        Writes {
            starts,
            bytes: size.into(),
            contents: stored.get(&site).cloned().unwrap_or_else(untyped),
        }
    });
    let mut fields = Vec::new();
    for array in arrays(stores.collect(), bytes.len() as u64) {
        let members = members(&array, bytes);
        let first = fields.len();
        for (member, evidence) in members.iter().filter(|(it, _)| !yields(it, &members)) {
            for encoding in encodings(member, evidence, &members) {
                let field = field(&array, member, encoding, bytes.len() as u64);
                if field.check(bytes.len() as u64).is_ok() && !fields[first..].contains(&field) {
                    fields.push(field);
                }
            }
        }
    }
    fields
}

fn members(array: &Array<Vec<Value>>, bytes: &[u8]) -> BTreeMap<Member, Evidence> {
    let mut members: BTreeMap<Member, Evidence> = BTreeMap::new();
    for store in &array.stores {
        let (size, places) = (store.bytes as usize / store.contents.len(), array.members(store));
        for (value, within) in store.contents.iter().zip((0..).step_by(size)) {
            for piece in value.pieces(8 * size as u32) {
                let elements =
                    store.starts.iter().map(|&at| element(bytes, at as usize + within, size));
                let evidence = Evidence::of(piece, value.is_signed, elements);
                for start in places.iter().map(|place| place + within as u64) {
                    let known = members.entry(Member::new(piece, start, size)).or_default();
                    *known = known.with(evidence);
                }
            }
        }
    }
    members
}

impl Member {
    /// `piece` of the element of `size` bytes at byte `start` of a record.
    fn new(piece: Piece, start: u64, size: usize) -> Self {
        if piece.is_aligned() {
            let element = (start + u64::from(piece.low / 8), piece.width as usize / 8);
            return Self { piece: Piece { low: 0, ..piece }, element };
        }
        Self { piece, element: (start, size) }
    }

    fn bytes(&self) -> std::ops::Range<u64> {
        self.element.0..self.element.0 + self.element.1 as u64
    }

    fn meets(&self, other: &Self) -> bool {
        self.bytes().any(|byte| other.bytes().contains(&byte))
    }

    fn tells_its_type(&self) -> bool {
        !matches!(self.piece.kind, Kind::Constant | Kind::Copied)
    }
}

impl Evidence {
    fn of(
        Piece { low, width, .. }: Piece,
        is_signed: bool,
        elements: impl Iterator<Item = u64>,
    ) -> Self {
        let [signed, float] =
            [Encoding::Signed, Encoding::Float].map(|encoding| Reading { encoding, low, width });
        elements.fold(Self { is_signed, ..Self::default() }, |all, element| {
            let (bits, largest) = (signed.bits(element), signed.value(element).abs());
            let is_odd_float = bits != 0 && !(1e-9..1e9).contains(&float.value(element).abs());
            all.with(Self { is_signed, bits, largest, is_odd_float })
        })
    }

    fn with(self, other: Self) -> Self {
        Self {
            is_signed: self.is_signed || other.is_signed,
            bits: self.bits | other.bits,
            largest: self.largest.max(other.largest),
            is_odd_float: self.is_odd_float || other.is_odd_float,
        }
    }
}

/// Whether other stores tell the type of all its bytes, which its own does not.
fn yields(member: &Member, all: &BTreeMap<Member, Evidence>) -> bool {
    let typed = || all.keys().filter(|it| it.tells_its_type() && it.meets(member));
    let covered: BTreeSet<u64> = typed().flat_map(Member::bytes).collect();
    !member.tells_its_type() && member.bytes().all(|byte| covered.contains(&byte))
}

/// The ways in which to read a member. With several, its loss is that of the worst.
fn encodings(
    member: &Member,
    evidence: &Evidence,
    all: &BTreeMap<Member, Evidence>,
) -> Vec<Encoding> {
    let Piece { width, kind, .. } = member.piece;
    let is_float = |it: &Member| it.piece.kind.float_bits().is_some();
    let has_top_bit = evidence.bits >> (width - 1) != 0;
    match kind {
        Kind::F16 | Kind::F32 | Kind::F64 => vec![Encoding::Float],
        Kind::BF16 => vec![Encoding::BrainFloat],
        // As in a union, an integer in one record is a float in another.
        Kind::Integer
            if member.piece.is_aligned()
                && all.keys().any(|it| is_float(it) && it.meets(member)) =>
        {
            vec![Encoding::Untyped]
        }
        Kind::Constant | Kind::Copied if evidence.largest >= 256.0 => {
            // Zeros below the top 16 bits leave no room for another number.
            let is_short = width >= 32 && evidence.bits.trailing_zeros() >= width - 16;
            vec![if is_short && !evidence.is_odd_float {
                Encoding::Float
            } else {
                Encoding::Untyped
            }]
        }
        Kind::Unknown => vec![Encoding::Untyped],
        // `int` is the usual word, and narrow integers are mostly pixels.
        _ if !has_top_bit => {
            vec![if [32, 64].contains(&width) { Encoding::Signed } else { Encoding::Unsigned }]
        }
        Kind::Integer if !evidence.is_signed => vec![Encoding::Unsigned],
        _ if width > 16 && evidence.largest < f64::from(width - 2).exp2() => vec![Encoding::Signed],
        _ => vec![Encoding::Unsigned, Encoding::Signed],
    }
}

fn field<T>(array: &Array<T>, member: &Member, encoding: Encoding, len: u64) -> Field {
    let (piece, (start, size)) = (member.piece, member.element);
    Field {
        dtype: FieldType::new(encoding, size).expect("a piece has the size of a type"),
        offset: array.first(start),
        stride: Some(array.stride).filter(|&it| it != size as u64),
        pitch: array.pitch,
        end: Some(array.extent.end).filter(|&it| it != len),
        bits: (!piece.is_aligned()).then_some((piece.low, piece.width)),
    }
}
