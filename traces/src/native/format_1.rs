//! Opens the traces of format 1, which has no event for most warp-wide instructions.
//!
//! Its paths waited for each other only at the unguarded instructions of which a kernel for sm_70 could
//! issue two copies apart, and never yielded. A replay has to follow the recording in that.

use std::collections::HashMap;

use warpsim_isa::{BlockId, Cfg, Instruction, Module, Op, PostDominators};
use warpsim_sim::divergence::Flow;
use warpsim_sim::trace::{OpInfo, Program};

/// `program` with the flows that it had in format 1.
pub fn program(module: &Module, program: &Program) -> Program {
    let collectives = collectives(module, program);
    let mut copies = HashMap::<_, u32>::new();
    for &(instruction, weight) in collectives.values() {
        *copies.entry(form(instruction)).or_default() += weight;
    }
    let flow = |op: &OpInfo| match (op.flow, collectives.get(&op.code_index)) {
        (Flow::Rendezvous, Some(&(instruction, weight))) => match instruction.op {
            _ if weight > 0 && copies[&form(instruction)] > 1 => Flow::Rendezvous,
            Op::Barrier { id, .. } => Flow::Barrier(id),
            Op::NamedBarrier { .. } => Flow::NamedBarrier,
            _ => Flow::Next,
        },
        (Flow::Poll(_), _) => Flow::Next,
        (flow, _) => flow,
    };
    let ops = program.ops.iter().map(|op| OpInfo { flow: flow(op), ..op.clone() }).collect();
    Program { name: program.name.clone(), ops, ..*program }
}

/// By their number in the module: the collectives of `program`, each with the copies that it counts as.
fn collectives<'a>(module: &'a Module, program: &Program) -> HashMap<u32, (&'a Instruction, u32)> {
    let is_collective = |op: &&OpInfo| op.collective.is_some();
    let mut numbers =
        Vec::from_iter(program.ops.iter().filter(is_collective).map(|op| op.code_index));
    numbers.sort_unstable();
    let (mut found, mut first) = (HashMap::new(), 0);
    for function in &module.functions {
        let end = first + function.body.len() as u32;
        let own = &numbers[numbers.partition_point(|&it| it < first)..];
        let own = &own[..own.partition_point(|&it| it < end)];
        if !own.is_empty() {
            let cfg = Cfg::new(function);
            let post_dominators = PostDominators::new(&cfg);
            let mut is_common = vec![false; cfg.blocks().len()];
            std::iter::successors(Some(BlockId(0)), |&block| post_dominators.immediate(block))
                .for_each(|block| is_common[block.index()] = true);
            for &number in own {
                let index = (number - first) as usize;
                let instruction = &function.body[index];
                let weight = match form(instruction).filter(|_| module.has_independent_threads()) {
                    None => 0,
                    // Two paths may call one function.
                    Some(_) if !function.is_kernel => 2,
                    Some(_) => u32::from(!is_common[cfg.block_of(index).index()]),
                };
                found.insert(number, (instruction, weight));
            }
        }
        first = end;
    }
    found
}

/// What an instruction had in common with those that it could meet, if it could meet any.
fn form(instruction: &Instruction) -> Option<Op> {
    match instruction.op {
        _ if instruction.guard.is_some() => None,
        Op::Barrier { aligned: false, .. } | Op::NamedBarrier { aligned: false, .. } => {
            Some(Op::Barrier { id: 0, aligned: false })
        }
        op => op.member_mask(instruction.sources.len()).map(|_| op),
    }
}
