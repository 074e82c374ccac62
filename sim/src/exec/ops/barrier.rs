//! What named barriers compute: their operands, which the timing model is told, and reductions.

use crate::base::barriers::Arrival;
use crate::base::barriers::BarrierSet;
use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::exec::block::Ballot;
use crate::exec::decode::Builder;
use crate::exec::lane_fault::Cause;
use crate::exec::simd::Code;
use crate::exec::warp::{Op, Warp};
use warpsim_isa::{BarrierOp, Type, limits};

pub(super) fn lower(builder: &mut Builder<'_>, op: BarrierOp) -> Option<()> {
    let code = match op {
        BarrierOp::Sync => Code::scalar(|w, op, lanes| arrive(w, op, lanes, BarrierOp::Sync)),
        BarrierOp::Arrive => Code::scalar(|w, op, lanes| arrive(w, op, lanes, BarrierOp::Arrive)),
        BarrierOp::Popc => Code::scalar(|w, op, lanes| arrive(w, op, lanes, BarrierOp::Popc)),
        BarrierOp::And => Code::scalar(|w, op, lanes| arrive(w, op, lanes, BarrierOp::And)),
        BarrierOp::Or => Code::scalar(|w, op, lanes| arrive(w, op, lanes, BarrierOp::Or)),
        _ => return None,
    };
    let (count, reduces) = (builder.source_count(), builder.dest_count() == 1);
    let threads = match count - usize::from(reduces) {
        1 => builder.constant(0, Type::U32),
        _ => builder.source(1, Type::U32),
    };
    let barrier = builder.source(0, Type::U32);
    if reduces {
        let (dest, vote) = (builder.dest(0), builder.source(count - 1, Type::Pred));
        builder.emit(code, &[dest], &[barrier, threads, vote]);
    } else {
        builder.emit(code, &[], &[barrier, threads]);
    }
    Some(())
}

/// The arrival of an [`Op::Barrier`](warpsim_isa::Op).
pub(super) fn of_block(builder: &mut Builder<'_>, barrier: u8) {
    let code = Code::scalar(|warp, op, _| warp.spaces.access.arrival = Arrival::of_block(op.size));
    builder.emit(code, &[], &[]).size = barrier;
}

fn arrive(warp: &mut Warp<'_>, step: &Op, lanes: LaneMask, op: BarrierOp) {
    let Some(first) = set_bits(lanes).next() else { return };
    let operands = |lane| [0, 1].map(|index| warp.registers.row(step.sources[index])[lane]);
    let [barrier, threads] = operands(first);
    let objection = if set_bits(lanes).any(|lane| operands(lane) != [barrier, threads]) {
        Some("the lanes of a warp name different barriers or thread counts")
    } else if barrier >= BarrierSet::BITS {
        Some("a barrier number must be at most 15")
    } else if !(threads as usize).is_multiple_of(WARP_SIZE) || threads > limits::BARRIER_THREADS {
        Some("a barrier's thread count must be a multiple of 32, and at most 1024")
    } else {
        (threads == 0 && op == BarrierOp::Arrive)
            .then_some("`.arrive` needs a thread count above 0")
    };
    if let Some(objection) = objection {
        return warp.fail(Cause::BadOperand(objection), lanes);
    }
    let (barrier, warps) = (barrier as u8, (threads as usize / WARP_SIZE) as u8);
    warp.spaces.access.arrival = Arrival { barrier, warps, waits: op != BarrierOp::Arrive };
    if !matches!(op, BarrierOp::Sync | BarrierOp::Arrive) {
        let (ayes, dest) = (lanes & warp.registers.predicate(step.sources[2]), step.dests[0]);
        warp.spaces.block.ballots.push(Ballot { barrier, warp: warp.index, lanes, ayes, op, dest });
    }
}
