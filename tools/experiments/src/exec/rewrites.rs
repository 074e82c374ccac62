//! Modules that run in place of a program's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use warpsim_isa::{Module, Parameter};
use warpsim_rewrite::Bound;
use warpsim_sim::{Arg, Launch, Memory};

use super::usage::pointee;
use crate::files::key::Key;

/// What a search has made of a program's kernels.
#[derive(Clone, Default)]
pub(crate) struct Rewrites {
    /// By the [`digest`] of the module that each replaces.
    pub modules: BTreeMap<String, Rewritten>,
    /// What results are to say. They approximate if there is any such sentence.
    pub notes: Vec<String>,
    /// The digests of all modules that the search saw. A program that launches none of them is another.
    pub seen: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Rewritten {
    pub module: Arc<Module>,
    /// Each kernel that the search saw launched.
    pub kernels: BTreeMap<String, Change>,
}

/// How a launch of a rewritten kernel differs from that of the original.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Change {
    pub more_registers: i32,
    /// If the kernel works for one block only: that block, and the one that it is launched with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<([u32; 3], [u32; 3])>,
}

/// What tells a module from any other.
pub(crate) fn digest(ptx: &str) -> String {
    Key::of_bytes(ptx.as_bytes()).to_string()
}

impl Rewritten {
    /// What stands for a launch of the original, unless the kernel was made for another block.
    pub fn launch(&self, original: &Launch, memory: &Memory) -> Option<Launch> {
        let change = self.kernels.get(&original.kernel).copied().unwrap_or_default();
        let mut launch = original.clone();
        launch.registers =
            launch.registers.map(|it| it.saturating_add_signed(change.more_registers).max(1));
        if let Some((from, to)) = change.block {
            launch.block = (from == original.block).then_some(to)?;
        }
        let parameters = &self.module[self.module.function(&launch.kernel)?].params;
        for parameter in parameters.iter().skip(original.args.len()) {
            let Parameter::Var(id) = *parameter else { return None };
            let buffer = |index: usize| pointee(memory, original.args.get(index)?);
            let value = match Bound::of(&self.module[id].name)? {
                Bound::Start(index) => buffer(index).map_or(0, |it| it.address()),
                Bound::Bytes(index) => buffer(index).map_or(0, |it| it.len() as u64),
            };
            launch.args.push(Arg::Bytes(value.to_le_bytes().into()));
        }
        Some(launch)
    }
}
