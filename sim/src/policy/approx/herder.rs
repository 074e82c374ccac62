//! Lets the units of an SM change the outcome of branches and loads as they issue, and caps loops.

pub use super::loop_cap::Cap;
use super::loop_cap::CappedLoop;
use super::unit::{ApproxUnit, DivergentBranch, ScatteredLoad};
use crate::base::error::Error;
use crate::base::lanes::set_bits;
use crate::base::program::Pc;
use crate::base::source::{Access, Run, Source};
use crate::base::stats::Counters;
use crate::base::threads::{LanePermutation, Threads};
use std::sync::Arc;
use warpsim_isa::safety::Hazard;

/// The bytes of the blocks by which a load counts as scattered.
const BLOCK_BYTES: u64 = 128;

/// Whether any unit may act at a site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Allowed,
    Refused(Hazard),
}

impl Standing {
    /// Counts a branch that diverges there, or a load that scatters.
    fn count(self, counters: &mut Counters) {
        *match self {
            Self::Allowed => &mut counters.approximable_issues,
            Self::Refused(Hazard::BoundsGuard) => &mut counters.refused_bounds_guard,
            Self::Refused(Hazard::Barrier | Hazard::Collective | Hazard::Synchronisation) => {
                &mut counters.refused_synchronising
            }
            Self::Refused(Hazard::Address | Hazard::OtherModule) => &mut counters.refused_address,
            Self::Refused(_) => &mut counters.refused_other,
        } += 1;
    }
}

/// What is done at an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Action {
    /// A bit for each unit that acts there.
    pub units: u8,
    /// Of a site of the units' techniques.
    pub standing: Option<Standing>,
    /// Of an access: whether its addresses are checked against their bounds.
    pub is_guarded: bool,
    /// Of a branch: whether taking it leaves a loop.
    pub leaves_loop: bool,
    pub cap: Option<Cap>,
    /// Of a load: the bytes of a lane.
    pub load_bytes: Option<u8>,
}

/// Threads that have just issued an instruction together.
pub struct Group<'a> {
    pub block_slot: usize,
    pub threads: &'a Threads,
    /// Where their lanes are in an [`Access`].
    pub permutation: LanePermutation,
    pub pc: Pc,
}

/// The units of one SM, for one launch.
pub struct Herder {
    /// By pc.
    actions: Arc<[Action]>,
    units: Vec<Box<dyn ApproxUnit>>,
    caps: usize,
    loop_cap: u32,
    /// By block slot and cap.
    loops: Vec<Vec<CappedLoop>>,
}

impl Herder {
    pub fn new(
        actions: Arc<[Action]>,
        units: Vec<Box<dyn ApproxUnit>>,
        caps: usize,
        loop_cap: u32,
    ) -> Self {
        Self { actions, units, caps, loop_cap, loops: Vec::new() }
    }

    pub fn start_block(&mut self, block_slot: usize) {
        self.loops.resize(self.loops.len().max(block_slot + 1), Vec::new());
        self.loops[block_slot] = vec![CappedLoop::default(); self.caps];
    }

    #[inline]
    pub fn acts_at(&self, pc: Pc) -> bool {
        let Action { standing, is_guarded, cap, .. } = &self.actions[pc as usize];
        standing.is_some() | is_guarded | cap.is_some()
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
    ) -> Result<(), Error> {
        let action = self.actions[group.pc as usize];
        let is_allowed = action.standing == Some(Standing::Allowed);
        counters.approx_decisions += u64::from(is_allowed);
        // An address is compared with its bounds, or with the popular blocks. A cap counts for each thread.
        let checks =
            [action.is_guarded, is_allowed && action.load_bytes.is_some(), action.cap.is_some()];
        counters.approx_lane_checks +=
            checks.map(u64::from).iter().sum::<u64>() * u64::from(group.threads.count());
        let Some(bytes) = action.load_bytes else {
            self.steer(group, action, taken, counters);
            return Ok(());
        };
        if access.uniform {
            return Ok(());
        }
        let mut blocks = set_bits(access.global | access.constant)
            .map(|lane| access.addresses[lane] / BLOCK_BYTES);
        if let (Some(standing), Some(first)) = (action.standing, blocks.next())
            && blocks.any(|block| block != first)
        {
            standing.count(counters);
        }
        let mut load = ScatteredLoad {
            pc: group.pc,
            lanes: access.global | access.constant,
            bytes: bytes.into(),
            addresses: &mut access.addresses,
            moved: 0,
            allocation: &|address| source.allocation(device, address),
            known: 0..0,
        };
        set_bits(action.units).for_each(|unit| self.units[unit].redirect(&mut load));
        let moved = load.moved;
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

    fn steer(
        &mut self,
        group: &Group<'_>,
        action: Action,
        taken: &mut Threads,
        counters: &mut Counters,
    ) {
        let (loops, Action { leaves_loop, cap, .. }) = (&mut self.loops[group.block_slot], action);
        if let Some(cap) = cap {
            loops[cap.index].before_vote(cap, group.threads, taken);
        }
        let branch = DivergentBranch {
            pc: group.pc,
            active: group.threads.count(),
            taken: taken.count(),
            leaves_loop,
        };
        let diverges = (1..branch.active).contains(&branch.taken);
        action.standing.filter(|_| diverges).into_iter().for_each(|it| it.count(counters));
        if diverges
            && let Some(take) =
                set_bits(action.units).find_map(|unit| self.units[unit].steer(&branch))
        {
            *taken = if take { *group.threads } else { Threads::default() };
            counters.herded_branches += 1;
            counters.herded_branch_lanes += u64::from(branch.taken.abs_diff(taken.count()));
        }
        if let Some(cap) = cap {
            counters.capped_threads +=
                loops[cap.index].after_vote(cap, self.loop_cap, group.threads, taken);
        }
    }
}
