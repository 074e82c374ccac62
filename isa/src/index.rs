//! Finds the parts of a module without a walk through all of it, which for each of many kernels
//! would take time in the square of their number.

use crate::module::Lookup;
use crate::{FuncId, Module, VarId, Variable};

// A rewriter may have changed the module since it was indexed, so the look-ups by name check what
// they find.
impl Module {
    /// The kernel or device function of this name.
    pub fn function(&self, name: &str) -> Option<FuncId> {
        let matches =
            |id: &FuncId| self.functions.get(id.index()).is_some_and(|it| it.name == name);
        let indexed = self.index.functions.get(name).copied();
        indexed.into_iter().chain((0..self.functions.len() as u32).map(FuncId)).find(matches)
    }

    /// The variable of this name that is declared outside all functions.
    pub fn variable(&self, name: &str) -> Option<VarId> {
        let is_it = |variable: &Variable| variable.owner.is_none() && variable.name == name;
        let matches = |id: &VarId| self.variables.get(id.index()).is_some_and(is_it);
        let indexed = self.index.variables.get(name).copied();
        indexed.into_iter().chain((0..self.variables.len() as u32).map(VarId)).find(matches)
    }
}

/// For the sim crate, which indexes each module that it loads; not a stable interface.
#[doc(hidden)]
impl Module {
    pub fn build_index(&mut self) {
        let mut index = Lookup::default();
        let mut instructions = 0;
        for (id, function) in (0..).map(FuncId).zip(&self.functions) {
            index.functions.entry(function.name.clone()).or_insert(id);
            index.declared.push(Vec::new());
            index.instructions_before.push(instructions);
            instructions += function.body.len() as u32;
        }
        for (id, variable) in (0..).map(VarId).zip(&self.variables) {
            match variable.owner {
                Some(owner) => index.declared[owner.index()].push(id),
                None => drop(index.variables.entry(variable.name.clone()).or_insert(id)),
            }
        }
        self.index = index;
    }

    /// The parameters and other variables of a function, when the module was indexed.
    pub fn declared_in(&self, function: FuncId) -> &[VarId] {
        &self.index.declared[function.index()]
    }

    /// The length of all bodies before that of a function, when the module was indexed.
    pub fn instructions_before(&self, function: FuncId) -> u32 {
        self.index.instructions_before[function.index()]
    }

    /// The instruction that so many precede in the whole module.
    pub fn instruction_at(&self, index: u32) -> Option<&crate::Instruction> {
        let before = &self.index.instructions_before;
        let function = before.partition_point(|&count| count <= index).checked_sub(1)?;
        self.functions[function].body.get((index - before[function]) as usize)
    }
}
