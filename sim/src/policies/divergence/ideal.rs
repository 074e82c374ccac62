//! A bound on what any mechanism can gain. It is no hardware.
//!
//! The sides of a branch do not wait for each other, as under dual-path execution. The SM does the
//! rest: under this mechanism an instruction pays only for its active lanes.

use super::dual_path::DualPath;
use crate::base::lanes::LaneMask;
use crate::base::program::Pc;
use crate::policy::divergence::{Block, Divergence, Event};
use crate::policy::{Policy, Setup};

#[derive(Default)]
pub struct Ideal(DualPath);

impl Policy for Ideal {
    const NAME: &'static str = "Ideal";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self::default()
    }
}

impl Divergence for Ideal {
    fn start(&mut self, block: &mut Block<'_>) {
        self.0.start(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        // It has no tables to pay for.
        let accesses = block.counters().table_accesses;
        self.0.resolve(slot, event, block);
        block.counters().table_accesses = accesses;
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.0.positions(warp)
    }

    fn extra_slots(&self, warps: usize) -> usize {
        self.0.extra_slots(warps)
    }
}
