//! An indirect jump issues as a tree of two-way branches, which every divergence mechanism knows.
//!
//! Its distinct targets are ranked. Each split sends the upper half of the ranks that reach it one
//! way, so a thread passes about log2 of their number.

use super::calls::{CallGraph, function_address};
use crate::exec::kernel::Ranks;
use std::ops::Range;
use warpsim_isa::{FuncId, Function, Guard, Instruction, Op};

/// One of the instructions that an indirect jump issues as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::exec) enum Link {
    /// Takes the threads whose guard fails to the next instruction.
    Pass,
    /// Takes the threads from this rank up.
    Split {
        first_rank: usize,
        to: Target,
    },
    /// Takes all to the instruction of this index.
    Jump(usize),
    Call(FuncId),
    /// Takes all to the next instruction.
    Leave,
    /// A call that no function fits.
    Nowhere,
}

impl Link {
    pub(super) fn guard(self, jump: &Instruction) -> Option<Guard> {
        jump.guard.filter(|_| self == Self::Pass).map(|it| Guard { negated: !it.negated, ..it })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::exec) enum Target {
    Instruction(usize),
    /// Another link of the same jump.
    Link(usize),
}

pub(super) struct Jump {
    pub links: Vec<Link>,
    pub ranks: Ranks,
}

impl Jump {
    /// `None` unless the instruction is an indirect jump.
    pub fn new(function: &Function, instruction: &Instruction, calls: &CallGraph) -> Option<Self> {
        let (leaves, ranks): (Vec<_>, _) = match instruction.op {
            Op::BranchTable { .. } => {
                let table: Vec<_> = instruction.labels().map(|it| function[it].position).collect();
                let mut targets = table.clone();
                targets.sort_unstable();
                targets.dedup();
                let ranks = table.iter().map(|it| targets.partition_point(|other| other < it));
                (targets.iter().copied().map(Link::Jump).collect(), Ranks::ByIndex(ranks.collect()))
            }
            Op::CallIndirect { .. } => {
                let callees = calls.callees(function, instruction);
                let addresses = callees.iter().copied().map(function_address).collect();
                (callees.into_iter().map(Link::Call).collect(), Ranks::ByAddress(addresses))
            }
            _ => return None,
        };
        let mut links = Vec::from_iter(instruction.guard.map(|_| Link::Pass));
        add_tree(&mut links, &leaves, 0..leaves.len());
        links.pop_if(|last| *last == Link::Leave);
        Some(Self { links, ranks })
    }
}

fn add_tree(links: &mut Vec<Link>, leaves: &[Link], ranks: Range<usize>) {
    match leaves[ranks.clone()] {
        [] => links.push(Link::Nowhere),
        [call @ Link::Call(_)] => links.extend([call, Link::Leave]),
        [jump] => links.push(jump),
        _ => {
            let (split, first_rank) = (links.len(), ranks.start.midpoint(ranks.end));
            links.push(Link::Nowhere);
            add_tree(links, leaves, ranks.start..first_rank);
            let mut to = Target::Link(links.len());
            match leaves[first_rank..ranks.end] {
                [Link::Jump(instruction)] => to = Target::Instruction(instruction),
                _ => add_tree(links, leaves, first_rank..ranks.end),
            }
            links[split] = Link::Split { first_rank, to };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_reaches_its_target_in_logarithmic_steps() {
        for count in 1..70_usize {
            let (leaves, mut links) = (Vec::from_iter((0..count).map(Link::Jump)), Vec::new());
            add_tree(&mut links, &leaves, 0..count);
            for rank in 0..count {
                let (mut at, mut steps) = (Target::Link(0), 0);
                while let Target::Link(index) = at {
                    steps += 1;
                    at = match links[index] {
                        Link::Split { first_rank, to } if rank >= first_rank => to,
                        Link::Jump(target) => Target::Instruction(target),
                        _ => Target::Link(index + 1),
                    };
                }
                assert_eq!(at, Target::Instruction(rank));
                assert!(steps <= count.next_power_of_two().ilog2() + 1);
            }
        }
    }
}
