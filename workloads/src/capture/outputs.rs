//! Decides which buffers and variables of a capture are outputs, and what they hold.

use std::collections::{BTreeSet, HashSet};

use warpsim_isa::{FuncId, Function, Module, Op, Space, Variable};
use warpsim_sim::Buffer;

use super::fields;
use super::flow::{self, Stored};
use super::origins::{Accessor, accessors, input_type};
use super::reach::Capture;
use super::writers::Writers;
use crate::field::{Encoding, Field, FieldType};
use crate::format::BufferSpec;
use crate::number::DType;

/// How a workload declares a buffer.
pub(super) struct Contents {
    pub dtype: DType,
    pub output: bool,
    pub fields: Vec<Field>,
}

pub(super) struct Analysis<'a> {
    capture: &'a Capture<'a>,
    writers: &'a Writers,
    stored: Stored,
    accessors: Vec<Accessor>,
    /// Where the stores go that no thread reached. An approximated run may reach them.
    unreached: HashSet<Option<u64>>,
}

impl<'a> Analysis<'a> {
    pub fn new(capture: &'a Capture<'a>, writers: &'a Writers) -> Self {
        let functions = reachable(capture.module.module(), &capture.launch.kernel);
        let (stored, accessors) =
            (flow::stored(capture, &functions), accessors(capture, &functions));
        let reached: HashSet<u32> = writers.sites.iter().map(|&(line, _)| line).collect();
        let unreached = accessors.iter().filter(|it| it.writes && !reached.contains(&it.line));
        let unreached = unreached.map(|it| it.target).collect();
        Self { capture, writers, stored, accessors, unreached }
    }

    /// `variable` is the one that lies in `buffer`, if any does.
    pub fn contents(&self, buffer: Buffer, variable: Option<&Variable>) -> Contents {
        let bytes = self.capture.after.bytes(buffer);
        let mut fields = fields::find(
            self.writers.of(buffer.address()..buffer.address() + bytes.len() as u64),
            &self.stored,
            bytes,
        );
        let may_be_written = self.unreached.contains(&Some(buffer.address()))
            || variable.is_none() && self.unreached.contains(&None);
        let is_constant = variable.is_some_and(|it| it.space == Space::Const);
        let output = !buffer.is_empty() && !is_constant && (may_be_written || !fields.is_empty());

        let narrowest = fields.iter().map(|it| it.dtype).min_by_key(|it| it.bytes());
        let dtype = match narrowest {
            None => input_type(&self.accessors, buffer.address()),
            Some(dtype) if fields.iter().all(|it| it.dtype == dtype) => dtype.storage(),
            Some(dtype) => FieldType::new(Encoding::Unsigned, dtype.bytes())
                .map_or(DType::U8, FieldType::storage),
        };
        let dtype = if bytes.len().is_multiple_of(dtype.bytes()) { dtype } else { DType::U8 };
        if fields == [Field::whole(dtype.into())] {
            fields.clear();
        }
        Contents { dtype, output, fields }
    }
}

/// A note for the user, if the stores do not tell all that `buffer` holds.
pub(super) fn doubt(buffer: &BufferSpec) -> Option<String> {
    let field = buffer.fields.iter().find(|it| it.dtype.encoding() == Encoding::Untyped)?;
    Some(format!(
        "The stores did not tell the type of a field of `{}` ({field}). Until its `dtype` is given, its loss is an upper bound.",
        buffer.name
    ))
}

/// The kernel and the functions that it can call.
pub(super) fn reachable<'a>(module: &'a Module, kernel: &str) -> Vec<&'a Function> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(module.function(kernel)));
    let mut calls_pointers = false;
    while let Some(id) = pending.pop() {
        if !found.insert(id) {
            continue;
        }
        for instruction in &module[id].body {
            match instruction.op {
                Op::Call { callee, .. } => pending.push(callee),
                Op::CallIndirect { .. } if !std::mem::replace(&mut calls_pointers, true) => {
                    let all = (0..module.functions.len() as u32).map(FuncId);
                    pending.extend(all.filter(|&id| !module[id].is_kernel));
                }
                _ => {}
            }
        }
    }
    found.into_iter().map(|id| &module[id]).collect()
}
