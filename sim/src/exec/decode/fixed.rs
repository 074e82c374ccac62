//! Finds the registers that hold one value in all threads of a launch, such as its arguments.
//!
//! They are kept once, among the constants, and the instructions that write them compute nothing.
//! That leaves the warps fewer rows, which together do not fit the host's cache.

use super::allocation::Allocation;
use super::builder::Tables;
use super::layout::Layout;
use crate::exec::kernel::LaunchWord;
use crate::exec::registers::PhysicalRegister;
use warpsim_isa::{Dest, Function, Instruction, Op, Operand, RegId, Space, Special, Type};

/// By `RegId`: the constant that a register of a kernel without calls is, if it is one.
pub(super) fn fixed_registers(
    kernel: &Function,
    allocation: &Allocation,
    layout: &Layout,
    tables: &mut Tables,
) -> Vec<Option<PhysicalRegister>> {
    let mut writes = vec![0usize; kernel.registers.len()];
    for instruction in &kernel.body {
        instruction.writes().for_each(|register| writes[register.index()] += 1);
        // A shuffle may read the lanes of threads that have not come to the write.
        if matches!(instruction.op, Op::Shuffle { .. }) {
            instruction.reads().for_each(|register| writes[register.index()] += 1);
        }
    }
    let mut fixed = vec![None; kernel.registers.len()];
    for instruction in kernel.body.iter().filter(|it| it.guard.is_none()) {
        if let [Dest::Reg(dest)] = instruction.dests[..]
            && writes[dest.index()] == 1
            && !allocation.is_live_at_entry(dest)
        {
            let bits = kernel[dest].ty.bits();
            let copy =
                |source: RegId| fixed[source.index()].filter(|_| kernel[source].ty.bits() == bits);
            fixed[dest.index()] = constant(instruction, bits, copy, layout, tables);
        }
    }
    fixed
}

/// What an instruction writes to all `bits` of its register, if that is a constant.
fn constant(
    instruction: &Instruction,
    bits: u32,
    copy: impl Fn(RegId) -> Option<PhysicalRegister>,
    layout: &Layout,
    tables: &mut Tables,
) -> Option<PhysicalRegister> {
    let fills = |ty: Type| ty.bits() == bits && matches!(bits, 32 | 64);
    match (instruction.op, *instruction.sources.first()?) {
        (Op::Mov { ty }, source) if fills(ty) => match source {
            Operand::Reg(register) => copy(register),
            Operand::Imm(value) => Some(tables.constant(value, bits == 64)),
            Operand::Var(variable, offset) => {
                let address = layout.place(variable)?.address().wrapping_add_signed(offset);
                Some(tables.constant(address, bits == 64))
            }
            Operand::Special(Special::Ntid(axis)) if bits == 32 => {
                Some(tables.launch_constant([LaunchWord::BlockSize(axis as usize)]))
            }
            Operand::Special(Special::Nctaid(axis)) if bits == 32 => {
                Some(tables.launch_constant([LaunchWord::GridSize(axis as usize)]))
            }
            _ => None,
        },
        (Op::Cvta { space: Space::Global, ty, .. }, Operand::Reg(register)) if fills(ty) => {
            copy(register).filter(|_| bits == 64)
        }
        (Op::Load(access), Operand::Var(variable, _)) if fills(access.ty) => {
            let offset = layout.place(variable)?.parameter_offset(access)?;
            let words = (offset..offset + bits as usize / 8).step_by(4);
            Some(tables.launch_constant(words.map(LaunchWord::Parameter)))
        }
        _ => None,
    }
}
