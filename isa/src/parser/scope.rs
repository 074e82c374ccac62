//! The names in scope, with shadowing.

use rustc_hash::FxHashMap;

use super::error::{Result, abridged, invalid};
use super::lexer::Token;
use crate::{FuncId, LabelId, Type, VarId};

#[derive(Clone, Copy, Debug)]
pub(super) enum Symbol {
    Register(Declared),
    Variable(VarId),
    Function(FuncId),
    Label(LabelId),
    /// A `.callprototype` or `.calltargets`, by its number in the function.
    Prototype(usize),
    /// A `.branchtargets`, likewise.
    BranchTargets(usize),
}

/// A declared register, which gets a [`RegId`](crate::RegId) only once it is mentioned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Declared {
    /// Where its declaration is in the text, which tells it from others of its name.
    pub position: u32,
    /// Its number within a range such as `%r<20>`.
    pub number: u32,
    pub ty: Type,
    /// 1, or 2 or 4 for a vector register.
    pub elements: u8,
}

struct Binding<'a> {
    name: &'a str,
    /// For a range, how many registers it has.
    count: Option<u32>,
    symbol: Symbol,
    shadowed: Option<usize>,
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    /// Outermost first, so of two that match a name, the later one counts.
    bindings: Vec<Binding<'a>>,
    /// Where each open scope starts in `bindings`.
    starts: Vec<usize>,
    names: FxHashMap<&'a str, usize>,
    ranges: FxHashMap<&'a str, usize>,
}

impl<'a> Scopes<'a> {
    pub fn open(&mut self) {
        self.starts.push(self.bindings.len());
    }

    pub fn close(&mut self) {
        let start = self.innermost_start();
        self.starts.pop();
        for binding in self.bindings.drain(start..).rev() {
            let map = if binding.count.is_some() { &mut self.ranges } else { &mut self.names };
            match binding.shadowed {
                Some(outer) => map.insert(binding.name, outer),
                None => map.remove(binding.name),
            };
        }
    }

    /// Leaves only the names outside functions.
    pub fn close_all(&mut self) {
        while !self.starts.is_empty() {
            self.close();
        }
    }

    /// Forgets the names outside functions, and returns them.
    pub fn take_outermost(&mut self) -> Vec<(&'a str, Symbol)> {
        std::mem::take(self).bindings.iter().map(|it| (it.name, it.symbol)).collect()
    }

    /// Declares `name`, or with a `count`, `name0` and up.
    pub fn declare(&mut self, name: Token<'a>, count: Option<u32>, symbol: Symbol) -> Result<()> {
        if name.text.contains(['.', ':']) || name.text == "%" {
            return invalid(name.span(), format!("`{}` is not a valid name", abridged(name.text)));
        }
        let clash = match count {
            Some(_) => self.ranges.get(name.text).is_some_and(|&at| at >= self.innermost_start()),
            None => self.find_innermost(name.text).is_some(),
        };
        if clash {
            return invalid(name.span(), format!("`{}` is declared twice", abridged(name.text)));
        }
        let map = if count.is_some() { &mut self.ranges } else { &mut self.names };
        let shadowed = map.insert(name.text, self.bindings.len());
        self.bindings.push(Binding { name: name.text, count, symbol, shadowed });
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.binding(name).map(|(_, symbol)| symbol)
    }

    /// Looks in the innermost scope alone.
    pub fn find_innermost(&self, name: &str) -> Option<Symbol> {
        self.binding(name).filter(|&(at, _)| at >= self.innermost_start()).map(|(_, symbol)| symbol)
    }

    /// The names in scope, apart from those of ranges.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.bindings.iter().filter(|binding| binding.count.is_none()).map(|binding| binding.name)
    }

    /// The prefix and count of the range that `name` would be in, were that long enough.
    pub fn short_range(&self, name: &str) -> Option<(&'a str, u32)> {
        let binding = numbered(name).find_map(|(prefix, _)| self.ranges.get(prefix));
        let Binding { name, count, .. } = self.bindings[*binding?];
        Some((name, count?))
    }

    fn innermost_start(&self) -> usize {
        self.starts.last().copied().unwrap_or(0)
    }

    fn binding(&self, name: &str) -> Option<(usize, Symbol)> {
        let mut best = self.names.get(name).map(|&at| (at, self.bindings[at].symbol));
        for (prefix, number) in numbered(name) {
            let mut candidate = self.ranges.get(prefix).copied();
            while let Some(at) = candidate.filter(|&at| best.is_none_or(|(best, _)| at > best)) {
                let binding = &self.bindings[at];
                if let Symbol::Register(first) = binding.symbol
                    && Some(number) < binding.count
                {
                    best = Some((at, Symbol::Register(Declared { number, ..first })));
                }
                candidate = binding.shadowed;
            }
        }
        best
    }
}

/// The ways to read a name as a prefix and a number: `%r12` is `%r1` and 2, or `%r` and 12.
fn numbered(name: &str) -> impl Iterator<Item = (&str, u32)> {
    let digits = name.bytes().rev().take(9).take_while(u8::is_ascii_digit).count();
    (1..=digits).filter_map(move |length| {
        let (prefix, number) = name.split_at(name.len() - length);
        let is_padded = length > 1 && number.starts_with('0');
        Some((prefix, number.parse().ok().filter(|_| !is_padded)?))
    })
}
