//! What the termination unit has once in each SM: the random draws, and the controller of P and K.

use super::config::{TerminationConfig, TerminationTarget};
use super::history::{History, Span};
use crate::base::cycle::Cycle;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// The change of level for an epoch that misses a SIMD efficiency by 1.
const EFFICIENCY_GAIN: f64 = 1.0;
/// How much the miss of the launch so far counts beside that of the epoch. It lets a phase that is
/// efficient by itself spare the threads of one that is not.
const LAUNCH_WEIGHT: f64 = 3.0;
/// The change of level for an epoch with the whole budget unspent, or with every choice refused.
const BUDGET_GAIN: f64 = 0.5;
/// P is 1 and K is 0.
const TOP_LEVEL: f64 = 2.0;
/// The level may pass its ends by this much, so that epochs on either side of the target even out.
const SLACK: f64 = 0.5;

/// An integral controller of one *level*. From 0 to 1 the level is P, with K as configured. From 1
/// to 2, P is 1 and K falls to 0.
pub(super) struct Controller {
    config: TerminationConfig,
    random: SplitMix64,
    level: f64,
    /// When the SM got its first block, and the cycles since then.
    start: Option<Cycle>,
    elapsed: Cycle,
    epoch: Span,
    launch: Span,
    /// Threads of this epoch that were drawn, and those of them for which there was no budget.
    drawn: u64,
    refused: u64,
    /// Threads of the launch: started, and either terminated or running their K instructions.
    started: u64,
    spent: u64,
    history: History,
}

impl Controller {
    /// One for a launch. `stream` tells it from the others of a run.
    pub fn new(config: &TerminationConfig, level: f64, seed: u64, stream: u64) -> Self {
        Self {
            config: config.clone(),
            random: SplitMix64::seed_from_u64(
                [seed, !stream]
                    .iter()
                    .fold(0, |all, &it| all ^ SplitMix64::seed_from_u64(it).next_u64()),
            ),
            level,
            start: None,
            elapsed: 0,
            epoch: Span::default(),
            launch: Span::default(),
            drawn: 0,
            refused: 0,
            started: 0,
            spent: 0,
            history: History::default(),
        }
    }

    fn probability(&self) -> f64 {
        self.level.clamp(0.0, 1.0)
    }

    fn instructions(&self) -> u32 {
        // The square gives small steps where K is small, and each instruction counts for most.
        let share = (TOP_LEVEL - self.level).clamp(0.0, 1.0);
        (f64::from(self.config.instructions) * share * share).round() as u32
    }

    pub(super) fn start_block(&mut self, threads: u32, now: Cycle) {
        self.start.get_or_insert(now);
        self.started += u64::from(threads);
    }

    /// K, if a minority of so many threads is chosen.
    pub(super) fn draw(&mut self, threads: u32) -> Option<u32> {
        let fraction = (self.random.next_u64() >> 11) as f64 / (1u64 << 53) as f64;
        if fraction >= self.probability() {
            return None;
        }
        let threads = u64::from(threads);
        self.drawn += threads;
        if let TerminationTarget::Budget(each) = self.config.target
            && (self.spent + threads) as f64 > each * self.started as f64
        {
            self.refused += threads;
            return None;
        }
        self.spent += threads;
        Some(self.instructions())
    }

    /// Chosen threads have ended their path in time.
    pub(super) fn release(&mut self, threads: u32) {
        self.spent -= u64::from(threads);
    }

    pub(super) fn count_terminated(&mut self, threads: u32) {
        self.epoch.terminated += u64::from(threads);
    }

    pub(super) fn count_issues(&mut self, issues: u32, lanes: u32, now: Cycle) {
        self.elapsed = now - self.start.unwrap_or(now);
        self.epoch.issues += u64::from(issues);
        self.epoch.lanes += u64::from(issues) * u64::from(lanes);
        if self.epoch.issues >= self.config.epoch.into() {
            self.end_epoch();
        }
    }

    fn end_epoch(&mut self) {
        let mut epoch = std::mem::take(&mut self.epoch);
        let (drawn, refused) = (std::mem::take(&mut self.drawn), std::mem::take(&mut self.refused));
        let issues = epoch.issues as f64;
        epoch.probability = self.probability() * issues;
        epoch.instructions = f64::from(self.instructions()) * issues;
        self.history.add(self.elapsed, &epoch);
        self.launch.add(&epoch);
        if epoch.issues == 0 {
            return;
        }
        let step = match self.config.target {
            TerminationTarget::Fixed => 0.0,
            TerminationTarget::SimdEfficiency(target) => {
                let miss = |span: &Span| target - span.simd_efficiency();
                EFFICIENCY_GAIN * (miss(&epoch) + LAUNCH_WEIGHT * miss(&self.launch))
            }
            TerminationTarget::Budget(_) if refused > 0 => {
                -BUDGET_GAIN * refused as f64 / drawn as f64
            }
            TerminationTarget::Budget(each) => {
                let budget = (each * self.started as f64).max(1.0);
                BUDGET_GAIN * (1.0 - self.spent as f64 / budget)
            }
        };
        // The last epoch of a launch is short, and one that ends with a long stretch of code is long.
        let weight = (issues / f64::from(self.config.epoch)).min(2.0);
        self.level = (self.level + step * weight).clamp(-SLACK, TOP_LEVEL + SLACK);
    }

    /// Ends the launch. Returns the level for the next one of the kernel, and what happened.
    pub fn finish(&mut self) -> (f64, History) {
        self.end_epoch();
        let mut history = std::mem::take(&mut self.history);
        history.threads = self.started;
        (self.level, history)
    }
}
