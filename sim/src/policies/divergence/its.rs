//! Independent thread scheduling, as Volta has it: convergence barriers that give way.
//!
//! A stack entry is a convergence barrier, at which lanes wait for the rest of their warp. Under every
//! mechanism a polling path yields in the end, since the program's progress depends on that. Here it
//! does so after a set number of rounds, whatever kind of loop it is in.

use crate::base::lanes::{LaneMask, WARP_SIZE};
use crate::base::program::{Flow, Pc, Poll};
use crate::policy::divergence::{Block, Divergence, Event, HomeWarps};
use crate::policy::{Policy, Setup, settings};

settings! {
    /// Independent thread scheduling.
    pub struct ItsConfig {
        /// A path yields each time it has gone round a polling loop so many times.
        yield_after: u32 = 4, in 1..=1_000_000;
    }
}

pub struct Its {
    config: ItsConfig,
    homes: HomeWarps,
}

impl Policy for Its {
    const NAME: &'static str = "Its";
    type Settings = ItsConfig;
    const SECTION: Option<&'static str> = Some("divergence.its");

    fn new(config: &ItsConfig, _: &Setup<'_>) -> Self {
        Self { config: config.clone(), homes: HomeWarps::default() }
    }
}

impl Divergence for Its {
    fn start(&mut self, block: &mut Block<'_>) {
        self.homes.start(block);
    }

    fn resolve(&mut self, _slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let Some(warp) = self.homes.claim(event) else { return };
        let flow = match event.flow {
            Flow::Poll(poll) => Flow::Poll(Poll { patience: self.config.yield_after, ..poll }),
            flow => flow,
        };
        self.homes.apply(warp, &Event { flow, ..*event });
        self.homes.resume(block);
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.homes.positions(warp)
    }

    fn moves_threads(&self) -> bool {
        false
    }

    fn table_bits(&self, warps: usize) -> u64 {
        // A pc for each thread.
        (warps * WARP_SIZE) as u64 * u64::from(Pc::BITS)
    }
}
