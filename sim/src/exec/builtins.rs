//! The functions of the device runtime that the simulator provides.

use crate::base::error::Error;
use warpsim_isa::{FuncId, Module, Passing};

/// A function that the simulator provides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Builtin {
    Print,
    AssertionFailure,
    Allocate,
    Free,
}

impl Builtin {
    /// The one that `function` declares, going by its name and the sizes of what it passes.
    pub fn of(module: &Module, function: FuncId) -> Option<Self> {
        let sizes = |list: &[Passing]| list.iter().map(|it| it.bytes).collect::<Vec<_>>();
        let form = module.prototype_of(function);
        match (&*module[function].name, &sizes(&form.results)[..], &sizes(&form.params)[..]) {
            _ if module[function].is_defined => None,
            ("vprintf", [4], [8, 8]) => Some(Self::Print),
            ("__assertfail", [], [8, 8, 4, 8, 8]) => Some(Self::AssertionFailure),
            ("malloc", [8], [8]) => Some(Self::Allocate),
            ("free", [], [8]) => Some(Self::Free),
            _ => None,
        }
    }
}

/// Why a call of `callee` on `line` cannot be made.
pub(super) fn unavailable(module: &Module, callee: FuncId, line: u32) -> Error {
    match &module[callee].refusal {
        Some(refusal) => Error::refused(refusal),
        None => {
            let what = format!("a call of the external function `{}`", module[callee].name);
            Error::Unsupported { line, what }
        }
    }
}
