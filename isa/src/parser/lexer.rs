//! Tokens, and a cursor over them.

use logos::{FilterResult, Lexer, Logos};

use super::error::{Result, Span, abridged, invalid};
use crate::bom_len;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f]+")]
pub(super) enum Kind {
    /// A name, or an opcode with all its modifiers.
    #[regex(r"[A-Za-z_$%][A-Za-z0-9_$.]*", join_qualifiers)]
    Word,
    #[regex(r"\.[A-Za-z_][A-Za-z0-9_]*")]
    Directive,
    #[regex(r"\.?[0-9][0-9A-Za-z.]*", join_exponent)]
    Number,
    #[token("\"", finish_string)]
    String,
    #[regex(r"[,;:(){}\[\]<>=@!|&^~+*/?-]")]
    #[regex(r"<<|>>|<=|>=|==|!=|&&|\|\|")]
    Punctuation,
    #[token("//", skip_line)]
    #[token("/*", skip_comment)]
    Invalid,
    End,
}

/// Takes in the rest of modifiers such as `.shared::cta`.
fn join_qualifiers(lexer: &mut Lexer<Kind>) {
    while let Some(rest) = lexer.remainder().strip_prefix("::") {
        let continues = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
        lexer.bump(2 + rest.bytes().take_while(continues).count());
    }
}

/// Takes in the signed exponent of `1.5e-3`, but not the `-3` of `0x1e-3`.
fn join_exponent(lexer: &mut Lexer<Kind>) {
    let is_decimal = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if lexer.slice().strip_suffix(['e', 'E']).is_some_and(is_decimal)
        && let Some(rest) = lexer.remainder().strip_prefix(['+', '-'])
    {
        lexer.bump(1 + rest.bytes().take_while(u8::is_ascii_digit).count());
    }
}

fn finish_string(lexer: &mut Lexer<Kind>) -> bool {
    let mut escaped = false;
    for (at, byte) in lexer.remainder().bytes().enumerate() {
        match byte {
            b'\n' => break,
            b'"' if !escaped => {
                lexer.bump(at + 1);
                return true;
            }
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    false
}

fn skip_line(lexer: &mut Lexer<Kind>) -> logos::Skip {
    lexer.bump(lexer.remainder().find('\n').unwrap_or(lexer.remainder().len()));
    logos::Skip
}

fn skip_comment(lexer: &mut Lexer<Kind>) -> FilterResult<(), ()> {
    let Some(end) = lexer.remainder().find("*/") else { return FilterResult::Error(()) };
    lexer.bump(end + 2);
    FilterResult::Skip
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        self.start..self.start + self.text.len()
    }
}

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    lexer: Lexer<'a, Kind>,
    /// The first token that has not been taken.
    pub next: Token<'a>,
    previous_end: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Kind::lexer(text);
        lexer.bump(bom_len(text));
        let next = Token { kind: Kind::End, text: "", start: 0 };
        let mut tokens = Self { lexer, next, previous_end: 0 };
        tokens.take();
        tokens
    }

    pub fn take(&mut self) -> Token<'a> {
        let taken = self.next;
        self.previous_end = taken.span().end;
        self.next = match self.lexer.next() {
            Some(kind) => Token {
                kind: kind.unwrap_or(Kind::Invalid),
                text: self.lexer.slice(),
                start: self.lexer.span().start,
            },
            None => Token { kind: Kind::End, text: "", start: self.previous_end },
        };
        taken
    }

    /// From `start` to the end of the last token taken.
    pub fn since(&self, start: usize) -> Span {
        start..self.previous_end
    }

    #[inline]
    pub fn at(&self, text: &str) -> bool {
        self.next.text == text
    }

    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.take();
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.missing(text) }
    }

    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.next.kind == kind { Ok(self.take()) } else { self.expected(what) }
    }

    #[cold]
    fn missing(&self, text: &str) -> Result<()> {
        // A forgotten semicolon belongs to the line that lacks it.
        let gap = &self.lexer.source()[self.previous_end..self.next.start];
        if text == ";" && gap.contains('\n') {
            return invalid(self.since(self.previous_end), "expected `;`");
        }
        self.expected(&format!("`{text}`"))
    }

    /// Refuses the next token.
    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let message = match (self.next.kind, self.next.text) {
            (Kind::End, _) => format!("expected {what}, found the end of the file"),
            (Kind::Invalid, "/*") => "this comment is never closed".to_owned(),
            (Kind::Invalid, "\"") => "this string is never closed".to_owned(),
            (Kind::Invalid, text) => format!("unexpected character `{}`", text.escape_debug()),
            (_, text) => format!("expected {what}, found `{}`", abridged(text)),
        };
        invalid(self.next.span(), message)
    }
}
