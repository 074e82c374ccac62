//! Names for all that a function declares, unique within it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::parser::vocabulary;
use crate::{FuncId, Function, LabelId, Module, Op, Parameter, RegId, VarId};

pub(super) struct Names<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    variables: FxHashMap<VarId, String>,
    registers: Vec<String>,
    labels: Vec<String>,
}

impl<'a> Names<'a> {
    /// `locals` are declared in the body, which also names `globals`.
    pub fn new(module: &'a Module, id: FuncId, locals: &[VarId], globals: &[VarId]) -> Self {
        let function = &module[id];
        let formals = function.results.iter().chain(&function.params);
        let formals = formals.filter_map(|formal| match *formal {
            Parameter::Var(variable) => Some(variable),
            Parameter::Reg(_) => None,
        });
        let variables: Vec<_> = formals.chain(locals.iter().copied()).collect();
        let wanted: Vec<&str> = (variables.iter().map(|&at| &*module[at].name))
            .chain(function.registers.iter().map(|register| &*register.name))
            .chain(function.labels.iter().map(|label| &*label.name))
            .collect();
        let outer = (globals.iter().map(|&at| &*module[at].name))
            .chain(super::callees(module, id).map(|callee| &*module[callee].name))
            .chain(vocabulary::specials());

        let mut names = unique(&wanted, outer.collect()).into_iter();
        Self {
            module,
            function,
            variables: variables.into_iter().zip(&mut names).collect(),
            registers: names.by_ref().take(function.registers.len()).collect(),
            labels: names.collect(),
        }
    }

    pub fn variable(&self, id: VarId) -> &str {
        self.variables.get(&id).unwrap_or(&self.module[id].name)
    }

    pub fn register(&self, id: RegId) -> &str {
        &self.registers[id.index()]
    }

    /// For the directive that the instruction at `position` needs before it.
    pub fn directive(&self, position: usize) -> String {
        format!("$targets_of_{position}")
    }

    pub fn label(&self, id: LabelId) -> &str {
        &self.labels[id.index()]
    }
}

/// Each name of `wanted` as it is, if it is the first of its kind and not `taken`, or with a suffix.
fn unique<'a>(wanted: &[&'a str], mut taken: FxHashSet<&'a str>) -> Vec<String> {
    let is_kept: Vec<_> =
        wanted.iter().map(|&name| !name.contains('.') && taken.insert(name)).collect();
    let mut suffixes = FxHashMap::default();
    let mut rename = |name: &str| {
        let stem = name.replace('.', "_");
        let suffix = suffixes.entry(stem.clone()).or_insert(1);
        loop {
            *suffix += 1;
            let name = format!("{stem}${suffix}");
            if !taken.contains(&*name) {
                return name;
            }
        }
    };
    let names = wanted.iter().zip(is_kept);
    names.map(|(&name, is_kept)| if is_kept { name.to_owned() } else { rename(name) }).collect()
}

/// The functions that it calls, or takes the address of.
pub(super) fn callees(module: &Module, id: FuncId) -> impl Iterator<Item = FuncId> {
    module[id].body.iter().filter_map(|instruction| match instruction.op {
        Op::Call { callee, .. } => Some(callee),
        _ => instruction.addressed_function(),
    })
}
