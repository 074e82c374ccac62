//! What a rewrite costs in registers.

use std::collections::BTreeSet;

use warpsim_isa::{BlockId, Cfg, FuncId, Function, Liveness, Module, Op, RegisterSet};

/// How many more 32-bit registers a thread of `kernel` needs in `after` than in `before`, going by
/// the most that are live at once in each function. The two must number their functions alike.
pub fn added_registers(before: &Module, after: &Module, kernel: FuncId) -> u32 {
    let added = |id| most_live(&after[id]).saturating_sub(most_live(&before[id]));
    reachable(after, kernel).into_iter().map(added).sum()
}

/// A function and all that it may call.
pub fn reachable(module: &Module, function: FuncId) -> BTreeSet<FuncId> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![function]);
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(module[id].body.iter().filter_map(|instruction| match instruction.op {
                Op::Call { callee, .. } => Some(callee),
                _ => None,
            }));
        }
    }
    seen
}

pub fn most_live(function: &Function) -> u32 {
    let cfg = Cfg::new(function);
    let liveness = Liveness::new(function, &cfg);
    let words = |bits: u32| if bits == 1 { 0 } else { bits.div_ceil(32) };
    let size =
        |live: &RegisterSet| live.iter().map(|id| words(function[id].ty.bits())).sum::<u32>();
    let mut most = 0;
    for block in (0..cfg.exit().0).map(BlockId) {
        liveness.walk_back(block, |_, live| most = most.max(size(live)));
    }
    most
}
