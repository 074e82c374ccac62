//! A kernel, with what is known of it whichever branch is recombined.

use warpsim_isa::{Cfg, FuncId, Function, Instruction, Module, Operand, Parameter, VarId};

use super::graph::Graph;
use super::values::Values;
use crate::regions::Regions;

pub struct Kernel<'a> {
    pub module: &'a Module,
    pub id: FuncId,
    pub function: &'a Function,
    pub body: &'a [Instruction],
    pub regions: Regions<'a>,
    pub graph: Graph,
    pub values: Values,
}

impl<'a> Kernel<'a> {
    pub fn new(module: &'a Module, id: FuncId, cfg: &'a Cfg) -> Self {
        let function = &module[id];
        let regions = Regions::new(function, cfg);
        let graph = Graph::new(function, cfg, &regions);
        let values = Values::new(function, &graph, &regions);
        Self { module, id, function, body: &function.body, regions, graph, values }
    }

    /// The PTX line of an instruction; that of the last one for the exit.
    pub fn line(&self, index: usize) -> u32 {
        self.body.get(index).or(self.body.last()).map_or(0, |instruction| instruction.line)
    }
}

/// The variables that an instruction names.
pub fn variables(instruction: &Instruction) -> impl Iterator<Item = VarId> + '_ {
    let read = instruction.sources.iter().filter_map(|source| match *source {
        Operand::Var(id, _) => Some(id),
        _ => None,
    });
    read.chain(instruction.dests.iter().filter_map(|dest| match *dest {
        warpsim_isa::Dest::Param(id) => Some(id),
        _ => None,
    }))
}

/// Whether `id` is one of the kernel's arguments.
pub fn is_argument(function: &Function, id: VarId) -> bool {
    function.params.contains(&Parameter::Var(id))
}
