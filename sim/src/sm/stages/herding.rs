//! Lets the herding units change what an instruction did, before the SM acts on it.

use crate::base::lanes::LaneMask;
use crate::base::program::Pc;
use crate::base::source::{Source, Spread};
use crate::base::threads::{LanePermutation, Threads};
use crate::policy::approx::herder::Group;
use crate::sm::state::{LaunchSource, Outcome, Outside, Sm};

impl<const N: usize> Sm<N> {
    /// The source's instruction at `pc` was just computed for `lanes`, and its guard held in those `enabled`.
    /// Returns those in which it is taken to hold.
    #[cold]
    #[inline(never)]
    pub(super) fn herd<S: Source>(
        &mut self,
        slot: usize,
        pc: Pc,
        (lanes, enabled): (LaneMask, LaneMask),
        outside: &mut Outside<'_, S>,
    ) -> Outcome<LaneMask> {
        let state = *self.slot(slot);
        let (source, herder) = match &mut outside.sources[usize::from(state.kernel)] {
            Some(LaunchSource { source, herder: Some(herder) }) if herder.acts_at(pc) => {
                (source, herder)
            }
            _ => return Ok(enabled),
        };
        let (mut permutation, mut threads) =
            (self.config.lane_permutation, self.warps.threads[slot]);
        if let Some(warp) = state.home {
            permutation = LanePermutation::Identity;
            threads.set(warp.into(), lanes);
            self.computed.taken = Threads::of_warp(warp.into(), enabled);
        }
        let group = Group { block_slot: state.place.into(), threads: &threads, permutation, pc };
        let (taken, access) = (&mut self.computed.taken, &mut self.computed.access);
        access.spread = Spread::Unknown;
        let source = (source, outside.device);
        herder.apply(&group, source, taken, access, &mut outside.tally.counters)?;
        Ok(permutation.occupied(taken))
    }
}
