//! The instructions at which threads meet. Those that have ended are not waited for.

use warpsim_isa::{Instruction, Op, ShuffleMode, Space, Type, VoteMode};

use super::thread::{Thread, updated};

/// Releases the block if all of it waits at one barrier.
pub(super) fn barrier(block: &mut [Thread]) -> bool {
    let mut ids = block.iter().filter_map(|thread| match thread.waits_at?.op {
        Op::Barrier { id, .. } => Some(Some(id)),
        _ => Some(None),
    });
    let first = ids.next().flatten();
    let has_met = first.is_some() && ids.all(|id| id == first);
    if has_met {
        block.iter_mut().for_each(|thread| thread.waits_at = None);
    }
    has_met
}

/// Executes one vote or shuffle that all its members have reached, if there is one. Without a mask,
/// the members are the whole warp.
pub(super) fn warp(warp: &mut [Thread]) -> bool {
    let group = warp.iter().find_map(|thread| {
        let instruction = thread.waits_at?;
        let mask = match instruction.op {
            Op::Barrier { .. } => return None,
            Op::WarpBarrier => instruction.sources.first(),
            Op::Vote { .. } | Op::Match { .. } | Op::Redux { .. } => instruction.sources.get(1),
            _ => instruction.sources.get(3),
        };
        let mask = mask.map_or(u64::MAX, |&mask| thread.read(mask));
        let is_member = |&lane: &usize| mask >> lane & 1 == 1 && !warp[lane].has_ended();
        let members: Vec<_> = (0..warp.len()).filter(is_member).collect();
        let is_here =
            |&lane: &usize| warp[lane].waits_at.is_some_and(|at| std::ptr::eq(at, instruction));
        (!members.is_empty() && members.iter().all(is_here)).then_some((instruction, members))
    });
    let Some((instruction, members)) = group else { return false };

    let results = members.iter().map(|&lane| results(instruction, warp, &members, lane));
    for (&lane, results) in members.iter().zip(results.collect::<Vec<_>>()) {
        for (&dest, value) in instruction.dests.iter().zip(results) {
            warp[lane].write(dest, value, Type::B32);
        }
        warp[lane].waits_at = None;
    }
    true
}

fn results(instruction: &Instruction, warp: &[Thread], members: &[usize], lane: usize) -> [u64; 2] {
    let source = |lane: usize, index: usize| warp[lane].read(instruction.sources[index]);
    let all: u64 = members.iter().map(|lane| 1 << lane).sum();
    match instruction.op {
        Op::Vote { mode } => {
            let ballot: u64 = members.iter().map(|&lane| source(lane, 0) << lane).sum();
            let answer = match mode {
                VoteMode::All => (ballot == all).into(),
                VoteMode::Any => (ballot != 0).into(),
                VoteMode::Uniform => (ballot == 0 || ballot == all).into(),
                _ => ballot,
            };
            [answer, 0]
        }
        Op::Shuffle { mode } => {
            let (b, c) = (source(lane, 1) as i32 & 31, source(lane, 2) as i32);
            let (own, segment) = (lane as i32, c >> 8 & 31);
            let bound = own & segment | c & 31 & !segment;
            let other = match mode {
                ShuffleMode::Up => own - b,
                ShuffleMode::Down => own + b,
                ShuffleMode::Butterfly => own ^ b,
                _ => own & segment | b & !segment,
            };
            let is_in_range = if mode == ShuffleMode::Up { other >= bound } else { other <= bound };
            let from = if is_in_range { other as usize } else { lane };
            // What comes from a lane that takes no part is undefined, and must go unused.
            let value = if members.contains(&from) { source(from, 0) } else { 0xdead_beef };
            [value, is_in_range.into()]
        }
        Op::Match { all: needs_all, .. } => {
            let equal = members.iter().filter(|&&other| source(other, 0) == source(lane, 0));
            let equal: u64 = equal.map(|lane| 1 << lane).sum();
            [if needs_all && equal != all { 0 } else { equal }, (equal == all).into()]
        }
        Op::Redux { op, ty } => {
            let values = members.iter().map(|&lane| source(lane, 0));
            let result = values.reduce(|a, b| updated(op, ty, Space::Shared, a, &[b]));
            [result.expect("a member"), 0]
        }
        _ => [all, 0],
    }
}
