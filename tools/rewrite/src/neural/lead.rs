//! Looks back from a region for fewer values that determine its inputs.

use std::collections::BTreeSet;

use warpsim_isa::{Instruction, Op, Operand, RegId, Special};

use super::cut::Prefix;
use super::purity::Purity;
use crate::regions::Regions;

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
