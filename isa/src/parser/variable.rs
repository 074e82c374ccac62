//! Declarations of variables and registers, and initialisers.

use super::error::{Result, abridged, invalid};
use super::lexer::{Kind, Token};
use super::scope::{Declared, Symbol};
use super::state::Parser;
use crate::types::Keyword;
use crate::{AddressInit, FunctionInit, Linkage, Space, Type, VarId, Variable, limits};

/// What stands between the state space and the names of a declaration.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub ty: Type,
    pub elements: u8,
    align: Option<u32>,
    managed: bool,
}

/// A variable's name and size.
pub(super) struct Declarator<'a> {
    pub name: Token<'a>,
    pub variable: Variable,
    /// Outermost first; a vector is the last. 0 stands for `[]`.
    dimensions: Vec<u64>,
}

impl<'a> Parser<'a> {
    pub(super) fn shape(&mut self) -> Result<Shape> {
        let (mut ty, mut elements, mut align, mut managed) = (None, 1, None, false);
        while self.tokens.next.kind == Kind::Directive {
            match &self.tokens.next.text[1..] {
                "align" => align = Some(self.alignment()?),
                "attribute" => managed = self.attribute().map(|()| true)?,
                "ptr" => self.pointer_attributes()?,
                word => {
                    match (word, Type::from_name(word)) {
                        ("v2", _) => elements = 2,
                        ("v4", _) => elements = 4,
                        ("b128", _) if ty.is_none() => (ty, elements) = (Some(Type::B64), 2),
                        (_, found @ Some(_)) if ty.is_none() => ty = found,
                        _ => return self.refuse_directive("a name"),
                    }
                    self.tokens.take();
                }
            }
        }
        match ty {
            Some(ty) => Ok(Shape { ty, elements, align, managed }),
            None => self.tokens.expected("a type such as `.b32`"),
        }
    }

    fn alignment(&mut self) -> Result<u32> {
        self.tokens.take();
        self.power_of_two()
    }

    /// The number of an alignment.
    pub(super) fn power_of_two(&mut self) -> Result<u32> {
        let span = self.tokens.next.span();
        match self.tokens.count("an alignment", limits::ALIGNMENT)? {
            align if align.is_power_of_two() => Ok(align),
            _ => invalid(span, "an alignment must be a power of two"),
        }
    }

    /// `.attribute(.managed)`
    fn attribute(&mut self) -> Result<()> {
        self.tokens.take();
        self.tokens.expect("(")?;
        if !self.tokens.eat(".managed") {
            return self.refuse_directive("`.managed`");
        }
        self.tokens.expect(")")
    }

    /// Skips `.ptr .global .align 16`, a promise about what a parameter points to.
    fn pointer_attributes(&mut self) -> Result<()> {
        self.tokens.take();
        self.eat_space();
        if self.tokens.at(".align") {
            self.alignment()?;
        }
        Ok(())
    }

    fn eat_space(&mut self) -> Option<Space> {
        let space = Space::from_name(self.tokens.next.text.strip_prefix('.')?)?;
        self.tokens.take();
        Some(space)
    }

    /// `.reg .b32 %r<20>, sum;`
    pub(super) fn registers(&mut self) -> Result<()> {
        self.tokens.take();
        let shape = self.shape()?;
        loop {
            let name = self.tokens.expect_kind(Kind::Word, "a register name")?;
            let mut count = None;
            if self.tokens.eat("<") {
                count = Some(self.tokens.count("a number of registers", u32::MAX)?);
                self.tokens.expect(">")?;
            }
            self.declare_register(name, count, shape)?;
            if !self.tokens.eat(",") {
                return self.tokens.expect(";");
            }
        }
    }

    pub(super) fn declare_register(
        &mut self,
        name: Token<'a>,
        count: Option<u32>,
        Shape { ty, elements, .. }: Shape,
    ) -> Result<Declared> {
        let register = Declared { position: name.start as u32, number: 0, ty, elements };
        self.scopes.declare(name, count, Symbol::Register(register))?;
        Ok(register)
    }

    /// `.global .align 4 .b8 table[8] = {1, 2}, other;`
    pub(super) fn variables(&mut self, linkage: Linkage) -> Result<()> {
        let Some(space) = self.eat_space() else { return self.tokens.expected("a state space") };
        let shape = self.shape()?;
        loop {
            let Declarator { name, variable, dimensions } = self.declarator(space, shape)?;
            let (id, is_repeat) = self.declare_variable(name, Variable { linkage, ..variable })?;
            if self.tokens.at("=") {
                self.initialiser(id, &dimensions)?;
            }
            if self.module[id].bytes == 0 && linkage != Linkage::Extern {
                return invalid(name.span(), "an array needs a size, unless it is `.extern`");
            }
            if is_repeat {
                self.module.variables.pop();
            }
            if !self.tokens.eat(",") {
                return self.tokens.expect(";");
            }
        }
    }

    pub(super) fn declarator(&mut self, space: Space, shape: Shape) -> Result<Declarator<'a>> {
        let name = self.tokens.expect_kind(Kind::Word, "a name")?;
        if shape.ty == Type::Pred {
            return invalid(name.span(), "a predicate can only be a register");
        }
        let element_bytes = shape.ty.bytes() * u32::from(shape.elements);
        let mut dimensions = Vec::new();
        let mut stated_bytes = u64::from(element_bytes);
        while self.tokens.eat("[") {
            let length =
                if self.tokens.at("]") { 0 } else { self.tokens.constant_of(Type::U64)? };
            self.tokens.expect("]")?;
            stated_bytes = stated_bytes.saturating_mul(length.max(1));
            let fault = if length == 0 && !dimensions.is_empty() {
                "only the first dimension of an array may lack a size".to_owned()
            } else if stated_bytes > limits::VARIABLE_BYTES {
                format!("a variable may have at most {} bytes", limits::VARIABLE_BYTES)
            } else if dimensions.len() == limits::NESTING {
                format!("an array may have at most {} dimensions", limits::NESTING)
            } else {
                dimensions.push(length);
                continue;
            };
            return invalid(self.tokens.since(name.start), fault);
        }
        if shape.elements > 1 {
            dimensions.push(shape.elements.into());
        }
        let variable = Variable {
            name: name.text.to_owned(),
            space,
            ty: shape.ty,
            bytes: if dimensions.first() == Some(&0) { 0 } else { stated_bytes },
            align: shape.align.unwrap_or(1).max(element_bytes),
            linkage: Linkage::Internal,
            owner: self.body.id,
            init: Vec::new(),
            address_inits: Vec::new(),
            function_inits: Vec::new(),
            managed: shape.managed,
            line: self.line_of(name),
        };
        Ok(Declarator { name, variable, dimensions })
    }

    /// Also tells whether it only repeats a definition. It is then the last variable, to be dropped.
    fn declare_variable(&mut self, name: Token<'a>, variable: Variable) -> Result<(VarId, bool)> {
        use Linkage::{Extern, Visible, Weak};
        self.import(name, variable.linkage)?;
        let earlier = match self.scopes.find_innermost(name.text) {
            Some(Symbol::Variable(id)) if self.module[id].space == variable.space => Some(id),
            _ => None,
        };
        let new = VarId(self.module.variables.len() as u32);
        let is_repeat = match earlier.map(|id| (id, self.module[id].linkage, variable.linkage)) {
            Some((id, Extern, _) | (id, Weak, Visible)) => {
                self.module.variables[id.index()] = variable;
                return Ok((id, false));
            }
            Some((_, _, Extern) | (_, Weak | Visible, Weak)) => true,
            _ => self.scopes.declare(name, None, Symbol::Variable(new)).map(|()| false)?,
        };
        self.module.variables.push(variable);
        Ok((new, is_repeat))
    }

    fn initialiser(&mut self, id: VarId, dimensions: &[u64]) -> Result<()> {
        let equals = self.tokens.take();
        let Variable { space, linkage, .. } = self.module[id];
        if !matches!(space, Space::Global | Space::Const) || linkage == Linkage::Extern {
            let message = "only a `.global` or `.const` variable defined here can be initialised";
            return invalid(equals.span(), message);
        }
        let bytes = self.initial_list(id, 0, dimensions)?;
        let variable = &mut self.module.variables[id.index()];
        variable.bytes = variable.bytes.max(bytes);
        if variable.bytes > limits::VARIABLE_BYTES {
            let limit = limits::VARIABLE_BYTES;
            return invalid(equals.span(), format!("a variable may have at most {limit} bytes"));
        }
        Ok(())
    }

    /// Reads the values of the part that starts `at` a byte, and tells how many bytes they span.
    fn initial_list(&mut self, id: VarId, at: u64, dimensions: &[u64]) -> Result<u64> {
        let element_bytes = u64::from(self.module[id].ty.bytes());
        let Some((&length, inner)) = dimensions.split_first() else {
            return self.initial_value(id, at).map(|()| element_bytes);
        };
        let stride = inner.iter().product::<u64>() * element_bytes;
        let mut count = 0;
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            if count > 0 {
                self.tokens.expect(",")?;
            }
            if count == length && length > 0 {
                let message = format!("more values than the {length} that were declared");
                return invalid(self.tokens.next.span(), message);
            }
            self.initial_list(id, at + count * stride, inner)?;
            count += 1;
        }
        Ok(count * stride)
    }

    fn initial_value(&mut self, id: VarId, at: u64) -> Result<()> {
        let (ty, first) = (self.module[id].ty, self.tokens.next);
        let mut bits = 0;
        if self.tokens.at_constant() {
            let constant = self.tokens.constant()?;
            if self.tokens.eat("(") {
                let mask = constant.bits(Type::U64, first.span())?;
                let Some(byte) = (0..8).find(|byte| mask == 0xff << (8 * byte)) else {
                    return invalid(first.span(), "a mask must select one whole byte");
                };
                if self.tokens.at_constant() {
                    bits = self.tokens.constant_of(Type::U64)? >> (8 * byte) & 0xff;
                } else {
                    self.initial_address(id, at, byte, 1)?;
                }
                self.tokens.expect(")")?;
            } else {
                bits = constant.bits(ty, self.tokens.since(first.start))?;
            }
        } else if ty.bits() >= 32 && !ty.is_float() {
            self.initial_address(id, at, 0, ty.bytes() as u8)?;
        } else {
            return self.tokens.expected("a constant");
        }

        let init = &mut self.module.variables[id.index()].init;
        self.initialised_bytes += at + u64::from(ty.bytes()) - init.len() as u64;
        if self.initialised_bytes > limits::INITIALISED_BYTES {
            let limit = limits::INITIALISED_BYTES >> 20;
            return invalid(first.span(), format!("initialisers may fill at most {limit} MiB"));
        }
        init.resize(at as usize, 0);
        init.extend_from_slice(&bits.to_le_bytes()[..ty.bytes() as usize]);
        Ok(())
    }

    /// `table+4`, `generic(table)+4` or a function.
    fn initial_address(&mut self, id: VarId, at: u64, first_byte: u8, bytes: u8) -> Result<()> {
        let mut name = self.tokens.expect_kind(Kind::Word, "a constant or a variable")?;
        let generic = name.text == "generic" && self.tokens.eat("(");
        if generic {
            name = self.tokens.expect_kind(Kind::Word, "a variable")?;
            self.tokens.expect(")")?;
        }
        let target = match self.scopes.find(name.text) {
            Some(Symbol::Variable(target))
                if matches!(self.module[target].space, Space::Global | Space::Const) =>
            {
                target
            }
            Some(Symbol::Function(target)) => {
                let address = FunctionInit { at, target, first_byte, bytes };
                self.module.variables[id.index()].function_inits.push(address);
                return Ok(());
            }
            Some(_) => {
                let name_text = abridged(name.text);
                let message = format!("`{name_text}` is not a `.global` or `.const` variable");
                return invalid(name.span(), message);
            }
            None => return self.refuse_name(name),
        };
        let offset = self.tokens.offset()?;
        let address = AddressInit { at, target, offset, generic, first_byte, bytes };
        self.module.variables[id.index()].address_inits.push(address);
        Ok(())
    }
}
