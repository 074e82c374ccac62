//! A function's signature, declarations and labels.

use super::names::Names;
use super::statement;
use super::variable::{self, linkage};
use crate::{
    FuncId, Function, LabelId, LaunchBounds, Module, Parameter, RegId, SourceLocation, VarId,
};

/// How many registers are declared on a line.
const ROW: usize = 10;

pub(super) fn prototype(module: &Module, id: FuncId) -> String {
    signature(&module[id], &Names::new(module, id, &[], &[])) + ";\n"
}

pub(super) fn definition(
    module: &Module,
    id: FuncId,
    locals: &[VarId],
    globals: &[VarId],
) -> String {
    let (function, names) = (&module[id], Names::new(module, id, locals, globals));
    let mut text = signature(function, &names) + &bounds(function.bounds) + "\n{\n";
    let mut declarations = registers(function, &names);
    for &local in locals {
        declarations +=
            &format!("\t{};\n", variable::definition(module, local, &|at| names.variable(at)));
    }
    if !declarations.is_empty() {
        text += &(declarations + "\n");
    }

    let mut labels: Vec<_> = (0..function.labels.len() as u32).map(LabelId).collect();
    labels.sort_by_key(|&label| function[label].position);
    let mut labels = labels.into_iter().peekable();
    let mut location = None;
    for position in 0..=function.body.len() {
        while let Some(label) = labels.next_if(|&label| function[label].position == position) {
            text += &format!("\n{}:\n", names.label(label));
        }
        let Some(instruction) = function.body.get(position) else { break };
        if let Some(SourceLocation { file, line, column }) = instruction.location
            && std::mem::replace(&mut location, instruction.location) != location
        {
            text += &format!("\t.loc {file} {line} {column}\n");
        }
        text += &format!("\t{};\n", statement::text(instruction, position, &names));
    }
    text + "}\n"
}

fn signature(function: &Function, names: &Names) -> String {
    let formal = |formal: &Parameter| match *formal {
        Parameter::Var(id) => variable::declaration(&names.module[id], names.variable(id)),
        Parameter::Reg(id) => format!(".reg {} {}", function[id].ty, names.register(id)),
    };
    let list =
        |formals: &[Parameter], gap| formals.iter().map(formal).collect::<Vec<_>>().join(gap);
    let mut text = format!("\n{}", linkage(function.linkage));
    text += if function.is_kernel { ".entry " } else { ".func " };
    if !function.results.is_empty() {
        text += &format!("({}) ", list(&function.results, ", "));
    }
    text += &function.name;
    if function.params.is_empty() {
        text + "()"
    } else {
        format!("{text}(\n\t{}\n)", list(&function.params, ",\n\t"))
    }
}

fn bounds(bounds: LaunchBounds) -> String {
    let shape = |[x, y, z]: [u32; 3]| format!("{x}, {y}, {z}");
    let directives = [
        ("maxntid", bounds.max_threads.map(shape)),
        ("reqntid", bounds.required_threads.map(shape)),
        ("maxnreg", bounds.max_registers.map(|count| count.to_string())),
        ("minnctapersm", bounds.min_blocks_per_sm.map(|count| count.to_string())),
    ];
    directives
        .into_iter()
        .filter_map(|(name, value)| Some(format!("\n.{name} {}", value?)))
        .collect()
}

/// Declares the registers that are not parameters, by type.
fn registers(function: &Function, names: &Names) -> String {
    let is_formal =
        |id| function.params.iter().chain(&function.results).any(|&it| it == Parameter::Reg(id));
    let mut ids: Vec<_> = (0..function.registers.len() as u32)
        .map(RegId)
        .filter(|&id| !is_formal(id) && !function[id].is_carry())
        .collect();
    ids.sort_by_key(|&id| (function[id].ty as u8, names.register(id).len(), names.register(id)));
    let rows =
        ids.chunk_by(|&a, &b| function[a].ty == function[b].ty).flat_map(|ids| ids.chunks(ROW));
    rows.map(|row| {
        let listed: Vec<_> = row.iter().map(|&id| names.register(id)).collect();
        format!("\t.reg {} {};\n", function[row[0]].ty, listed.join(", "))
    })
    .collect()
}
