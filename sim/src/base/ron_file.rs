//! Reading RON files, and pointing at places in them. Configs and workloads share it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::Read;
use std::path::Path;

use ron::extensions::Extensions;
use ron::value::RawValue;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use warpsim_isa::{Diagnostic, nearest_name};

/// The size of the largest RON file that is read.
const MAX_BYTES: u64 = 8 << 20;

/// What is wrong with an input file. It displays with the offending line and a caret, where known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rendered}")]
pub struct FileError {
    rendered: String,
    line: Option<u32>,
}

impl FileError {
    /// An error about no line in particular.
    pub fn new(message: impl Into<String>) -> Self {
        Self { rendered: message.into(), line: None }
    }

    /// An error about `line`, as [`Diagnostic::render`] shows it.
    #[doc(hidden)]
    pub fn rendered(line: u32, text: &str) -> Self {
        Self { rendered: text.strip_prefix("error: ").unwrap_or(text).to_owned(), line: Some(line) }
    }

    /// The offending line, from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

impl serde::de::Error for FileError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message.to_string())
    }
}

/// The UTF-8 text of a file, without its byte order mark and with `\n` line ends.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, FileError> {
    let fail =
        |cause: &dyn Display| FileError::new(format!("cannot read {}: {cause}", path.display()));
    let file = std::fs::File::open(path).map_err(|error| fail(&error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let mut bytes = Vec::with_capacity(size.min(max_bytes) as usize + 1);
    file.take(max_bytes + 1).read_to_end(&mut bytes).map_err(|error| fail(&error))?;
    if bytes.len() as u64 > max_bytes {
        return Err(fail(&format_args!("it is larger than the limit of {} MiB", max_bytes >> 20)));
    }
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        fail(&format_args!("line {line} is not UTF-8 text"))
    })?;
    text.drain(..warpsim_isa::bom_len(&text));
    // A comment that ended in a lone `\r` would swallow the next line.
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    Ok(text)
}

/// "unknown WHAT `wrong`", followed by the nearest of `valid`, or else by a list of them.
pub fn unknown_name<'a>(
    what: &str,
    wrong: &str,
    valid: impl IntoIterator<Item = &'a str>,
) -> String {
    const LISTED: usize = 30;
    let valid: Vec<&str> = valid.into_iter().collect();
    let help = if let Some(nearest) = nearest_name(wrong, valid.iter().copied()) {
        format!("did you mean `{nearest}`?")
    } else if valid.is_empty() {
        "there are none".to_owned()
    } else {
        let more = if valid.len() > LISTED { ", ..." } else { "" };
        format!("expected one of: {}{more}", valid[..valid.len().min(LISTED)].join(", "))
    };
    format!("unknown {what} `{}`; {help}", wrong.chars().take(200).collect::<String>())
}

/// Refuses a file's `format` unless it is from 1 to `newest`.
pub fn check_format(format: u32, newest: u32) -> Result<(), String> {
    match format {
        0 => Err("format versions start at 1".to_owned()),
        _ if format <= newest => Ok(()),
        _ => Err(format!("format {format} needs a newer warpsim; this one reads up to {newest}")),
    }
}

/// The dialect that is read and written: an optional value needs no `Some`.
pub fn dialect() -> ron::Options {
    ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME)
}

/// One step from a RON value down to one of its members.
#[derive(Clone, Copy, Debug)]
pub enum Key {
    /// A field of a struct or variant.
    Field(&'static str),
    /// An element of a list, tuple or tuple variant.
    Index(usize),
}

/// A RON text with the name by which errors call it. A *part* is a slice of that very text, so
/// its address tells where it is.
#[derive(Clone, Debug)]
pub struct RonFile {
    name: String,
    text: Cow<'static, str>,
}

impl RonFile {
    /// A text that is already in memory.
    pub fn new(name: impl Into<String>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads a file, without parsing it.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Ok(Self::new(path.display().to_string(), read_text(path, MAX_BYTES)?))
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Parses the whole text.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, FileError> {
        self.parse_part(self.text(), |parser| T::deserialize(parser))
    }

    /// Runs `read` on a parser of `part`, all of which it must consume.
    pub fn parse_part<'a, T>(
        &self,
        part: &'a str,
        read: impl FnOnce(&mut ron::Deserializer<'a>) -> ron::Result<T>,
    ) -> Result<T, FileError> {
        let mut parser = ron::Deserializer::from_str_with_options(part, &dialect())
            .map_err(|error| self.syntax_error(&part[..0], &error.code))?;
        let value = read(&mut parser).and_then(|value| parser.end().map(|()| value));
        value.map_err(|error| self.syntax_error(parser.remainder(), &error))
    }

    /// The members of the struct, tuple or list `part`, each with its name if it has one.
    pub fn members<'a>(&self, part: &'a str) -> Result<Vec<(&'a str, &'a str)>, FileError> {
        self.parse_part(part, |parser| parser.deserialize_any(Members))
    }

    /// The fields of `part`, which must be a struct that has no name, or this one.
    pub fn fields<'a>(
        &self,
        part: &'a str,
        name: &'static str,
    ) -> Result<Vec<(&'a str, &'a str)>, FileError> {
        self.parse_part(part, |parser| parser.deserialize_struct(name, &[], Members))
    }

    /// An error that underlines `part`, or its first line.
    pub fn error(&self, part: &str, message: impl Into<String>) -> FileError {
        let start = self.offset_of(part);
        let first_line = part.lines().next().unwrap_or("").trim_end();
        let diagnostic = Diagnostic::spanning(&self.text, start..start + first_line.len(), message);
        FileError::rendered(diagnostic.line, &diagnostic.render(&self.name, &self.text))
    }

    /// An error that underlines the value at `path`, or the innermost one on the way that is there.
    /// Places are found only now, so that a valid file does not pay for them.
    pub fn error_at(&self, path: &[Key], message: impl Into<String>) -> FileError {
        let mut part = self.text();
        for key in path {
            let members = self.members(part).unwrap_or_default();
            let member = match *key {
                Key::Field(field) => members.iter().find(|(name, _)| *name == field),
                Key::Index(index) => members.get(index),
            };
            let Some((_, value)) = member else { break };
            part = value;
        }
        self.error(part, message)
    }

    fn offset_of(&self, part: &str) -> usize {
        part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr()).min(self.text.len())
    }

    /// Words and places the error of a parser that stopped before `rest`.
    fn syntax_error(&self, rest: &str, error: &ron::Error) -> FileError {
        use ron::Error::*;
        let (before, after) = self.text.split_at(self.offset_of(rest));
        let in_word = |c: char| c.is_alphanumeric() || "_.+-".contains(c);
        let read = before.trim_end();
        let last_word = &read[read.trim_end_matches(in_word).len()..];
        let next_word = &after[..after.len() - after.trim_start_matches(in_word).len()];
        let in_number = before.ends_with(|c: char| c.is_ascii_digit()) && after.starts_with('.');
        let (part, message) = match error {
            NoSuchStructField { expected, found, .. } => {
                (last_word, unknown_name("field", found, expected.iter().copied()))
            }
            NoSuchEnumVariant { expected, found, .. } => {
                (last_word, unknown_name("name", found, expected.iter().copied()))
            }
            DuplicateStructField { field, .. } => (last_word, given_twice(field)),
            MissingStructField { field, .. } => (next_word, format!("missing field `{field}`")),
            ExceededRecursionLimit => (next_word, "values are nested too deeply".to_owned()),
            IntegerOutOfBounds => (last_word, "this number is out of range here".to_owned()),
            ExpectedIdentifier if after.starts_with('"') => {
                (next_word, "expected a name without quotes".to_owned())
            }
            InvalidIntegerDigit { .. } | ExpectedInteger => (next_word, WHOLE_NUMBER.to_owned()),
            _ if in_number => (last_word, WHOLE_NUMBER.to_owned()),
            _ if self.text.trim().is_empty() => (before, "the file is empty".to_owned()),
            Eof | ExpectedComma | ExpectedStructLikeEnd | ExpectedArrayEnd if after.is_empty() => {
                (&before[read.len()..], "the text ends too early".to_owned())
            }
            ExpectedString => (next_word, "expected a string in double quotes".to_owned()),
            InvalidEscape(_) => (next_word, "invalid escape; write `/` in a path".to_owned()),
            Message(_) | InvalidValueForType { .. } | ExpectedDifferentStructName { .. } => {
                (last_word, uncapitalised(error))
            }
            _ => (next_word, uncapitalised(error)),
        };
        self.error(part, message)
    }
}

const WHOLE_NUMBER: &str = "expected a whole number";

pub(crate) fn given_twice(field: &str) -> String {
    format!("field `{field}` is given twice")
}

fn uncapitalised(error: &ron::Error) -> String {
    let mut text = error.to_string();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    text
}

/// Splits a value into its members, which stay text: `ron::Value` would lose the names of variants.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(&'de str, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a struct or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((name, value)) = map.next_entry::<&str, &RawValue>()? {
            members.push((name, trimmed(value)));
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(value) = seq.next_element()? {
            members.push(("", trimmed(value)));
        }
        Ok(members)
    }
}

/// The value from its first token on.
fn trimmed(value: &RawValue) -> &str {
    let text = value.get_ron();
    ron::Deserializer::from_str(text).map_or(text, |parser| parser.remainder())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sample {
        count: u8,
        shapes: Vec<Shape>,
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    enum Shape {
        Point,
        Line(u8, u8),
    }

    /// The first line of the message, and what the carets are under.
    fn shown(error: &FileError) -> (String, String) {
        let text = error.to_string();
        let lines: Vec<&str> = text.lines().collect();
        let carets = lines.iter().position(|line| line.contains('^')).expect("no caret");
        let under = lines[carets - 1].chars().zip(lines[carets].chars());
        (lines[0].to_owned(), under.filter(|&(_, mark)| mark == '^').map(|(c, _)| c).collect())
    }

    #[test]
    fn errors_say_what_is_wrong_and_underline_it() {
        for (text, message, place) in [
            ("(cuont: 1)", "unknown field `cuont`; did you mean `count`?", "cuont"),
            ("(zzz: 1)", "unknown field `zzz`; expected one of: count, shapes", "zzz"),
            ("(shapes: [Lime])", "unknown name `Lime`; did you mean `Line`?", "Lime"),
            ("(shapes: [\"Line\"])", "expected a name without quotes", "\""),
            ("(count: 1, count: 2)", "field `count` is given twice", "count"),
            ("(count: 1)", "missing field `shapes`", ")"),
            ("(count: 256)", "this number is out of range here", "256"),
            ("(count: -1)", "this number is out of range here", "-1"),
            ("(count: 1.5)", "expected a whole number", "1"),
            ("(count: many)", "expected a whole number", "many"),
            ("(count: 1 shapes: [])", "expected comma", "shapes"),
            ("Other(count: 1)", "expected struct `Sample` but found `Other`", "Other"),
        ] {
            let error = RonFile::new("a.ron", text).parse::<Sample>().unwrap_err();
            assert_eq!(shown(&error), (message.to_owned(), place.to_owned()), "{text}");
        }
    }

    #[test]
    fn a_path_leads_to_its_value() {
        let text = "// é\r\nSample(\r\n count: 1,\r\n shapes: [Point, /* a */ Line(3, 44)],\r\n)";
        let file = RonFile::new("a.ron", text);
        let error = file.error_at(&[Key::Field("shapes"), Key::Index(1), Key::Index(1)], "no");
        assert_eq!((error.line(), shown(&error).1.as_str()), (Some(4), "44"));
        let error = file.error_at(&[Key::Field("shapes"), Key::Index(0), Key::Index(7)], "no");
        assert_eq!(shown(&error).1, "Point");
    }

    #[test]
    fn deep_nesting_is_refused() {
        let file = RonFile::new("a.ron", format!("(a: {})", "[".repeat(100_000)));
        assert!(file.members(file.text()).unwrap_err().to_string().contains("too deeply"));
    }

    #[test]
    fn files_may_have_a_byte_order_mark_and_any_line_ends_but_must_be_utf8_and_small() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a b é.ron");
        let read = |bytes: &[u8]| {
            std::fs::write(&path, bytes).unwrap();
            RonFile::read(&path)?.parse::<Sample>()
        };
        let marked = read("\u{feff}(\r\ncount: 1, // one\rshapes: [])".as_bytes());
        assert_eq!(marked, Ok(Sample { count: 1, shapes: vec![] }));
        assert!(read(b"\n").unwrap_err().to_string().contains("the file is empty"));
        assert!(read(b"(count: 1").unwrap_err().to_string().contains("ends too early"));
        assert!(read(b"\n\xff").unwrap_err().to_string().contains("line 2 is not UTF-8"));
        let large = vec![b' '; MAX_BYTES as usize + 1];
        assert!(read(&large).unwrap_err().to_string().contains("limit of 8 MiB"));
    }
}
