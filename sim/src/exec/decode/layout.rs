//! Where a kernel and its callees keep their variables and registers.
//!
//! Without recursion, each function can have one fixed frame, above those of all its callers. A
//! warp's rows are local memory, then the arguments and results of calls, then registers.

use super::calls::calls;
use super::slots::Allocation;
use crate::error::Error;
use crate::exec::memory::Buffer;
use crate::exec::warp::Slot;
use std::collections::{BTreeMap, BTreeSet};
use warpsim_isa::{FuncId, Linkage, Module, Op, Operand, Parameter, Space, VarId, Variable};

pub(in crate::exec) const MAX_SHARED_BYTES: u64 = 1 << 20;
const MAX_LOCAL_BYTES: u64 = 64 << 10;
const MAX_PARAMETER_BYTES: u64 = 32 << 10;

/// Where a variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::exec) enum Place {
    Device(u64),
    Shared(u32),
    KernelParameter {
        offset: u32,
        bytes: u32,
    },
    /// In the warp's first rows: a `.local` variable, or an argument or result of a call.
    Frame {
        offset: u32,
        bytes: u32,
    },
}

impl Place {
    /// Its address in its own space.
    pub fn address(self) -> u64 {
        match self {
            Self::Device(address) => address,
            Self::Shared(offset)
            | Self::KernelParameter { offset, .. }
            | Self::Frame { offset, .. } => offset.into(),
        }
    }
}

/// The registers of one function.
pub(super) struct Frame {
    /// By `RegId`.
    pub slots: Vec<Slot>,
    /// For a function with results, the row that says where each thread takes them.
    pub link: Option<Slot>,
    pub has_addressed_parameters: bool,
}

#[derive(Default)]
pub(super) struct Layout {
    places: BTreeMap<VarId, Place>,
    frames: BTreeMap<FuncId, Frame>,
    pub parameter_bytes: u32,
    pub shared_bytes: u32,
    pub local_bytes: u32,
    /// Of a warp, temporaries apart.
    pub rows: usize,
    pub predicates: usize,
    /// The 32-bit registers along the deepest chain of calls.
    pub register_words: usize,
    /// The rows that a thread could read before it has written them.
    pub observable_rows: Vec<usize>,
}

impl Layout {
    /// `functions` starts with the kernel and has callers before callees, and `allocations` matches
    /// it. `symbols` has the module's variables that are in device memory.
    pub fn new(
        module: &Module,
        symbols: &[Option<Buffer>],
        functions: &[FuncId],
        allocations: &[Allocation],
    ) -> Result<Self, Error> {
        let mut layout = Self::default();
        let uses = Uses::new(module, functions);
        layout.place_parameters(module, functions[0])?;
        layout.place_device_variables(module, symbols, &uses)?;
        layout.place_shared(module, &uses)?;
        let local_end = layout.place_frame_variables(module, functions, &uses, true, 0)?;
        layout.local_bytes = local_end as u32;
        let frames_end =
            layout.place_frame_variables(module, functions, &uses, false, local_end)?;
        layout.place_registers(module, functions, allocations, &uses, frames_end as usize / 4)?;
        Ok(layout)
    }

    pub fn place(&self, variable: VarId) -> Option<Place> {
        self.places.get(&variable).copied()
    }

    pub fn frame(&self, function: FuncId) -> &Frame {
        &self.frames[&function]
    }

    fn place_parameters(&mut self, module: &Module, kernel: FuncId) -> Result<(), Error> {
        let mut end = 0;
        for parameter in &module[kernel].params {
            if let Parameter::Var(id) = *parameter {
                let offset =
                    append(&mut end, &module[id], 1, MAX_PARAMETER_BYTES, "kernel parameters")?;
                self.places
                    .insert(id, Place::KernelParameter { offset, bytes: module[id].bytes as u32 });
            }
        }
        self.parameter_bytes = end as u32;
        Ok(())
    }

    fn place_device_variables(
        &mut self,
        module: &Module,
        symbols: &[Option<Buffer>],
        uses: &Uses,
    ) -> Result<(), Error> {
        for id in uses.in_space(module, Space::Global).chain(uses.in_space(module, Space::Const)) {
            let Variable { name, line, .. } = &module[id];
            let Some(symbol) = symbols[id.index()] else {
                let what = format!("the external variable `{name}`");
                return Err(Error::Unsupported { line: *line, what });
            };
            self.places.insert(id, Place::Device(symbol.address()));
        }
        Ok(())
    }

    fn place_shared(&mut self, module: &Module, uses: &Uses) -> Result<(), Error> {
        let is_dynamic =
            |&id: &VarId| module[id].linkage == Linkage::Extern && module[id].bytes == 0;
        let (dynamic, fixed): (Vec<_>, Vec<_>) =
            uses.in_space(module, Space::Shared).partition(is_dynamic);
        // All dynamic arrays start at one address, after the others.
        let alignment = dynamic.iter().map(|&id| module[id].align).max().unwrap_or(1);
        let mut end = 0;
        for (ids, alignment) in [(fixed, 1), (dynamic, alignment)] {
            for id in ids {
                let offset =
                    append(&mut end, &module[id], alignment, MAX_SHARED_BYTES, "shared memory")?;
                self.places.insert(id, Place::Shared(offset));
            }
        }
        self.shared_bytes = end as u32;
        Ok(())
    }

    /// Places from `start` the variables that are in local memory, or else those that only pass
    /// values. Returns where they end.
    fn place_frame_variables(
        &mut self,
        module: &Module,
        functions: &[FuncId],
        uses: &Uses,
        in_local_memory: bool,
        start: u64,
    ) -> Result<u64, Error> {
        let mut owned = BTreeMap::<_, Vec<_>>::new();
        for id in uses.in_space(module, Space::Local).chain(uses.in_space(module, Space::Param)) {
            let is_local = module[id].space == Space::Local || uses.addressed.contains(&id);
            if is_local == in_local_memory && !self.places.contains_key(&id) {
                owned.entry(module[id].owner.unwrap_or(functions[0])).or_default().push(id);
            }
        }
        stack(module, functions, start, |index, mut end| {
            for &id in owned.get(&functions[index]).into_iter().flatten() {
                let offset = append(&mut end, &module[id], 4, MAX_LOCAL_BYTES, "local memory")?;
                self.places.insert(id, Place::Frame { offset, bytes: module[id].bytes as u32 });
            }
            Ok(end.next_multiple_of(4))
        })
    }

    fn place_registers(
        &mut self,
        module: &Module,
        functions: &[FuncId],
        allocations: &[Allocation],
        uses: &Uses,
        first_row: usize,
    ) -> Result<(), Error> {
        let mut first_predicates = Vec::new();
        self.predicates =
            stack(module, functions, Slot::RESERVED_PREDICATES as u64, |index, start| {
                first_predicates.push(start as usize);
                Ok(start + allocations[index].predicates as u64)
            })? as usize;
        self.rows = stack(module, functions, first_row as u64, |index, start| {
            let (function, allocation) = (&module[functions[index]], &allocations[index]);
            let end = start as usize + allocation.rows;
            let link = (!function.results.is_empty()).then(|| Slot::at(end));
            let is_addressed =
                |it: &Parameter| matches!(it, Parameter::Var(id) if uses.addressed.contains(id));
            let has_addressed_parameters = !function.is_kernel
                && function.params.iter().chain(&function.results).any(is_addressed);
            let slots = allocation.slots(function, start as usize, first_predicates[index]);
            self.frames.insert(functions[index], Frame { slots, link, has_addressed_parameters });
            Ok((end + usize::from(link.is_some())) as u64)
        })? as usize;
        self.register_words = self.rows - first_row;

        let kernel = &allocations[0];
        let live_at_entry = kernel.rows_live_at_entry.iter().map(|row| first_row + row);
        let of_callees = first_row + kernel.rows..self.rows;
        self.observable_rows = (0..first_row).chain(live_at_entry).chain(of_callees).collect();
        Ok(())
    }
}

/// The variables that some functions declare or name.
struct Uses {
    all: BTreeSet<VarId>,
    /// Those whose address is put in a register.
    addressed: BTreeSet<VarId>,
}

impl Uses {
    fn new(module: &Module, functions: &[FuncId]) -> Self {
        let owners: BTreeSet<_> = functions.iter().collect();
        let is_declared =
            |&id: &VarId| module[id].owner.is_some_and(|owner| owners.contains(&owner));
        let mut all: BTreeSet<_> =
            (0..module.variables.len() as u32).map(VarId).filter(is_declared).collect();
        let mut addressed = BTreeSet::new();
        for instruction in functions.iter().flat_map(|&function| &module[function].body) {
            for source in &instruction.sources {
                if let Operand::Var(id, _) = *source {
                    all.insert(id);
                    if matches!(instruction.op, Op::Mov { .. } | Op::Cvta { .. }) {
                        addressed.insert(id);
                    }
                }
            }
        }
        Self { all, addressed }
    }

    fn in_space(&self, module: &Module, space: Space) -> impl Iterator<Item = VarId> {
        self.all.iter().copied().filter(move |&id| module[id].space == space)
    }
}

/// Puts `variable` at or after `end`, which it moves, and returns its offset.
fn append(
    end: &mut u64,
    variable: &Variable,
    alignment: u32,
    limit: u64,
    what: &str,
) -> Result<u32, Error> {
    let offset = end.next_multiple_of(variable.align.max(alignment).into());
    *end = offset.saturating_add(variable.bytes);
    if *end > limit {
        let what = format!(
            "more than {} KiB of {what} (`{}` ends at byte {end})",
            limit >> 10,
            variable.name
        );
        return Err(Error::Unsupported { line: variable.line, what });
    }
    Ok(offset as u32)
}

/// Calls `fill(index, start)` for each function, with a start above the ends that it returned for
/// all its callers. Returns the highest end.
fn stack(
    module: &Module,
    functions: &[FuncId],
    bottom: u64,
    mut fill: impl FnMut(usize, u64) -> Result<u64, Error>,
) -> Result<u64, Error> {
    let mut starts = vec![bottom; module.functions.len()];
    let mut top = bottom;
    for (index, &function) in functions.iter().enumerate() {
        let end = fill(index, starts[function.index()])?;
        for (callee, _) in calls(&module[function]) {
            starts[callee.index()] = starts[callee.index()].max(end);
        }
        top = top.max(end);
    }
    Ok(top)
}
