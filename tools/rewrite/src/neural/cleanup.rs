//! Removes what a replacement has left without use.

use warpsim_isa::{BlockId, Cfg, Dest, Function, Liveness, Op, Operand, Parameter};

use super::operands::uses;
use super::purity::plain_load;

pub fn tidy(function: &mut Function) {
    while remove(function, &unused(function)) {}
    let moves = fold_moves(function);
    remove(function, &moves);
}

/// Returns whether there was anything to remove.
fn remove(function: &mut Function, is_gone: &[bool]) -> bool {
    function.replace_instructions(Vec::new(), |index, instruction, body| {
        body.extend((!is_gone[index]).then_some(instruction));
    });
    is_gone.contains(&true)
}

/// Instructions that cannot be reached, jump to the next one, or compute what nobody reads.
fn unused(function: &Function) -> Vec<bool> {
    let cfg = Cfg::new(function);
    let liveness = Liveness::new(function, &cfg);
    let mut is_unused = vec![true; function.body.len()];
    let (mut is_reached, mut pending) = (vec![false; cfg.blocks().len()], vec![BlockId(0)]);
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut is_reached[block.index()], true) {
            continue;
        }
        pending.extend(&cfg[block].successors);
        liveness.walk_back(block, |index, live| {
            let instruction = &function.body[index];
            let only_computes = instruction.is_pure() || plain_load(instruction).is_some();
            is_unused[index] = match instruction.op {
                Op::Branch { target, .. } => function[target].position == index + 1,
                _ => only_computes && !instruction.writes().any(|it| live.contains(it)),
            };
        });
    }
    is_unused
}

/// Where a value is computed only to be moved, has it computed in place. Marks those moves.
fn fold_moves(function: &mut Function) -> Vec<bool> {
    let cfg = Cfg::new(function);
    let mut mentions = vec![0_u32; function.registers.len()];
    for instruction in &function.body {
        let guard = instruction.guard.map(|guard| guard.register);
        let all = instruction.reads().chain(instruction.writes()).chain(guard);
        all.for_each(|register| mentions[register.index()] += 1);
    }
    let mut is_folded = vec![false; function.body.len()];
    for index in 0..function.body.len() {
        let it = &function.body[index];
        let (Op::Mov { .. }, None, &[Dest::Reg(to)], &[Operand::Reg(from)]) =
            (it.op, it.guard, &it.dests[..], &it.sources[..])
        else {
            continue;
        };
        // A move may also turn the bits of one type into another.
        let suits = function[to].ty == function[from].ty || function[to].ty.is_untyped();
        if !suits || mentions[from.index()] != 2 || function.results.contains(&Parameter::Reg(from))
        {
            continue;
        }
        for earlier in (cfg[cfg.block_of(index)].instructions.start..index).rev() {
            let it = &mut function.body[earlier];
            if it.dests == [Dest::Reg(from)] {
                if it.guard.is_none() && it.is_pure() && !is_folded[earlier] {
                    (it.dests[0], is_folded[index]) = (Dest::Reg(to), true);
                }
                break;
            }
            if uses(it).chain(it.writes()).any(|register| register == to) {
                break;
            }
        }
    }
    is_folded
}
