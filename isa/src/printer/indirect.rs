//! The directives that say where an indirect jump can lead.

use super::names::Names;
use crate::{Instruction, Op, Passing};

/// The `.branchtargets` or `.callprototype` that an instruction needs before it, if any.
pub(super) fn directive(instruction: &Instruction, names: &Names) -> Option<String> {
    match instruction.op {
        Op::BranchTable { .. } => {
            let labels: Vec<_> = instruction.labels().map(|label| names.label(label)).collect();
            Some(format!(".branchtargets {}", labels.join(", ")))
        }
        Op::CallIndirect { prototype, .. } => {
            let prototype = &names.function.prototypes[prototype as usize];
            let list = |items: &[Passing]| items.iter().map(formal).collect::<Vec<_>>().join(", ");
            let (results, params) = (list(&prototype.results), list(&prototype.params));
            Some(format!(".callprototype ({results}) _ ({params})"))
        }
        _ => None,
    }
}

fn formal(&Passing { ty, bytes, align }: &Passing) -> String {
    match (align, bytes / u64::from(ty.bytes())) {
        (None, _) => format!(".reg {ty} _"),
        (Some(align), 1) if align == ty.bytes() && ty.bytes() > 1 => format!(".param {ty} _"),
        (Some(align), length) => format!(".param .align {align} {ty} _[{length}]"),
    }
}
