//! Which registers a thread can compute for another, and which are the same in a whole block.

use warpsim_isa::{Function, Instruction, Op, RegId};

use super::effects::{is_argument, is_per_thread, specials, variables};
use super::graph::Graph;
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

pub(super) fn loads_argument(function: &Function, instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Load(_))
        && variables(instruction).any(|id| is_argument(function, id))
}
