//! Counting while a launch runs.

use super::timeline::Recording;
use super::{Counters, Intervals, LineStats, Stall};
use crate::containers::Wrapping;
use crate::lanes::LaneMask;
use crate::program::{Arithmetic, Number, OpClass, OpInfo, Pc, Program};
use crate::trace::{Counts, OpCounts};

/// The part of [`LineStats`] that is counted as a launch runs.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct OpTally {
    issues: u64,
    lanes: u64,
    divergent_branches: u64,
    memory_requests: u64,
}

/// The running counts of a launch, on one host thread.
#[repr(align(128))]
pub(crate) struct Tally {
    pub counters: Counters,
    /// Thread instructions over time. This and `timeline` are for the chip to collect.
    pub executed: Intervals,
    pub timeline: Recording,
    /// By pc, with one entry to spare. `issues` and `lanes` hold the difference from the entry
    /// before, so that a run of instructions is counted in two steps whatever its length.
    ops: Wrapping<OpTally>,
    /// Lost issue slots, by pc and then by cause.
    stalls: Wrapping<u64>,
}

impl Tally {
    pub fn new(program: &Program) -> Self {
        Self {
            counters: Counters::default(),
            executed: Intervals::default(),
            timeline: Recording::default(),
            ops: Wrapping::new(OpTally::default(), program.ops.len() + 1),
            stalls: Wrapping::new(0, program.ops.len() * Stall::CODES),
        }
    }

    /// Counts the issues of `first..=last` for the lanes `active`, of which `enabled` passed the
    /// guard of the last.
    #[inline(always)]
    pub fn run(&mut self, first: Pc, last: Pc, active: LaneMask, enabled: LaneMask) {
        let (lanes, issues) = (u64::from(active.count_ones()), u64::from(last - first + 1));
        self.counters.active_lanes[lanes as usize] += issues;
        self.counters.thread_instructions += lanes * (issues - 1) + u64::from(enabled.count_ones());
        let start = &mut self.ops[first as usize];
        start.issues = start.issues.wrapping_add(1);
        start.lanes = start.lanes.wrapping_add(lanes);
        let end = &mut self.ops[last as usize + 1];
        end.issues = end.issues.wrapping_sub(1);
        end.lanes = end.lanes.wrapping_sub(lanes);
    }

    /// These lanes will issue their last instruction again, and it counts then.
    #[inline]
    pub fn uncount(&mut self, lanes: LaneMask) {
        self.counters.thread_instructions -= u64::from(lanes.count_ones());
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
    pub fn stall(&mut self, pc: Pc, code: u8, slots: u64) {
        self.stalls[pc as usize * Stall::CODES + usize::from(code) % Stall::CODES] += slots;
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
        for (op, &counts) in self.ops.as_mut_slice().iter_mut().zip(&counts.ops) {
            op.issues = counts.issues.wrapping_sub(before.issues);
            op.lanes = counts.lanes.wrapping_sub(before.lanes);
            op.divergent_branches = counts.divergent_branches;
            before = counts;
        }
    }

    /// Adds what another thread has counted of the same launch.
    pub fn add(&mut self, other: &Self) {
        self.counters += &other.counters;
        self.executed += &other.executed;
        for (sum, op) in self.ops.as_mut_slice().iter_mut().zip(other.ops.as_slice()) {
            sum.issues = sum.issues.wrapping_add(op.issues);
            sum.lanes = sum.lanes.wrapping_add(op.lanes);
            sum.divergent_branches += op.divergent_branches;
            sum.memory_requests += op.memory_requests;
        }
        for (sum, slots) in self.stalls.as_mut_slice().iter_mut().zip(other.stalls.as_slice()) {
            *sum += slots;
        }
    }

    /// The totals, and the profile by line.
    pub fn finish(self, program: &Program) -> (Counters, Vec<LineStats>) {
        let Self { mut counters, ops, stalls, .. } = self;
        let line = |(pc, op): (usize, &OpTally)| LineStats {
            issues: op.issues,
            lanes: op.lanes,
            divergent_branches: op.divergent_branches,
            memory_requests: op.memory_requests,
            stalls: std::array::from_fn(|cause| stalls[pc * Stall::CODES + cause]),
            ..LineStats::default()
        };
        let mut ops: Vec<_> =
            ops.as_slice()[..program.ops.len()].iter().enumerate().map(line).collect();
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
