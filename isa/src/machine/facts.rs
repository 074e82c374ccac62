//! What a compiler knows of the registers of a function.

use crate::{
    Function, Instruction, IntOp, Module, Op, Operand, Parameter, Product, RegId, Space, Special,
};

/// The widest access has so many low bits of its address clear.
const MOST_ZEROS: u32 = 4;
/// Passes over the body, each of which carries facts round one more loop. A function that needs more has none.
const PASSES: usize = 12;

/// By register.
pub(super) struct Facts {
    /// The instruction that writes it, if only one does, and without a guard.
    definitions: Vec<Option<usize>>,
    /// Low bits that are always 0.
    zeros: Vec<u32>,
    /// Whether it is computed from values that differ between the lanes of a warp.
    varies: Vec<bool>,
    /// By instruction, and for the end: how many branches lead there.
    pub entries: Vec<u32>,
    /// By instruction: the first of its basic block, and whether a backward branch spans it.
    pub block_starts: Vec<usize>,
    pub is_in_loop: Vec<bool>,
}

impl Facts {
    pub fn new(module: &Module, function: &Function) -> Self {
        let (body, count) = (&function.body, function.registers.len());
        let mut facts = Self {
            definitions: vec![None; count],
            zeros: vec![MOST_ZEROS; count],
            varies: vec![false; count],
            entries: vec![0; body.len() + 1],
            block_starts: Vec::new(),
            is_in_loop: Vec::new(),
        };
        let mut is_written = vec![false; count];
        for parameter in &function.params {
            if let Parameter::Reg(register) = parameter {
                let at = register.index();
                (is_written[at], facts.zeros[at], facts.varies[at]) = (true, 0, true);
            }
        }
        let mut loops_opened = vec![0i64; body.len() + 1];
        for (index, instruction) in body.iter().enumerate() {
            for register in instruction.writes().map(RegId::index) {
                let is_first = !std::mem::replace(&mut is_written[register], true);
                facts.definitions[register] =
                    (is_first && instruction.guard.is_none()).then_some(index);
            }
            for target in instruction.labels().map(|label| function[label].position) {
                facts.entries[target] += 1;
                if target <= index {
                    loops_opened[target] += 1;
                    loops_opened[index + 1] -= 1;
                }
            }
        }
        let (mut start, mut loops) = (0, 0);
        for index in 0..body.len() {
            if facts.entries[index] > 0 || index > 0 && body[index - 1].op.ends_block() {
                start = index;
            }
            loops += loops_opened[index];
            facts.block_starts.push(start);
            facts.is_in_loop.push(loops > 0);
        }
        if (0..PASSES).all(|_| facts.learn(module, body)) {
            facts.zeros.fill(0);
            facts.varies.fill(true);
        }
        facts
    }

    /// Returns whether anything has changed.
    fn learn(&mut self, module: &Module, body: &[Instruction]) -> bool {
        let mut has_changed = false;
        for instruction in body {
            let (zeros, varies) =
                (self.result_zeros(module, instruction), self.result_varies(instruction));
            for at in instruction.writes().map(RegId::index) {
                has_changed |= zeros < self.zeros[at] || varies && !self.varies[at];
                self.zeros[at] = self.zeros[at].min(zeros);
                self.varies[at] |= varies;
            }
        }
        has_changed
    }

    fn result_zeros(&self, module: &Module, Instruction { op, sources, .. }: &Instruction) -> u32 {
        let of = |index: usize| match sources[index] {
            Operand::Reg(register) => self.zeros[register.index()],
            Operand::Imm(value) => value.trailing_zeros(),
            // The compiler places shared variables itself.
            Operand::Var(id, offset) if module[id].space == Space::Shared => {
                offset.trailing_zeros()
            }
            _ => 0,
        };
        let zeros = match *op {
            Op::Mov { .. } => of(0),
            Op::Cvt { to, from, .. } if !to.is_float() && !from.is_float() => of(0),
            Op::Int { op, .. } => match (op, sources.get(1)) {
                (IntOp::Add | IntOp::Sub | IntOp::Or, _) => of(0).min(of(1)),
                (IntOp::And, _) => of(0).max(of(1)),
                (IntOp::Mul(Product::Low | Product::Wide), _) => of(0) + of(1),
                (IntOp::Mad(Product::Low | Product::Wide), _) => (of(0) + of(1)).min(of(2)),
                (IntOp::Shl, Some(&Operand::Imm(bits))) => of(0).saturating_add(bits as u32),
                _ => 0,
            },
            _ => 0,
        };
        zeros.min(MOST_ZEROS)
    }

    fn result_varies(&self, instruction: &Instruction) -> bool {
        let is_uniform = |source: &Operand| match *source {
            Operand::Reg(register) | Operand::Not(register) => !self.varies(register),
            Operand::Special(it) => {
                matches!(it, Special::Ntid(_) | Special::Ctaid(_) | Special::Nctaid(_))
            }
            _ => true,
        };
        let is_shared_memory = |space| {
            matches!(space, Some(Space::Global | Space::Shared | Space::Const | Space::Param))
        };
        let follows_sources = instruction.is_pure()
            || matches!(instruction.op, Op::Load(access) if is_shared_memory(access.space));
        !(follows_sources && instruction.sources.iter().all(is_uniform))
    }

    pub fn definition(&self, register: RegId) -> Option<usize> {
        self.definitions[register.index()]
    }

    pub fn varies(&self, register: RegId) -> bool {
        self.varies[register.index()]
    }

    /// The bytes to which an address is known to be aligned.
    pub fn alignment(&self, base: Operand) -> u32 {
        match base {
            Operand::Reg(register) => 1 << self.zeros[register.index()],
            _ => 1 << MOST_ZEROS,
        }
    }
}
