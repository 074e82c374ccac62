//! The parameters by which a launch tells a rewritten kernel where its buffers lie.

use warpsim_isa::{FuncId, Module, Parameter, VarId};

const START: &str = "warpsim_start_of_";
const BYTES: &str = "warpsim_bytes_of_";

/// A 64-bit parameter after the kernel's own. Its name says which it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The address of the allocation into which the argument of this index points.
    Start(usize),
    /// The size of that allocation.
    Bytes(usize),
}

impl Bound {
    /// What the parameter of this name is, if a rewriter added it.
    pub fn of(name: &str) -> Option<Self> {
        let index = |prefix| name.strip_prefix(prefix)?.parse().ok();
        index(START).map(Self::Start).or_else(|| index(BYTES).map(Self::Bytes))
    }

    /// Its parameter in `kernel`, which is added as a copy of `pointer` unless it is there.
    pub(super) fn parameter(self, module: &mut Module, kernel: FuncId, pointer: VarId) -> VarId {
        let name = match self {
            Self::Start(index) => format!("{START}{index}"),
            Self::Bytes(index) => format!("{BYTES}{index}"),
        };
        let known = module[kernel].params.iter().find_map(|parameter| match *parameter {
            Parameter::Var(id) if module[id].name == name => Some(id),
            _ => None,
        });
        known.unwrap_or_else(|| {
            let (id, mut variable) =
                (VarId(module.variables.len() as u32), module[pointer].clone());
            variable.name = name;
            module.variables.push(variable);
            module.functions[kernel.index()].params.push(Parameter::Var(id));
            id
        })
    }
}
