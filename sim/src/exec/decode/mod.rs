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
use crate::program::{Pc, Program};
use builder::Tables;
use describe::{Describer, Origin, implicit_return};
use layout::Layout;
use slots::Allocation;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use warpsim_isa::{
    Cfg, FuncId, Function, Instruction, Module, Parameter, Type, VarId, Variable, Video, safety,
};

/// What `ptxas` gives a thread at most on the GTX 480; it spills the rest.
const MAX_ESTIMATED_REGISTERS: u32 = 63;

/// What a kernel is decoded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Decoding {
    Exact,
    /// Loads can be run again from other addresses, and threads can skip to a reconvergence point.
    Approximate,
}

/// A decoded kernel.
pub(crate) struct Kernel {
    module: Arc<Module>,
    pub(super) id: FuncId,
    program: Program,
    /// It and its callees, in the order of their pcs.
    functions: Vec<(FuncId, Range<Pc>)>,
    parameter_offsets: Vec<usize>,
    pub(super) parameter_bytes: u32,
    /// By pc.
    pub(super) ops: Vec<Op>,
    /// The steps that operations refer to by index.
    pub(super) steps: Vec<Op>,
    /// For each load, a copy that takes its address from these two rows.
    pub(super) reloads: BTreeMap<Pc, (Op, Slot)>,
    /// The instructions that cannot be executed. Their operations fail.
    pub(super) refusals: BTreeMap<Pc, Error>,
    pub(super) videos: Vec<Video>,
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
        decoding: Decoding,
    ) -> Result<Self, Error> {
        let functions = calls::callers_first(module, id)?;
        let cfgs: Vec<_> = functions.iter().map(|&id| Cfg::new(&module[id])).collect();
        let lay_out = |decoding| {
            let allocate = |(&id, cfg)| Allocation::new(&module[id], cfg, decoding);
            let allocations: Vec<_> = functions.iter().zip(&cfgs).map(allocate).collect();
            Layout::new(module, symbols, &functions, &allocations)
        };
        let mut layout = lay_out(decoding)?;
        if decoding == Decoding::Approximate {
            // Approximation must not change the occupancy.
            layout.register_words = lay_out(Decoding::Exact)?.register_words;
        }
        let origins = Origin::of_all(module, &functions);

        let (mut tables, mut ops, mut infos) = (Tables::default(), Vec::new(), Vec::new());
        let (mut extents, mut reloads, mut refusals) = (vec![], BTreeMap::new(), BTreeMap::new());
        for (&id, cfg) in functions.iter().zip(&cfgs) {
            let (function, first) = (&module[id], ops.len() as Pc);
            let describer = Describer::new(function, cfg, origins[id.index()], &origins);
            for (index, instruction) in
                function.body.iter().chain(&implicit_return(function)).enumerate()
            {
                let mut builder = Builder::new(module, &layout, &mut tables, path, id, instruction);
                let line = instruction.line;
                let mut info = describer.describe(index, instruction);
                if ops::lower(&mut builder, instruction.op).is_none() {
                    ops::refuse(&mut builder);
                    refusals.insert(first + index as Pc, refusal(module, function, instruction));
                    info.silent = false;
                }
                ops.push(builder.finish());
                if decoding == Decoding::Approximate
                    && matches!(instruction.op, warpsim_isa::Op::Load(_))
                {
                    let mut builder =
                        Builder::new(module, &layout, &mut tables, path, id, instruction);
                    let rows = builder.temporary(Type::B64);
                    builder.address_rows = Some(rows);
                    ops::lower(&mut builder, instruction.op);
                    reloads.insert(first + index as Pc, (builder.finish(), rows));
                }
                infos.push(info);
                check_size(&layout, &tables, line)?;
            }
            extents.push((id, first..ops.len() as Pc));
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
            functions: extents,
            parameter_offsets: parameter_variables(kernel).map(offset).collect(),
            parameter_bytes: layout.parameter_bytes,
            ops,
            steps: tables.steps,
            reloads,
            refusals,
            videos: tables.videos,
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

    /// It and its callees, callers first, each with its pcs.
    pub fn functions(&self) -> impl Iterator<Item = (&Function, Range<Pc>)> {
        self.functions.iter().map(|(id, pcs)| (&self.module[*id], pcs.clone()))
    }

    /// The pc of an instruction of the module, if the kernel can reach its function.
    pub fn pc_of(&self, place: safety::Place) -> Option<Pc> {
        let (_, pcs) = self.functions.iter().find(|(id, _)| *id == place.function)?;
        Some(pcs.start + place.instruction as Pc)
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

fn refusal(module: &Module, function: &Function, instruction: &Instruction) -> Error {
    let line = instruction.line;
    if let warpsim_isa::Op::Unsupported { index } = instruction.op {
        return Error::Unsupported {
            line,
            what: function.unsupported[index as usize].what.clone(),
        };
    }
    let text = module.line_text(line).split("//").next().unwrap_or_default();
    let words: Vec<_> = text.split_whitespace().collect();
    Error::Unsupported { line, what: format!("`{}`", words.join(" ")) }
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
