//! The memory that a launch can reach.

use std::collections::BTreeMap;

use warpsim_isa::{Parameter, Variable};
use warpsim_sim::{Arg, Buffer, Launch, LoadedModule, Memory};

pub(super) struct Capture<'a> {
    pub(super) before: &'a Memory,
    pub(super) after: &'a Memory,
    pub(super) module: &'a LoadedModule,
    pub(super) launch: &'a Launch,
    pub(super) parameters: Vec<(&'a Variable, &'a [u8])>,
    /// By address: all that anything which looks like a pointer leads to.
    pub(super) buffers: BTreeMap<u64, Buffer>,
    /// Some pointer is not a whole argument, so the buffers have to stay where they are. Changing
    /// what only looks like a pointer would damage the data.
    pub(super) keeps_addresses: bool,
}

impl<'a> Capture<'a> {
    pub(super) fn new(
        before: &'a Memory,
        after: &'a Memory,
        module: &'a LoadedModule,
        launch: &'a Launch,
    ) -> Self {
        let ptx = module.module();
        let declared = ptx.function(&launch.kernel).map_or(&[][..], |id| &ptx[id].params);
        let parameters = declared.iter().zip(&launch.args).filter_map(|pair| match pair {
            (&Parameter::Var(id), Arg::Bytes(bytes)) => Some((&ptx[id], &bytes[..])),
            _ => None,
        });
        let (parameters, buffers) = (parameters.collect(), BTreeMap::new());
        Self { before, after, module, launch, parameters, buffers, keeps_addresses: false }
    }

    /// Finds its `buffers`.
    pub(super) fn follow_pointers(&mut self) {
        let is_variable = |buffer| self.module.variables().any(|(_, it)| it == buffer);
        let all = self.before.buffers().filter(|&buffer| !is_variable(buffer));
        let all: BTreeMap<u64, Buffer> = all.map(|buffer| (buffer.address(), buffer)).collect();
        // Each with whether it is an argument that can stand for a buffer.
        let arguments = self.parameters.iter().map(|&(it, bytes)| (bytes, it.ty.bytes() == 8));
        let variables = self.module.variables().map(|(_, it)| (self.before.bytes(it), false));
        let mut pending: Vec<_> = arguments.chain(variables).collect();
        // A handle looks like any small number, so every texture comes along.
        for (_, buffer) in self.textures() {
            if self.buffers.insert(buffer.address(), buffer).is_none() {
                pending.push((self.before.bytes(buffer), false));
            }
        }
        while let Some((bytes, is_argument)) = pending.pop() {
            for word in bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)) {
                // A pointer may be just past the end.
                let Some((&start, &buffer)) = all.range(..=word).next_back() else { continue };
                if word - start <= buffer.len() as u64 {
                    self.keeps_addresses |= !is_argument || bytes.len() != 8 || word != start;
                    if self.buffers.insert(start, buffer).is_none() {
                        pending.push((self.before.bytes(buffer), false));
                    }
                }
            }
        }
    }
}
