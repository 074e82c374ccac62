//! The numbers that the instructions and registers of each function get in a program.

use super::calls::CallGraph;
use super::jumps::Jump;
use crate::base::program::Pc;
use std::collections::BTreeMap;
use warpsim_isa::{FuncId, Function, Instruction, Module, Op};

pub(super) struct Listing {
    /// The `ret` that follows the body, if its end can be reached.
    pub implicit_return: Option<Instruction>,
    /// The first pc of each instruction, that one included, and then the pc after them all.
    pub pcs: Vec<Pc>,
    /// By instruction. Each takes a pc for each of its links.
    pub jumps: BTreeMap<usize, Jump>,
    pub first_code_index: u32,
    pub first_register_name: u32,
}

impl Listing {
    /// Of the functions of `calls`, one after another.
    pub fn of_all(module: &Module, calls: &CallGraph) -> BTreeMap<FuncId, Self> {
        let (mut pc, mut register_name, mut listings) = (0, 0, BTreeMap::new());
        for &id in &calls.functions {
            let function = &module[id];
            let implicit_return = implicit_return(function);
            let (mut pcs, mut jumps) = (vec![pc], BTreeMap::new());
            for (index, instruction) in function.body.iter().chain(&implicit_return).enumerate() {
                let jump = Jump::new(function, instruction, calls);
                pc += jump.as_ref().map_or(1, |jump| jump.links.len() as Pc);
                pcs.push(pc);
                jumps.extend(jump.map(|jump| (index, jump)));
            }
            let (first_code_index, first_register_name) =
                (module.instructions_before(id), register_name);
            register_name += function.registers.len() as u32;
            listings.insert(
                id,
                Self { implicit_return, pcs, jumps, first_code_index, first_register_name },
            );
        }
        listings
    }
}

fn implicit_return(function: &Function) -> Option<Instruction> {
    let last = function.body.last();
    let leaves = last.is_some_and(|last| {
        last.guard.is_none()
            && matches!(last.op, Op::Return | Op::Exit | Op::Branch { .. } | Op::BranchTable { .. })
    });
    let mut targets = function.body.iter().flat_map(Instruction::labels);
    (!leaves || targets.any(|label| function[label].position == function.body.len())).then(|| {
        let mut ret = Instruction::new(Op::Return, Vec::new(), Vec::new());
        ret.line = last.map_or(function.line, |last| last.line);
        ret
    })
}
