//! What the parser remembers as it reads a module.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::decoded::Decoded;
use super::lexer::{Token, Tokens};
use super::scope::{Declared, Scopes, Symbol};
use crate::diagnostic::ParseError;
use crate::{FuncId, Function, Module, Prototype, RegId, SourceLocation};

/// The function being read.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub id: Option<FuncId>,
    pub function: Function,
    pub location: Option<SourceLocation>,
    /// Where the source map has each location that a `.loc` gave last.
    pub places: FxHashMap<SourceLocation, usize>,
    pub branches: Vec<PendingLabel<'a>>,
    /// Its `.callprototype` and `.calltargets` directives.
    pub prototypes: Vec<Prototype>,
    /// Its `.branchtargets` directives, each label as in [`PendingLabel`].
    pub tables: Vec<Vec<(Token<'a>, Option<u32>)>>,
    /// By declaration and vector element.
    pub(super) registers: FxHashMap<(Declared, u8), RegId>,
}

/// A mention of a label that has not been found yet.
pub(super) struct PendingLabel<'a> {
    pub instruction: usize,
    /// Its place among the sources of a `brx.idx`.
    pub source: usize,
    pub name: Token<'a>,
    /// What ends its name, if it is one of a range such as `CASE<4>`.
    pub number: Option<u32>,
}

impl<'a> PendingLabel<'a> {
    pub(super) fn text(&self) -> Cow<'a, str> {
        let stem = self.name.text;
        self.number.map_or(stem.into(), |number| format!("{stem}{number}").into())
    }
}

/// What a call must supply.
#[derive(Clone, Default)]
pub(super) struct Signature {
    pub is_kernel: bool,
    pub prototype: Prototype,
}

impl Signature {
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.is_kernel == other.is_kernel && self.prototype.agrees_with(&other.prototype)
    }
}

#[derive(Default)]
pub(super) struct Linker<'a> {
    /// What earlier units declared for all to see.
    pub(super) exported: FxHashMap<&'a str, Symbol>,
    /// Added to this unit's file numbers, which each unit counts from the start.
    pub first_file: u32,
    pub(super) has_several_units: bool,
    /// The function that each alias stands for.
    pub(super) aliases: FxHashMap<FuncId, FuncId>,
}

pub(super) struct Parser<'a> {
    pub(super) tokens: Tokens<'a>,
    pub(super) module: Module,
    pub(super) scopes: Scopes<'a>,
    /// One for each of `module.functions`.
    pub(super) signatures: Vec<Signature>,
    /// The function being read.
    pub(super) body: Body<'a>,
    /// The mnemonics met so far; a module repeats a few dozen.
    pub(super) decoded: FxHashMap<&'a str, Decoded>,
    pub(super) initialised_bytes: u64,
    pub(super) table_entries: usize,
    pub(super) linker: Linker<'a>,
    pub(super) is_lenient: bool,
    /// The names whose declarations were refused, and why.
    pub(super) refused_names: FxHashMap<&'a str, ParseError>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, is_lenient: bool) -> Self {
        Self {
            tokens: Tokens::new(text),
            module: Module::of_text(text),
            scopes: Scopes::default(),
            signatures: Vec::new(),
            body: Body::default(),
            decoded: FxHashMap::default(),
            initialised_bytes: 0,
            table_entries: 0,
            linker: Linker::default(),
            is_lenient,
            refused_names: FxHashMap::default(),
        }
    }

    pub(super) fn line_of(&self, token: Token) -> u32 {
        self.module.line_starts.partition_point(|&start| start as usize <= token.start) as u32
    }
}
