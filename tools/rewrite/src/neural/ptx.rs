//! A model as PTX. Its weights are immediates, except in a loop.

use warpsim_isa::{
    BoolOp, Compare, FloatMode, IntOp, LabelId, Module, Op, Operand, RegId, Rounding, Type, VarId,
};
use warpsim_train::{Input, Model};

use super::arithmetic::{compare, compute, constant, float, operand, rounded};
use super::looped;
use super::numbers::Value;
use super::steps::{Step, Steps, Term, trusted};
use crate::emit::Emitter;

/// A network's steps, with the weights of its loop if it has one.
pub struct Form {
    steps: Steps,
    table: Option<VarId>,
}

impl Form {
    /// A loop's weights are added to `module`.
    pub fn new(model: &Model, is_looped: bool, module: &mut Module) -> Self {
        let steps = Steps::new(model, is_looped);
        Self { table: steps.layer_loop.as_ref().map(|it| looped::declare(module, it)), steps }
    }
}

/// Returns the results in the types of `outputs`, a predicate as an s32. With `exact`, a thread
/// whose inputs are not trusted first jumps there. A loop's label comes too, with its place in `code`.
pub fn write(
    code: &mut Emitter,
    (model, Form { steps, table }): (&Model, &Form),
    inputs: &[Value],
    outputs: &[Value],
    exact: Option<LabelId>,
) -> (Vec<Operand>, Option<(LabelId, usize)>) {
    let mut results: Vec<_> = inputs.iter().map(|input| to_float(code, input)).collect();
    if let Some(exact) = exact {
        // A 64-bit constant is most often an address, which changes with the buffers.
        let is_address =
            |it: &Input, value: &Value| matches!((it, value.ty), (Input::Constant(_), Type::S64));
        let checked = model.inputs.iter().zip(inputs).zip(&results);
        let checked = checked.filter(|((input, value), _)| !is_address(input, value));
        let fold = |all, ((input, _), &value)| Some(check(code, value, &trusted(input), all));
        if let Some(is_trusted) = checked.fold(None, fold) {
            code.perform(Op::Branch { target: exact, uniform: false }, &[]);
            code.guard_last(is_trusted, true);
        }
    }
    let mut top = None;
    for &step in &steps.list[inputs.len()..] {
        match (step, steps.layer_loop.as_ref().zip(*table)) {
            (Step::Looped(0), Some((layer, table))) => {
                let (sums, label) = looped::write(code, layer, table, &results);
                results.extend(sums);
                top = Some(label);
            }
            (Step::Looped(_), _) => {}
            _ => results.push(compute(code, step, |term| operand(term, &results))),
        }
    }
    let result = |(output, term): (&Value, Result<Term, f64>)| match term {
        Ok(term) => from_float(code, output, operand(term, &results)),
        Err(constant) => Operand::Imm(output.encode(constant)),
    };
    (outputs.iter().zip(steps.outputs.iter().copied()).map(result).collect(), top)
}

/// Whether `value` is in one of `ranges`, and `earlier` holds too. Only single values come several
/// at a time.
fn check(
    code: &mut Emitter,
    value: Operand,
    ranges: &[(f32, f32)],
    earlier: Option<RegId>,
) -> RegId {
    let and = |other: Option<RegId>| other.map(|it| (BoolOp::And, it));
    if let [(low, high)] = *ranges {
        if low == high {
            return compare(code, Compare::Eq, [value, constant(low)], and(earlier));
        }
        let is_above = compare(code, Compare::Ge, [value, constant(low)], and(earlier));
        return compare(code, Compare::Le, [value, constant(high)], and(Some(is_above)));
    }
    let is_any = ranges.iter().fold(None, |any: Option<RegId>, &(class, _)| {
        Some(compare(code, Compare::Eq, [value, constant(class)], any.map(|it| (BoolOp::Or, it))))
    });
    let both: Vec<_> = is_any.into_iter().chain(earlier).collect();
    match both[..] {
        [a, b] => {
            let op = Op::Int { op: IntOp::And, ty: Type::Pred };
            code.compute("holds", Type::Pred, op, &[a, b].map(Operand::Reg))
        }
        _ => both[0],
    }
}

fn to_float(code: &mut Emitter, input: &Value) -> Operand {
    let (value, to) = (Operand::Reg(input.register), Type::F32);
    match input.ty {
        Type::F32 => value,
        Type::Pred => float(code, Op::Selp { ty: to }, &[constant(1.0), constant(0.0), value]),
        from => float(code, Op::Cvt { to, from, mode: rounded(Rounding::Nearest) }, &[value]),
    }
}

fn from_float(code: &mut Emitter, output: &Value, value: Operand) -> Operand {
    let mut whole = rounded(Rounding::Nearest);
    whole.integral = true;
    let (to, mode) = match output.ty {
        Type::F32 => return value,
        Type::F64 => (Type::F64, FloatMode::default()),
        Type::Pred => (Type::S32, whole),
        ty => (ty, whole),
    };
    Operand::Reg(code.compute("result", to, Op::Cvt { to, from: Type::F32, mode }, &[value]))
}
