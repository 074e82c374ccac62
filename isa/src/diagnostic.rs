//! Error messages that show their place in a file, and suggestions for misspelt names.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::bom_len;

/// Characters shown on either side of the place, since a line can be megabytes long.
const CONTEXT: usize = 100;

/// A message about a place in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// From 1.
    pub line: u32,
    /// From 1, in characters. A byte order mark does not count.
    pub column: u32,
    /// How many characters are underlined.
    pub width: u32,
    /// What is wrong.
    pub message: String,
}

impl Diagnostic {
    /// A message about one character, by line and column from 1.
    pub fn at(line: u32, column: u32, message: impl Into<String>) -> Self {
        Self { line, column, width: 1, message: message.into() }
    }

    /// A message about a range of the bytes of `text`. A range outside the text means its end.
    pub fn spanning(text: &str, span: Range<usize>, message: impl Into<String>) -> Self {
        let boundary = |at: usize| (0..=at.min(text.len())).rfind(|&i| text.is_char_boundary(i));
        let start = boundary(span.start).unwrap_or(0);
        let end = boundary(span.end).unwrap_or(0).max(start);
        let before = without_bom(&text[..start]);
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            line: before.bytes().filter(|&byte| byte == b'\n').count() as u32 + 1,
            column: before[line_start..].chars().count() as u32 + 1,
            width: text[start..end].chars().count().max(1) as u32,
            message: message.into(),
        }
    }

    /// `error: ` and the message, then `file:line:column` and the line with carets under the place.
    /// It has no colours and no final newline.
    pub fn render(&self, file_name: &str, text: &str) -> String {
        let line_index = self.line.saturating_sub(1) as usize;
        let line = without_bom(text).lines().nth(line_index).unwrap_or("");
        let column = self.column.saturating_sub(1) as usize;
        let width = (self.width as usize).min(CONTEXT);
        let skipped = column.saturating_sub(CONTEXT);
        let shown: String = line.chars().skip(skipped).take(2 * CONTEXT + width).collect();
        let offset = |column| shown.char_indices().nth(column).map_or(shown.len(), |(at, _)| at);
        let span = offset(column - skipped)..offset(column - skipped + width);

        // The origin is given apart from the snippet, whose columns are off if the line was cut.
        let origin =
            annotate_snippets::Origin::path(file_name).line(line_index + 1).char_column(column + 1);
        let snippet = Snippet::source(shown.as_str())
            .line_start(line_index + 1)
            .annotation(AnnotationKind::Primary.span(span));
        let title = Level::ERROR.primary_title(self.message.as_str());
        let group = if skipped == 0 {
            title.element(snippet.path(file_name))
        } else {
            title.element(origin).element(snippet)
        };
        Renderer::plain().render(&[group])
    }
}

fn without_bom(text: &str) -> &str {
    &text[bom_len(text)..]
}

/// The candidate that `wrong` is most likely a misspelling of, or `None` if none is close. Case is
/// ignored, and of equally close ones the first wins.
///
/// ```
/// assert_eq!(warpsim_isa::nearest_name("cuont", ["clock", "count"]), Some("count"));
/// assert_eq!(warpsim_isa::nearest_name("banana", ["clock", "count"]), None);
/// ```
pub fn nearest_name<'a>(
    wrong: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // Edit distance is quadratic, and no one misspells more than this.
    const COMPARED: usize = 128;
    let fold = |name: &str| name.chars().take(COMPARED).collect::<String>().to_lowercase();
    let wrong = fold(wrong);
    let length = wrong.chars().count();
    let close = candidates.into_iter().filter_map(|candidate| {
        let folded = fold(candidate);
        let distance = strsim::osa_distance(&wrong, &folded);
        // A part of a name counts too: `saxpy` for `_Z5saxpyPfS_`.
        let is_part = length >= 3 && folded.contains(&wrong);
        (distance <= length.div_ceil(3) || is_part).then_some((distance, candidate))
    });
    close.min_by_key(|&(distance, _)| distance).map(|(_, candidate)| candidate)
}

/// The first fault in a PTX text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// What is wrong.
    pub message: String,
    /// The text may be valid PTX, but uses something that warpsim does not have.
    pub unsupported: bool,
    pub(crate) width: u32,
}

pub(crate) const NOT_SUPPORTED: &str = " is not supported";

impl ParseError {
    /// What was refused, as the subject of "is not supported".
    // For the sim crate; not a stable interface.
    #[doc(hidden)]
    pub fn subject(&self) -> String {
        match self.message.strip_suffix(NOT_SUPPORTED) {
            Some(subject) => subject.to_owned(),
            None => format!("this PTX ({})", self.message),
        }
    }

    /// The message, its place, and the line of `text` with carets under the fault.
    pub fn render(&self, file_name: &str, text: &str) -> String {
        let mut diagnostic = Diagnostic::at(self.line, self.column, self.message.as_str());
        diagnostic.width = self.width;
        diagnostic.render(file_name, text)
    }
}
