//! Single operands: their kinds, and whether a register suits its place.

use super::error::{Result, abridged, invalid, unknown, unsupported};
use super::lexer::{Kind, Token};
use super::scope::{Declared, Symbol};
use super::state::Parser;
use super::vocabulary;
use crate::{Access, Dest, Operand, Parameter, RegId, Register, Space, Type, VarId};

/// The registers that an operand accepts.
#[derive(Clone, Copy)]
pub(super) enum Fit {
    Exactly(Type),
    /// The data of `ld`, `st` and `cvt`.
    AtLeast(Type),
    /// An integer of 32 or 64 bits.
    Address,
}

impl Fit {
    pub fn ty(self) -> Type {
        match self {
            Self::Exactly(ty) | Self::AtLeast(ty) => ty,
            Self::Address => Type::U64,
        }
    }

    fn accepts(self, register: Type) -> bool {
        let ty = self.ty();
        let suits =
            ty.is_untyped() || register.is_untyped() || ty.is_float() == register.is_float();
        let both_float = ty.is_float() && register.is_float();
        suits
            && match self {
                _ if both_float => register == ty,
                Self::AtLeast(_) => register.bits() >= ty.bits(),
                Self::Address => register.bits() >= 32,
                _ => register.bits() == ty.bits(),
            }
    }
}

fn check_address_type(name: Token, ty: Type) -> Result<()> {
    if ty.is_float() || ty.bits() < 32 {
        return invalid(name.span(), format!("an address cannot be a {ty}"));
    }
    Ok(())
}

impl<'a> Parser<'a> {
    pub(super) fn register(&mut self, fit: Fit) -> Result<RegId> {
        let name = self.tokens.expect_kind(Kind::Word, "a register")?;
        self.named_register(name, fit)
    }

    pub(super) fn named_register(&mut self, name: Token, fit: Fit) -> Result<RegId> {
        match self.scalar_register(name.text) {
            Some((declared, element)) => self.fitting_register(name, declared, element, fit),
            None if self.scopes.find(name.text).is_some() => {
                invalid(name.span(), format!("`{}` is not a scalar register", abridged(name.text)))
            }
            None => self.refuse_name(name),
        }
    }

    /// The declaration of `r` or `v.x`, and the element.
    pub(super) fn scalar_register(&self, text: &str) -> Option<(Declared, u8)> {
        match self.scopes.find(text) {
            Some(Symbol::Register(declared)) if declared.elements == 1 => Some((declared, 0)),
            Some(_) => None,
            None => self.vector_element(text),
        }
    }

    pub(super) fn carry_flag(&mut self) -> Result<RegId> {
        // No declaration is at the start of the text.
        let declared = Declared { position: 0, number: 0, ty: Type::Pred, elements: 1 };
        self.register_id(Token { text: Register::CARRY, ..self.tokens.next }, declared, 0)
    }

    fn fitting_register(
        &mut self,
        name: Token,
        declared: Declared,
        element: u8,
        fit: Fit,
    ) -> Result<RegId> {
        if !fit.accepts(declared.ty) {
            let wanted = match fit {
                Fit::Address => "an address".to_owned(),
                _ => format!("a {}", fit.ty()),
            };
            let (text, ty) = (abridged(name.text), declared.ty);
            return invalid(name.span(), format!("expected {wanted}, but `{text}` is a {ty}"));
        }
        self.register_id(name, declared, element)
    }

    /// Reads `v.x`.
    fn vector_element(&self, text: &str) -> Option<(Declared, u8)> {
        let (vector, element) = text.split_once('.')?;
        let element = match element {
            "x" | "r" => 0,
            "y" | "g" => 1,
            "z" | "b" => 2,
            "w" | "a" => 3,
            _ => return None,
        };
        let Symbol::Register(declared) = self.scopes.find(vector)? else { return None };
        (declared.elements > element.max(1)).then_some((declared, element))
    }

    /// Refuses a name that is not in scope.
    pub(super) fn refuse_name<T>(&self, name: Token) -> Result<T> {
        let text = abridged(name.text);
        if let Some(cause) = self.refused_names.get(name.text) {
            unsupported(name.span(), format!("`{text}` (line {}: {})", cause.line, cause.subject()))
        } else if vocabulary::special(name.text).is_some() {
            invalid(
                name.span(),
                format!("`{text}` can only be read, by `mov` or `cvt` of integers"),
            )
        } else if vocabulary::is_unsupported_special(name.text) {
            unsupported(name.span(), format!("the special register `{text}`"))
        } else if let Some((prefix, count)) = self.scopes.short_range(name.text) {
            let prefix = abridged(prefix);
            invalid(name.span(), format!("`{text}` is past the end of `{prefix}<{count}>`"))
        } else {
            let known = self.scopes.names().chain(vocabulary::specials());
            unknown(name.span(), "name", ("", name.text), known)
        }
    }

    /// A register or a constant.
    pub(super) fn value(&mut self, fit: Fit) -> Result<Operand> {
        if self.tokens.at_constant() {
            self.tokens.constant_of(fit.ty()).map(Operand::Imm)
        } else if fit.ty() == Type::Pred && self.tokens.eat("!") {
            self.register(fit).map(Operand::Not)
        } else if self.tokens.next.kind == Kind::Word {
            self.register(fit).map(Operand::Reg)
        } else {
            self.tokens.expected("a register or a constant")
        }
    }

    /// A value, or a special register.
    pub(super) fn value_or_special(&mut self, fit: Fit) -> Result<Operand> {
        let name = self.tokens.next.text;
        match vocabulary::special(name) {
            Some(special)
                if !fit.ty().is_float()
                    && fit.ty() != Type::Pred
                    && self.scopes.find(name).is_none() =>
            {
                self.tokens.take();
                Ok(special)
            }
            _ => self.value(fit),
        }
    }

    /// The sources of a `mov` of whole vectors.
    pub(super) fn vector_sources(&mut self, count: u8, fit: Fit) -> Result<Vec<Operand>> {
        let name = self.tokens.next.text;
        let axes = ["x", "y", "z", "w"].map(|axis| vocabulary::special(&format!("{name}.{axis}")));
        let mut sources: Vec<_> = axes.into_iter().flatten().collect();
        if sources.len() == count.into() && !fit.ty().is_float() {
            self.tokens.take();
        } else {
            sources.clear();
            self.vector(count, fit, &mut sources, Self::value, Operand::Reg)?;
        }
        Ok(sources)
    }

    /// A register, or `_`.
    pub(super) fn dest_or_sink(&mut self, fit: Fit) -> Result<Dest> {
        if self.tokens.eat("_") { Ok(Dest::Sink) } else { self.register(fit).map(Dest::Reg) }
    }

    /// Takes the next token if it names a variable.
    pub(super) fn eat_variable(&mut self) -> Result<Option<(Token<'a>, VarId)>> {
        match self.scopes.find(self.tokens.next.text) {
            Some(Symbol::Variable(id)) => Ok(Some((self.tokens.take(), id))),
            _ => Ok(None),
        }
    }

    /// Takes the next token if it names a function, as a value of type `ty`.
    pub(super) fn function_address(&mut self, ty: Type) -> Result<Option<Operand>> {
        let Some(Symbol::Function(id)) = self.scopes.find(self.tokens.next.text) else {
            return Ok(None);
        };
        check_address_type(self.tokens.take(), ty)?;
        Ok(Some(Operand::Function(id)))
    }

    /// `table`, `table+8` or `table[2]` as a value of type `ty`, if that is what comes next.
    pub(super) fn variable_address(
        &mut self,
        ty: Type,
        space: Option<Space>,
    ) -> Result<Option<Operand>> {
        let Some((name, id)) = self.eat_variable()? else { return Ok(None) };
        check_address_type(name, ty)?;
        self.check_space(name, id, space)?;
        let offset =
            if self.tokens.at("[") { self.subscript(id)? } else { self.tokens.offset()? };
        Ok(Some(Operand::Var(id, offset)))
    }

    /// The `[2]` after an array's name, in bytes.
    fn subscript(&mut self, array: VarId) -> Result<i64> {
        self.tokens.take();
        if self.tokens.next.kind == Kind::Word && !self.tokens.at_constant() {
            return unsupported(self.tokens.next.span(), "a register as an array index");
        }
        let index = self.tokens.constant_of(Type::S64)? as i64;
        self.tokens.expect("]")?;
        Ok(index.wrapping_mul(self.module[array].ty.bytes().into()))
    }

    fn check_space(&self, name: Token, id: VarId, wanted: Option<Space>) -> Result<()> {
        let space = self.module[id].space;
        match wanted {
            Some(wanted) if wanted != space => {
                let text = abridged(name.text);
                invalid(name.span(), format!("`{text}` is in {space}, not in {wanted}"))
            }
            _ => Ok(()),
        }
    }

    /// `[base+offset]` or `table[2]`. Gives the base, and puts the offset in `access`.
    pub(super) fn address(&mut self, access: &mut Access, writes: bool) -> Result<Operand> {
        let start = self.tokens.next.start;
        let is_bracketed = self.tokens.eat("[");
        let variable = self.eat_variable()?;
        let base;
        (base, access.offset) = match variable {
            Some((_, id)) if is_bracketed => (Operand::Var(id, 0), self.tokens.offset()?),
            Some((_, id)) if self.tokens.at("[") => (Operand::Var(id, 0), self.subscript(id)?),
            None if is_bracketed => (self.value(Fit::Address)?, self.tokens.offset()?),
            _ => return self.tokens.expected("`[`"),
        };
        if is_bracketed {
            self.tokens.expect("]")?;
        }

        let Some((name, id)) = variable else { return Ok(base) };
        let (variable, function) = (&self.module[id], &self.body.function);
        let is_param = variable.space == Space::Param;
        self.check_space(name, id, access.space)?;
        let end = u64::try_from(access.offset).map(|offset| offset + u64::from(access.bytes()));
        let fault = if is_param && access.space.is_none() {
            "is a parameter, so its access needs `.param`".to_owned()
        } else if writes && (variable.space == Space::Const || self.is_kernel_param(id)) {
            format!("is read-only in `{}`", abridged(&function.name))
        } else if is_param && !end.is_ok_and(|end| end <= variable.bytes) {
            format!("has {} bytes, and this access is outside them", variable.bytes)
        } else {
            return Ok(base);
        };
        invalid(self.tokens.since(start), format!("`{}` {fault}", abridged(name.text)))
    }

    pub(super) fn is_kernel_param(&self, id: VarId) -> bool {
        self.body.function.is_kernel && self.body.function.params.contains(&Parameter::Var(id))
    }

    /// `count` operands: in braces, or as one vector register. A single one needs neither.
    pub(super) fn vector<T>(
        &mut self,
        count: u8,
        fit: Fit,
        into: &mut Vec<T>,
        element: fn(&mut Self, Fit) -> Result<T>,
        from_register: fn(RegId) -> T,
    ) -> Result<()> {
        let start = self.tokens.next.start;
        if self.tokens.eat("{") {
            let before = into.len();
            into.push(element(self, fit)?);
            while self.tokens.eat(",") {
                into.push(element(self, fit)?);
            }
            self.tokens.expect("}")?;
            let found = into.len() - before;
            if found != count.into() {
                let message = format!("expected {count} elements, found {found}");
                return invalid(self.tokens.since(start), message);
            }
        } else if count == 1 {
            into.push(element(self, fit)?);
        } else if let Some(Symbol::Register(declared)) = self.scopes.find(self.tokens.next.text)
            && declared.elements == count
        {
            let name = self.tokens.take();
            for element in 0..count {
                into.push(from_register(self.fitting_register(name, declared, element, fit)?));
            }
        } else {
            return self.tokens.expected(&format!("{count} elements in braces"));
        }
        Ok(())
    }

    /// How many elements the next operand has, if it is a vector.
    pub(super) fn vector_length(&self) -> Option<u8> {
        if !self.tokens.at("{") {
            return match self.scopes.find(self.tokens.next.text)? {
                Symbol::Register(Declared { elements: elements @ 2.., .. }) => Some(elements),
                _ => None,
            };
        }
        let mut ahead = self.tokens.clone();
        let inside = std::iter::repeat_with(|| ahead.take().text);
        let inside = inside.take_while(|text| !matches!(*text, "}" | ";" | ""));
        Some(1 + inside.filter(|&text| text == ",").take(8).count() as u8)
    }
}
