//! Counting while a launch runs.

use super::timeline::Recording;
use super::{Counters, Intervals, LineStats, Stall};
use crate::lanes::LaneMask;
use crate::program::{Arithmetic, Number, OpClass, OpInfo, Pc, Program};
use crate::trace::{Counts, OpCounts};

/// The running counts of a launch.
pub(crate) struct Tally {
    pub counters: Counters,
    /// Thread instructions over time. This and `timeline` are for the chip to collect.
    pub executed: Intervals,
    pub timeline: Recording,
    /// By pc, with one entry to spare. `issues` and `lanes` hold the difference from the entry
    /// before, so that a run of instructions is counted in two steps whatever its length.
    ops: Vec<LineStats>,
}

impl Tally {
    pub fn new(program: &Program) -> Self {
        Self {
            counters: Counters::default(),
            executed: Intervals::default(),
            timeline: Recording::default(),
            ops: vec![LineStats::default(); program.ops.len() + 1],
        }
    }

    /// Counts the issues of `first..=last` for the lanes `active`, of which `enabled` passed the
    /// guard of the last. Returns their thread instructions.
    #[inline(always)]
    pub fn run(&mut self, first: Pc, last: Pc, active: LaneMask, enabled: LaneMask) -> u64 {
        let (lanes, issues) = (u64::from(active.count_ones()), u64::from(last - first + 1));
        self.counters.active_lanes[lanes as usize] += issues;
        let executed = lanes * (issues - 1) + u64::from(enabled.count_ones());
        self.counters.thread_instructions += executed;
        let start = &mut self.ops[first as usize];
        start.issues = start.issues.wrapping_add(1);
        start.lanes = start.lanes.wrapping_add(lanes);
        let end = &mut self.ops[last as usize + 1];
        end.issues = end.issues.wrapping_sub(1);
        end.lanes = end.lanes.wrapping_sub(lanes);
        executed
    }

    #[inline(always)]
    pub fn branch(&mut self, pc: Pc, active: LaneMask, taken: LaneMask) {
        self.counters.branches += 1;
        self.ops[pc as usize].divergent_branches += u64::from(taken != 0 && taken != active);
    }

    #[inline(always)]
    pub fn memory_requests(&mut self, pc: Pc, requests: u32) {
        self.ops[pc as usize].memory_requests += u64::from(requests);
    }

    #[inline(always)]
    pub fn stall(&mut self, pc: Pc, cause: Stall, slots: u64) {
        self.ops[pc as usize].stalls[cause as usize] += slots;
    }

    /// Replaces the counts of issues and lanes. Issues that it lacks count as idle slots.
    pub fn recount(&mut self, counts: &Counts) {
        let issued = |by_lanes: &[u64]| by_lanes.iter().sum::<u64>();
        let counters = &mut self.counters;
        counters.slots_idle += issued(&counters.active_lanes) - issued(&counts.active_lanes);
        counters.active_lanes.copy_from_slice(&counts.active_lanes);
        counters.branches = counts.branches;
        counters.thread_instructions = counts.ops.iter().map(|op| op.lanes).sum();
        let mut before = OpCounts::default();
        for (op, &counts) in self.ops.iter_mut().zip(&counts.ops) {
            op.issues = counts.issues.wrapping_sub(before.issues);
            op.lanes = counts.lanes.wrapping_sub(before.lanes);
            op.divergent_branches = counts.divergent_branches;
            before = counts;
        }
    }

    /// The totals, and the profile by line.
    pub fn finish(self, program: &Program) -> (Counters, Vec<LineStats>) {
        let Self { mut counters, mut ops, .. } = self;
        ops.pop();
        let (mut issues, mut lanes, mut total) = (0u64, 0u64, LineStats::default());
        for (op, info) in ops.iter_mut().zip(&program.ops) {
            issues = issues.wrapping_add(op.issues);
            lanes = lanes.wrapping_add(op.lanes);
            (op.line, op.issues, op.lanes) = (info.line, issues, lanes);
            total += op;
            count_work(&mut counters, info, lanes);
        }
        ops.retain(|op| op.cost() > 0);
        ops.sort_by_key(|op| op.line);
        ops.dedup_by(|next, kept| {
            let same_line = next.line == kept.line;
            if same_line {
                *kept += next;
            }
            same_line
        });

        counters.warp_instructions = total.issues;
        counters.lane_instructions = total.lanes;
        counters.divergent_branches = total.divergent_branches;
        counters.slots_data_hazard = total.lost_slots(Stall::DataHazard);
        counters.slots_memory = total.lost_slots(Stall::Memory);
        counters.slots_barrier = total.lost_slots(Stall::Barrier);
        counters.slots_unit_busy = total.lost_slots(Stall::UnitBusy);
        counters.slots_fetch = total.lost_slots(Stall::Fetch);
        (counters, ops)
    }
}

/// Counts what an instruction did in so many lanes.
fn count_work(counters: &mut Counters, info: &OpInfo, lanes: u64) {
    counters.register_reads += lanes * info.reads.len() as u64;
    counters.register_writes += lanes * info.writes.len() as u64;
    *match info.class {
        OpClass::Arithmetic(_, Arithmetic::Div) | OpClass::Transcendental => {
            &mut counters.special_ops
        }
        OpClass::Arithmetic(Number::Integer, _) => &mut counters.integer_ops,
        OpClass::Arithmetic(Number::F32, _) => &mut counters.f32_ops,
        OpClass::Arithmetic(Number::F64, _) => &mut counters.f64_ops,
        OpClass::Shuffle | OpClass::Simple | OpClass::Memory(_) | OpClass::Fence => {
            &mut counters.simple_ops
        }
    } += lanes;
}
