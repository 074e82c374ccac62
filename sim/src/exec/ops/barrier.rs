//! What named barriers compute: their operands, which the timing model is told, and reductions.

use crate::barriers::BarrierSet;
use crate::exec::decode::Builder;
use crate::exec::fault::Cause;
use crate::exec::simd::{Code, Portable};
use crate::exec::warp::{Op, Registers, Row, Slot, Warp};
use crate::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::source::Arrival;
use warpsim_isa::{BarrierOp, Type, limits};

/// Lanes that wait at a reducing barrier. They get their result when it opens.
#[derive(Clone, Copy)]
pub(in crate::exec) struct Ballot {
    barrier: u8,
    pub warp: usize,
    lanes: LaneMask,
    ayes: LaneMask,
    op: BarrierOp,
    dest: Slot,
}

impl Ballot {
    pub fn is_at(&self, barriers: BarrierSet) -> bool {
        barriers >> self.barrier & 1 != 0
    }

    /// Writes the result of its barrier, whose ballots are among `all`.
    pub fn settle(&self, all: &[Self], registers: &mut Registers<'_>) {
        let cast = || all.iter().filter(|ballot| ballot.barrier == self.barrier);
        let ayes = cast().map(|ballot| ballot.ayes.count_ones()).sum();
        let holds = match self.op {
            BarrierOp::And => cast().all(|ballot| ballot.ayes == ballot.lanes),
            BarrierOp::Or => ayes != 0,
            _ => return registers.set_row::<Portable>(self.dest, self.lanes, &Row::splat(ayes)),
        };
        registers.set_predicate(self.dest, self.lanes, if holds { LaneMask::MAX } else { 0 });
    }
}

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
