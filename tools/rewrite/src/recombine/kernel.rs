//! A kernel, with what is known of it whichever branch is recombined.

use warpsim_isa::{Cfg, FuncId, Function, Instruction, Module, Op, RegId, Space};

use super::effects::{is_per_thread, specials};
use super::graph::Graph;
use super::values::{Values, loads_argument};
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
    /// `function` is the module's kernel `id`, or stands in for it.
    pub fn new(module: &'a Module, id: FuncId, function: &'a Function, cfg: &'a Cfg) -> Self {
        let regions = Regions::new(function, cfg);
        let graph = Graph::new(function, cfg, &regions);
        let values = Values::new(function, &graph, &regions);
        Self { module, id, function, body: &function.body, regions, graph, values }
    }

    /// `barrier.sync` also holds where the threads of a warp are scheduled apart. It came in PTX 6.
    pub fn barrier(&self) -> Op {
        Op::Barrier { id: 0, aligned: self.module.version < (6, 0) }
    }

    /// The barriers to which threads can come first from `branch`, if they come from several of its
    /// sides before those meet. A `return` in an arm has that effect: it makes them meet only at the exit.
    pub fn barriers_ahead(&self, branch: usize) -> Vec<usize> {
        let Self { graph, body, .. } = self;
        let is_barrier = |index| {
            body.get(index).is_some_and(|it: &Instruction| matches!(it.op, Op::Barrier { .. }))
        };
        if !graph.sides(branch).iter().any(is_barrier) {
            return Vec::new();
        }
        let between = graph.after(&graph.successors[branch], |index| !is_barrier(index));
        let barriers = Vec::from_iter(graph.frontier(between.iter().chain([branch]), is_barrier));
        let leads_there = graph.before(&barriers, |_| true);
        let ways = graph.successors[branch].iter().filter(|&&it| leads_there.has(it));
        if ways.count() > 1 { barriers } else { Vec::new() }
    }

    /// The PTX line of an instruction; that of the last one for the exit.
    pub fn line(&self, index: usize) -> u32 {
        self.body.get(index).or(self.body.last()).map_or(0, |instruction| instruction.line)
    }
}

/// The branches at which the threads of a block may go different ways. `is_race_free` takes it that
/// threads which load from one address at one place get one value.
pub fn varying_branches(kernel: &Kernel, is_race_free: bool) -> Vec<usize> {
    let graph = &kernel.graph;
    let mut varies = vec![false; kernel.function.registers.len()];
    kernel.regions.live_before(0).into_iter().for_each(|unset| varies[unset.index()] = true);
    let mut is_found = vec![false; kernel.body.len()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for index in graph.instructions() {
            let instruction = &kernel.body[index];
            let guard = instruction.guard.map(|guard| guard.register);
            let reads_varying = instruction.reads().chain(guard).any(|it| varies[it.index()]);
            let mut tainted = Vec::new();
            if graph.successors[index].len() > 1 {
                if reads_varying && !std::mem::replace(&mut is_found[index], true) {
                    tainted = merged_after(kernel, index);
                }
            } else if reads_varying || !keeps_uniform(kernel.function, instruction, is_race_free) {
                tainted.extend(instruction.writes());
            }
            for register in tainted {
                has_grown |= !std::mem::replace(&mut varies[register.index()], true);
            }
        }
    }
    graph.branches().filter(|&index| is_found[index]).collect()
}

fn keeps_uniform(function: &Function, instruction: &Instruction, is_race_free: bool) -> bool {
    match instruction.op {
        Op::Load(access) => match access.space {
            Some(Space::Const) => true,
            Some(Space::Global | Space::Shared) => is_race_free || access.read_only,
            _ => loads_argument(function, instruction),
        },
        _ => instruction.is_pure() && !specials(instruction).any(is_per_thread),
    }
}

/// The registers that depend on the way from `branch`, where its ways meet or come to a barrier.
fn merged_after(kernel: &Kernel, branch: usize) -> Vec<RegId> {
    let graph = &kernel.graph;
    let at = |meeting: usize| {
        let live = kernel.regions.live_before(meeting);
        let sides = graph.until(&graph.successors[branch], &[meeting]);
        let written = sides.iter().flat_map(|index| kernel.body[index].writes());
        Vec::from_iter(written.filter(|register| live.binary_search(register).is_ok()))
    };
    kernel.barriers_ahead(branch).into_iter().chain([graph.meeting[branch]]).flat_map(at).collect()
}
