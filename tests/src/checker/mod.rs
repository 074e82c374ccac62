//! Checks the events of a timed launch against the rules of the machine.
//!
//! The simulator skips idle cycles, keeps sets as bit masks and reserves ahead in rings. This goes through every
//! cycle with plain maps, and finds what happens early, twice or needlessly late.
//!
//! | Part | Checked exactly | Only bounded |
//! | --- | --- | --- |
//! | blocks | starts, and their SMs' room | ends |
//! | fetch | with a warm instruction cache | with misses |
//! | issue | scoreboard, barriers, latches, collectors, banks, units, buses, and the order of `Gto` and `Lrr` | after a fence, a poll or a collective, and while the load/store unit may be full |
//! | L1D, crossbar and L2 | one packet for each miss, and one return for each load | their latencies |
//! | DRAM | every constraint, and each command that follows one on its row | the first command of a request |
//!
//! The mechanism must be `Pdom`, and the launch must have the GPU to itself.

mod blocks;
mod dram;
mod memory;
mod pipeline;
mod sm;
mod verdict;

use std::sync::Arc;
use verdict::require;
pub use verdict::{Checked, Coverage};
use warpsim_isa::Module;
use warpsim_sim::Config;
use warpsim_sim::policy::{Event, LaunchInfo, Observer, Program};
use warpsim_sim::stats::LaunchStats;

/// Keeps the events of the latest launch.
#[derive(Clone, Default)]
pub struct Recorder {
    program: Option<Arc<Program>>,
    /// In the order in which they were told.
    pub events: Vec<Event>,
}

impl Observer for Recorder {
    fn start_launch(&mut self, launch: &LaunchInfo) {
        *self = Self { program: Some(Arc::clone(&launch.program)), events: Vec::new() };
    }

    fn observe(&mut self, event: &Event) {
        self.events.push(*event);
    }
}

impl Recorder {
    /// Finds the first rule that the launch has broken.
    pub fn check(
        &self,
        config: &Config,
        module: &Module,
        stats: &LaunchStats,
        coverage: &mut Coverage,
    ) -> Checked {
        let (events, program) =
            (&self.events[..], self.program.as_ref().ok_or("no launch has started")?);
        if let Some(pair) = events.windows(2).find(|pair| pair[0].cycle() > pair[1].cycle()) {
            return Err(format!("events out of order: {pair:?}"));
        }
        blocks::check(config, stats, events)?;
        let issues_before = coverage.issues;
        (0..config.sm.count as usize).try_for_each(|index| {
            sm::check(&config.sm, (module, program), index, events, coverage)
        })?;
        require(coverage.issues - issues_before == stats.counters.machine_instructions, || {
            "the issues are not those counted".into()
        })?;
        memory::check(config, &stats.counters, events)?;
        (0..config.dram.channels as usize)
            .try_for_each(|channel| dram::check(&config.dram, channel, events, coverage))
    }
}
