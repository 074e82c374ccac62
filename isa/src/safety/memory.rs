//! The nodes that stand for wrong contents of memory.
//!
//! An allocation is wrong as a whole, at all times and for all kernels. That covers a later launch,
//! and a thread that reads what another wrote.

use rustc_hash::FxHashMap;

use super::binding::Binding;
use super::graph::{Graph, Node};
use super::site::Allocation;
use crate::{FuncId, Linkage, Module, Space, VarId};

/// Where stores lead to, and where loads come from.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub stored: Node,
    pub loaded: Node,
}

impl Contents {
    fn new(graph: &mut Graph) -> Self {
        let (stored, loaded) = (graph.nodes(1), graph.nodes(1));
        graph.link(stored, loaded);
        Self { stored, loaded }
    }

    /// Makes it one of the things that a pointer to `whole` may mean.
    fn join(self, whole: Self, graph: &mut Graph) {
        graph.link(whole.stored, self.stored);
        graph.link(self.loaded, whole.loaded);
    }
}

/// Global memory, which all modules of a program share.
pub(super) struct Global {
    /// What a pointer of unknown origin may mean.
    pub whole: Contents,
    buffers: FxHashMap<u64, Contents>,
}

impl Global {
    pub fn new(graph: &mut Graph) -> Self {
        Self { whole: Contents::new(graph), buffers: FxHashMap::default() }
    }
}

pub(super) struct Memory<'a> {
    module: &'a Module,
    variables: Node,
    dynamic_shared: Node,
    /// `None` if the launches are not known.
    arguments: Option<FxHashMap<(FuncId, usize), Contents>>,
    /// What a pointer of unknown origin may mean, by its space.
    global: Contents,
    shared: Contents,
    private: Contents,
    generic: Contents,
    /// No store leads here.
    constant: Contents,
}

fn single(node: Node) -> Contents {
    Contents { stored: node, loaded: node }
}

impl<'a> Memory<'a> {
    pub fn new(
        module: &'a Module,
        launches: Option<&[Binding]>,
        of_program: &mut Global,
        graph: &mut Graph,
    ) -> Self {
        let [shared, private, generic, constant] = [(); 4].map(|()| Contents::new(graph));
        let global = of_program.whole;
        for space in [global, shared, private] {
            space.join(generic, graph);
        }
        let memory = Self {
            module,
            variables: graph.nodes(module.variables.len()),
            dynamic_shared: graph.nodes(1),
            arguments: launches.map(|launches| arguments(launches, of_program, graph)),
            global,
            shared,
            private,
            generic,
            constant,
        };
        for (id, variable) in (0..).map(VarId).zip(&module.variables) {
            if matches!(variable.space, Space::Global | Space::Shared | Space::Local) {
                memory.expose(id, graph);
            }
        }
        memory
    }

    /// Lets pointers of unknown origin reach a variable. A parameter is exposed only by taking its
    /// address.
    pub fn expose(&self, variable: VarId, graph: &mut Graph) {
        single(self.variable(variable)).join(self.space(Some(self.module[variable].space)), graph);
    }

    pub fn variable(&self, id: VarId) -> Node {
        let variable = &self.module[id];
        let is_dynamic = variable.space == Space::Shared && variable.linkage == Linkage::Extern;
        if is_dynamic { self.dynamic_shared } else { self.variables.plus(id.index()) }
    }

    /// Whether an argument of a kernel may be a pointer to a buffer, and to nothing else.
    pub fn is_buffer(&self, kernel: FuncId, argument: usize) -> bool {
        self.arguments.as_ref().is_none_or(|known| known.contains_key(&(kernel, argument)))
    }

    /// What an access by `function` may touch.
    pub fn contents(&self, function: FuncId, space: Option<Space>, within: Allocation) -> Contents {
        match (within, &self.arguments) {
            (Allocation::Variable(variable), _) => single(self.variable(variable)),
            (Allocation::Argument(index), Some(known)) => known[&(function, index)],
            (Allocation::Argument(_), None) => self.space(space.or(Some(Space::Global))),
            (Allocation::Unknown, _) => self.space(space),
        }
    }

    fn space(&self, space: Option<Space>) -> Contents {
        match space {
            Some(Space::Global) => self.global,
            Some(Space::Shared) => self.shared,
            Some(Space::Local | Space::Param) => self.private,
            Some(Space::Const) => self.constant,
            None => self.generic,
        }
    }
}

/// The contents of each argument that is a buffer in all launches of its kernel.
fn arguments(
    launches: &[Binding],
    Global { whole, buffers }: &mut Global,
    graph: &mut Graph,
) -> FxHashMap<(FuncId, usize), Contents> {
    let mut arguments = FxHashMap::default();
    let mut scalars = Vec::new();
    for launch in launches {
        for (index, buffer) in launch.buffers.iter().enumerate() {
            let Some(buffer) = buffer else {
                scalars.push((launch.kernel, index));
                continue;
            };
            let buffer = *buffers.entry(*buffer).or_insert_with(|| {
                let buffer = single(graph.nodes(1));
                buffer.join(*whole, graph);
                buffer
            });
            let argument = arguments.entry((launch.kernel, index));
            buffer.join(*argument.or_insert_with(|| Contents::new(graph)), graph);
        }
    }
    for scalar in &scalars {
        arguments.remove(scalar);
    }
    arguments
}
