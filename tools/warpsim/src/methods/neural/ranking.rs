//! Ranks regions by what they lose to divergence.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_rewrite::neural::Span;
use warpsim_sim::stats::{LineStats, Stall};
use warpsim_workloads::Outcome;

use super::bench::Bench;
use crate::failure::Failure;

/// The share of all issue slots under which a region cannot pay.
const LEAST_SHARE: f64 = 0.05;

/// What each PTX line cost in the exact run.
pub struct Profile {
    lines: BTreeMap<u32, LineStats>,
    /// All issue slots that were used or lost.
    pub slots: f64,
}

impl Profile {
    pub fn new(outcome: &Outcome) -> Self {
        let mut lines = BTreeMap::<_, LineStats>::new();
        for stats in outcome.kernels.iter().flat_map(|kernel| &kernel.lines) {
            *lines.entry(stats.line).or_default() += stats;
        }
        Self { slots: lines.values().map(LineStats::cost).sum::<u64>().max(1) as f64, lines }
    }

    pub fn lines(&self, picks: impl Fn(&LineStats) -> bool) -> BTreeSet<u32> {
        self.lines.iter().filter(|(_, stats)| picks(stats)).map(|(&line, _)| line).collect()
    }

    /// The slots of these lines. Waits for memory are left out, as a network would wait too.
    pub fn cost(&self, lines: &BTreeSet<u32>) -> f64 {
        self.sum(lines, |_| 1.0)
    }

    /// The part of that which went to idle lanes.
    fn waste(&self, lines: &BTreeSet<u32>) -> f64 {
        self.sum(lines, |it| 1.0 - it.lanes as f64 / (32 * it.issues) as f64)
    }

    fn sum(&self, lines: &BTreeSet<u32>, share: impl Fn(&LineStats) -> f64) -> f64 {
        let ran = lines.iter().filter_map(|line| self.lines.get(line)).filter(|it| it.issues > 0);
        ran.map(|it| (it.cost() - it.lost_slots(Stall::Memory)) as f64 * share(it)).sum()
    }
}

/// One or more regions in a row, of which one diverged.
pub struct Ranked {
    pub(super) span: Span,
    /// Its first and last PTX line.
    pub lines: (u32, u32),
    /// Its share of all issue slots.
    pub share: f64,
    /// The share of all issue slots that it loses to divergence.
    pub waste: f64,
    /// Why no network was trained for it.
    pub declined: Option<String>,
}

pub fn rank(bench: &Bench) -> Result<Vec<Ranked>, Failure> {
    let (profile, module, wanted) =
        (&bench.profile, bench.neuralizer.module, bench.flow.controls.region);
    let ranked = |span: Span| {
        let (own, all) = (span.lines(module), span.lines_with_calls(module));
        let (share, waste) =
            (profile.cost(&all) / profile.slots, profile.waste(&all) / profile.slots);
        let is_small = share < LEAST_SHARE && wanted.is_none();
        let too_small = is_small.then(|| "it takes too little time to pay".to_owned());
        let declined = span.obstacle.map(|it| it.to_string()).or(too_small);
        Some(Ranked { lines: (*own.first()?, *own.last()?), span, share, waste, declined })
    };
    let spans = bench.neuralizer.spans(&profile.lines(|it| it.divergent_branches > 0));
    let mut regions: Vec<_> = spans.into_iter().filter_map(ranked).collect();
    regions.sort_by(|a, b| b.waste.total_cmp(&a.waste).then(b.share.total_cmp(&a.share)));
    let Some(line) = wanted else { return Ok(regions) };

    let starts = BTreeSet::from_iter(regions.iter().map(|it| it.lines.0));
    regions.retain(|it| match starts.contains(&line) {
        true => it.lines.0 == line,
        false => (it.lines.0..=it.lines.1).contains(&line),
    });
    if regions.is_empty() {
        let listed: Vec<_> = starts.iter().take(12).map(u32::to_string).collect();
        let hint = match listed.is_empty() {
            true => "the workload has none".to_owned(),
            false => format!("some start at line {}", listed.join(", ")),
        };
        let file = bench.flow.workload.ptx().name();
        return Err(Failure::Input(format!(
            "--region: no divergent region holds {file}:{line}; {hint}"
        )));
    }
    Ok(regions)
}
