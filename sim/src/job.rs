//! A checked launch, as the timed and the functional driver both take it.

use crate::approx::Approximation;
use crate::config::{Config, Mechanism};
use crate::divergence::Divergence;
use crate::gpu::Options;
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::launch::Launch;
use crate::occupancy::Occupancy;
use crate::program::{Poll, Program};
use std::sync::atomic::Ordering;
use warpsim_isa::Module;

/// How far a launch has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Blocks that have ended.
    pub blocks_done: u64,
    /// Blocks of the grid.
    pub blocks: u64,
    /// Cycles since the launch; 0 in a functional run.
    pub cycles: u64,
}

pub(crate) struct Job<'a> {
    pub config: &'a Config,
    pub options: &'a Options,
    pub module: &'a Module,
    pub program: &'a Program,
    pub launch: &'a Launch,
    pub occupancy: Occupancy,
    /// Makes the divergence mechanism of a block slot of an SM.
    pub divergence: &'a (dyn Fn(usize) -> Box<dyn Divergence> + Sync),
    /// `None` if no approximating unit acts.
    pub approximation: Option<&'a Approximation<'a>>,
    /// The cycles of earlier launches.
    pub cycles_before: u64,
}

impl Job<'_> {
    pub fn blocks(&self) -> u64 {
        self.launch.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    /// The divergence mechanism of a block slot, within the termination unit of its SM.
    pub fn mechanism(&self, sm: usize) -> Box<dyn Divergence> {
        let mechanism = (self.divergence)(sm);
        match self.approximation {
            Some(approximation) => approximation.around(sm, mechanism),
            None => mechanism,
        }
    }

    /// Blocks that the whole chip can hold at a time.
    pub fn resident_blocks(&self) -> usize {
        self.occupancy.blocks * self.config.sm.count as usize
    }

    /// The lanes of each warp of a block: all, except perhaps in the last.
    pub fn warp_lanes(&self) -> Vec<LaneMask> {
        let threads = self.launch.block.iter().product::<u32>() as usize;
        (0..threads)
            .step_by(WARP_SIZE)
            .map(|first| LaneMask::MAX >> (WARP_SIZE - (threads - first).min(WARP_SIZE)))
            .collect()
    }

    /// The cycles that this launch may take.
    pub fn cycle_budget(&self) -> u64 {
        self.options.max_cycles.map_or(u64::MAX, |limit| limit.saturating_sub(self.cycles_before))
    }

    /// The most rounds of a spin loop before its path yields.
    pub fn patience(&self) -> u32 {
        let divergence = &self.config.divergence;
        let own =
            if divergence.mechanism == Mechanism::Its { divergence.its.yield_after } else { 0 };
        Poll::SPINNING.max(own)
    }

    pub fn is_interrupted(&self) -> bool {
        self.options.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// Instructions that the chip can issue in a cycle.
    pub fn issue_width(&self) -> u64 {
        u64::from(self.config.sm.count * self.config.sm.schedulers)
    }
}
