//! Lets the herding units change what an instruction did, before the SM acts on it.

use super::{Outcome, Outside, Sm};
use crate::approx::Group;
use crate::divergence::{LanePermutation, Threads};
use crate::lanes::LaneMask;
use crate::program::Pc;
use crate::source::{Source, Spread};

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// The instruction at `pc` was just computed, and its guard held in the slot's lanes `enabled`.
    /// Returns those in which it is taken to hold.
    #[cold]
    #[inline(never)]
    pub(super) fn herd(
        &mut self,
        slot: usize,
        pc: Pc,
        enabled: LaneMask,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S, LaneMask> {
        let state = *self.slot(slot);
        let Some(herder) = self.herder.as_mut().filter(|herder| herder.acts_at(pc)) else {
            return Ok(enabled);
        };
        let mut permutation = self.plan.job.config.divergence.lane_permutation;
        if let Some(warp) = state.home {
            permutation = LanePermutation::Identity;
            self.computed.taken = Threads::of_warp(warp.into(), enabled);
        }
        let group =
            Group { block_slot: state.block.into(), threads: &self.threads[slot], permutation, pc };
        let (taken, access) = (&mut self.computed.taken, &mut self.computed.access);
        access.spread = Spread::Unknown;
        let source = (&mut self.source, outside.device);
        herder.apply(&group, source, taken, access, &mut outside.tally.counters)?;
        Ok(permutation.occupied(taken))
    }
}
