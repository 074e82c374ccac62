//! P and K over time, and whether the controller met its target.

use super::config::TerminationTarget;
use crate::base::cycle::Cycle;
use crate::base::lanes::WARP_SIZE;
use serde::Serialize;

/// A target counts as met within this share of it.
const TOLERANCE: f64 = 0.05;
/// The shortest sample has `1 << FIRST_SHIFT` cycles.
const FIRST_SHIFT: u32 = 8;

/// What the termination unit did in a launch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TerminationStats {
    /// What the target is a value of: the SIMD efficiency, or else terminations for each thread.
    pub achieved: f64,
    /// How that compares with the target; `None` if P and K were fixed.
    pub outcome: Option<TargetOutcome>,
    /// In order of time, at most [`Self::MAX_SAMPLES`].
    pub samples: Vec<TerminationSample>,
}

/// How a launch ended for the controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum TargetOutcome {
    /// At most 5% below the target.
    Met,
    /// Below that, although P was 1 and K was 0 for most instructions.
    OutOfReach,
    /// Below that, with room to go further: the launch was too short, or its phases too unlike.
    Unsettled,
}

/// The epochs of all SMs that ended in a span of time. Means are over their issues.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TerminationSample {
    /// The start of the span, in cycles since the launch.
    pub cycle: u64,
    /// The mean of P.
    pub probability: f64,
    /// The mean of K.
    pub instructions: f64,
    /// The SIMD efficiency.
    pub simd_efficiency: f64,
    /// The threads that were terminated.
    pub terminated_threads: u64,
}

/// Sums over some time. P and K are summed once for each issue.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub issues: u64,
    pub lanes: u64,
    pub terminated: u64,
    pub probability: f64,
    pub instructions: f64,
}

impl Span {
    pub fn add(&mut self, other: &Self) {
        self.issues += other.issues;
        self.lanes += other.lanes;
        self.terminated += other.terminated;
        self.probability += other.probability;
        self.instructions += other.instructions;
    }

    pub fn simd_efficiency(&self) -> f64 {
        self.lanes as f64 / (self.issues * WARP_SIZE as u64).max(1) as f64
    }
}

/// Spans of equal length, which doubles whenever they become too many.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    spans: Vec<Span>,
    doublings: u32,
    /// Issues at which P was 1 and K was 0.
    issues_at_limit: u64,
    /// Threads that were launched.
    pub(super) threads: u64,
}

impl History {
    pub(super) fn add(&mut self, cycle: Cycle, epoch: &Span) {
        if epoch.probability == epoch.issues as f64 && epoch.instructions == 0.0 {
            self.issues_at_limit += epoch.issues;
        }
        self.span_at(cycle).add(epoch);
    }

    fn span_at(&mut self, cycle: Cycle) -> &mut Span {
        while cycle >> (FIRST_SHIFT + self.doublings) >= TerminationStats::MAX_SAMPLES as u64 {
            self.double();
        }
        let index = (cycle >> (FIRST_SHIFT + self.doublings)) as usize;
        self.spans.resize(self.spans.len().max(index + 1), Span::default());
        &mut self.spans[index]
    }

    fn double(&mut self) {
        self.spans = self.spans.chunks(2).map(sum).collect();
        self.doublings += 1;
    }

    fn timed_spans(&self) -> impl Iterator<Item = (Cycle, &Span)> {
        (0..).map(|index: Cycle| index << (FIRST_SHIFT + self.doublings)).zip(&self.spans)
    }
}

fn sum(spans: &[Span]) -> Span {
    let mut total = Span::default();
    spans.iter().for_each(|span| total.add(span));
    total
}

impl TerminationStats {
    /// The most samples of a launch.
    pub const MAX_SAMPLES: usize = 64;

    /// Puts the histories of all SMs together.
    pub(super) fn new(target: TerminationTarget, histories: &[History]) -> Self {
        let doublings = histories.iter().map(|it| it.doublings).max().unwrap_or(0);
        let mut all = History { doublings, ..History::default() };
        for history in histories {
            history.timed_spans().for_each(|(cycle, span)| all.span_at(cycle).add(span));
            all.issues_at_limit += history.issues_at_limit;
            all.threads += history.threads;
        }
        let total = sum(&all.spans);
        let for_each_thread = total.terminated as f64 / all.threads.max(1) as f64;
        let (achieved, wanted) = match target {
            TerminationTarget::Fixed => (for_each_thread, None),
            TerminationTarget::SimdEfficiency(share) => (total.simd_efficiency(), Some(share)),
            TerminationTarget::Budget(each) => (for_each_thread, Some(each)),
        };
        let outcome = wanted.map(|wanted| {
            if achieved >= wanted * (1.0 - TOLERANCE) {
                TargetOutcome::Met
            } else if 2 * all.issues_at_limit > total.issues {
                TargetOutcome::OutOfReach
            } else {
                TargetOutcome::Unsettled
            }
        });
        let samples = all.timed_spans().filter(|(_, span)| span.issues > 0);
        let samples = samples.map(|(cycle, span)| TerminationSample {
            cycle,
            probability: span.probability / span.issues as f64,
            instructions: span.instructions / span.issues as f64,
            simd_efficiency: span.simd_efficiency(),
            terminated_threads: span.terminated,
        });
        Self { achieved, outcome, samples: samples.collect() }
    }
}
