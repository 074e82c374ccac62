//! The functions that can run, and the nodes by which they affect each other.

use super::binding::Binding;
use super::graph::{Graph, Node};
use crate::{FuncId, Function, Module, Op};

/// The functions that the launches, or without any all kernels, can reach. They are in order.
pub(super) fn reachable(module: &Module, launches: Option<&[Binding]>) -> Vec<FuncId> {
    let ids = || (0..module.functions.len() as u32).map(FuncId);
    let mut pending: Vec<_> = match launches {
        Some(launches) => launches.iter().map(|launch| launch.kernel).collect(),
        None => ids().filter(|&id| module[id].is_kernel).collect(),
    };
    let mut is_reached = vec![false; module.functions.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id.index()], true) {
            pending.extend(callees(&module[id]));
        }
    }
    ids().filter(|&id| is_reached[id.index()] && module[id].is_defined).collect()
}

fn callees(function: &Function) -> impl Iterator<Item = FuncId> {
    function.body.iter().filter_map(|instruction| match instruction.op {
        Op::Call { callee, .. } => Some(callee),
        _ => None,
    })
}

/// A function as its callers see it. They all share these nodes.
#[derive(Clone, Copy)]
pub(super) struct Interface {
    /// A thread calls it that should not, or the reverse.
    pub forced: Node,
    /// A thread leaves out all or part of it.
    pub skipped: Node,
    /// The first of the nodes of its parameters, and of its results. Those that are variables use
    /// the variable's node instead.
    pub params: Node,
    pub results: Node,
    /// It is external or recursive, or calls one that is.
    pub is_opaque: bool,
}

pub(super) struct Calls {
    interfaces: Vec<Interface>,
    /// No device function holds an `exit`.
    pub all_return: bool,
}

impl Calls {
    pub fn new(module: &Module, graph: &mut Graph) -> Self {
        let functions = &module.functions;
        let interface = |function: &Function| Interface {
            forced: graph.nodes(1),
            skipped: graph.nodes(1),
            params: graph.nodes(function.params.len()),
            results: graph.nodes(function.results.len()),
            is_opaque: true,
        };
        let mut interfaces: Vec<_> = functions.iter().map(interface).collect();

        // From the leaves up, which never gets to a cycle.
        let mut callers = vec![Vec::new(); functions.len()];
        let mut open_calls = vec![0; functions.len()];
        for (caller, function) in functions.iter().enumerate() {
            for callee in callees(function) {
                callers[callee.index()].push(caller);
                open_calls[caller] += 1;
            }
        }
        let is_leaf = |&index: &usize| functions[index].is_defined && open_calls[index] == 0;
        let mut known: Vec<_> = (0..functions.len()).filter(is_leaf).collect();
        while let Some(index) = known.pop() {
            interfaces[index].is_opaque = false;
            for &caller in &callers[index] {
                open_calls[caller] -= 1;
                if open_calls[caller] == 0 {
                    known.push(caller);
                }
            }
        }

        let devices = functions.iter().filter(|function| !function.is_kernel);
        let all_return =
            devices.flat_map(|function| &function.body).all(|step| step.op != Op::Exit);
        Self { interfaces, all_return }
    }

    pub fn of(&self, function: FuncId) -> Interface {
        self.interfaces[function.index()]
    }
}
