//! Folds moves and constants into their users, fuses pairs of instructions, and expands what is left.

use super::code::{MachineOp, MachineRegister, Widths};
use super::expansions::expansion;
use super::facts::Facts;
use crate::{
    FloatOp, Function, Instruction, IntOp, Module, Op, Operand, Parameter, Product, RegId, Space,
    Special, Type,
};

/// Where the machine code finds the value of a PTX register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    In(RegId),
    /// An immediate, or a word of the constant bank. An instruction can have one such operand.
    Constant,
}

/// What an instruction is, as far as it can be fused with another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    SignExtension,
    WideProduct,
    WideShift,
    WideSum,
    Product,
    Shift,
    Sum,
    /// A sum with an immediate, which can be the offset of an address.
    Offset {
        is_wide: bool,
    },
    Logic,
    Comparison,
    PredicateLogic,
    FloatProduct,
    FloatSum,
    Access,
    Other,
}

/// A PTX instruction after folding. It is gone if it has no opcodes.
struct Node {
    opcodes: &'static str,
    kind: Kind,
    reads: Vec<RegId>,
    constants: usize,
    has_effect: bool,
}

struct Selector<'a> {
    module: &'a Module,
    function: &'a Function,
    facts: &'a Facts,
    values: Vec<Value>,
    nodes: Vec<Node>,
    /// By register.
    uses: Vec<u32>,
}

/// The machine instructions of each PTX instruction, and the widths of their registers.
pub(super) fn select(
    module: &Module,
    function: &Function,
    facts: &Facts,
    keeps: &dyn Fn(usize) -> bool,
) -> (Vec<Vec<MachineOp>>, Widths) {
    let count = function.registers.len();
    let values = (0..count as u32).map(|id| Value::In(RegId(id))).collect();
    let mut selector =
        Selector { module, function, facts, values, nodes: Vec::new(), uses: vec![0; count] };
    let is_folded = selector.fold(keeps);
    for (index, is_folded) in is_folded.into_iter().enumerate() {
        selector.add_node(index, is_folded, keeps(index));
    }
    (0..function.body.len()).for_each(|index| selector.fuse(index));
    selector.remove_dead();
    let words = |ty: Type| if ty == Type::Pred { 0 } else { ty.bytes().div_ceil(4) };
    let mut widths = Widths(function.registers.iter().map(|it| words(it.ty)).collect());
    ((0..function.body.len()).map(|index| selector.expand(index, &mut widths)).collect(), widths)
}

impl Selector<'_> {
    fn value(&self, register: RegId) -> Value {
        // A move may take the place of a register that others are copies of.
        match self.values[register.index()] {
            Value::In(other) => self.values[other.index()],
            Value::Constant => Value::Constant,
        }
    }

    fn name(&self, register: RegId) -> RegId {
        if let Value::In(name) = self.value(register) { name } else { register }
    }

    /// Finds where each value is. Returns for each instruction whether that leaves it nothing to do.
    fn fold(&mut self, keeps: &dyn Fn(usize) -> bool) -> Vec<bool> {
        let (mut last_touched, body) = (vec![None; self.values.len()], &self.function.body);
        let fold_one = |(index, instruction): (usize, &Instruction)| {
            let is_folded = !keeps(index)
                && instruction.guard.is_none()
                && (self.fold_into_users(index, instruction)
                    || self.coalesce(index, instruction, &last_touched));
            for register in instruction.reads().chain(instruction.writes()) {
                last_touched[register.index()] = Some(index);
            }
            is_folded
        };
        body.iter().enumerate().map(fold_one).collect()
    }

    fn fold_into_users(&mut self, index: usize, instruction: &Instruction) -> bool {
        let is_only_write = |register| self.facts.definition(register) == Some(index);
        let Some(value) =
            self.copied_value(instruction).filter(|_| instruction.writes().all(is_only_write))
        else {
            return false;
        };
        instruction.writes().for_each(|register| self.values[register.index()] = value);
        true
    }

    /// What an instruction passes on, if its users can as well take that.
    fn copied_value(&self, instruction: &Instruction) -> Option<Value> {
        let source = *instruction.sources.first()?;
        let of_source = match source {
            Operand::Reg(register) => Some(self.value(register)),
            Operand::Imm(_) | Operand::Var(..) | Operand::Function(_) => Some(Value::Constant),
            Operand::Special(Special::Ntid(_) | Special::Nctaid(_)) => Some(Value::Constant),
            _ => None,
        };
        let definition = instruction.reads().next().map(|register| self.facts.definition(register));
        let passes = match instruction.op {
            // A copy of a register that is written again has to be made.
            Op::Mov { ty } => {
                definition != Some(None) && (ty != Type::Pred || definition.is_some())
            }
            Op::Cvta { space, .. } => space == Space::Global,
            Op::Unpack { ty } => ty.bits() == 64 && instruction.dests.len() == 2,
            Op::Float { op: FloatOp::Neg | FloatOp::Abs, .. } => true,
            Op::Int { op: IntOp::Not, ty } => ty == Type::Pred,
            Op::Cvt { to, from, mode } if !to.is_float() && !from.is_float() && !mode.saturate => {
                let is_loaded = definition
                    .flatten()
                    .is_some_and(|it| self.function.body[it].op.access().is_some());
                to.bits() <= from.bits() || from == Type::U32 || is_loaded && from.bits() < 32
            }
            Op::Load(_) => matches!(source, Operand::Var(id, _) if self.is_in_constant_bank(id)),
            _ => false,
        };
        of_source.filter(|_| passes)
    }

    fn is_in_constant_bank(&self, id: crate::VarId) -> bool {
        self.module[id].space == Space::Const
            || self.function.is_kernel && self.function.params.contains(&Parameter::Var(id))
    }

    /// Lets the instruction that computes the source of a move write to its destination.
    fn coalesce(
        &mut self,
        index: usize,
        instruction: &Instruction,
        last_touched: &[Option<usize>],
    ) -> bool {
        let (Op::Mov { .. }, Some(dest), Some(source)) =
            (instruction.op, instruction.writes().next(), instruction.reads().next())
        else {
            return false;
        };
        let is_near = self.facts.definition(source).is_some_and(|definition| {
            (self.facts.block_starts[index]..index).contains(&definition)
                && last_touched[dest.index()] <= Some(definition)
        });
        let coalesces = is_near && self.values[source.index()] == Value::In(source);
        if coalesces {
            self.values[source.index()] = Value::In(dest);
        }
        coalesces
    }

    fn add_node(&mut self, index: usize, is_folded: bool, is_kept: bool) {
        let instruction = &self.function.body[index];
        let mut node = Node {
            opcodes: "",
            kind: Kind::Other,
            reads: Vec::new(),
            constants: 0,
            has_effect: false,
        };
        if !is_folded {
            for source in &instruction.sources {
                match *source {
                    Operand::Reg(register) | Operand::Not(register) => match self.value(register) {
                        Value::In(name) => node.reads.push(name),
                        Value::Constant => node.constants += 1,
                    },
                    Operand::Imm(value) => node.constants += usize::from(value != 0),
                    _ => {}
                }
            }
            let is_immediate = |at| matches!(instruction.sources.get(at), Some(Operand::Imm(_)));
            let is_named = matches!(instruction.sources.first(), Some(Operand::Var(..)));
            // The arguments of a call are in registers.
            let only_moves = is_named
                && instruction
                    .op
                    .access()
                    .is_some_and(|it| matches!(it.space, Some(Space::Param | Space::Const)));
            node.opcodes = if only_moves { "MOV" } else { expansion(instruction, is_immediate(1)) };
            node.has_effect = is_kept || !instruction.is_pure() && !only_moves;
            node.kind = kind(instruction, is_immediate(1));
            let guard = instruction.guard.map(|guard| self.name(guard.register));
            node.reads.iter().chain(&guard).for_each(|register| self.uses[register.index()] += 1);
        }
        self.nodes.push(node);
    }

    /// Lets an instruction do the work of one that computes a source of it.
    fn fuse(&mut self, index: usize) {
        let user = &self.nodes[index];
        let places = if user.kind == Kind::Access { 1 } else { user.reads.len() };
        let fusion = user.reads.iter().take(places).enumerate().find_map(|(place, &register)| {
            let definition = self.facts.definition(register).filter(|&it| it < index)?;
            let producer = &self.nodes[definition];
            let is_at_hand = definition >= self.facts.block_starts[index]
                || producer.reads.iter().all(|&it| self.facts.definition(it).is_some());
            let fused =
                fused(producer, user, self.uses[register.index()] == 1).filter(|_| is_at_hand)?;
            Some((place, definition, fused))
        });
        let Some((place, definition, (opcodes, kind))) = fusion else { return };
        let (reads, constants) =
            (self.nodes[definition].reads.clone(), self.nodes[definition].constants);
        reads.iter().for_each(|register| self.uses[register.index()] += 1);
        let user = &mut self.nodes[index];
        self.uses[user.reads.remove(place).index()] -= 1;
        user.reads.extend(reads);
        user.constants += if user.kind == Kind::Access { 0 } else { constants };
        (user.opcodes, user.kind) = (opcodes, kind);
    }

    fn remove_dead(&mut self) {
        for (index, instruction) in self.function.body.iter().enumerate().rev() {
            let is_unused = |register| {
                self.uses[self.name(register).index()] == 0
                    && !self.function.results.contains(&Parameter::Reg(register))
            };
            if !self.nodes[index].has_effect
                && instruction.is_pure()
                && instruction.writes().all(is_unused)
            {
                self.nodes[index].opcodes = "";
                self.nodes[index]
                    .reads
                    .drain(..)
                    .for_each(|register| self.uses[register.index()] -= 1);
            }
        }
    }

    fn expand(&self, index: usize, widths: &mut Widths) -> Vec<MachineOp> {
        let (node, instruction) = (&self.nodes[index], &self.function.body[index]);
        if node.opcodes.is_empty() {
            return Vec::new();
        }
        let (mut ops, mut sources) = (Vec::new(), Vec::from_iter(node.reads.iter().map(|it| it.0)));
        let operands = usize::from(node.kind != Kind::Access);
        // Within a loop, the moves of further constants are made before it.
        if node.constants > operands
            && !self.facts.is_in_loop[index]
            && !instruction.op.is_collective()
        {
            let register = widths.add(1);
            ops.push(MachineOp { writes: vec![register], ..MachineOp::new("MOV", index) });
            sources.push(register);
        }
        sources.sort_unstable();
        sources.dedup();
        let guard = instruction.guard.map(|guard| self.name(guard.register).0);
        let opcodes = Vec::from_iter(node.opcodes.split_whitespace());
        let last = opcodes.iter().rposition(|it| !it.starts_with('+'));
        let mut chain: Option<MachineRegister> = None;
        for (place, opcode) in opcodes.into_iter().enumerate() {
            let mut op =
                MachineOp { guard, ..MachineOp::new(opcode.trim_start_matches('+'), index) };
            op.reads = chain.map_or_else(|| sources.clone(), |it| vec![it]);
            if Some(place) == last {
                op.reads.extend(sources.first().filter(|_| chain.is_some()));
                op.writes = instruction.writes().map(|register| self.name(register).0).collect();
                op.writes.dedup();
                op.has_effect = node.has_effect;
            } else if !opcode.starts_with('+') {
                chain = Some(widths.add(if opcode.starts_with('D') { 2 } else { 1 }));
                op.writes.extend(chain);
            } else if opcode.starts_with("+B") {
                op.reads.clear();
            }
            ops.push(op);
        }
        if node.has_effect {
            ops.sort_by_key(|op| op.has_effect);
        }
        ops
    }
}

fn kind(instruction: &Instruction, has_immediate: bool) -> Kind {
    use IntOp::*;
    match instruction.op {
        Op::Int { op: And | Or | Xor, ty: Type::Pred } => Kind::PredicateLogic,
        Op::Int { op, ty } => match (op, ty.bits() == 64) {
            (Add, is_wide) if has_immediate => Kind::Offset { is_wide },
            (Add, true) => Kind::WideSum,
            (Add | Sub, false) => Kind::Sum,
            (Shl, true) if has_immediate => Kind::WideShift,
            (Shl, false) if has_immediate => Kind::Shift,
            (Mul(Product::Wide), _) => Kind::WideProduct,
            (Mul(Product::Low), false) => Kind::Product,
            (And | Or | Xor | Not, false) if ty != Type::Pred => Kind::Logic,
            _ => Kind::Other,
        },
        Op::Cvt { to: Type::S64, from: Type::S32, .. } => Kind::SignExtension,
        Op::Setp { combine: None, .. } => Kind::Comparison,
        // With a rounding mode, a product must be rounded before it is added.
        Op::Float { op, mode, .. } if mode.rounding.is_none() => match op {
            FloatOp::Mul => Kind::FloatProduct,
            FloatOp::Add | FloatOp::Sub => Kind::FloatSum,
            _ => Kind::Other,
        },
        Op::Load(_) | Op::Store(_) | Op::Atomic { .. } => Kind::Access,
        _ => Kind::Other,
    }
}

/// What `user` becomes if it also does the work of `producer`, of whose result it may be the `only_user`.
fn fused(producer: &Node, user: &Node, only_user: bool) -> Option<(&'static str, Kind)> {
    const SUM: Kind = Kind::Sum;
    const OFFSET: Kind = Kind::Offset { is_wide: false };
    let opcodes = match (producer.kind, user.kind) {
        (Kind::SignExtension, Kind::WideShift) => return Some(("IMAD.WIDE", Kind::WideProduct)),
        (Kind::Offset { .. }, Kind::Access) => return Some((user.opcodes, Kind::Access)),
        // The sum of an index and the address of a shared variable.
        (SUM, Kind::Access) if producer.reads.len() == 1 && user.opcodes.ends_with('S') => {
            return Some((user.opcodes, Kind::Access));
        }
        (Kind::WideProduct, Kind::WideSum) => "IMAD.WIDE",
        (Kind::WideShift | Kind::SignExtension, Kind::WideSum) => "LEA LEA.HI.X",
        (Kind::Shift, SUM | OFFSET) => "LEA",
        _ if !only_user => return None,
        (Kind::Product, SUM | OFFSET) => "IMAD",
        (SUM | OFFSET, SUM | OFFSET) => "IADD3",
        (Kind::Logic, Kind::Logic) => "LOP3",
        (Kind::Comparison, Kind::PredicateLogic) => producer.opcodes,
        (Kind::FloatProduct, Kind::FloatSum) => match producer.opcodes {
            "FMUL" => "FFMA",
            "DMUL" => "DFMA",
            _ => "HFMA2",
        },
        _ => return None,
    };
    Some((opcodes, Kind::Other))
}
