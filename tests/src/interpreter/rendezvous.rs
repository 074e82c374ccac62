//! The instructions at which threads meet. Those that have ended are not waited for.

use warpsim_isa::{BarrierOp, Instruction, Op, ShuffleMode, Space, Type, VoteMode};

use super::thread::{Thread, updated};

/// Releases the block if all of it waits at one barrier.
pub(super) fn barrier(block: &mut [Thread]) -> bool {
    let live = || block.iter().filter(|thread| !thread.has_ended());
    let mut ids = live().map(|thread| match thread.waits_at? {
        Instruction { op: Op::Barrier { id, .. }, .. } => Some(u64::from(*id)),
        Instruction { op: Op::NamedBarrier { op: BarrierOp::Popc, .. }, sources, .. } => {
            Some(thread.read(sources[0]))
        }
        _ => None,
    });
    let first = ids.next().flatten();
    if first.is_none() || ids.any(|id| id != first) {
        return false;
    }
    let predicate = |thread: &Thread| Some(thread.read(*thread.waits_at?.sources.get(1)?));
    let count = live().filter_map(predicate).sum();
    for thread in block {
        if let Some(&dest) = thread.waits_at.take().and_then(|it| it.dests.first()) {
            thread.write(dest, count, Type::B32);
        }
    }
    true
}

/// The warp-wide instruction that a thread waits at, and its mask. Without one, that is the whole warp.
fn meeting<'a>(thread: &Thread<'a>) -> Option<(&'a Instruction, u64)> {
    let instruction = thread.waits_at?;
    let mask = match instruction.op {
        Op::Barrier { .. } | Op::NamedBarrier { .. } => return None,
        Op::WarpBarrier => instruction.sources.first(),
        Op::Vote { .. } | Op::Match { .. } | Op::Redux { .. } => instruction.sources.get(1),
        _ => instruction.sources.get(3),
    };
    Some((instruction, mask.map_or(u32::MAX, |&mask| thread.read(mask) as u32).into()))
}

/// Executes one vote or shuffle that all its members have reached, if there is one. Threads that are
/// `independent` may be at different copies of it.
pub(super) fn warp(warp: &mut [Thread], independent: bool) -> bool {
    let members = warp.iter().find_map(|thread| {
        let (own, mask) = meeting(thread)?;
        let is_member = |&lane: &usize| mask >> lane & 1 == 1 && !warp[lane].has_ended();
        let members: Vec<_> = (0..warp.len()).filter(is_member).collect();
        let meets = |(other, other_mask): (&Instruction, u64)| {
            other_mask == mask
                && if independent { other.op == own.op } else { std::ptr::eq(other, own) }
        };
        let is_here = |&lane: &usize| meeting(&warp[lane]).is_some_and(meets);
        (!members.is_empty() && members.iter().all(is_here)).then_some(members)
    });
    let Some(members) = members else { return false };

    let results = members.iter().map(|&lane| results(warp, &members, lane));
    for (&lane, results) in members.iter().zip(results.collect::<Vec<_>>()) {
        let instruction = warp[lane].waits_at.take().expect("it waits");
        for (&dest, value) in instruction.dests.iter().zip(results) {
            warp[lane].write(dest, value, Type::B32);
        }
    }
    true
}

fn results(warp: &[Thread], members: &[usize], lane: usize) -> [u64; 2] {
    let at = |lane: usize| warp[lane].waits_at.expect("it waits");
    let source = |lane: usize, index: usize| warp[lane].read(at(lane).sources[index]);
    let all: u64 = members.iter().map(|lane| 1 << lane).sum();
    match at(lane).op {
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
