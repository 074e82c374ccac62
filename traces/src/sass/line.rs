//! The fields of an instruction line:
//!
//! ```text
//! [BX BY BZ WARP] [LINE] PC MASK NDST dst... OPCODE NSRC src... WIDTH [MODE addresses...] [IMM]
//! ```
//!
//! The tracer has gained fields without a new version number, so a line is read by what it holds.

use warpsim_sim::divergence::LaneMask;

use super::refusal::quoted;
use crate::addresses::{Addresses, lanes_of};

const MAX_OPERANDS: u32 = 256;
/// They have other fields than addresses after their width.
const BULK_COPIES: [&str; 7] =
    ["UBLKCP", "UBLKPF", "UBLKRED", "UTMALDG", "UTMASTG", "UTMAPF", "UTMAREDG"];

/// The rest of a line, which starts with a field unless it is empty.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a [u8]);

/// The fields that are the same each time that an instruction runs.
pub struct Operation<'a> {
    pub writes: Vec<&'a str>,
    pub opcode: &'a str,
    pub reads: Vec<&'a str>,
    /// Bytes of a lane's access, or 0 if no addresses follow.
    pub width: u32,
    /// The rest of its line describes a bulk copy, and is not read.
    pub is_bulk: bool,
}

/// The `MODE` of a line's addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    List,
    Stride,
    Deltas,
}

#[cold]
fn unexpected(field: &[u8], what: &str) -> String {
    match field {
        [] => format!("the line ends where {what} should be"),
        _ => format!("expected {what}, but found {}", quoted(field)),
    }
}

#[inline]
fn decimal(field: &[u8]) -> Option<u64> {
    let digit = |value: u64, &byte: &u8| {
        value.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
    };
    field.iter().try_fold(0, digit).filter(|_| !field.is_empty())
}

/// A decimal of either sign, as a wrapping difference.
#[inline]
fn signed(field: &[u8]) -> Option<u64> {
    match field {
        [b'-', rest @ ..] => decimal(rest).map(u64::wrapping_neg),
        _ => decimal(field),
    }
}

/// The value of each byte as a hex digit, or else 0xff.
const HEX_DIGITS: [u8; 256] = {
    let (mut table, mut byte) = ([0xff; 256], 0);
    while byte < 128 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit as u8;
        }
        byte += 1;
    }
    table
};

#[inline]
fn hex(field: &[u8]) -> Option<u64> {
    let field = field.strip_prefix(b"0x").unwrap_or(field);
    let digits = field.iter().map(|&byte| HEX_DIGITS[usize::from(byte)]);
    let (value, all) =
        digits.fold((0, 0), |(value, all), it| (value << 4 | u64::from(it), all | it));
    (all < 16 && (1..=16).contains(&field.len())).then_some(value)
}

impl<'a> Fields<'a> {
    pub fn new(line: &'a [u8]) -> Self {
        Self(line.trim_ascii())
    }

    #[inline]
    fn field<T>(
        &mut self,
        what: &str,
        parse: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Result<T, String> {
        let length = self.0.iter().position(u8::is_ascii_whitespace).unwrap_or(self.0.len());
        let (field, rest) = self.0.split_at(length);
        self.0 = rest.trim_ascii_start();
        parse(field).ok_or_else(|| unexpected(field, what))
    }

    pub fn decimal(&mut self, what: &str) -> Result<u32, String> {
        self.field(what, |field| decimal(field)?.try_into().ok())
    }

    pub fn hex(&mut self, what: &str) -> Result<u32, String> {
        self.field(what, |field| hex(field)?.try_into().ok())
    }

    fn word(&mut self, what: &str) -> Result<&'a str, String> {
        self.field(what, |field| {
            let is_word =
                field.first()?.is_ascii_alphabetic() && field.iter().all(u8::is_ascii_graphic);
            str::from_utf8(field).ok().filter(|_| is_word)
        })
    }

    fn registers(&mut self, what: &str) -> Result<Vec<&'a str>, String> {
        let count = self.field(what, |it| decimal(it).filter(|&it| it <= MAX_OPERANDS.into()))?;
        (0..count).map(|_| self.word("a register")).collect()
    }

    /// Returns the text of those fields too.
    pub fn operation(&mut self, version: u32) -> Result<(Operation<'a>, &'a [u8]), String> {
        let start = self.0;
        let writes = self.registers("the number of destinations")?;
        let opcode = self.word("an opcode")?;
        let reads = self.registers("the number of sources")?;
        if opcode.contains("GMMA") && (version >= 6 || self.starts_with_flag()) {
            self.decimal("the flag of a GMMA")?;
        }
        let width = self.decimal("the width of the access")?;
        let is_bulk = BULK_COPIES.contains(&super::opcode::family(opcode));
        let width = if is_bulk { 0 } else { width };
        let operation = Operation { writes, opcode, reads, width, is_bulk };
        Ok((operation, start[..start.len() - self.0.len()].trim_ascii_end()))
    }

    fn rest(self) -> impl Iterator<Item = &'a [u8]> {
        self.0.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
    }

    /// A GMMA has a width of 0. With its flag, that is the second field, and an immediate follows.
    fn starts_with_flag(self) -> bool {
        let mut fields = self.rest();
        let next = [(); 3].map(|()| fields.next());
        matches!(next, [Some(b"1"), Some(b"0"), _] | [Some(b"0"), Some(b"0"), Some(_)])
    }

    /// How many fields are left.
    pub fn count(self) -> u32 {
        self.rest().count() as u32
    }

    /// Whether the last field is written as an address, and so is no immediate.
    pub fn ends_with_address(self) -> bool {
        self.rest().last().is_some_and(|field| field.starts_with(b"0x"))
    }

    /// Passes these fields, if they come next.
    #[inline]
    pub fn skip(&mut self, fields: &[u8]) -> bool {
        let rest = self.0.strip_prefix(fields);
        let rest = rest.filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace));
        rest.inspect(|rest| self.0 = rest.trim_ascii_start()).is_some()
    }

    pub fn mode(&mut self) -> Result<Mode, String> {
        self.field("an address mode of 0, 1 or 2", |field| match field {
            b"0" => Some(Mode::List),
            b"1" => Some(Mode::Stride),
            b"2" => Some(Mode::Deltas),
            _ => None,
        })
    }

    /// What follows `MODE`: the addresses of `lanes`.
    pub fn addresses(
        &mut self,
        mode: Mode,
        lanes: LaneMask,
        addresses: &mut Addresses,
    ) -> Result<(), String> {
        let mut next = if mode == Mode::List { 0 } else { self.field("an address", hex)? };
        let stride = if mode == Mode::Stride { self.field("a stride", signed)? } else { 0 };
        for (index, lane) in lanes_of(lanes).enumerate() {
            next = match (mode, index) {
                (Mode::List, _) => self.field("an address for each lane of the mask", hex)?,
                (_, 0) => next,
                (Mode::Stride, _) => next.wrapping_add(stride),
                _ => next
                    .wrapping_add(self.field("a delta for each further lane of the mask", signed)?),
            };
            addresses[lane] = next;
        }
        Ok(())
    }

    /// Checks what is left after the addresses. Timing needs none of it.
    pub fn finish(mut self, version: u32) -> Result<(), String> {
        if version >= 6 {
            return Ok(());
        }
        if version == 5 || !self.0.is_empty() {
            self.field("an immediate", signed)?;
        }
        if version == 5 && !self.0.is_empty() {
            self.field("a second immediate or the end of the line", signed)?;
        }
        if self.0.is_empty() { Ok(()) } else { Err(unexpected(self.0, "the end of the line")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_gives_the_set_lanes_their_addresses() {
        for text in ["0 0x100 0xf8 0xf0 7", "1 0x100 -8 7", "2 0x100 -8 -8 7"] {
            let (mut fields, mut addresses) = (Fields::new(text.as_bytes()), [0; 32]);
            let mode = fields.mode().unwrap();
            fields.addresses(mode, 0b10110, &mut addresses).unwrap();
            assert_eq!(addresses[..6], [0, 0x100, 0xf8, 0, 0xf0, 0], "{text}");
            assert_eq!(fields.count(), 1);
        }
    }

    #[test]
    fn each_version_has_its_number_of_immediates() {
        let ends = |version| {
            ["", "7", "7 -1", "7 -1 0"].map(|it| Fields::new(it.as_bytes()).finish(version).is_ok())
        };
        assert_eq!([3, 4].map(ends), [[true, true, false, false]; 2]);
        assert_eq!(ends(5), [false, true, true, false]);
    }

    #[test]
    fn only_whole_fields_are_skipped() {
        assert!(!Fields::new(b"0 LDG 0 16 1").skip(b"0 LDG 0 1"));
        assert!(Fields::new(b"0 EXIT 0 0").skip(b"0 EXIT 0 0"));
    }
}
