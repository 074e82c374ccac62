//! The searches for a faster form of a workload, and what they share.

pub mod herding;
pub mod neural;
pub mod recombination;
pub mod tuning;

use warpsim_sim::Config;
use warpsim_sim::config::Mechanism;
use warpsim_sim::stats::Counters;
use warpsim_workloads::Loaded;

use crate::comparison::factor;

/// Fermi's limit for a thread, past which an assembler would spill.
const MOST_REGISTERS: u32 = 63;
/// The other inputs on which a choice must hold.
const DRAWS: u64 = 2;

/// A run against the baseline's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub loss: f64,
    pub cycles: u64,
    pub speedup: f64,
    pub energy_ratio: f64,
}

impl Score {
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

/// Whether any output is a picture.
pub fn has_image(workload: &Loaded) -> bool {
    workload.workload().buffers.iter().any(|it| it.output && it.image.is_some())
}

/// The workload with other random inputs, if it has any, on which a choice must hold.
fn other_inputs(workload: &Loaded, seed: u64) -> Vec<Loaded> {
    let draws = (1..=DRAWS).map(|draw| seed.wrapping_mul(DRAWS).wrapping_add(draw).max(1));
    draws.filter_map(|draw| workload.reseeded(draw)).collect()
}

/// As many timed runs as take about half a minute of one core. The host's time is guessed from the
/// counters and never read from a clock, so that every host makes the same search.
fn default_budget(config: &Config, baseline: &Counters) -> usize {
    const ALL_WORK: u64 = 350_000_000;
    let requests = baseline.l1d_global_reads + baseline.l1d_local_reads + baseline.crossbar_packets;
    let is_plain = config.divergence.mechanism == Mechanism::Pdom;
    let work = (baseline.warp_instructions + 3 * requests) * if is_plain { 1 } else { 2 };
    (ALL_WORK / work.max(1)).clamp(24, 200) as usize
}
