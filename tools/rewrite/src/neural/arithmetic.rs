//! The steps of a model as PTX instructions.

use warpsim_isa::{BoolOp, Compare, FloatMode, FloatOp, Op, Operand, RegId, Rounding, Type};

use super::steps::{Step, Term};
use crate::emit::Emitter;

pub fn constant(value: f32) -> Operand {
    Operand::Imm(value.to_bits().into())
}

pub fn operand(term: Term, results: &[Operand]) -> Operand {
    match term {
        Term::Step(index) => results[index],
        Term::Constant(value) => constant(value),
    }
}

pub fn float(code: &mut Emitter, op: Op, sources: &[Operand]) -> Operand {
    Operand::Reg(code.compute("n", Type::F32, op, sources))
}

pub fn rounded(rounding: Rounding) -> FloatMode {
    let mut mode = FloatMode::default();
    mode.rounding = Some(rounding);
    mode
}

pub fn compare(
    code: &mut Emitter,
    compare: Compare,
    pair: [Operand; 2],
    with: Option<(BoolOp, RegId)>,
) -> RegId {
    let (combine, other) = with.unzip();
    let sources: Vec<_> = pair.into_iter().chain(other.map(Operand::Reg)).collect();
    code.compute(
        "holds",
        Type::Pred,
        Op::Setp { compare, ty: Type::F32, ftz: false, combine },
        &sources,
    )
}

pub fn compute(code: &mut Emitter, step: Step, operand: impl Fn(Term) -> Operand) -> Operand {
    let (ty, mut nearest, mut approximate) =
        (Type::F32, rounded(Rounding::Nearest), rounded(Rounding::Approx));
    approximate.ftz = true;
    let (op, mode, terms) = match step {
        Step::Input | Step::Looped(_) => unreachable!("they are no arithmetic"),
        Step::Fma(ref terms, clamps) => {
            nearest.saturate = clamps;
            (FloatOp::Fma, nearest, &terms[..])
        }
        Step::Add(ref terms) => (FloatOp::Add, nearest, &terms[..]),
        Step::Mul(ref terms) => (FloatOp::Mul, nearest, &terms[..]),
        Step::Exp2(ref term) => (FloatOp::Ex2, approximate, std::slice::from_ref(term)),
        Step::Reciprocal(ref term) => (FloatOp::Rcp, approximate, std::slice::from_ref(term)),
        Step::IsEqual(terms) => {
            let op = Op::Set { compare: Compare::Eq, to: ty, ty, ftz: false, combine: None };
            return float(code, op, &terms.map(operand));
        }
        Step::IfAbove(terms) => {
            let [a, b, then, otherwise] = terms.map(operand);
            let is_above = Operand::Reg(compare(code, Compare::Gt, [a, b], None));
            return float(code, Op::Selp { ty }, &[then, otherwise, is_above]);
        }
    };
    let sources: Vec<_> = terms.iter().copied().map(operand).collect();
    float(code, Op::Float { op, ty, mode }, &sources)
}
