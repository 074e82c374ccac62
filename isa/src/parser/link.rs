//! Joins the units of a text, each of which starts with `.version`, and resolves `.alias`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Result, invalid};
use super::lexer::{Kind, Token};
use super::scope::Symbol;
use super::state::Parser;
use crate::{FuncId, Linkage, Module, Op, Operand};

impl<'a> Parser<'a> {
    /// Ends a unit, and reads the header of the next.
    pub(super) fn next_unit(&mut self) -> Result<()> {
        for (name, symbol) in self.scopes.take_outermost() {
            let linkage = match symbol {
                Symbol::Function(id) => self.module[id].linkage,
                Symbol::Variable(id) => self.module[id].linkage,
                _ => Linkage::Internal,
            };
            if linkage != Linkage::Internal {
                self.linker.exported.insert(name, symbol);
            }
        }
        self.linker.has_several_units = true;
        let last_file = self.module.files.iter().map(|file| file.number).max();
        self.linker.first_file = last_file.map_or(0, |number| number.saturating_add(1));

        let (span, Module { version, address_bits, .. }) = (self.tokens.next.span(), &self.module);
        let (version, address_bits) = (*version, *address_bits);
        let target = std::mem::take(&mut self.module.target);
        self.module.address_bits = 32;
        self.header()?;
        if self.module.address_bits != address_bits {
            return invalid(span, "this unit's `.address_size` differs from the first one's");
        }
        (self.module.version, self.module.target) = (self.module.version.max(version), target);
        Ok(())
    }

    /// Before a declaration: brings in what an earlier unit exported under that name.
    pub(super) fn import(&mut self, name: Token<'a>, linkage: Linkage) -> Result<()> {
        match self.linker.exported.get(name.text) {
            Some(&symbol)
                if linkage != Linkage::Internal && self.scopes.find(name.text).is_none() =>
            {
                self.scopes.declare(name, None, symbol)
            }
            _ => Ok(()),
        }
    }

    /// `.alias other_name, function;`
    pub(super) fn alias(&mut self) -> Result<()> {
        let span = self.tokens.take().span();
        let alias = self.declared_function()?;
        self.tokens.expect(",")?;
        let function = self.declared_function()?;
        let agree = self.signatures[alias.index()].agrees_with(&self.signatures[function.index()]);
        if !agree || self.module[alias].is_defined {
            return invalid(span, "an alias must have the form of its function, and no body");
        }
        self.linker.aliases.insert(alias, function);
        self.tokens.expect(";")
    }

    fn declared_function(&mut self) -> Result<FuncId> {
        let name = self.tokens.expect_kind(Kind::Word, "a function")?;
        match self.scopes.find(name.text) {
            Some(Symbol::Function(id)) => Ok(id),
            Some(_) => invalid(name.span(), "expected a function"),
            None => self.refuse_name(name),
        }
    }

    pub(super) fn finish_linking(&mut self) {
        if !self.linker.aliases.is_empty() {
            replace_functions(&mut self.module, &self.linker.aliases);
        }
        if self.linker.has_several_units {
            rename_private_twins(&mut self.module);
        }
    }
}

fn replace_functions(module: &mut Module, replacements: &FxHashMap<FuncId, FuncId>) {
    let instructions = module.functions.iter_mut().flat_map(|function| &mut function.body);
    let in_code = instructions.filter_map(|it| match (&mut it.op, &mut it.sources[..]) {
        (Op::Call { callee: id, .. }, _) | (_, [Operand::Function(id)]) => Some(id),
        _ => None,
    });
    let inits = module.variables.iter_mut().flat_map(|variable| &mut variable.function_inits);
    for id in in_code.chain(inits.map(|init| &mut init.target)) {
        *id = replacements.get(id).copied().unwrap_or(*id);
    }
}

/// Gives a suffix to each private name that another unit has too.
fn rename_private_twins(module: &mut Module) {
    let variables = module.variables.iter_mut().filter(|variable| variable.owner.is_none());
    let functions = module.functions.iter_mut().map(|it| (it.linkage, &mut it.name));
    let mut names: Vec<_> =
        variables.map(|it| (it.linkage, &mut it.name)).chain(functions).collect();
    names.sort_by_key(|(linkage, _)| *linkage == Linkage::Internal);
    let mut taken = FxHashSet::default();
    for (number, (_, name)) in names.into_iter().enumerate() {
        while !taken.insert(name.clone()) {
            *name += &format!("${number}");
        }
    }
}
