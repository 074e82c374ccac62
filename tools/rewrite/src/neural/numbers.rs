//! What the bits of a register mean. Its declared type need not say.

use std::collections::BTreeSet;

use warpsim_isa::{Function, Instruction, IntOp, Op, RegId, Type};
use warpsim_train::Kind;

/// An input or output of a network.
#[derive(Clone, Debug)]
pub struct Value {
    /// That of its register in the PTX.
    pub name: String,
    /// The first PTX line that sets that register.
    pub line: u32,
    /// A predicate, a float or a signed integer.
    pub ty: Type,
    pub kind: Kind,
    pub(super) register: RegId,
    /// The function's own register, of which `register` may be a copy.
    pub(super) original: RegId,
    /// Whether it is of a kind that `ty` cannot describe.
    pub(super) is_odd: bool,
}

impl Value {
    pub(super) fn decode(&self, bits: u64) -> f64 {
        match self.ty {
            Type::F32 => f32::from_bits(bits as u32).into(),
            Type::F64 => f64::from_bits(bits),
            Type::Pred => bits as f64,
            ty => ((bits << (64 - ty.bits())) as i64 >> (64 - ty.bits())) as f64,
        }
    }

    pub(super) fn encode(&self, value: f64) -> u64 {
        match self.ty {
            Type::F32 => (value as f32).to_bits().into(),
            Type::F64 => value.to_bits(),
            ty => value as i64 as u64 & (u64::MAX >> (64 - ty.bits())),
        }
    }
}

/// `register`, which holds what `original` does.
pub fn describe(function: &Function, register: RegId, original: RegId) -> Value {
    let declared = function[original].ty;
    let (mut float, mut is_counted) = (Some(declared).filter(|it| it.is_float()), false);
    // Registers that are copied into each other hold the same kind of number.
    let (mut seen, mut pending) = (BTreeSet::from([original]), vec![original]);
    while let Some(id) = pending.pop().filter(|_| float.is_none() && declared != Type::Pred) {
        for instruction in &function.body {
            let (writes, reads) =
                (instruction.writes().any(|it| it == id), instruction.reads().any(|it| it == id));
            let types =
                [given(instruction).filter(|_| writes), taken(instruction).filter(|_| reads)];
            float = float.or(types.into_iter().flatten().find(|it| it.is_float()));
            is_counted |= writes && counts(instruction);
            if (writes || reads) && matches!(instruction.op, Op::Mov { .. } | Op::Selp { .. }) {
                let copies = instruction.writes().chain(instruction.reads());
                pending
                    .extend(copies.filter(|&it| function[it].ty != Type::Pred && seen.insert(it)));
            }
        }
    }
    let whole = if is_counted { Kind::Count } else { Kind::Label };
    let (ty, kind) = match declared.bits() {
        1 => (Type::Pred, Kind::Label),
        32 if float.is_some() => (Type::F32, Kind::Real),
        64 if float.is_some() => (Type::F64, Kind::Real),
        8 => (Type::S8, whole),
        16 => (Type::S16, whole),
        32 => (Type::S32, whole),
        _ => (Type::S64, whole),
    };
    let is_odd =
        float.is_some_and(|it| it != ty) || declared.bits() > 64 || function[original].is_carry();
    let line = function
        .body
        .iter()
        .find(|it| it.writes().any(|it| it == original))
        .map_or(0, |it| it.line);
    Value { name: function[original].name.clone(), line, ty, kind, register, original, is_odd }
}

/// The type of its result, where that may be a float.
fn given(instruction: &Instruction) -> Option<Type> {
    match instruction.op {
        Op::Float { ty, .. } | Op::Mov { ty } | Op::Selp { ty } => Some(ty),
        Op::Cvt { to, .. } | Op::Set { to, .. } => Some(to),
        Op::Load(access) => Some(access.ty),
        _ => None,
    }
}

/// The type of its sources, where that may be a float.
fn taken(instruction: &Instruction) -> Option<Type> {
    match instruction.op {
        Op::Float { ty, .. } | Op::Setp { ty, .. } | Op::Cvt { from: ty, .. } => Some(ty),
        _ => None,
    }
}

fn counts(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Int { op, .. } => matches!(op, IntOp::Add | IntOp::Sub | IntOp::Mad(_)),
        Op::Cvt { from, .. } => from.is_float(),
        _ => false,
    }
}
