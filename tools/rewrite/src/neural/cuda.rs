//! A model as a CUDA `__device__` function, for the program's source.

use warpsim_isa::{Module, Type};
use warpsim_train::Input;

use super::Replacement;
use super::numbers::Value;
use super::steps::{Step, Steps, Term, trusted};
use super::variables::{SourceText, variable};

/// The function `name`, which takes the inputs that vary and sets the outputs. For a replacement
/// that falls back there is also `name_is_trusted`, which takes the same inputs.
pub fn cuda(
    name: &str,
    replacement: &Replacement,
    module: &Module,
    source: &SourceText<'_>,
) -> String {
    let origin = |value: &Value| match module.describe_source(value.line) {
        Some(source) => format!("{} (set at {source})", value.name),
        None => value.name.clone(),
    };
    let Replacement { cut, model, falls_back, .. } = *replacement;
    let variables = |values: &[Value]| {
        Vec::from_iter(
            values.iter().map(|it| variable(module, &module[cut.function], it.original, source)),
        )
    };
    let (ins, outs) = (
        parameter_names("in", &variables(&cut.inputs)),
        parameter_names("out", &variables(&cut.outputs)),
    );
    let (mut parameters, mut checks, mut text) = (Vec::new(), Vec::new(), String::new());
    for ((value, input), parameter) in cut.inputs.iter().zip(&model.inputs).zip(&ins) {
        let register = origin(value);
        text += &match input {
            Input::Constant(constant) => {
                format!("// It assumes that {register} is {}.\n", shown(value, *constant))
            }
            Input::Number { low, high, .. } => {
                format!("// {parameter} is {register}, from {low} to {high}.\n")
            }
            Input::Class(classes) => format!("// {parameter} is {register}, one of {classes:?}.\n"),
        };
        if !matches!(input, Input::Constant(_)) {
            parameters.push(format!("{} {parameter}", type_name(value)));
            let within = |&(low, high): &(f32, f32)| {
                format!("({parameter} >= {} && {parameter} <= {})", literal(low), literal(high))
            };
            checks.push(format!(
                "({})",
                Vec::from_iter(trusted(input).iter().map(within)).join(" || ")
            ));
        }
    }
    let inputs = parameters.join(", ");
    for (value, parameter) in cut.outputs.iter().zip(&outs) {
        text += &format!("// {parameter} is {}.\n", origin(value));
        parameters.push(format!("{} &{parameter}", type_name(value)));
    }

    let steps = Steps::new(model, false);
    let term = |term| match term {
        Term::Step(index) if index < cut.inputs.len() => format!("(float){}", ins[index]),
        Term::Step(index) => format!("n{index}"),
        Term::Constant(value) => literal(value),
    };
    text += &format!("__device__ inline void {name}({}) {{\n", parameters.join(", "));
    for (index, &step) in steps.list.iter().enumerate().skip(cut.inputs.len()) {
        text += &format!("  float n{index} = {};\n", expression(step, term));
    }
    for ((value, &result), parameter) in cut.outputs.iter().zip(&steps.outputs).zip(&outs) {
        let result = match result {
            Ok(result) if value.ty.is_float() => term(result),
            Ok(result) => format!("({})rintf({})", type_name(value), term(result)),
            Err(constant) if constant.is_finite() => shown(value, constant),
            Err(constant) => literal(constant as f32),
        };
        text += &format!("  {parameter} = {result};\n");
    }
    text += "}\n";
    if falls_back {
        let checks = checks.join(" &&\n         ");
        text += &format!(
            "\n__device__ inline bool {name}_is_trusted({inputs}) {{\n  return {checks};\n}}\n"
        );
    }
    text
}

/// `in_x` for the variable `x`. The place in the list tells apart those without a name of their own.
fn parameter_names(side: &str, variables: &[Option<String>]) -> Vec<String> {
    let name = |(index, variable): (usize, &Option<String>)| match variable {
        Some(name) if variables.iter().filter(|&it| it == variable).count() == 1 => {
            format!("{side}_{name}")
        }
        Some(name) => format!("{side}{index}_{name}"),
        None => format!("{side}{index}"),
    };
    variables.iter().enumerate().map(name).collect()
}

fn expression(step: Step, term: impl Fn(Term) -> String + Copy) -> String {
    match step {
        Step::Input | Step::Looped(_) => unreachable!("they are no arithmetic"),
        Step::Fma(terms, false) => format!("fmaf({})", terms.map(term).join(", ")),
        Step::Fma(terms, true) => format!("__saturatef(fmaf({}))", terms.map(term).join(", ")),
        Step::Add(terms) => terms.map(term).join(" + "),
        Step::Mul(terms) => terms.map(term).join(" * "),
        Step::Exp2(power) => format!("exp2f({})", term(power)),
        Step::Reciprocal(divisor) => format!("__fdividef(1.0f, {})", term(divisor)),
        Step::IsEqual(terms) => terms.map(term).join(" == "),
        Step::IfAbove(terms) => {
            let [a, b, then, otherwise] = terms.map(term);
            format!("{a} > {b} ? {then} : {otherwise}")
        }
    }
}

fn literal(value: f32) -> String {
    if value.is_finite() {
        format!("{value:?}f")
    } else {
        format!("__uint_as_float({:#x}u)", value.to_bits())
    }
}

fn shown(value: &Value, constant: f64) -> String {
    match value.ty {
        Type::F32 => format!("{:?}", constant as f32),
        Type::F64 => format!("{constant:?}"),
        _ => (constant as i64).to_string(),
    }
}

fn type_name(value: &Value) -> &'static str {
    match value.ty {
        Type::Pred => "bool",
        Type::F32 => "float",
        Type::F64 => "double",
        Type::S64 => "long long",
        _ => "int",
    }
}
