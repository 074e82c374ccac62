//! The message for a launch that cannot end, or may not go on: what each warp is waiting for.

use crate::barriers::Barriers;
use crate::error::{Error, FaultKind};
use crate::job::Job;
use crate::lanes::{LaneMask, set_bits};
use crate::program::Pc;
use std::fmt::Write;

/// Blocks that a message describes; the rest are counted.
const BLOCKS_SHOWN: usize = 2;

/// Some lanes of a warp, and what they are doing.
struct LaneState {
    warp: usize,
    lanes: LaneMask,
    pc: Pc,
    /// Continues a sentence whose subject is the warp.
    doing: String,
}

/// A block that has not ended.
pub(crate) struct StuckBlock {
    index: u64,
    lanes: Vec<LaneState>,
}

impl StuckBlock {
    pub fn new(index: u64) -> Self {
        Self { index, lanes: Vec::new() }
    }

    /// Adds lanes that can issue at `pc`, unless their warp is at a barrier.
    pub fn add_running(
        &mut self,
        warp: usize,
        lanes: LaneMask,
        pc: Pc,
        doing: &str,
        barriers: &Barriers,
    ) {
        let (pc, doing) = barriers.describe_wait(warp).unwrap_or_else(|| (pc, doing.to_owned()));
        self.lanes.push(LaneState { warp, lanes, pc, doing });
    }

    /// Adds the other lanes of a warp, each at the first of `positions` that has it.
    pub fn add_waiting(&mut self, warp: usize, positions: &[(Pc, LaneMask)]) {
        for &(pc, lanes) in positions {
            let known = self.lanes.iter().filter(|state| state.warp == warp);
            let lanes = known.fold(lanes, |lanes, state| lanes & !state.lanes);
            if lanes != 0 {
                self.lanes.push(LaneState {
                    warp,
                    lanes,
                    pc,
                    doing: "waits for other lanes".to_owned(),
                });
            }
        }
    }
}

/// The set bits of `mask`, as in `0-3, 7`.
pub(crate) fn ranges(mask: u64) -> String {
    let (firsts, lasts) = (set_bits(mask & !(mask << 1)), set_bits(mask & !(mask >> 1)));
    let range =
        |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
    firsts.zip(lasts).map(range).collect::<Vec<_>>().join(", ")
}

pub(crate) fn deadlock(job: &Job<'_>, blocks: Vec<StuckBlock>) -> Error {
    report(job, FaultKind::Deadlock, "is deadlocked: no warp can go on", blocks)
}

pub(crate) fn cycle_limit(job: &Job<'_>, blocks: Vec<StuckBlock>) -> Error {
    let limit = job.options.max_cycles.unwrap_or(u64::MAX);
    report(job, FaultKind::CycleLimit, &format!("passed the limit of {limit} cycles"), blocks)
}

pub(crate) fn interrupted(job: &Job<'_>, blocks: Vec<StuckBlock>) -> Error {
    report(job, FaultKind::Interrupted, "was interrupted", blocks)
}

fn report(job: &Job<'_>, kind: FaultKind, what: &str, mut blocks: Vec<StuckBlock>) -> Error {
    let line_of = |pc: Pc| job.program.ops[pc as usize].line;
    blocks.sort_by_key(|block| (block.lanes.is_empty(), block.index));
    let first_pc = blocks.first().and_then(|block| block.lanes.first()).map_or(0, |state| state.pc);
    let mut message = format!("kernel `{}` {what}", job.program.name);
    for block in blocks.iter_mut().take(BLOCKS_SHOWN) {
        let [width, height, _] = job.launch.grid.map(u64::from);
        let (x, y, z) =
            (block.index % width, block.index / width % height, block.index / width / height);
        let _ = write!(message, "\nblock ({x}, {y}, {z}):");
        if block.lanes.is_empty() {
            message.push_str(" has exited, and waits for its last instructions");
        }
        block.lanes.sort_by_key(|state| state.warp);
        for LaneState { warp, lanes, pc, doing } in &block.lanes {
            let (lanes, line) = (ranges((*lanes).into()), line_of(*pc));
            let text = job.module.line_text(line).split_whitespace().collect::<Vec<_>>().join(" ");
            let _ = write!(
                message,
                "\n  warp {warp} (lanes {lanes}) {doing}, at PTX line {line}: {text}"
            );
            if let Some(source) = job.module.describe_source(line) {
                let _ = write!(message, " (from {source})");
            }
        }
    }
    if blocks.len() > BLOCKS_SHOWN {
        let _ = write!(message, "\nand {} more resident blocks", blocks.len() - BLOCKS_SHOWN);
    }
    Error::fault(kind, &job.program.name, line_of(first_pc), message)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_join_neighbours() {
        assert_eq!(super::ranges(0b1000_1111 | 3 << 62), "0-3, 7, 62-63");
    }
}
