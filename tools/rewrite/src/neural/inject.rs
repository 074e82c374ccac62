//! Writes networks into a module, with the safeguards that their results need.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::safety::Safeguard;
use warpsim_isa::{
    Access, Compare, Dest, FuncId, Function, Instruction, LabelId, Module, Op, Operand, RegId,
    Space, Type,
};
use warpsim_train::Model;

use super::lead::APPROXIMATED;
use super::neuralizer::Neuralizer;
use super::numbers::Value;
use super::operands::rename_reads;
use super::ptx::Form;
use super::{Cut, Obstacle, cleanup, ptx};
use crate::emit::Emitter;

/// A cut and the model of its inputs and outputs.
#[derive(Clone, Copy)]
pub struct Replacement<'a> {
    pub cut: &'a Cut,
    pub model: &'a Model,
    /// Whether a thread whose inputs are unlike the samples runs the exact code.
    pub falls_back: bool,
    /// Whether its largest layer is a loop, with its weights in constant memory.
    pub is_looped: bool,
}

impl Neuralizer<'_> {
    /// The module with these replacements, whose cuts must not overlap, and its safeguards.
    pub fn inject(
        &self,
        replacements: &[Replacement],
    ) -> Result<(Module, Vec<Safeguard>), Obstacle> {
        let mut module = self.module.clone();
        let functions: BTreeSet<_> = replacements.iter().map(|it| it.cut.function).collect();
        let forms: Vec<_> =
            replacements.iter().map(|it| Form::new(it.model, it.is_looped, &mut module)).collect();
        for &id in &functions {
            let mut splice = Splice::new(&mut module.functions[id.index()]);
            for network in replacements.iter().zip(&forms).filter(|it| it.0.cut.function == id) {
                splice.replace(network.0.cut, Some(network));
            }
            splice.apply();
        }
        let (mut module, safeguards) = self.safeguard(module)?;
        functions.into_iter().for_each(|id| cleanup::tidy(&mut module.functions[id.index()]));
        Ok((module, safeguards))
    }

    pub(super) fn check_safety(&self, cut: &Cut) -> Result<(), Obstacle> {
        let mut module = self.module.clone();
        let mut splice = Splice::new(&mut module.functions[cut.function.index()]);
        splice.replace(cut, None);
        splice.apply();
        self.safeguard(module).map(drop)
    }

    /// The safety analysis knows what follows if a load gets any value, so it is shown a load in
    /// place of each result.
    fn safeguard(&self, module: Module) -> Result<(Module, Vec<Safeguard>), Obstacle> {
        let (mut shown, mut loads) = (module.clone(), Vec::new());
        for (id, function) in (0..).map(FuncId).zip(&mut shown.functions) {
            for (index, instruction) in function.body.iter_mut().enumerate() {
                if let (APPROXIMATED, Op::Mov { ty }) = (instruction.line, instruction.op) {
                    instruction.op = Op::Load(Access::new(Some(Space::Global), ty));
                    instruction.sources = vec![Operand::Imm(0)];
                    loads.push((id, index));
                }
            }
        }
        let herder = self.surroundings.herder(&shown, &self.launches, self.loop_cap);
        herder.tolerate(module, &loads).map_err(Obstacle::Unsafe)
    }
}

/// Collects new code for a function. Unlike a `Patch`, it can put code before a loop's header that
/// the loop's own jumps pass by.
pub struct Splice<'a> {
    function: &'a mut Function,
    /// The registers that it had.
    registers: usize,
    prologue: Vec<Instruction>,
    /// By instruction, with the label that is to follow the code.
    code: BTreeMap<usize, (Vec<Instruction>, Option<LabelId>)>,
    /// The instructions that must jump where they ran on, with the label.
    jumps: BTreeMap<usize, LabelId>,
    /// By instruction, a label within its code and the place that it marks there.
    loops: BTreeMap<usize, (LabelId, usize)>,
}

impl<'a> Splice<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        let (code, jumps, loops) = Default::default();
        Self {
            registers: function.registers.len(),
            function,
            prologue: Vec::new(),
            code,
            jumps,
            loops,
        }
    }

    pub fn prologue(&mut self) -> Emitter<'_> {
        Emitter { function: self.function, code: &mut self.prologue, needs_members: false }
    }

    /// Appends to the code between an instruction and its labels.
    pub fn before(&mut self, index: usize) -> Emitter<'_> {
        let code = &mut self.code.entry(index).or_default().0;
        Emitter { function: self.function, code, needs_members: false }
    }

    /// Starts the code that a thread runs as it comes to `cut`, and gives the cut with the registers
    /// that it has there.
    pub fn enter(&mut self, cut: &Cut) -> (Emitter<'_>, Cut) {
        let exact = self.function.add_label("$L__exact", cut.start);
        self.code.entry(cut.start).or_default().1 = Some(exact);
        for &index in &cut.inside {
            let instruction = &mut self.function.body[index];
            let is_jump = instruction.labels().next().is_some() && instruction.guard.is_none();
            let in_table = instruction.sources.iter_mut().filter_map(|source| match source {
                Operand::Label(label) => Some(label),
                _ => None,
            });
            let direct = if let Op::Branch { target, .. } = &mut instruction.op {
                Some(target)
            } else {
                None
            };
            for target in in_table.chain(direct) {
                if self.function.labels[target.index()].position == cut.start {
                    *target = exact;
                }
            }
            if index + 1 == cut.start && !is_jump {
                self.jumps.insert(index, exact);
            }
        }

        let own = self.registers;
        let mut code = self.before(cut.start);
        let copies =
            cut.prefix.originals.iter().map(|&it| code.register("early", code.function[it].ty));
        let copies: Vec<_> = copies.collect();
        let placed = |it: RegId| it.index().checked_sub(own).map_or(it, |copy| copies[copy]);
        for mut instruction in cut.prefix.code.iter().cloned() {
            rename_reads(&mut instruction, placed);
            for dest in &mut instruction.dests {
                if let Dest::Reg(register) = dest {
                    *register = placed(*register);
                }
            }
            code.code.push(instruction);
        }
        let mut cut = cut.clone();
        cut.inputs
            .iter_mut()
            .chain(&mut cut.outputs)
            .for_each(|it| it.register = placed(it.register));
        cut.stores.iter_mut().for_each(|it| rename_reads(it, placed));
        (code, cut)
    }

    /// Without a replacement, all results are 0.
    fn replace(&mut self, cut: &Cut, replacement: Option<(&Replacement, &Form)>) {
        let end = self.function.add_label("$L__approximated", cut.end);
        // `enter` adds the next label.
        let exact = LabelId(self.function.labels.len() as u32);
        let (mut code, cut) = self.enter(cut);
        let (results, top) = match replacement {
            Some((it, form)) => ptx::write(
                &mut code,
                (it.model, form),
                &cut.inputs,
                &cut.outputs,
                it.falls_back.then_some(exact),
            ),
            None => (vec![Operand::Imm(0); cut.outputs.len()], None),
        };
        // The code that is kept may load what is stored, and may use the registers of other outputs.
        let mut results = cut.outputs.iter().zip(results);
        results
            .by_ref()
            .take(cut.stores.len())
            .for_each(|(output, result)| hand_over(&mut code, output, result));
        code.code.extend(cut.stores.iter().cloned());
        code.code.extend(cut.kept.iter().map(|&index| code.function.body[index].clone()));
        results.for_each(|(output, result)| hand_over(&mut code, output, result));
        code.perform(Op::Branch { target: end, uniform: false }, &[]);
        self.loops.extend(top.map(|top| (cut.start, top)));
    }

    pub fn apply(mut self) {
        let mut labels = Vec::new();
        self.function.replace_instructions(self.prologue, |index, instruction, body| {
            let (code, label) = self.code.remove(&index).unwrap_or_default();
            labels
                .extend(self.loops.get(&index).map(|&(label, place)| (label, body.len() + place)));
            body.extend(code);
            labels.extend(label.map(|label| (label, body.len())));
            body.push(instruction);
            let jump =
                |&target| Instruction::new(Op::Branch { target, uniform: false }, vec![], vec![]);
            body.extend(self.jumps.get(&index).map(jump));
        });
        for (label, position) in labels {
            self.function.labels[label.index()].position = position;
        }
    }
}

fn hand_over(code: &mut Emitter, output: &Value, result: Operand) {
    let is_predicate = output.ty == Type::Pred;
    let (register, ty) = match is_predicate {
        true => (code.register("bit", Type::S32), Type::S32),
        false => (output.register, output.ty),
    };
    code.assign(register, Op::Mov { ty }, &[result]);
    code.code.last_mut().expect("it was just added").line = APPROXIMATED;
    if is_predicate {
        let test = Op::Setp { compare: Compare::Ne, ty, ftz: false, combine: None };
        code.assign(output.register, test, &[Operand::Reg(register), Operand::Imm(0)]);
    }
}
