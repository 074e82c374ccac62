//! An instruction that warpsim lacks is kept as text, so that only the kernels that need it fail.

use super::error::Result;
use super::lexer::{Kind, Token};
use super::operand::Fit;
use super::scope::Symbol;
use super::state::Parser;
use crate::{Instruction, Op, Operand, Unsupported};

impl Parser<'_> {
    /// Reads the operands of `mnemonic`, up to the semicolon.
    pub(super) fn deferred(&mut self, mnemonic: Token, what: String) -> Result<Instruction> {
        let (mut sources, mut pieces, mut piece) = (vec![], vec![], mnemonic.text.to_owned());
        let (mut end, mut depth) = (mnemonic.span().end, 0);
        while !self.tokens.at(";") {
            depth += i32::from(self.tokens.at("{")) - i32::from(self.tokens.at("}"));
            if depth < 0 || matches!(self.tokens.next.kind, Kind::End | Kind::Invalid) {
                return self.tokens.expected("`;`");
            }
            let token = self.tokens.take();
            if std::mem::replace(&mut end, token.span().end) < token.start {
                piece.push(' ');
            }
            if let Some((declared, _)) = self.scalar_register(token.text) {
                sources.push(Operand::Reg(self.named_register(token, Fit::Exactly(declared.ty))?));
            } else if let Some(Symbol::Variable(id)) = self.scopes.find(token.text) {
                sources.push(Operand::Var(id, 0));
            } else {
                piece += token.text;
                continue;
            }
            pieces.push(std::mem::take(&mut piece));
        }
        pieces.push(piece);
        let known = &mut self.body.function.unsupported;
        known.push(Unsupported { what, pieces });
        Ok(Instruction::new(Op::Unsupported { index: known.len() as u32 - 1 }, vec![], sources))
    }
}
