//! Decodes a kernel and its callees once, for execution and for timing.

mod builder;
mod calls;
mod describe;
mod fixed;
mod jumps;
mod layout;
mod listing;
mod passing;
mod polls;
mod slots;
mod stretches;

pub(super) use builder::Builder;
pub(super) use calls::{function_address, has_body};
pub(super) use fixed::LaunchWord;
pub(super) use jumps::{Link, Ranks};
pub(super) use layout::{MAX_SHARED_BYTES, Place, is_within};
pub(super) use passing::Passed;

use super::access::texture::TextureOp;
use super::memory::Buffer;
use super::ops;
use super::simd::VectorPath;
use super::warp::{Op, Row, Slot};
use crate::error::Error;
use crate::program::{Pc, Program};
use builder::Tables;
use calls::{CallGraph, Externals};
use describe::Describer;
use layout::Layout;
use listing::Listing;
use slots::Allocation;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use warpsim_isa::{
    Cfg, FuncId, Function, Instruction, Module, Parameter, RegId, Type, VarId, Variable, Video,
    safety,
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

/// Where the value of a register is while it is live.
#[derive(Clone, Copy, Debug)]
pub(super) struct RegisterPlace {
    pub slot: Slot,
    /// 1 for a predicate.
    pub bits: u8,
    /// Its function returns it.
    pub is_result: bool,
}

/// A decoded kernel.
pub(crate) struct Kernel {
    module: Arc<Module>,
    pub(super) id: FuncId,
    program: Program,
    /// It and its callees in the order of their pcs, each with its [`Listing::pcs`].
    functions: Vec<(FuncId, Vec<Pc>)>,
    pub(super) externals: Externals,
    missing_function: Option<Error>,
    /// For each indirect jump.
    pub(super) ranks: Vec<Ranks>,
    parameter_offsets: Vec<usize>,
    pub(super) parameter_bytes: u32,
    /// By pc.
    pub(super) ops: Vec<Op>,
    /// By pc, and for one more: where its [stretch](stretches) starts.
    pub(super) stretch_starts: Vec<Pc>,
    /// The steps that operations refer to by index.
    pub(super) steps: Vec<Op>,
    /// For each load, a copy that takes its address from these two rows.
    pub(super) reloads: BTreeMap<Pc, (Op, Slot)>,
    /// The instructions that cannot be executed. Their operations fail.
    pub(super) refusals: BTreeMap<Pc, Error>,
    pub(super) videos: Vec<Video>,
    pub(super) texture_ops: Vec<TextureOp>,
    /// The rows that all warps of an SM share.
    pub(super) constants: Vec<Row>,
    /// Those of them that each launch has to fill in.
    pub(super) launch_words: Vec<(usize, LaunchWord)>,
    /// By [`RegisterName::id`](crate::program::RegisterName::id).
    pub(super) registers: Vec<RegisterPlace>,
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
        if let Some(refusal) = &module[id].refusal {
            return Err(Error::refused(refusal));
        }
        let calls = CallGraph::new(module, id)?;
        let functions = &calls.functions;
        let cfgs: Vec<_> = functions.iter().map(|&id| Cfg::new(&module[id])).collect();
        let allocate = |decoding| {
            let of_one = |(&id, cfg)| Allocation::new(&module[id], cfg, decoding);
            functions.iter().zip(&cfgs).map(of_one).collect()
        };
        let lay_out = |allocations| Layout::new(module, symbols, &calls, allocations);
        let (mut layout, mut tables) = (lay_out(allocate(Decoding::Exact))?, Tables::default());
        // How the registers are kept must not change the occupancy.
        let (register_words, mut starts) = (layout.register_words, Vec::new());
        if decoding == Decoding::Approximate {
            layout = lay_out(allocate(decoding))?;
        } else if functions.len() == 1 {
            let (kernel, allocation) = (&module[id], &layout.frame(id).allocation);
            let mut shared = fixed::fixed_registers(kernel, allocation, &layout, &mut tables);
            starts = stretches::stretch_starts(kernel, &cfgs[0]);
            let rows = allocation.place_brief(kernel, &starts, tables.constants.len(), &mut shared);
            tables.add_scratch(rows);
            layout = lay_out(vec![allocation.with_shared(kernel, shared)])?;
        }
        let listings = Listing::of_all(module, &calls);

        let (mut ops, mut infos) = (Vec::new(), Vec::new());
        let (mut reloads, mut refusals, mut ranks) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (&id, cfg) in functions.iter().zip(&cfgs) {
            let (listing, describer) = (&listings[&id], Describer::new(module, id, cfg, &listings));
            for numbered in module[id].body.iter().chain(&listing.implicit_return).enumerate() {
                let (index, instruction) = numbered;
                let mut build =
                    |pc: usize, lower: &mut dyn FnMut(&mut Builder<'_>) -> Option<()>| {
                        let mut builder =
                            Builder::new(module, &layout, &mut tables, path, id, numbered);
                        if lower(&mut builder).is_none() {
                            ops::refuse(&mut builder);
                            refusals.insert(pc as Pc, refusal(module, &module[id], instruction));
                        }
                        let op = builder.finish();
                        check_size(&layout, &tables, instruction.line).map(|()| op)
                    };
                if let Some(jump) = listing.jumps.get(&index) {
                    for &link in &jump.links {
                        ops.push(build(ops.len(), &mut |builder| {
                            builder.guard = link.guard(instruction);
                            ops::jump::lower(builder, link, ranks.len())
                        })?);
                        infos.push(describer.describe_link(index, instruction, link));
                    }
                    ranks.push(jump.ranks.clone());
                    continue;
                }
                let lower = if instruction.op.is_collective() {
                    ops::rendezvous::lower
                } else {
                    ops::lower
                };
                ops.push(build(ops.len(), &mut |builder| lower(builder, instruction.op))?);
                if decoding == Decoding::Approximate
                    && matches!(instruction.op, warpsim_isa::Op::Load(_))
                {
                    let mut rows = Slot::default();
                    let reload = build(ops.len() - 1, &mut |builder| {
                        rows = builder.temporary(Type::B64);
                        builder.address_rows = Some(rows);
                        ops::lower(builder, instruction.op)
                    })?;
                    reloads.insert(listing.pcs[index], (reload, rows));
                }
                infos.push(describer.describe(index, instruction));
            }
        }

        refusals.keys().for_each(|&pc| infos[pc as usize].silent = false);

        let kernel = &module[id];
        let limit = kernel.bounds.max_registers.unwrap_or(u32::MAX).min(MAX_ESTIMATED_REGISTERS);
        let program = Program {
            name: kernel.name.clone(),
            ops: infos,
            register_names: functions.iter().map(|&id| module[id].registers.len()).sum(),
            estimated_registers: (register_words as u32).min(limit).max(1),
            shared_bytes: layout.shared_bytes,
            local_bytes: layout.local_bytes,
        };
        let offset = |id| layout.place(id).map_or(0, Place::address) as usize;
        let is_refused = |pc| refusals.contains_key(&pc);
        Ok(Self {
            stretch_starts: stretches::starts_by_pc(
                &starts,
                &listings[&id].pcs,
                ops.len(),
                is_refused,
            ),
            module: Arc::clone(module),
            id,
            program,
            functions: functions.iter().map(|id| (*id, listings[id].pcs.clone())).collect(),
            externals: calls.externals,
            missing_function: calls.missing,
            ranks,
            parameter_offsets: parameter_variables(kernel).map(offset).collect(),
            parameter_bytes: layout.parameter_bytes,
            ops,
            steps: tables.steps,
            reloads,
            refusals,
            videos: tables.videos,
            texture_ops: tables.texture_ops,
            constants: tables.constants,
            launch_words: tables.launch_words,
            registers: functions
                .iter()
                .flat_map(|&id| register_places(module, &layout, id))
                .collect(),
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

    /// The pcs of it and of each of its callees, callers first.
    pub fn functions(&self) -> impl Iterator<Item = Range<Pc>> {
        self.functions.iter().map(|(_, pcs)| pcs[0]..pcs[pcs.len() - 1])
    }

    /// The pc of an instruction of the module, if the kernel can reach its function.
    pub fn pc_of(&self, place: safety::Place) -> Option<Pc> {
        let (_, pcs) = self.functions.iter().find(|(id, _)| *id == place.function)?;
        Some(pcs[place.instruction])
    }

    /// `None` for the `ret` that a function's end implies.
    pub(super) fn instruction(&self, pc: Pc) -> Option<&Instruction> {
        let (id, pcs) =
            &self.functions[self.functions.partition_point(|(_, pcs)| pcs[0] <= pc) - 1];
        self.module[*id].body.get(pcs.partition_point(|&first| first <= pc) - 1)
    }

    pub fn is_trap(&self, pc: Pc) -> bool {
        self.instruction(pc).is_some_and(|instruction| instruction.op == warpsim_isa::Op::Trap)
    }

    /// Fails if a thread would that made each of its direct calls.
    pub fn check_calls(&self) -> Result<(), Error> {
        self.missing_function.clone().map_or(Ok(()), Err)
    }

    pub(super) fn module(&self) -> &Module {
        &self.module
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

fn register_places<'a>(
    module: &'a Module,
    layout: &'a Layout,
    id: FuncId,
) -> impl Iterator<Item = RegisterPlace> + 'a {
    let (function, slots) = (&module[id], &layout.frame(id).slots);
    (0..).zip(&function.registers).zip(slots).map(|((index, register), &slot)| RegisterPlace {
        slot,
        bits: if register.ty == Type::Pred { 1 } else { register.ty.bits() as u8 },
        is_result: function.results.contains(&Parameter::Reg(RegId(index))),
    })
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
