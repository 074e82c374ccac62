//! What follows when one instruction gets a wrong operand, or runs in the wrong threads.

use super::builder::Rules;
use crate::safety::budget::Exhausted;
use crate::safety::graph::Node;
use crate::safety::site::{Allocation, Hazard, Safeguard, Technique};
use crate::safety::values::Definition;
use crate::{
    Access, AtomicOp, BarrierOp, BlockId, CacheOp, Dest, FuncId, MemoryOrder, Op, Operand,
    Parameter, Space,
};

/// Whether the program may use the load to wait for another thread.
fn synchronises(load: Access) -> bool {
    load.order.is_some_and(|order| order != MemoryOrder::Weak)
        || load.cache == Some(CacheOp::Volatile)
}

/// Whether a load is a site of data herding, unless it is known to read shared or local memory.
pub fn is_herdable(load: Access) -> bool {
    matches!(load.space, None | Some(Space::Global | Space::Const)) && !synchronises(load)
}

/// The nodes of one instruction.
#[derive(Clone, Copy)]
struct Step {
    index: usize,
    /// What it writes, to registers or to memory, is wrong.
    output: Node,
    /// A thread runs it that should not, or the reverse.
    forced: Node,
    /// A thread leaves it out.
    skipped: Node,
}

impl Rules<'_> {
    pub(super) fn link_data(&mut self) -> Result<(), Exhausted> {
        let code = self.code;

        for &block in &code.shape.order {
            for merge in code.values.merges(block) {
                for (_, value) in code.values.merged(merge) {
                    self.link(self.value(value), self.value(merge));
                }
            }
            for index in code.shape.cfg[block].instructions.clone() {
                self.link_instruction(block, index)?;
            }
        }
        self.link_register_parameters();
        Ok(())
    }

    fn link_instruction(&mut self, block: BlockId, index: usize) -> Result<(), Exhausted> {
        let (code, instruction) = (self.code, self.code.instruction(index));
        let output = self.graph.node_at(code.place(index));
        let mut step =
            Step { index, output, forced: self.forced(block), skipped: self.skipped(block) };
        let guard = code.values.guard(index).map(|guard| self.value(guard));
        if let Some(guard) = guard {
            (step.forced, step.skipped) = (self.graph.nodes(1), self.graph.nodes(1));
            self.link(self.forced(block), step.forced);
            self.link(self.skipped(block), step.skipped);
            self.link(guard, step.forced);
            self.link(guard, step.skipped);
        }
        // A call's arguments reach its results through the callee.
        let passed =
            if matches!(instruction.op, Op::Call { .. }) { instruction.sources.len() } else { 0 };
        for &input in code.values.operands(index)[passed..].iter().flatten() {
            self.link(self.value(input), output);
        }
        guard.into_iter().for_each(|guard| self.link(guard, output));
        code.values.results(index).for_each(|result| self.link(output, self.value(result)));

        match instruction.op {
            Op::Load(access) => self.link_load(step, access),
            Op::Store(access) => self.link_store(block, step, access),
            Op::Atomic { op, access } => {
                self.link_store(block, step, access);
                let contents =
                    self.context.memory.contents(code.id, access.space, code.allocation(index));
                self.link(contents.loaded, output);
                // Only these make a lock. A thread that waits for any other is in a loop, which gets a cap.
                if matches!(op, AtomicOp::Exchange | AtomicOp::CompareAndSwap) {
                    self.forbid(step.skipped, index, Hazard::Synchronisation);
                }
            }
            Op::Fence { .. } => self.forbid(step.skipped, index, Hazard::Synchronisation),
            Op::Barrier { .. } => self.forbid(step.skipped, index, Hazard::Barrier),
            Op::NamedBarrier { op, .. } => {
                let hazard = self.hazard(index, Hazard::Barrier);
                self.link(step.skipped, hazard);
                // Only the predicate of a reduction is mere data.
                let reduces = !matches!(op, BarrierOp::Sync | BarrierOp::Arrive);
                for position in 0..instruction.sources.len() - usize::from(reduces) {
                    self.link_source(index, position, hazard);
                }
            }
            Op::Mbarrier { access, .. } => {
                self.link_store(block, step, access);
                let hazard = self.hazard(index, Hazard::Barrier);
                self.link(step.skipped, hazard);
                self.link_source(index, 1, hazard);
            }
            Op::Match { .. } | Op::Redux { .. } => self.link_collective(step, 1),
            Op::WarpBarrier => self.link_collective(step, 0),
            Op::Vote { .. } | Op::ActiveMask => self.link_collective(step, 1),
            Op::Shuffle { .. } => self.link_collective(step, 3),
            Op::Call { callee, .. } => self.link_call(step, callee),
            Op::Texture(_) | Op::TextureQuery { .. } => {
                // Any coordinates are valid, but not any handle.
                let anything =
                    self.context.memory.contents(code.id, Some(Space::Global), Allocation::Unknown);
                self.link(anything.loaded, output);
                let stray = self.clamp(step, Allocation::Unknown);
                self.link_source(index, 0, stray);
                self.unmet.insert(index, stray);
            }
            Op::Trap | Op::Unsupported { .. } => self.forbid(step.forced, index, Hazard::Trap),
            // The caller's graph does not show that a call may not return.
            Op::Exit if !code.shape.function.is_kernel => {
                self.forbid(step.skipped, index, Hazard::Call)
            }
            Op::Branch { .. } | Op::Return | Op::Exit => self.link(output, self.misdirected(block)),
            _ => {
                if let Some(&Operand::Var(variable, _)) = instruction.sources.first()
                    && code.module[variable].space == Space::Param
                {
                    self.context.memory.expose(variable, self.graph);
                }
            }
        }
        if let (Some(guard), Some(demand)) = (guard, self.demands.of(index))
            && !self.demands.was_met(demand, index, self.context.budget)?
        {
            self.link(guard, self.unmet[&index]);
        }
        Ok(())
    }

    /// Links one of an instruction's sources to `to`, if there is such a source and it can be wrong.
    fn link_source(&mut self, instruction: usize, position: usize, to: Node) {
        let count = self.code.instruction(instruction).sources.len();
        if let Some(&Some(value)) = self.code.values.operands(instruction)[..count].get(position) {
            self.link(self.value(value), to);
        }
    }

    /// `stray` follows if the address of an access may be wrong, or it is made where it need not be valid.
    fn link_address(&mut self, index: usize, access: Access, writes: bool, stray: Node) {
        match self.code.proof_of_bounds(index, access, writes) {
            Some(relied_on) => {
                relied_on.into_iter().for_each(|value| self.link(self.value(value), stray))
            }
            None => self.link_source(index, 0, stray),
        }
        self.unmet.insert(index, stray);
    }

    fn clamp(&mut self, Step { index, output, .. }: Step, allocation: Allocation) -> Node {
        let load = self.code.place(index);
        let clamp = self.graph.safeguard(load, Safeguard::Clamp { load, allocation });
        self.link(clamp, output);
        clamp
    }

    fn link_load(&mut self, step: Step, access: Access) {
        let Step { index, output, skipped, .. } = step;
        let (code, allocation) = (self.code, self.code.allocation(index));
        self.link(self.context.memory.contents(code.id, access.space, allocation).loaded, output);
        let space = match allocation {
            Allocation::Variable(variable) => Some(code.module[variable].space),
            _ => access.space,
        };
        if synchronises(access) {
            self.forbid(skipped, index, Hazard::Synchronisation);
        }
        let stray = if synchronises(access) || space == Some(Space::Param) {
            self.hazard(index, Hazard::Address)
        } else {
            self.clamp(step, allocation)
        };
        self.link_address(index, access, false, stray);

        let mut resolved = access;
        resolved.space = space;
        if is_herdable(resolved) {
            let site = self.site(index, Technique::DataHerding, None);
            self.link(site, output);
        }
    }

    fn link_store(
        &mut self,
        block: BlockId,
        Step { index, output, forced, skipped }: Step,
        access: Access,
    ) {
        let contents =
            self.context.memory.contents(self.code.id, access.space, self.code.allocation(index));
        let is_private = access.space == Some(Space::Local);
        self.link(if is_private { self.forgotten(block) } else { skipped }, output);
        self.link(forced, output);
        self.link(output, contents.stored);
        let (code, allocation) = (self.code, self.code.allocation(index));
        let has_bounds = match allocation {
            Allocation::Argument(_) => matches!(access.space, None | Some(Space::Global)),
            Allocation::Variable(id) => match code.module[id].space {
                Space::Global | Space::Shared => true,
                // Each call of a recursive function has its own.
                Space::Local => {
                    code.shape.function.is_kernel || !self.context.calls.of(code.id).is_opaque
                }
                Space::Const | Space::Param => false,
            },
            Allocation::Unknown => false,
        };
        let stray = if has_bounds && !matches!(code.instruction(index).op, Op::Mbarrier { .. }) {
            let store = code.place(index);
            let confine = self.graph.safeguard(store, Safeguard::Confine { store, allocation });
            self.link(confine, output);
            confine
        } else {
            self.hazard(index, Hazard::Address)
        };
        self.link_address(index, access, true, stray);
    }

    /// Wrong data passes through a collective like through any instruction, but not a wrong mask,
    /// which is the source at `members`.
    fn link_collective(&mut self, step: Step, members: usize) {
        let hazard = self.hazard(step.index, Hazard::Collective);
        self.link(step.skipped, hazard);
        self.link_source(step.index, members, hazard);
    }

    fn link_call(&mut self, step: Step, callee: FuncId) {
        let (code, memory, index) = (self.code, self.context.memory, step.index);
        let (instruction, interface) = (code.instruction(index), self.context.calls.of(callee));
        let node_of = |parameter: &Parameter, register_node: Node| match *parameter {
            Parameter::Var(variable) => memory.variable(variable),
            Parameter::Reg(_) => register_node,
        };
        let through_call = |rules: &mut Self, from: Node, to: Node| {
            let call = rules.graph.node_at(code.place(index));
            rules.link(from, call);
            rules.link(call, to);
        };
        through_call(self, step.forced, interface.forced);
        through_call(self, step.skipped, interface.skipped);
        if interface.is_opaque {
            self.forbid(step.skipped, index, Hazard::Call);
        }
        for (position, parameter) in code.module[callee].params.iter().enumerate() {
            let argument =
                match (instruction.sources[position], code.values.operands(index)[position]) {
                    (Operand::Var(variable, _), _) => memory.variable(variable),
                    (_, Some(value)) => self.value(value),
                    _ => continue,
                };
            through_call(self, argument, node_of(parameter, interface.params.plus(position)));
            if interface.is_opaque {
                self.forbid(argument, index, Hazard::Call);
            }
        }
        if !code.module[callee].is_defined {
            // A failed assertion reads only its own text.
            if code.module[callee].name != "__assertfail" {
                let anything = memory.contents(code.id, None, Allocation::Unknown);
                self.forbid(anything.loaded, index, Hazard::Call);
            }
            // It may be `__assertfail`, or `free`.
            self.forbid(step.forced, index, Hazard::Call);
        }
        for (position, result) in code.module[callee].results.iter().enumerate() {
            self.link(node_of(result, interface.results.plus(position)), step.output);
        }
        for dest in &instruction.dests {
            if let Dest::Param(variable) = *dest {
                self.link(step.output, memory.variable(variable));
                self.link(step.skipped, memory.variable(variable));
            }
        }
    }

    fn link_register_parameters(&mut self) {
        let (code, function) = (self.code, self.code.shape.function);
        let interface = self.context.calls.of(code.id);
        let position = |list: &[Parameter], register| {
            list.iter().position(|&at| at == Parameter::Reg(register))
        };
        for (index, value) in code.values.all.iter().enumerate() {
            if value.definition == Definition::Entry
                && let Some(position) = position(&function.params, value.register)
            {
                self.link(interface.params.plus(position), self.values.plus(index));
            }
        }
        for merge in code.values.merges(code.shape.cfg.exit()) {
            if let Some(position) = position(&function.results, code.values[merge].register) {
                self.link(self.value(merge), interface.results.plus(position));
            }
        }
    }
}
