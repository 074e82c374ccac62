//! An instruction with its guard and operands.

use super::mnemonic::mnemonic;
use super::names::Names;
use super::variable::{constant, displaced};
use crate::parser::vocabulary;
use crate::{Access, Dest, Instruction, IntOp, Op, Operand, Parameter, Product, Type};

/// Without the semicolon.
pub(super) fn text(instruction: &Instruction, names: &Names) -> String {
    let guard = instruction.guard.map_or(String::new(), |guard| {
        format!("@{}{} ", if guard.negated { "!" } else { "" }, names.register(guard.register))
    });
    let (mnemonic, operands) = (mnemonic(instruction), operands(instruction, names).join(", "));
    if operands.is_empty() { guard + &mnemonic } else { format!("{guard}{mnemonic} {operands}") }
}

fn operands(instruction: &Instruction, names: &Names) -> Vec<String> {
    let dest = |dest: &Dest| match *dest {
        Dest::Reg(register) => names.register(register).to_owned(),
        Dest::Sink => "_".to_owned(),
        Dest::Param(variable) => names.variable(variable).to_owned(),
    };
    let source = |(position, source): (usize, &Operand)| match *source {
        Operand::Reg(register) => names.register(register).to_owned(),
        Operand::Not(register) => format!("!{}", names.register(register)),
        Operand::Imm(bits) => constant(bits, source_type(instruction.op, position, names)),
        Operand::Special(special) => vocabulary::special_name(special).to_owned(),
        Operand::Var(variable, offset) => displaced(names.variable(variable), offset),
    };
    let dests: Vec<_> = instruction.dests.iter().map(dest).collect();
    let sources: Vec<_> = instruction.sources.iter().enumerate().map(source).collect();
    let address = |access: Access| format!("[{}]", displaced(&sources[0], access.offset));
    let vector = |parts: &[String]| match parts {
        [only] => only.clone(),
        _ => format!("{{{}}}", parts.join(", ")),
    };
    match instruction.op {
        Op::Int { op: IntOp::Lop3(table), .. } => {
            [dests, sources, vec![format!("{table:#X}")]].concat()
        }
        Op::Setp { .. } | Op::Shuffle { .. } => [vec![dests.join("|")], sources].concat(),
        Op::Pack { .. } | Op::Unpack { .. } => vec![vector(&dests), vector(&sources)],
        Op::Load(access) => vec![vector(&dests), address(access)],
        Op::Store(access) => vec![address(access), vector(&sources[1..])],
        Op::Atomic { access, .. } => [&dests[..], &[address(access)], &sources[1..]].concat(),
        Op::Barrier { id, .. } => vec![id.to_string()],
        Op::Branch { target, .. } => vec![names.label(target).to_owned()],
        Op::Call { callee, .. } => {
            let list =
                |items: &[String]| (!items.is_empty()).then(|| format!("({})", items.join(", ")));
            let callee = Some(names.module[callee].name.clone());
            [list(&dests), callee, list(&sources)].into_iter().flatten().collect()
        }
        _ => [dests, sources].concat(),
    }
}

/// The type by which a constant source is written. An unsigned one does for all but floats.
fn source_type(op: Op, position: usize, names: &Names) -> Type {
    match (op, position) {
        (Op::Int { op: IntOp::Mad(Product::Wide), ty }, 2) => ty.widened().unwrap_or(ty),
        (Op::Int { op: IntOp::Shr | IntOp::Bfe, .. }, 1..) => Type::U32,
        (Op::Int { ty, .. } | Op::Float { ty, .. } | Op::Testp { ty, .. } | Op::Mov { ty }, _) => {
            ty
        }
        (
            Op::Setp { ty, .. } | Op::Set { ty, .. } | Op::Selp { ty } | Op::Slct { ty, .. },
            0 | 1,
        ) => ty,
        (Op::Slct { by: ty, .. } | Op::Cvt { from: ty, .. }, _) => ty,
        (Op::Store(access) | Op::Atomic { access, .. }, 1..) => access.ty,
        (Op::Call { callee, .. }, _) => match names.module[callee].params[position] {
            Parameter::Var(variable) => names.module[variable].ty,
            Parameter::Reg(register) => names.module[callee][register].ty,
        },
        _ => Type::U64,
    }
}
