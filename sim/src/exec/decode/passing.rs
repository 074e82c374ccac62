//! Where the arguments and results of a call are.

use super::builder::Builder;
use super::layout::Place;
use crate::exec::decode::frames;
use crate::exec::registers::PhysicalRegister;
use crate::exec::simd::Code;
use warpsim_isa::{Dest, FuncId, Operand, Parameter, Type};

/// An argument or result of a call, or a value that outlasts one.
#[derive(Clone, Copy)]
pub(in crate::exec) struct Passed {
    pub reg: PhysicalRegister,
    pub words: usize,
    pub is_predicate: bool,
    /// If it is in the callee's frame on the stack rather than at `reg`, where.
    pub stack_offset: Option<u32>,
}

impl Passed {
    /// The form of an address.
    pub const POINTER: Self = Self::rows(PhysicalRegister::TRUE, 2);

    pub const fn rows(reg: PhysicalRegister, words: usize) -> Self {
        Self { reg, words, is_predicate: false, stack_offset: None }
    }
}

impl Builder<'_> {
    /// Whether `callee` can call the current function in its turn.
    pub fn is_recursive_call(&self, callee: FuncId) -> bool {
        let cycle = self.frame(self.function_id()).cycle;
        cycle.is_some() && cycle == self.frame(callee).cycle
    }

    /// All that the current function may need after this instruction, the stack apart.
    pub fn values_kept_across_call(&self) -> Vec<Passed> {
        let (function, frame) = (self.function_id(), self.frame(self.function_id()));
        let live = frame.allocation.live_across(self.position);
        let registers = live.map(|register| self.passed(function, Parameter::Reg(register)));
        let own = [frame.link, frame.base].into_iter().flatten().map(|row| Passed::rows(row, 1));
        let passing =
            Passed::rows(PhysicalRegister::at(frame.passing_rows.start), frame.passing_rows.len());
        registers.chain(own).chain([passing]).collect()
    }

    pub fn parameters_of(&self, callee: FuncId) -> Vec<Passed> {
        self.module()[callee].params.iter().map(|&it| self.passed(callee, it)).collect()
    }

    pub fn results_of(&self, callee: FuncId) -> Vec<Passed> {
        self.module()[callee].results.iter().map(|&it| self.passed(callee, it)).collect()
    }

    fn passed(&self, function: FuncId, parameter: Parameter) -> Passed {
        match parameter {
            Parameter::Reg(register) => {
                let ty = self.module()[function][register].ty;
                let reg = self.frame(function).regs[register.index()];
                let rows = Passed::rows(reg, ty.bytes().div_ceil(4) as usize);
                Passed { is_predicate: ty == Type::Pred, ..rows }
            }
            Parameter::Var(variable) => {
                let place = self.layout.place(variable);
                let offset = place.map_or(0, Place::address) as u32;
                let words = self.module()[variable].bytes.div_ceil(4) as usize;
                let stack_offset = matches!(place, Some(Place::Stack { .. })).then_some(offset);
                Passed {
                    stack_offset,
                    ..Passed::rows(PhysicalRegister::at(offset as usize / 4), words)
                }
            }
        }
    }

    /// The first row of the value that a call passes for `parameter`.
    pub fn argument(&mut self, index: usize, parameter: Passed) -> Option<PhysicalRegister> {
        match (self.operand(index), self.place(index)) {
            (_, Some(Place::Frame { offset, .. })) => {
                Some(PhysicalRegister::at(offset as usize / 4))
            }
            (_, Some(Place::Stack { .. })) => {
                let (address, rows) =
                    (self.source(index, Type::B64), self.temporary_rows(parameter.words));
                for word in 0..parameter.words {
                    let code = Code::scalar(frames::transfer::<false>);
                    self.emit(code, &[rows.plus(word)], &[address]).detail = 4 * word as i32;
                }
                Some(rows)
            }
            (Operand::Reg(_) | Operand::Not(_) | Operand::Imm(_), _) if parameter.words <= 2 => {
                Some(
                    self.source(index, if parameter.is_predicate { Type::Pred } else { Type::B64 }),
                )
            }
            _ => None,
        }
    }

    /// The first row of what receives result `index` of a call, if that has rows.
    pub fn receiver(&self, index: usize) -> Option<PhysicalRegister> {
        let parameter = match *self.instruction.dests.get(index)? {
            Dest::Reg(register) => Parameter::Reg(register),
            Dest::Param(variable) => Parameter::Var(variable),
            _ => return None,
        };
        let receiver = self.passed(self.function_id(), parameter);
        receiver.stack_offset.is_none().then_some(receiver.reg)
    }
}
