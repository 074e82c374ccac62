//! A run against that of the baseline.

use warpsim_sim::stats::Counters;

use crate::ratios::factor;

/// A run against the baseline's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The quality that it loses, where 0 is none.
    pub loss: f64,
    /// The cycles that it takes.
    pub cycles: u64,
    /// The baseline's time over its own.
    pub speedup: f64,
    /// Its energy over the baseline's.
    pub energy_ratio: f64,
}

impl Score {
    /// Compares two runs on machines with the same clock.
    pub fn new(run: &Counters, baseline: &Counters, loss: f64) -> Self {
        Self {
            loss,
            cycles: run.cycles,
            speedup: factor(baseline.cycles as f64, run.cycles as f64),
            energy_ratio: factor(run.energy_joules(), baseline.energy_joules()),
        }
    }

    /// How many times less energy it takes.
    pub fn energy_gain(self) -> f64 {
        factor(1.0, self.energy_ratio)
    }
}
