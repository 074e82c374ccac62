//! Which of the instructions that some threads keep running decide what those do next.
//!
//! This is a backward slice. It leaves out what a spin loop often does on the side: counting its rounds,
//! and backing off by `nanosleep` or by a loop on the clock.

use crate::base::program::{AccessKind, Flow, OpClass, OpInfo, Pc};
use crate::exec::warp::Kernel;
use std::collections::BTreeSet;
use warpsim_isa::Op;

/// Those of the instructions `seen` that have an effect, or lead to one or to a way out of `seen`.
pub(super) fn slice(kernel: &Kernel, seen: &BTreeSet<Pc>) -> BTreeSet<Pc> {
    let ops = &kernel.program().ops;
    let (mut slice, mut needed) = (BTreeSet::new(), BTreeSet::new());
    loop {
        let size = slice.len();
        for &pc in seen.iter().rev() {
            let op = &ops[pc as usize];
            let mut writes = op.writes.iter().map(|name| name.id);
            if !slice.contains(&pc)
                && (writes
                    .any(|id| needed.contains(&id) || kernel.registers[id as usize].is_result)
                    || has_effect(kernel, pc)
                    || decides(ops, pc, seen, &slice))
            {
                slice.insert(pc);
                needed.extend(op.reads.iter().chain(&op.guard).map(|name| name.id));
            }
        }
        if slice.len() == size {
            return slice;
        }
    }
}

/// Whether it does more than write its own thread's registers, or branch forward.
fn has_effect(kernel: &Kernel, pc: Pc) -> bool {
    let op = &kernel.program().ops[pc as usize];
    match (op.flow, op.class) {
        (Flow::Branch { target, .. }, _) => op.guard.is_none() && target <= pc,
        (_, OpClass::Memory(memory)) => memory.kind != AccessKind::Load,
        (Flow::Next, _) => kernel.instruction(pc).is_none_or(|instruction| {
            !(instruction.is_pure() || instruction.reads_clock() || instruction.op == Op::Sleep)
        }),
        _ => true,
    }
}

/// Whether it is a branch with anything of the `slice`, or anything unseen, before it reconverges.
fn decides(ops: &[OpInfo], pc: Pc, seen: &BTreeSet<Pc>, slice: &BTreeSet<Pc>) -> bool {
    let Flow::Branch { reconvergence, .. } = ops[pc as usize].flow else { return false };
    let Some(end) = reconvergence.filter(|end| seen.contains(end)) else { return true };
    let (mut visited, mut pending) = (BTreeSet::from([end]), vec![pc]);
    while let Some(pc) = pending.pop() {
        if !visited.insert(pc) {
            continue;
        }
        if !seen.contains(&pc) || slice.contains(&pc) {
            return true;
        }
        match ops[pc as usize] {
            OpInfo { flow: Flow::Branch { target, .. }, guard: None, .. } => pending.push(target),
            OpInfo { flow: Flow::Branch { target, .. }, .. } => pending.extend([target, pc + 1]),
            _ => pending.push(pc + 1),
        }
    }
    false
}
