//! Which registers a thread can compute for another, and which are the same in a whole block.

use warpsim_isa::{Function, Instruction, Op, RegId, Space};

use super::effects::{is_per_thread, specials};
use super::graph::Graph;
use super::kernel::{Kernel, is_argument, variables};
use crate::regions::Regions;

/// What a register's value follows from. Each takes in the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The launch and the block.
    Block,
    /// The thread's place in its block.
    Thread,
    /// Memory, or the path that the thread took.
    Data,
}

pub struct Values {
    /// By register, the instruction that gives it every value that is ever read.
    definitions: Vec<Option<usize>>,
    origins: Vec<Origin>,
}

impl Values {
    pub fn new(function: &Function, graph: &Graph, regions: &Regions) -> Self {
        let mut writers = vec![Vec::new(); function.registers.len()];
        for index in graph.instructions() {
            function.body[index].writes().for_each(|it| writers[it.index()].push(index));
        }
        regions.live_before(0).into_iter().for_each(|unset| writers[unset.index()].clear());
        let definitions: Vec<_> =
            writers.iter().map(|all| all.first().copied().filter(|_| all.len() == 1)).collect();

        let mut origins = vec![Origin::Data; function.registers.len()];
        for index in graph.instructions() {
            let instruction = &function.body[index];
            if is_pure(function, instruction)
                && instruction.writes().all(|it| definitions[it.index()].is_some())
            {
                let own = specials(instruction).any(is_per_thread).then_some(Origin::Thread);
                let origin = instruction.reads().map(|it| origins[it.index()]).chain(own).max();
                for register in instruction.writes() {
                    origins[register.index()] = origin.unwrap_or(Origin::Block);
                }
            }
        }
        Self { definitions, origins }
    }

    pub fn definition(&self, register: RegId) -> Option<usize> {
        self.definitions[register.index()]
    }

    pub fn origin(&self, register: RegId) -> Origin {
        self.origins[register.index()]
    }
}

/// Whether it can run anywhere, any number of times, and gives the same for the same operands.
pub fn is_pure(function: &Function, instruction: &Instruction) -> bool {
    // The carry flag has no name, so it cannot be copied.
    instruction.guard.is_none()
        && !matches!(instruction.op, Op::Carry { .. })
        && (instruction.is_pure() || loads_argument(function, instruction))
}

fn loads_argument(function: &Function, instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Load(_))
        && variables(instruction).any(|id| is_argument(function, id))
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

/// The registers that depend on the way from `branch`, where its ways meet.
fn merged_after(kernel: &Kernel, branch: usize) -> Vec<RegId> {
    let live = kernel.regions.live_before(kernel.graph.meeting[branch]);
    let sides = kernel.graph.sides(branch);
    let written = sides.iter().flat_map(|index| kernel.body[index].writes());
    written.filter(|register| live.binary_search(register).is_ok()).collect()
}
