//! Every form of every computing instruction against the scalar model: on edge cases and random
//! operands, under masks, with constants, with a destination that is a source, on every vector path.

use std::fmt::Write;

use warpsim_isa::{Instruction, Op, Operand, Type};
use warpsim_sim::VectorPath;
use warpsim_tests::forms::{EDGES, Form, edge_values, random_value};
use warpsim_tests::{Case, HEADER, Random, config, functional, scalar};

/// Not a whole number of warps.
const BLOCK: usize = 120;
/// A thread's input is four sources, the destinations' old value, and whether it is masked off.
const INPUTS: usize = 6;
const OLD: usize = 4;
const ACTIVE: usize = 5;

/// One way to use a form.
#[derive(Clone, Copy, Debug)]
enum Use {
    Plain,
    Guarded,
    InBranch,
    /// Guarded, with this destination and this source in one register.
    Aliased(usize, usize),
    /// With this source a constant.
    Constant(usize, u64),
}

fn uses(form: &Form, random: &mut Random) -> Vec<Use> {
    let mut uses = vec![Use::Plain, Use::Guarded, Use::InBranch];
    for (source, &ty) in form.sources.iter().enumerate() {
        let alike = form.dests.iter().rposition(|dest| dest.bits() == ty.bits());
        uses.extend(alike.map(|dest| Use::Aliased(dest, source)));
        if form.takes_constant(source) {
            uses.push(Use::Constant(source, random_value(ty, random)));
        }
    }
    uses
}

/// All pairs of edge values for two of the sources, then random rows.
fn inputs(form: &Form, random: &mut Random) -> Vec<[u64; INPUTS]> {
    let edges: Vec<_> = form.sources.iter().map(|&ty| edge_values(ty)).collect();
    let pairs = EDGES.pow(edges.len().min(2) as u32);
    let first = if form.mnemonic.starts_with("bf") { edges.len().saturating_sub(2) } else { 0 };
    let row = |index: usize| {
        let mut row = [0, 0, 0, 0, random.bits(), random.bits() & 1];
        for (source, &ty) in form.sources.iter().enumerate() {
            row[source] = match source.checked_sub(first) {
                Some(0) if index < pairs => edges[source][index % EDGES],
                Some(1) if index < pairs => edges[source][index / EDGES],
                _ => random_value(ty, random),
            };
        }
        row
    };
    (0..(pairs + 100).next_multiple_of(BLOCK)).map(row).collect()
}

fn load(ptx: &mut String, register: &str, ty: Type, input: usize) -> std::fmt::Result {
    let (bits, offset) = (ty.bits(), 8 * input);
    if ty == Type::Pred {
        writeln!(ptx, ".reg .pred {register}; ld.global.b32 %t, [%in+{offset}];")?;
        writeln!(ptx, "and.b32 %t, %t, 1; setp.eq.u32 {register}, %t, 1;")
    } else {
        writeln!(ptx, ".reg .b{bits} {register}; ld.global.b{bits} {register}, [%in+{offset}];")
    }
}

/// Each use has a scope of its own, and its instruction ends in a `//` comment.
fn kernel(form: &Form, uses: &[Use]) -> Result<String, std::fmt::Error> {
    let mut ptx = format!(
        "{HEADER}.entry form(.param .u64 in, .param .u64 out) {{
        .reg .b32 %t, %i; .reg .b64 %in, %out;
        mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, {BLOCK}, %t;
        ld.param.u64 %in, [in]; mad.wide.u32 %in, %i, {}, %in;
        ld.param.u64 %out, [out]; mad.wide.u32 %out, %i, {}, %out;\n",
        8 * INPUTS,
        8 * uses.len() * form.dests.len()
    );
    load(&mut ptx, "%active", Type::Pred, ACTIVE)?;
    let mut sources = Vec::new();
    for (index, &ty) in form.sources.iter().enumerate() {
        sources.push(format!("%s{index}"));
        load(&mut ptx, &sources[index], ty, index)?;
    }
    for (position, &usage) in uses.iter().enumerate() {
        let dests: Vec<_> = (0..form.dests.len()).map(|index| format!("%d{index}")).collect();
        let mut sources = sources.clone();
        writeln!(ptx, "{{")?;
        for (index, &ty) in form.dests.iter().enumerate() {
            load(&mut ptx, &dests[index], ty, old_input(usage, index))?;
        }
        let guard = match usage {
            Use::Plain => "",
            Use::Guarded => "@%active",
            Use::InBranch => "@!%active bra SKIP;\n",
            Use::Aliased(dest, source) => {
                sources[source].clone_from(&dests[dest]);
                "@%active"
            }
            Use::Constant(source, bits) => {
                sources[source] = match form.sources[source] {
                    Type::F32 => format!("0f{bits:08X}"),
                    Type::F64 => format!("0d{bits:016X}"),
                    _ => format!("{bits:#x}"),
                };
                ""
            }
        };
        writeln!(ptx, "{guard} {} //\nSKIP:", form.text(&[dests.clone(), sources].concat()))?;
        for (index, (dest, ty)) in dests.iter().zip(&form.dests).enumerate() {
            let place = format!("[%out+{}]", 8 * (position * dests.len() + index));
            match ty.bits() {
                1 => writeln!(ptx, "selp.b32 %t, 1, 0, {dest}; st.global.b32 {place}, %t;")?,
                bits => writeln!(ptx, "st.global.b{bits} {place}, {dest};")?,
            }
        }
        writeln!(ptx, "}}")?;
    }
    Ok(ptx + "ret;\n}\n")
}

/// The input that a destination holds before the instruction.
fn old_input(usage: Use, dest: usize) -> usize {
    match usage {
        Use::Aliased(aliased, source) if aliased == dest => source,
        _ => OLD,
    }
}

fn model(form: &Form, instruction: &Instruction, row: &[u64]) -> Option<[u64; 4]> {
    let sources = instruction.sources.iter().zip(row).map(|(source, &value)| match *source {
        Operand::Not(_) => value ^ 1,
        _ => value,
    });
    let mut results =
        scalar::evaluate(instruction.op, &sources.collect::<Vec<_>>(), form.dests.len())?;
    if let Op::Cvt { to, .. } = instruction.op {
        results[0] = scalar::extend(results[0], to, form.dests[0]);
    }
    Some(results)
}

/// The first result that the model does not allow.
fn mismatch(form: &Form, seed: u64, config: &warpsim_sim::Config) -> Option<String> {
    let mut random = Random::new(seed);
    let (uses, rows) = (uses(form, &mut random), inputs(form, &mut random));
    let row_bytes = 8 * uses.len() * form.dests.len();
    let input = rows.iter().flatten().flat_map(|value| value.to_le_bytes()).collect();
    let buffers = vec![input, vec![0; rows.len() * row_bytes]];
    let ptx = kernel(form, &uses).unwrap();
    let case = Case::new(ptx, (rows.len() / BLOCK) as u32, BLOCK as u32, buffers);

    let portable = case.simulate(config, functional(VectorPath::Portable)).buffers;
    for path in VectorPath::available().into_iter().filter(|&path| path != VectorPath::Portable) {
        let got = case.simulate(config, functional(path)).buffers;
        case.assert_same_buffers(path.name(), &got, &portable);
    }

    let module = case.module();
    let mut body = module.functions[0].body.iter();
    let instruction = body.find(|i| module.line_text(i.line).ends_with("//")).unwrap();
    for (row, output) in rows.iter().zip(portable[1].chunks(row_bytes)) {
        let mut outputs =
            output.chunks(8).map(|bytes| u64::from_le_bytes(bytes.try_into().unwrap()));
        let unchanged = model(form, instruction, row);
        for &usage in &uses {
            let (mut row, mut expected) = (*row, unchanged);
            if let Use::Constant(source, bits) = usage {
                row[source] = bits;
                expected = model(form, instruction, &row);
            }
            let runs = row[ACTIVE] == 1 || matches!(usage, Use::Plain | Use::Constant(..));
            for (dest, &ty) in form.dests.iter().enumerate() {
                let got = outputs.next().unwrap();
                let is_right = match expected {
                    _ if !runs => got == scalar::wrap(row[old_input(usage, dest)].into(), ty),
                    Some(expected) => scalar::is_acceptable(instruction.op, got, expected[dest]),
                    None => true,
                };
                if !is_right {
                    let text = module.line_text(instruction.line);
                    return Some(format!(
                        "{text} {usage:x?} of {row:x?}: {got:x}, not {expected:x?}"
                    ));
                }
            }
        }
    }
    None
}

fn check(is_chosen: impl Fn(&Form) -> bool) {
    let config = config("gtx480", &[]);
    let forms: Vec<_> = Form::all().into_iter().filter(is_chosen).collect();
    assert!(forms.len() > 100);
    let wrong = forms.iter().zip(0..).filter_map(|(form, seed)| mismatch(form, seed, &config));
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{} forms are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

fn is_conversion(form: &Form) -> bool {
    form.mnemonic.starts_with("cvt")
}

fn has_floats(form: &Form) -> bool {
    form.sources.iter().any(|ty| ty.is_float())
}

#[test]
fn integer_forms_match_the_scalar_model() {
    check(|form| !is_conversion(form) && !has_floats(form));
}

#[test]
fn float_forms_match_the_scalar_model() {
    check(|form| !is_conversion(form) && has_floats(form));
}

#[test]
fn conversions_match_the_scalar_model() {
    check(is_conversion);
}
