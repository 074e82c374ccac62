//! The baseline: warp `w` stays in slot `w`, with a stack of its own.

use crate::base::lanes::LaneMask;
use crate::base::program::{Flow, Pc};
use crate::policy::divergence::{Block, Divergence, Event, HomeWarps, Step};
use crate::policy::{Policy, Setup};

#[derive(Default)]
pub struct Pdom {
    homes: HomeWarps,
}

impl Policy for Pdom {
    const NAME: &'static str = "Pdom";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self::default()
    }
}

impl Divergence for Pdom {
    fn start(&mut self, block: &mut Block<'_>) {
        self.homes.start(block);
    }

    fn resolve(&mut self, _slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        if let Some(warp) = self.homes.claim(event) {
            self.homes.apply(warp, event);
        }
        self.homes.resume(block);
    }

    fn step(&mut self, warp: usize, pc: Pc, flow: &Flow, taken: LaneMask) -> Step {
        let stack = self.homes.stack(warp);
        stack.apply(pc, *flow, &taken);
        stack.top().map_or(Step::Done, |top| Step::To {
            lanes: top.threads,
            pc: top.pc,
            stop: top.stop,
        })
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.homes.positions(warp)
    }

    fn needs_uniform_branches(&self) -> bool {
        false
    }

    fn moves_threads(&self) -> bool {
        false
    }
}
