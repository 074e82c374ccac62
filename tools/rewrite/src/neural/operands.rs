//! The registers that an instruction reads.

use warpsim_isa::{Instruction, Operand, RegId};

pub fn rename_reads(instruction: &mut Instruction, new: impl Fn(RegId) -> RegId) {
    for source in &mut instruction.sources {
        if let Operand::Reg(register) | Operand::Not(register) = source {
            *register = new(*register);
        }
    }
    instruction.guard.iter_mut().for_each(|guard| guard.register = new(guard.register));
}

/// The registers on which what it leaves in its destinations depends.
pub fn uses(instruction: &Instruction) -> impl Iterator<Item = RegId> {
    let guarded = instruction.guard.into_iter();
    instruction.reads().chain(guarded.flat_map(|it| instruction.writes().chain([it.register])))
}
