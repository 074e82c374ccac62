//! Literals and constant expressions.

use super::error::{Result, Span, abridged, invalid};
use super::expression::{self, Constant};
use super::lexer::{Kind, Token, Tokens};
use crate::{Type, limits};

impl Constant {
    /// Its bits as a value of `ty`.
    pub fn bits(self, ty: Type, span: Span) -> Result<u64> {
        match (self, ty) {
            (Self::Unsigned(value), _) => Self::Integer(value).bits(ty, span),
            _ if ty.is_half() => invalid(span, format!("a {ty} cannot be a constant")),
            (Self::Integer(value), Type::Pred) => Ok(u64::from(value != 0)),
            (Self::Integer(value), _) if !ty.is_float() => Ok(value & u64::MAX >> (64 - ty.bits())),
            (Self::Integer(_), _) => {
                invalid(span, format!("expected a {ty} constant such as `1.0`, found an integer"))
            }
            (Self::Single(bits), Type::F32 | Type::B32) => Ok(bits.into()),
            (Self::Single(bits), Type::F64) => Ok(f64::from(f32::from_bits(bits)).to_bits()),
            (Self::Double(value), Type::F32) => Ok((value as f32).to_bits().into()),
            (Self::Double(value), Type::F64 | Type::B64) => Ok(value.to_bits()),
            _ => invalid(span, format!("this floating-point constant cannot be a {ty}")),
        }
    }
}

impl Tokens<'_> {
    pub fn at_constant(&self) -> bool {
        self.next.kind == Kind::Number
            || matches!(self.next.text, "-" | "+" | "~" | "(" | "WARP_SZ")
            || self.at("!") && !self.at_sign_of_name("!")
    }

    /// Whether `sign` comes next, and then a name, as in `!p`.
    pub fn at_sign_of_name(&self, sign: &str) -> bool {
        let mut ahead = self.clone();
        ahead.eat(sign) && ahead.next.kind == Kind::Word && !ahead.at("WARP_SZ")
    }

    pub fn constant(&mut self) -> Result<Constant> {
        self.conditional(0)
    }

    /// A constant as the bits of a `ty`.
    pub fn constant_of(&mut self, ty: Type) -> Result<u64> {
        let start = self.next.start;
        self.constant()?.bits(ty, self.since(start))
    }

    /// The `+4`, `+-4` or `-4` after the base of an address, or 0.
    pub fn offset(&mut self) -> Result<i64> {
        let present = self.at("+") || self.at("-");
        Ok(if present { self.constant_of(Type::S64)? as i64 } else { 0 })
    }

    /// A plain whole number of at most `max`.
    pub fn count(&mut self, what: &str, max: u32) -> Result<u32> {
        let token = self.expect_kind(Kind::Number, what)?;
        match literal(token)? {
            Constant::Integer(value) | Constant::Unsigned(value) if value <= max.into() => {
                Ok(value as u32)
            }
            _ => invalid(token.span(), format!("{what} must be a whole number of at most {max}")),
        }
    }

    fn conditional(&mut self, depth: usize) -> Result<Constant> {
        let (condition, mark) = (self.expression(0, depth)?, self.next);
        if !self.eat("?") {
            return Ok(condition);
        }
        let first = self.conditional(depth + 1)?;
        self.expect(":")?;
        let chosen = expression::choice(condition, first, self.conditional(depth + 1)?);
        chosen.or_else(|why| invalid(mark.span(), why))
    }

    /// Operands joined by operators that bind tighter than `above`.
    fn expression(&mut self, above: u8, depth: usize) -> Result<Constant> {
        let mut left = self.unary(depth)?;
        while let Some(level) = expression::precedence(self.next.text).filter(|&it| it > above) {
            let operator = self.take();
            let result = expression::binary(operator.text, left, self.expression(level, depth)?);
            left = result.or_else(|why| invalid(operator.span(), why))?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<Constant> {
        if !self.at_constant() {
            return self.expected("a constant");
        }
        let token = self.take();
        if depth > limits::NESTING {
            let limit = limits::NESTING;
            return invalid(token.span(), format!("a constant may nest at most {limit} deep"));
        }
        let operator = match token.text {
            "WARP_SZ" => return Ok(Constant::Integer(32)),
            "(" if self.at(".s64") || self.at(".u64") => {
                let cast = self.take();
                self.expect(")").map(|()| cast)?
            }
            "(" => {
                let inner = self.conditional(depth + 1)?;
                return self.expect(")").map(|()| inner);
            }
            "+" | "-" | "~" | "!" => token,
            _ => return literal(token),
        };
        let result = expression::unary(operator.text, self.unary(depth + 1)?);
        result.or_else(|why| invalid(operator.span(), why))
    }
}

fn literal(token: Token) -> Result<Constant> {
    let text = token.text;
    let integer = |digits: &str, radix| {
        let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
        let is_unsigned = digits.ends_with('U') || i64::try_from(value).is_err();
        Some(if is_unsigned { Constant::Unsigned(value) } else { Constant::Integer(value) })
    };
    let exact =
        |count: usize| u64::from_str_radix(&text[2..], 16).ok().filter(|_| text.len() == 2 + count);
    let value = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => integer(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&text[2..], 2),
        [b'0', b'f' | b'F', ..] => exact(8).map(|bits| Constant::Single(bits as u32)),
        [b'0', b'd' | b'D', ..] => exact(16).map(|bits| Constant::Double(f64::from_bits(bits))),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Constant::Double),
        [b'0', ..] => integer(text, 8),
        _ => integer(text, 10),
    };
    let refuse = || invalid(token.span(), format!("`{}` is not a 64-bit number", abridged(text)));
    value.map_or_else(refuse, Ok)
}
