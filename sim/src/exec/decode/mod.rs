//! Decodes a kernel and its callees once, for execution and for timing.

mod builder;
mod calls;
mod describe;
mod layout;
mod slots;

pub(super) use builder::{Builder, Passed};
pub(super) use layout::{MAX_SHARED_BYTES, Place};

use super::memory::Buffer;
use super::ops;
use super::simd::VectorPath;
use super::warp::{Op, Row, Slot};
use crate::error::Error;
use crate::program::Program;
use builder::Tables;
use describe::{Describer, Origin, implicit_return};
use layout::Layout;
use slots::Allocation;
use std::sync::Arc;
use warpsim_isa::{Cfg, FuncId, Function, Module, Parameter, VarId, Variable};

/// What `ptxas` gives a thread at most on the GTX 480; it spills the rest.
const MAX_ESTIMATED_REGISTERS: u32 = 63;

/// A decoded kernel.
pub(crate) struct Kernel {
    module: Arc<Module>,
    id: FuncId,
    program: Program,
    parameter_offsets: Vec<usize>,
    pub(super) parameter_bytes: u32,
    /// By pc.
    pub(super) ops: Vec<Op>,
    /// The steps that operations refer to by index.
    pub(super) steps: Vec<Op>,
    pub(super) constants: Vec<Row>,
    /// Of a warp.
    pub(super) rows: usize,
    pub(super) predicates: usize,
    /// The rows that a thread could read before it has written them.
    pub(super) observable_rows: Vec<usize>,
}

impl Kernel {
    pub(super) fn decode(
        module: &Arc<Module>,
        symbols: &[Option<Buffer>],
        id: FuncId,
        path: VectorPath,
    ) -> Result<Self, Error> {
        let functions = calls::callers_first(module, id)?;
        let cfgs: Vec<_> = functions.iter().map(|&id| Cfg::new(&module[id])).collect();
        let allocate = |(&id, cfg)| Allocation::new(&module[id], cfg);
        let allocations: Vec<_> = functions.iter().zip(&cfgs).map(allocate).collect();
        let layout = Layout::new(module, symbols, &functions, &allocations)?;
        let origins = Origin::of_all(module, &functions);

        let (mut tables, mut ops, mut infos) = (Tables::default(), Vec::new(), Vec::new());
        for (&id, cfg) in functions.iter().zip(&cfgs) {
            let function = &module[id];
            let describer = Describer::new(function, cfg, origins[id.index()], &origins);
            for (index, instruction) in
                function.body.iter().chain(&implicit_return(function)).enumerate()
            {
                let mut builder = Builder::new(module, &layout, &mut tables, path, id, instruction);
                let line = instruction.line;
                ops::lower(&mut builder, instruction.op).ok_or_else(|| {
                    let text = module.line_text(line).split("//").next().unwrap_or_default();
                    let words: Vec<_> = text.split_whitespace().collect();
                    Error::Unsupported { line, what: format!("`{}`", words.join(" ")) }
                })?;
                ops.push(builder.finish());
                infos.push(describer.describe(index, instruction));
                check_size(&layout, &tables, line)?;
            }
        }

        let kernel = &module[id];
        let limit = kernel.bounds.max_registers.unwrap_or(u32::MAX).min(MAX_ESTIMATED_REGISTERS);
        let program = Program {
            name: kernel.name.clone(),
            ops: infos,
            register_names: functions.iter().map(|&id| module[id].registers.len()).sum(),
            estimated_registers: (layout.register_words as u32).min(limit).max(1),
            shared_bytes: layout.shared_bytes,
            local_bytes: layout.local_bytes,
        };
        let offset = |id| layout.place(id).map_or(0, Place::address) as usize;
        Ok(Self {
            module: Arc::clone(module),
            id,
            program,
            parameter_offsets: parameter_variables(kernel).map(offset).collect(),
            parameter_bytes: layout.parameter_bytes,
            ops,
            steps: tables.steps,
            constants: tables.constants,
            rows: layout.rows + tables.temporary_rows,
            predicates: layout.predicates,
            observable_rows: layout.observable_rows,
        })
    }

    /// The kernel as the timing model sees it.
    #[inline]
    pub fn program(&self) -> &Program {
        &self.program
    }

    pub(super) fn function(&self) -> &Function {
        &self.module[self.id]
    }

    /// Each parameter, with its offset.
    pub(super) fn parameters(&self) -> impl Iterator<Item = (&Variable, usize)> {
        let variables = parameter_variables(self.function()).map(|id| &self.module[id]);
        variables.zip(self.parameter_offsets.iter().copied())
    }

    pub(super) fn line_text(&self, line: u32) -> &str {
        self.module.line_text(line).trim()
    }
}

fn parameter_variables(kernel: &Function) -> impl Iterator<Item = VarId> {
    kernel.params.iter().filter_map(|parameter| match *parameter {
        Parameter::Var(id) => Some(id),
        Parameter::Reg(_) => None,
    })
}

fn check_size(layout: &Layout, tables: &Tables, line: u32) -> Result<(), Error> {
    for (count, what) in [
        (layout.rows + tables.temporary_rows, "words of live registers and local memory"),
        (layout.predicates, "live predicates"),
        (tables.constants.len(), "words of distinct immediates"),
    ] {
        if count > Slot::LIMIT {
            let what = format!("a kernel with more than {} {what}", Slot::LIMIT);
            return Err(Error::Unsupported { line, what });
        }
    }
    Ok(())
}
