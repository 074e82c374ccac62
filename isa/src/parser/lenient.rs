//! Goes on after a function or variable that cannot be read, so that only its users fail.

use super::error::{Fault, Result};
use super::lexer::{Kind, Token, Tokens};
use super::scope::Symbol;
use super::state::{Body, Parser, Signature};
use crate::diagnostic::ParseError;
use crate::{Function, Instruction, Linkage, Op, limits};

impl<'a> Parser<'a> {
    /// What stands outside functions. If its declaration is refused, so is all that names it.
    pub(super) fn item_or_refusal(&mut self) -> Result<()> {
        let start = self.tokens.clone();
        let Err(fault) = self.item() else { return Ok(()) };
        let Some((name, is_kernel)) = declared_name(start.clone()) else { return Err(fault) };
        let error = self.skip_refused(start, fault)?;
        self.scopes.close_all();
        self.body = Body::default();
        match self.scopes.find(name.text) {
            Some(Symbol::Variable(id)) => {
                let variable = &mut self.module.variables[id.index()];
                variable.linkage = Linkage::Extern;
                (variable.init, variable.address_inits, variable.function_inits) =
                    Default::default();
            }
            Some(Symbol::Function(id)) => {
                let function = &mut self.module.functions[id.index()];
                (function.name, function.is_kernel) = (name.text.to_owned(), is_kernel);
                refuse(function, error);
            }
            _ => {
                if self.refused_names.insert(name.text, error.clone()).is_none() && is_kernel {
                    let (name, line) = (name.text.to_owned(), self.line_of(name));
                    let mut function = Function { name, is_kernel, line, ..Function::default() };
                    refuse(&mut function, error);
                    self.module.functions.push(function);
                    self.signatures.push(Signature::default());
                }
            }
        }
        Ok(())
    }

    /// The body of the function being read.
    pub(super) fn body_or_refusal(&mut self, name: Token) -> Result<()> {
        let (start, variables) = (self.tokens.clone(), self.module.variables.len());
        let Err(fault) = self.function_body(name) else { return Ok(()) };
        let error = self.skip_refused(start, fault)?;
        self.module.variables.truncate(variables);
        refuse(&mut self.body.function, error);
        Ok(())
    }

    /// Goes past the item or body at `start` and notes why, or hands `fault` back if it may not.
    fn skip_refused(&mut self, start: Tokens<'a>, fault: Box<Fault>) -> Result<ParseError> {
        self.tokens = start;
        if !self.is_lenient || self.module.refusals.len() == limits::REFUSALS || !self.skip_item() {
            return Err(fault);
        }
        let error = fault.locate_in(&self.module);
        self.module.refusals.push(error.clone());
        Ok(error)
    }

    /// Goes past the next body, or the next semicolon outside one. Tells whether there was any.
    pub(super) fn skip_item(&mut self) -> bool {
        let (mut depth, mut is_initialised) = (0_usize, false);
        loop {
            let token = self.tokens.take();
            match token.text {
                "=" => is_initialised |= depth == 0,
                "{" => depth += 1,
                "}" if depth == 1 && !is_initialised => return true,
                "}" if depth > 0 => depth -= 1,
                ";" if depth == 0 => return true,
                "}" | "" => return false,
                _ => {}
            }
        }
    }
}

fn refuse(function: &mut Function, error: ParseError) {
    let trap =
        Instruction { line: error.line, ..Instruction::new(Op::Trap, Vec::new(), Vec::new()) };
    (function.body, function.is_defined, function.refusal) = (vec![trap], true, Some(error));
    function.labels.clear();
    function.prototypes.clear();
}

/// The name that a function or variable declares, and whether it is a kernel's.
fn declared_name(mut tokens: Tokens<'_>) -> Option<(Token<'_>, bool)> {
    let (mut depth, mut kind) = (0, None);
    loop {
        let token = tokens.take();
        match token.text {
            ".entry" | ".func" | ".global" | ".const" | ".shared" | ".tex" => {
                kind.get_or_insert(token.text);
            }
            "(" => depth += 1,
            ")" => depth -= 1,
            "{" | ";" | "" => return None,
            _ if token.kind == Kind::Word && depth == 0 => return Some((token, kind? == ".entry")),
            _ => {}
        }
    }
}
