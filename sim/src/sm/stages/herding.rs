//! Lets the herding units change what an instruction did, before the SM acts on it.

use crate::base::lanes::LaneMask;
use crate::base::program::Pc;
use crate::base::source::{Source, Spread};
use crate::base::threads::{LanePermutation, Threads};
use crate::policy::approx::herder::Group;
use crate::sm::state::{LaunchSource, Outcome, Outside, Sm};

impl<const N: usize> Sm<N> {
    /// The instruction at `pc` was just computed, and its guard held in the slot's lanes `enabled`.
    /// Returns those in which it is taken to hold.
    #[cold]
    #[inline(never)]
    pub(super) fn herd<S: Source>(
        &mut self,
        slot: usize,
        pc: Pc,
        enabled: LaneMask,
        outside: &mut Outside<'_, S>,
    ) -> Outcome<LaneMask> {
        let state = *self.slot(slot);
        let pc = pc - state.base;
        let (source, herder) = match &mut outside.sources[usize::from(state.kernel)] {
            Some(LaunchSource { source, herder: Some(herder) }) if herder.acts_at(pc) => {
                (source, herder)
            }
            _ => return Ok(enabled),
        };
        let mut permutation = self.config.lane_permutation;
        if let Some(warp) = state.home {
            permutation = LanePermutation::Identity;
            self.computed.taken = Threads::of_warp(warp.into(), enabled);
        }
        let group = Group {
            block_slot: state.place.into(),
            threads: &self.warps.threads[slot],
            permutation,
            pc,
        };
        let (taken, access) = (&mut self.computed.taken, &mut self.computed.access);
        access.spread = Spread::Unknown;
        let source = (source, outside.device);
        herder.apply(&group, source, taken, access, &mut outside.tally.counters)?;
        Ok(permutation.occupied(taken))
    }
}
