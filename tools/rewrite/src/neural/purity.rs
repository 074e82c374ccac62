//! Which instructions a network may stand in for.

use std::collections::BTreeSet;

use warpsim_isa::{
    Access, CacheOp, FuncId, Function, Instruction, MemoryOrder, Module, Op, Operand, Parameter,
    Space,
};

use super::neuralizer::Neuralizer;
use crate::Refusal;

/// Why no network can replace a span. The numbers are PTX lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    #[error("it has a store at line {0}, to an address not known on entry")]
    Store(u32),
    #[error("it has an atomic at line {0}")]
    Atomic(u32),
    #[error("it has a barrier at line {0}")]
    Barrier(u32),
    #[error("it loads data at line {0}, from an address not known on entry")]
    Load(u32),
    #[error("it shares local memory with other code at line {0}")]
    Local(u32),
    #[error("it calls a function that is not pure at line {0}")]
    Call(u32),
    #[error("line {0} is not a function of the thread's own values")]
    Impure(u32),
    #[error("a half, a carry or a value of over 64 bits enters or leaves it")]
    OddValue,
    #[error("it has no result")]
    NoOutput,
    #[error("it has {0} inputs and {1} outputs, which is too many")]
    TooWide(usize, usize),
    #[error("unsafe: {0}")]
    Unsafe(Refusal),
}

/// The access of a load that can be repeated or left out.
pub fn plain_load(instruction: &Instruction) -> Option<Access> {
    let Op::Load(access) = instruction.op else { return None };
    let is_weak = access.order.is_none_or(|order| order == MemoryOrder::Weak);
    (is_weak && access.cache != Some(CacheOp::Volatile)).then_some(access)
}

fn touches_local(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Load(access) | Op::Store(access) => access.space == Some(Space::Local),
        op => matches!(op, Op::Cvta { space: Space::Local, .. }),
    }
}

/// Judges the instructions of one function.
pub struct Purity<'a> {
    neuralizer: &'a Neuralizer<'a>,
    pub id: FuncId,
    pub function: &'a Function,
}

impl<'a> Purity<'a> {
    pub fn new(neuralizer: &'a Neuralizer<'a>, id: FuncId) -> Self {
        Self { neuralizer, id, function: &neuralizer.module[id] }
    }

    /// What keeps these instructions, which are in order, from being left out. Side effects come
    /// before loads, as they are the better reason.
    pub fn obstacle(&self, instructions: &[usize]) -> Option<Obstacle> {
        let body = &self.function.body;
        let found = instructions.iter().filter_map(|&index| self.judge(&body[index]));
        let found = found.min_by_key(|it| matches!(it, Obstacle::Load(_)));
        // Local memory is scratch space if no other code uses it. That of `sinf` and its like is
        // only for huge arguments, so what never ran does not count.
        let uses_local = |&index: &usize| self.uses_local(index);
        found.or_else(|| {
            let first = instructions.iter().copied().find(uses_local)?;
            let mut users = (0..body.len()).filter(uses_local);
            let is_shared = users.any(|index| instructions.binary_search(&index).is_err());
            is_shared.then_some(Obstacle::Local(body[first].line))
        })
    }

    pub fn module(&self) -> &'a Module {
        self.neuralizer.module
    }

    pub fn uses_local(&self, index: usize) -> bool {
        touches_local(&self.function.body[index]) && self.ran(&self.function.body[index])
    }

    fn judge(&self, instruction: &Instruction) -> Option<Obstacle> {
        let line = instruction.line;
        match instruction.op {
            Op::Call { callee, .. } => (!self.is_pure(callee)).then_some(Obstacle::Call(line)),
            Op::Store(_) if self.names(instruction, &self.function.results) => {
                Some(Obstacle::Store(line))
            }
            _ => self.effect(instruction),
        }
    }

    /// Of anything but a call.
    pub fn effect(&self, instruction: &Instruction) -> Option<Obstacle> {
        let line = instruction.line;
        let is_own = |access: Access| matches!(access.space, Some(Space::Local | Space::Param));
        match instruction.op {
            Op::Branch { .. } | Op::BranchTable { .. } => None,
            Op::Store(access) => (!is_own(access)).then_some(Obstacle::Store(line)),
            Op::Load(_) => {
                let is_harmless = |access| {
                    is_own(access) || !self.ran(instruction) || self.reads_table(instruction)
                };
                (!plain_load(instruction).is_some_and(is_harmless)).then_some(Obstacle::Load(line))
            }
            Op::Atomic { .. } => Some(Obstacle::Atomic(line)),
            Op::Barrier { .. } | Op::NamedBarrier { .. } | Op::WarpBarrier => {
                Some(Obstacle::Barrier(line))
            }
            _ => (!instruction.is_pure()).then_some(Obstacle::Impure(line)),
        }
    }

    fn is_pure(&self, callee: FuncId) -> bool {
        crate::registers::reachable(self.neuralizer.module, callee).into_iter().all(|id| {
            let callee = Self::new(self.neuralizer, id);
            let is_pure = |it: &Instruction| {
                matches!(it.op, Op::Call { .. } | Op::Return) || callee.effect(it).is_none()
            };
            callee.function.is_defined && callee.function.body.iter().all(is_pure)
        })
    }

    pub fn ran(&self, instruction: &Instruction) -> bool {
        self.neuralizer.ran.contains(&instruction.line)
    }

    fn position(&self, instruction: &Instruction, among: &[Parameter]) -> Option<usize> {
        let &Operand::Var(variable, _) = instruction.sources.first()? else { return None };
        among.iter().position(|&it| it == Parameter::Var(variable))
    }

    fn names(&self, instruction: &Instruction, among: &[Parameter]) -> bool {
        self.position(instruction, among).is_some()
    }

    /// Whether it reads a parameter of the function by name.
    pub fn reads_parameter(&self, instruction: &Instruction) -> bool {
        plain_load(instruction).is_some() && self.names(instruction, &self.function.params)
    }

    /// Whether it is a load from constant memory, from a global variable with an initialiser, or
    /// from a buffer that is a table.
    pub fn reads_table(&self, load: &Instruction) -> bool {
        match plain_load(load).map(|access| access.space) {
            Some(Some(Space::Const)) => return true,
            Some(None | Some(Space::Global)) => {}
            _ => return false,
        }
        let (mut seen, mut pending, mut has_base) = (BTreeSet::new(), vec![load.sources[0]], false);
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Var(id, _) => {
                    let variable = &self.neuralizer.module[id];
                    if variable.space != Space::Const && variable.init.is_empty() {
                        return false;
                    }
                    has_base = true;
                }
                // Where a copy for the start of a cut points is not traced.
                Operand::Reg(id) if id.index() >= self.function.registers.len() => return false,
                // Narrower registers are indices.
                Operand::Reg(id) if self.function[id].ty.bits() == 64 && seen.insert(id) => {
                    for writer in
                        self.function.body.iter().filter(|it| it.writes().any(|it| it == id))
                    {
                        if writer.is_pure() {
                            pending.extend(&writer.sources);
                        } else if self.loads_table_argument(writer) {
                            has_base = true;
                        } else {
                            return false;
                        }
                    }
                }
                _ => {}
            }
        }
        has_base
    }

    fn loads_table_argument(&self, load: &Instruction) -> bool {
        let Some(index) = self.position(load, &self.function.params) else { return false };
        let mut launches = self.neuralizer.launches.iter().filter(|it| it.kernel == self.id);
        let is_table = |buffer: u64| self.neuralizer.surroundings.is_table(buffer);
        self.function.is_kernel && launches.all(|it| it.buffers[index].is_some_and(is_table))
    }
}
