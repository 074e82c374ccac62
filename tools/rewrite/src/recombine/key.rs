//! Code that tells, before a branch, which arm a thread is going to take.
//!
//! It only decides where the thread is sent. The branch itself still runs there, so a wrong guess
//! costs time and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::{Compare, Dest, Instruction, Op, Operand, RegId, Type};

use super::kernel::Kernel;
use super::values::is_pure;

/// The most instructions that are copied from the kernel to decide one test.
const MOST_COPIED: usize = 16;

/// Its registers are numbered on from the kernel's.
#[derive(Clone)]
pub struct Key {
    pub code: Vec<Instruction>,
    pub registers: Vec<Type>,
    /// The number of the arm, after `code`.
    pub arm: Operand,
}

impl Key {
    /// Every thread that comes takes the first arm.
    pub fn of_one_arm() -> Self {
        Self { code: Vec::new(), registers: Vec::new(), arm: Operand::Imm(0) }
    }
}

pub struct KeyWriter<'a> {
    kernel: &'a Kernel<'a>,
    /// The instruction before which the code is to run.
    start: usize,
    /// Whether that starts a loop, in every round of which the answer is to hold.
    is_loop: bool,
    written: BTreeSet<RegId>,
    /// By instruction and the register that it writes, that of the copy.
    copies: BTreeMap<(usize, RegId), RegId>,
    key: Key,
}

impl<'a> KeyWriter<'a> {
    pub fn new(kernel: &'a Kernel<'a>, start: usize, ends: &[usize], is_loop: bool) -> Self {
        let region = kernel.graph.until(&[start], ends);
        let written = region.iter().flat_map(|index| kernel.body[index].writes()).collect();
        Self { kernel, start, is_loop, written, copies: BTreeMap::new(), key: Key::of_one_arm() }
    }

    pub fn finish(self, arm: Operand) -> Key {
        Key { arm, ..self.key }
    }

    /// A register with what `branch` is going to decide by, if that is known at the start.
    pub fn decider(&mut self, branch: usize) -> Option<RegId> {
        let instruction = &self.kernel.body[branch];
        let register = match instruction.op {
            Op::BranchTable { .. } => instruction.reads().next()?,
            _ => instruction.guard?.register,
        };
        self.value(register, branch, &mut { MOST_COPIED })
    }

    /// The one of `arms` that stands for the successor to which `branch` goes. `None` among them
    /// means that any will do.
    pub fn choose(&mut self, branch: usize, arms: &[Option<Operand>]) -> Option<Operand> {
        let first = arms.iter().flatten().next().copied();
        if matches!(self.kernel.body[branch].op, Op::BranchTable { .. }) {
            return self.look_up(branch, arms, first?).or(first);
        }
        let [Some(taken), Some(not_taken)] = *arms else { return first };
        let Some(decider) = (taken != not_taken).then(|| self.decider(branch)).flatten() else {
            return first;
        };
        let is_negated = self.kernel.body[branch].guard?.negated;
        let (yes, no) = if is_negated { (not_taken, taken) } else { (taken, not_taken) };
        Some(self.compute(Type::B32, Op::Selp { ty: Type::U32 }, &[yes, no, Operand::Reg(decider)]))
    }

    /// As [`Self::choose`] for `brx.idx`, with a comparison for each entry whose arm is not `usual`.
    fn look_up(
        &mut self,
        branch: usize,
        arms: &[Option<Operand>],
        usual: Operand,
    ) -> Option<Operand> {
        let Kernel { function, body, graph, .. } = self.kernel;
        let (index, mut chosen) = (Operand::Reg(self.decider(branch)?), usual);
        let equals = Op::Setp { compare: Compare::Eq, ty: Type::U32, ftz: false, combine: None };
        for (entry, label) in (0..).zip(body[branch].labels()) {
            let side =
                graph.successors[branch].iter().position(|&it| it == function[label].position);
            if let Some(arm) = arms[side?].filter(|&arm| arm != usual) {
                let is_this = self.compute(Type::Pred, equals, &[index, Operand::Imm(entry)]);
                chosen =
                    self.compute(Type::B32, Op::Selp { ty: Type::U32 }, &[arm, chosen, is_this]);
            }
        }
        Some(chosen)
    }

    fn compute(&mut self, ty: Type, op: Op, sources: &[Operand]) -> Operand {
        let dest = self.register(ty);
        self.key.code.push(Instruction::new(op, vec![Dest::Reg(dest)], sources.to_vec()));
        Operand::Reg(dest)
    }

    fn register(&mut self, ty: Type) -> RegId {
        self.key.registers.push(ty);
        RegId((self.kernel.function.registers.len() + self.key.registers.len() - 1) as u32)
    }

    /// What `register` is going to hold at the instruction `reader`.
    fn value(&mut self, register: RegId, reader: usize, budget: &mut usize) -> Option<RegId> {
        if !self.written.contains(&register) {
            return Some(register);
        }
        let mut at = reader;
        let writer = loop {
            match self.kernel.graph.predecessors[at][..] {
                _ if at == self.start && !self.is_loop => return Some(register),
                [only] if at != self.start => at = only,
                _ => break self.kernel.values.definition(register)?,
            }
            if self.kernel.body[at].writes().any(|it| it == register) {
                break at;
            }
        };
        if !self.copies.contains_key(&(writer, register)) {
            *budget = budget.checked_sub(1)?;
            self.copy(writer, budget)?;
        }
        self.copies.get(&(writer, register)).copied()
    }

    fn copy(&mut self, index: usize, budget: &mut usize) -> Option<()> {
        let mut copy = self.kernel.body[index].clone();
        if !is_pure(self.kernel.function, &copy) {
            return None;
        }
        for source in &mut copy.sources {
            if let Operand::Reg(register) | Operand::Not(register) = source {
                *register = self.value(*register, index, budget)?;
            }
        }
        for dest in &mut copy.dests {
            if let Dest::Reg(register) = dest {
                let new = self.register(self.kernel.function[*register].ty);
                self.copies.insert((index, std::mem::replace(register, new)), new);
            }
        }
        self.key.code.push(copy);
        Some(())
    }
}
