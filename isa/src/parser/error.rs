//! Why a text was refused.

use std::ops::Range;

use crate::diagnostic::{NOT_SUPPORTED, ParseError};
use crate::{Diagnostic, Module, nearest_name};

/// A range of the bytes of the text.
pub(super) type Span = Range<usize>;

pub(super) type Result<T> = std::result::Result<T, Box<Fault>>;

/// A [`ParseError`] whose line and column have not been counted yet.
#[derive(Debug)]
pub(super) struct Fault {
    span: Span,
    message: String,
    unsupported: bool,
}

impl Fault {
    /// What warpsim lacks, if that is the fault.
    pub fn lacking(&self) -> Option<&str> {
        self.message.strip_suffix(NOT_SUPPORTED).filter(|_| self.unsupported)
    }

    pub fn locate(self, text: &str) -> ParseError {
        let Diagnostic { line, column, width, message } =
            Diagnostic::spanning(text, self.span, self.message);
        ParseError { line, column, message, unsupported: self.unsupported, width }
    }

    /// As [`Self::locate`], but counts only from the start of its line.
    pub fn locate_in(mut self, module: &Module) -> ParseError {
        let starts = &module.line_starts;
        let before = starts.partition_point(|&at| at as usize <= self.span.start).saturating_sub(1);
        let start = starts[before] as usize;
        self.span = self.span.start.saturating_sub(start)..self.span.end.saturating_sub(start);
        let error = self.locate(&module.text[start..]);
        ParseError { line: error.line + before as u32, ..error }
    }
}

pub(super) fn invalid<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Fault { span, message: message.into(), unsupported: false }))
}

pub(super) fn unsupported<T>(span: Span, what: impl Into<String>) -> Result<T> {
    let message = what.into() + NOT_SUPPORTED;
    Err(Box::new(Fault { span, message, unsupported: true }))
}

/// Refuses a name, and suggests the nearest of the `known` ones. Both are shown after `prefix`.
pub(super) fn unknown<'a, T>(
    span: Span,
    what: &str,
    (prefix, name): (&str, &str),
    known: impl IntoIterator<Item = &'a str>,
) -> Result<T> {
    let hint = nearest_name(name, known).map(|near| format!("; did you mean `{prefix}{near}`?"));
    let name = abridged(name);
    invalid(span, format!("unknown {what} `{prefix}{name}`{}", hint.unwrap_or_default()))
}

/// Keeps a message short, whatever the text holds.
pub(super) fn abridged(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
