//! What each PTX line cost in the exact run.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_sim::stats::{LineStats, Stall};
use warpsim_workloads::Outcome;

use crate::subject::Code;

pub struct Profile {
    lines: BTreeMap<u32, LineStats>,
    /// All issue slots that were used or lost.
    pub slots: f64,
}

impl Profile {
    pub fn new(code: &Code, outcome: &Outcome) -> Self {
        let mut lines = BTreeMap::<_, LineStats>::new();
        for stats in code.kernels(outcome).flat_map(|(_, kernel)| &kernel.lines) {
            *lines.entry(stats.line).or_default() += stats;
        }
        let all = outcome.kernels.iter().flat_map(|kernel| &kernel.lines);
        Self { slots: all.map(LineStats::cost).sum::<u64>().max(1) as f64, lines }
    }

    pub fn lines(&self, picks: impl Fn(&LineStats) -> bool) -> BTreeSet<u32> {
        self.lines.iter().filter(|(_, stats)| picks(stats)).map(|(&line, _)| line).collect()
    }

    /// The slots of these lines. Waits for memory are left out, as a network would wait too.
    pub fn cost(&self, lines: &BTreeSet<u32>) -> f64 {
        self.sum(lines, |_| 1.0)
    }

    /// The part of that which went to idle lanes.
    pub(super) fn waste(&self, lines: &BTreeSet<u32>) -> f64 {
        self.sum(lines, |it| 1.0 - it.lanes as f64 / (32 * it.issues) as f64)
    }

    fn sum(&self, lines: &BTreeSet<u32>, share: impl Fn(&LineStats) -> f64) -> f64 {
        let ran = lines.iter().filter_map(|line| self.lines.get(line)).filter(|it| it.issues > 0);
        ran.map(|it| (it.cost() - it.lost_slots(Stall::Memory)) as f64 * share(it)).sum()
    }
}
