//! Looks back from a region for fewer values that determine its inputs.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::{Dest, Function, Instruction, IntOp, Op, Operand, RegId, Special, Type};

use super::body::Element;
use super::operands::rename_reads;
use super::purity::Purity;
use crate::regions::Regions;

/// The line of the moves whose values may be anything, such as those that hand over a network's results.
pub const APPROXIMATED: u32 = u32::MAX;

/// How many instructions it looks back.
const REACH: usize = 512;

/// Sets of registers that determine `live_in`, each with the instructions that lie between:
/// `live_in` itself, and the nearest and the furthest set with the fewest that differ by thread.
pub fn choices(
    purity: &Purity,
    regions: &Regions,
    (start, inside): (usize, &BTreeSet<usize>),
    prefix: &Prefix,
    live_in: BTreeSet<RegId>,
) -> Vec<(BTreeSet<RegId>, Vec<usize>)> {
    let only_way_to = |&index: &usize| {
        let mut before = regions.predecessors(index);
        before.retain(|it| index != start || !inside.contains(it));
        (before.len() == 1 && index > 0).then(|| before[0]).filter(|it| !inside.contains(it))
    };
    let path = std::iter::successors(only_way_to(&start), only_way_to).take(REACH);
    let path = path.map(|index| (Some(index), &purity.function.body[index]));
    let uniform = uniform(purity);
    let varies = |it: &RegId| !uniform.contains(&prefix.original(purity.function, *it));

    let (mut inputs, mut lead) = (live_in, Vec::new());
    let (mut choices, mut written_later) = (vec![(inputs.clone(), lead.clone())], BTreeSet::new());
    for (index, instruction) in prefix.code.iter().rev().map(|it| (None, it)).chain(path) {
        let mut results: Vec<_> = instruction.writes().collect();
        results.retain(|&it| written_later.insert(it) && inputs.contains(&it) && varies(&it));
        let is_intact = instruction.reads().all(|it| !written_later.contains(&it));
        if !results.is_empty() && is_intact && is_function(purity, instruction) {
            inputs.retain(|it| !results.contains(it));
            inputs.extend(instruction.reads());
            lead.extend(index);
            choices.push((inputs.clone(), lead.clone()));
        }
    }
    let count = |&at: &usize| choices[at].0.iter().filter(|it| varies(it)).count();
    let all = || 0..choices.len();
    let picked = [Some(0), all().min_by_key(count), all().rev().min_by_key(count)];
    BTreeSet::from_iter(picked.into_iter().flatten())
        .into_iter()
        .map(|at| choices[at].clone())
        .collect()
}

/// Whether its results follow from the registers that it reads.
fn is_function(purity: &Purity, instruction: &Instruction) -> bool {
    let is_special = instruction.sources.iter().any(|it| matches!(it, Operand::Special(_)));
    let computes = instruction.is_pure() || purity.reads_table(instruction);
    let has_carry = matches!(instruction.op, Op::Carry { .. });
    computes && !is_special && !has_carry && instruction.guard.is_none()
}

/// Registers that are written once, and with the same value in all threads of a launch.
fn uniform(purity: &Purity) -> BTreeSet<RegId> {
    let function = purity.function;
    let mut writes = vec![0_u32; function.registers.len()];
    function.body.iter().flat_map(Instruction::writes).for_each(|it| writes[it.index()] += 1);
    let mut uniform = BTreeSet::new();
    for instruction in &function.body {
        let is_size = matches!(
            instruction.sources[..],
            [Operand::Special(Special::Ntid(_) | Special::Nctaid(_))]
        );
        if is_size
            || function.is_kernel && purity.reads_parameter(instruction)
            || is_function(purity, instruction)
                && instruction.reads().all(|it| uniform.contains(&it))
        {
            uniform.extend(instruction.writes().filter(|it| writes[it.index()] == 1));
        }
    }
    uniform
}

/// Code to run at the start, for inputs that the program computes or reads only later. It writes
/// new registers alone, which are numbered after the function's own.
#[derive(Clone, Debug, Default)]
pub struct Prefix {
    pub code: Vec<Instruction>,
    /// The register of which each new one is a copy.
    pub originals: Vec<RegId>,
}

impl Prefix {
    /// Appends a copy of an instruction. `copies` leads from registers to their latest copies.
    pub(super) fn copy(
        &mut self,
        function: &Function,
        index: usize,
        copies: &mut BTreeMap<RegId, RegId>,
    ) {
        let mut copy = function.body[index].clone();
        let latest = |it: RegId| *copies.get(&it).unwrap_or(&it);
        rename_reads(&mut copy, latest);
        let mut renamed = Vec::new();
        for dest in &mut copy.dests {
            let Dest::Reg(register) = dest else { continue };
            let new = self.register(function, *register);
            if copy.guard.is_some() {
                let (op, old) = (Op::Mov { ty: function[*register].ty }, latest(*register));
                self.code.push(Instruction::new(op, vec![Dest::Reg(new)], vec![Operand::Reg(old)]));
            }
            renamed.push((std::mem::replace(register, new), new));
        }
        copies.extend(renamed);
        self.code.push(copy);
    }

    /// A new register of the type of `original`.
    pub(super) fn register(&mut self, function: &Function, original: RegId) -> RegId {
        self.originals.push(original);
        RegId((function.registers.len() + self.originals.len() - 1) as u32)
    }

    /// Appends an instruction whose result is like `original`.
    pub(super) fn compute(
        &mut self,
        function: &Function,
        original: RegId,
        op: Op,
        sources: &[Operand],
    ) -> RegId {
        let result = self.register(function, original);
        self.code.push(Instruction::new(op, vec![Dest::Reg(result)], sources.to_vec()));
        result
    }

    /// The address of an element of memory, in a register that no other code writes.
    pub(super) fn address(
        &mut self,
        function: &Function,
        element: &Element,
        copies: &BTreeMap<RegId, RegId>,
    ) -> Operand {
        let Operand::Reg(base) = element.base else { return element.base };
        let ty = if function[base].ty.bits() == 64 { Type::U64 } else { Type::U32 };
        let latest = Operand::Reg(*copies.get(&base).unwrap_or(&base));
        if element.is_certain {
            return if element.is_output {
                Operand::Reg(self.compute(function, base, Op::Mov { ty }, &[latest]))
            } else {
                latest
            };
        }
        // Not every thread may go there. With an offset that counts as approximated, the access gets a safeguard.
        let zero = self.compute(function, base, Op::Mov { ty }, &[Operand::Imm(0)]);
        self.code.last_mut().expect("it was just added").line = APPROXIMATED;
        Operand::Reg(self.compute(
            function,
            base,
            Op::Int { op: IntOp::Add, ty },
            &[latest, Operand::Reg(zero)],
        ))
    }

    pub fn original(&self, function: &Function, register: RegId) -> RegId {
        register
            .index()
            .checked_sub(function.registers.len())
            .map_or(register, |it| self.originals[it])
    }
}
