//! Changes the outcome of branches and loads as they issue: both kinds of herding, and loop caps.

use super::loop_cap::{Cap, CappedLoop};
use super::{Approximation, branch_herding, data_herding};
use crate::divergence::{LanePermutation, Threads};
use crate::program::Pc;
use crate::source::{Access, Run, Source};
use crate::stats::Counters;

/// What is done at an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Action {
    /// For a herded branch, whether a tie takes it.
    pub herd_branch: Option<bool>,
    pub cap: Option<Cap>,
    /// For a herded load, the bytes of a lane.
    pub herd_load: Option<u8>,
}

/// Threads that have just issued an instruction together.
pub(crate) struct Group<'a> {
    pub block_slot: usize,
    pub threads: &'a Threads,
    /// Where their lanes are in an [`Access`].
    pub permutation: LanePermutation,
    pub pc: Pc,
}

/// The herding units of one SM.
pub(crate) struct Herder<'a> {
    plan: &'a Approximation<'a>,
    /// By block slot and cap.
    loops: Vec<Vec<CappedLoop>>,
}

impl<'a> Herder<'a> {
    pub(super) fn new(plan: &'a Approximation<'a>) -> Self {
        Self { plan, loops: Vec::new() }
    }

    pub fn start_block(&mut self, block_slot: usize) {
        self.loops.resize(self.loops.len().max(block_slot + 1), Vec::new());
        self.loops[block_slot] = vec![CappedLoop::default(); self.plan.caps];
    }

    #[inline]
    pub fn acts_at(&self, pc: Pc) -> bool {
        let Action { herd_branch, cap, herd_load } = &self.plan.actions[pc as usize];
        herd_branch.is_some() | cap.is_some() | herd_load.is_some()
    }

    /// Corrects what the source has just computed: the threads whose guard held, for a branch, or
    /// the addresses and the loaded values, for a load.
    pub fn apply<S: Source>(
        &mut self,
        group: &Group<'_>,
        (source, device): (&mut S, &S::Device),
        taken: &mut Threads,
        access: &mut Access,
        counters: &mut Counters,
    ) -> Result<(), S::Fault> {
        let Action { herd_branch, cap, herd_load } = self.plan.actions[group.pc as usize];
        if let Some(cap) = cap {
            self.loops[group.block_slot][cap.index].before_vote(cap, group.threads, taken);
        }
        if let Some(tie_is_taken) = herd_branch {
            self.herd_branch(group, tie_is_taken, taken, counters);
        }
        if let Some(cap) = cap {
            let (state, limit) =
                (&mut self.loops[group.block_slot][cap.index], self.plan.config.loop_cap);
            counters.capped_threads += state.after_vote(cap, limit, group.threads, taken);
        }
        let Some(bytes) = herd_load.filter(|_| !access.uniform) else { return Ok(()) };
        let (lanes, kept) = (access.global | access.constant, self.plan.config.data_herding.blocks);
        let moved = data_herding::herd(&mut access.addresses, lanes, kept as usize, |address| {
            let allocation = source.allocation(device, address);
            allocation.start..allocation.end.saturating_sub(u64::from(bytes) - 1)
        });
        counters.herded_loads += u64::from(moved != 0);
        counters.herded_load_lanes += u64::from(moved.count_ones());
        for (warp, lanes) in group.threads.by_warp() {
            let lanes = lanes & group.permutation.apply(warp, moved);
            if lanes != 0 {
                let key = group.permutation.key(warp);
                let addresses = std::array::from_fn(|lane| access.addresses[lane ^ key]);
                let pcs = group.pc..=group.pc;
                let run = Run { block_slot: group.block_slot, warp, lanes, pcs, clock: 0 };
                source.reload(device, run, &addresses)?;
            }
        }
        Ok(())
    }

    fn herd_branch(
        &self,
        group: &Group<'_>,
        tie_is_taken: bool,
        taken: &mut Threads,
        counters: &mut Counters,
    ) {
        let (active, wanting) = (group.threads.count(), taken.count());
        let threshold = self.plan.config.branch_herding.threshold;
        if let Some(take) = branch_herding::decide(active, wanting, threshold, tie_is_taken) {
            *taken = if take { *group.threads } else { Threads::default() };
            counters.herded_branches += 1;
            counters.herded_branch_lanes += u64::from(wanting.abs_diff(taken.count()));
        }
    }
}
