//! Lets the paths of a warp meet at copies of one `.sync` instruction or barrier.
//!
//! A path that lacks some of its members leaves its operands in temporaries, which are the same
//! rows for every copy, and gives way. It issues the instruction again once the other paths have
//! had their turns. The last to come computes for all. If a whole round brings nobody, the missing
//! lanes have exited or wait to reconverge, and the rest go on without them.

use super::moves::copy_code;
use crate::exec::decode::{Builder, Kind};
use crate::exec::simd::Code;
use crate::exec::warp::{Op, Slot, Warp};
use crate::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::source::Arrival;
use warpsim_isa::{Op as Form, Type, VoteMode};

/// A path that has given way.
#[derive(Clone, Copy)]
pub(in crate::exec) struct Waiter {
    warp: usize,
    lanes: LaneMask,
    members: LaneMask,
    kind: Kind,
    arrival: Arrival,
    /// How often it has looked for its members since anything happened in its warp.
    tries: u8,
    /// Another path has computed its results.
    is_served: bool,
}

/// The steps that [`meet`] chooses from, in the order in which they are set aside.
#[derive(Clone, Copy)]
enum Step {
    /// The whole instruction, for a path that has all its members.
    Alone,
    Enter,
    Together,
    Leave,
}

pub(in crate::exec) fn lower(builder: &mut Builder<'_>, form: Form, kind: Kind) -> Option<()> {
    use Type::{B32, Pred};
    let (results, operands): (&[Type], &[Type]) = match form {
        Form::Vote { mode: VoteMode::Ballot } => (&[B32], &[Pred, B32]),
        Form::Vote { .. } => (&[Pred], &[Pred, B32]),
        Form::Shuffle { .. } => (&[B32, Pred], &[B32; 4]),
        Form::Match { ty: Type::B64, .. } => (&[B32, Pred], &[Type::B64, B32]),
        Form::Match { .. } => (&[B32, Pred], &[B32, B32]),
        Form::Redux { .. } => (&[B32], &[B32, B32]),
        _ => (&[], &[]),
    };
    let mut stage = |types: &[Type], predicate: Slot| -> Vec<_> {
        types.iter().map(|&ty| if ty == Pred { predicate } else { builder.temporary(ty) }).collect()
    };
    let [result, operand] = Slot::SCRATCH_PREDICATES;
    let (dests, sources) = (stage(results, result), stage(operands, operand));

    match form {
        Form::Barrier { id, .. } => super::barrier::of_block(builder, id),
        _ => super::lower(builder, form)?,
    }
    let (alone, nothing) = (builder.take_steps(), builder.sequence(&[]));
    let mut copies = |types: &[Type], to: &[Slot], from: &[Slot]| {
        for ((&ty, &to), &from) in types.iter().zip(to).zip(from) {
            builder.emit(copy_code(ty), &[to], &[from]);
        }
        builder.take_steps()
    };
    let steps = if results.is_empty() {
        [alone, alone, nothing, nothing]
    } else {
        let mut together = alone;
        together.dests[..dests.len()].copy_from_slice(&dests);
        together.sources[..sources.len()].copy_from_slice(&sources);
        let enter = copies(operands, &sources, &alone.sources);
        [alone, enter, together, copies(results, &alone.dests, &dests)]
    };
    let members = match form {
        Form::Barrier { .. } | Form::NamedBarrier { .. } => builder.constant(u32::MAX.into(), B32),
        _ => builder.source(builder.source_count() - 1, B32),
    };
    let first = builder.set_aside(&steps);
    let step = builder.emit(Code::scalar(meet), &[], &[members]);
    (step.detail, step.size) = (first, kind);
    Some(())
}

fn meet(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
    let run = |warp: &mut Warp<'_>, step: Step, lanes| {
        warp.run_steps(op.detail as usize + step as usize, 1, lanes);
    };
    let (index, kind) = (warp.index, op.size);
    warp.spaces.access.arrival = Arrival::NONE;
    let waiters = &mut warp.spaces.block.waiters;
    let known = waiters.iter().position(|it| it.warp == index && it.lanes & lanes != 0);
    let mut own = match known {
        Some(position) => waiters.swap_remove(position),
        None => {
            let members = members(warp, op.sources[0], lanes);
            if members & !lanes == 0 {
                return run(warp, Step::Alone, lanes);
            }
            run(warp, Step::Enter, lanes);
            if warp.fault.is_some() {
                return;
            }
            let arrival = std::mem::replace(&mut warp.spaces.access.arrival, Arrival::NONE);
            note_progress(warp);
            Waiter { warp: index, lanes, members, kind, arrival, tries: 0, is_served: false }
        }
    };
    if own.is_served {
        return run(warp, Step::Leave, lanes);
    }

    let waiters = &mut warp.spaces.block.waiters;
    let is_waiting = |it: &Waiter| it.warp == index && !it.is_served;
    let is_partner = |it: &Waiter| is_waiting(it) && (it.kind, it.members) == (kind, own.members);
    let present = waiters.iter().filter(|it| is_partner(it)).fold(lanes, |all, it| all | it.lanes);
    let missing = own.members & !present;
    // Members that wait at another instruction may be about to give up there, and come.
    let are_held_up = waiters.iter().any(|it| is_waiting(it) && it.lanes & missing != 0);
    if missing != 0 && own.tries < if are_held_up { 3 } else { 1 } {
        own.tries += 1;
        waiters.push(own);
        warp.takers = 0;
        return;
    }
    waiters.iter_mut().filter(|it| is_partner(it)).for_each(|it| it.is_served = true);
    note_progress(warp);
    run(warp, Step::Together, present);
    run(warp, Step::Leave, lanes);
    warp.spaces.access.arrival = own.arrival;
}

/// The lanes that any of `lanes` name, as far as the block has them.
fn members(warp: &Warp<'_>, masks: Slot, lanes: LaneMask) -> LaneMask {
    let threads = warp.invocation.block.iter().product::<u32>() - (warp.index * WARP_SIZE) as u32;
    let masks = warp.registers.row(masks);
    set_bits(lanes).fold(0, |all, lane| all | masks[lane]) & !LaneMask::MAX.unbounded_shl(threads)
}

fn note_progress(warp: &mut Warp<'_>) {
    let waiters = warp.spaces.block.waiters.iter_mut();
    waiters.filter(|it| it.warp == warp.index).for_each(|it| it.tries = 0);
}
