//! Divides a kernel into stretches, each of which a thread computes in one go.
//!
//! A stretch is silent instructions in a row, and the load or store after them. Most registers live
//! within one. All warps of an SM use the same rows for those, which so stay in the host's cache.

use crate::base::program::Pc;
use warpsim_isa::{BlockId, Cfg, Function, Instruction, Op};

/// See [`OpInfo::silent`](crate::base::program::OpInfo::silent).
pub(super) fn is_silent(instruction: &Instruction) -> bool {
    instruction.is_pure() && instruction.guard.is_none()
}

/// For each instruction, the index of the first of its stretch.
pub(super) fn stretch_starts(function: &Function, cfg: &Cfg) -> Vec<usize> {
    let (body, mut starts) = (&function.body, Vec::from_iter(0..function.body.len()));
    for block in (0..cfg.exit().0).map(BlockId) {
        for index in cfg[block].instructions.clone().skip(1) {
            let is_access = matches!(body[index].op, Op::Load(_) | Op::Store(_));
            if is_silent(&body[index - 1]) && (is_access || is_silent(&body[index])) {
                starts[index] = starts[index - 1];
            }
        }
    }
    starts
}

/// The same for each of so many pcs and one more, given the pc of each instruction. A stretch ends
/// early at one that `is_refused`.
pub(super) fn starts_by_pc(
    starts: &[usize],
    pcs: &[Pc],
    count: usize,
    is_refused: impl Fn(Pc) -> bool,
) -> Vec<Pc> {
    let mut by_pc = Vec::from_iter(0..=count as Pc);
    for (index, (&start, &pc)) in starts.iter().zip(pcs).enumerate() {
        if start != index && !is_refused(pc - 1) {
            by_pc[pc as usize] = by_pc[pc as usize - 1];
        }
    }
    by_pc
}
