//! How every thread of a block comes to the exchange, and whether the result is then exact.
//!
//! The exchange has barriers, and any thread may be needed as a worker. So a thread that is about
//! to miss it makes a *detour*: it notes where it was going, helps, and then goes on from there.

use std::collections::BTreeSet;

use warpsim_isa::{RegId, Space};

use super::Decline;
use super::effects::{self, Effects, is_argument, variables};
use super::graph::{Graph, Set};
use super::kernel::{Kernel, varying_branches};
use super::profile::Profile;

/// What is checked once for a kernel.
pub struct Rules<'a> {
    kernel: &'a Kernel<'a>,
    effects: Vec<Effects>,
    pub varying: Vec<usize>,
    has_frame: bool,
}

pub struct Route {
    /// The first instruction that a thread has another run for it.
    pub start: usize,
    /// Where it takes over again; the exit if it does not.
    pub end: usize,
    /// Where it takes over instead if the worker gets there first.
    pub other_ends: Vec<usize>,
    /// The instructions from `start` to those.
    pub moved: Set,
    /// The rest of the kernel, in which `start` leads straight to the ends.
    pub graph: Graph,
    /// The edges on which a thread makes a detour.
    pub detours: BTreeSet<(usize, usize)>,
    /// Where those lead, in the order in which threads must part to meet again as they used to.
    pub destinations: Vec<usize>,
    /// Whether results come back. Otherwise the worker finishes the thread, and then ends.
    pub returns: bool,
    /// Whether a block can come to the exchange more than once.
    pub is_repeated: bool,
    /// Whether threads that are through with a loop must keep helping those that are not.
    pub has_rounds: bool,
    /// Whether threads may have ended before an earlier barrier, and cannot be workers.
    pub has_gaps: bool,
}

impl<'a> Rules<'a> {
    pub fn new(kernel: &'a Kernel<'a>) -> Result<Self, Decline> {
        let effects = effects::of_kernel(kernel.module, kernel.function)?;
        let splits = |&branch: &usize| kernel.barriers_ahead(branch).len() > 1;
        if effects.iter().any(|it| it.is_barrier)
            && let Some(branch) = varying_branches(kernel, true).into_iter().find(splits)
        {
            return Err(Decline::DivergentBarrier(kernel.line(branch)));
        }
        let mut named = kernel.body.iter().flat_map(variables);
        let has_frame = named.any(|id| kernel.module[id].space == Space::Local);
        Ok(Self { kernel, effects, varying: varying_branches(kernel, false), has_frame })
    }

    /// As [`Self::route_to`]. What cannot be moved is left to the thread itself, if it is on paths
    /// that never ran, such as that of `sinf` for huge arguments.
    pub fn route(
        &self,
        start: usize,
        ends: &[usize],
        is_grown: bool,
        profile: &Profile,
    ) -> Result<Route, Decline> {
        let whole = self.route_to(start, ends, is_grown);
        let Err(decline @ (Decline::Pinned(_) | Decline::LocalMemory(_))) = whole else {
            return whole;
        };
        let graph = &self.kernel.graph;
        let moved = graph.until(&[start], ends);
        let is_tied = |&index: &usize| {
            self.effects[index].is_pinned || self.effects[index].is_private && self.has_frame
        };
        let tied: Vec<_> = moved.iter().filter(is_tied).collect();
        let cold = graph.before(&tied, |index| moved.has(index) && profile.at(index).issues == 0);
        let rest = graph.after(&[start], |index| moved.has(index) && !cold.has(index));
        let cuts = graph.frontier(rest.iter(), |index| cold.has(index));
        if cuts.is_empty() {
            return Err(decline);
        }
        self.route_to(start, &ends.iter().copied().chain(cuts).collect::<Vec<_>>(), is_grown)
    }

    /// With `is_grown` the block has redundant threads, which make a detour from the very start.
    fn route_to(&self, start: usize, ends: &[usize], is_grown: bool) -> Result<Route, Decline> {
        let moved = self.kernel.graph.until(&[start], ends);
        self.forbid(&moved, |it| it.is_barrier || it.is_warp_wide, Decline::MeetsInArm)?;
        self.forbid(&moved, |it| it.is_pinned, Decline::Pinned)?;
        self.check_call_parameters(&moved)?;

        let graph = self.kernel.graph.skipping(start, ends);
        let earlier = graph.before(&graph.predecessors[start], |_| true);
        // The block comes out of a barrier together, so only what follows the last one matters.
        let phase = graph.before(&[start], |at| at == start || !self.effects[at].is_barrier);
        let mut partings = self.partings(&graph, &phase, start);
        let comes_again = ends.iter().any(|&end| phase.has(end));
        let parts_at_end = comes_again && ends.len() > 1;
        if parts_at_end {
            partings.push(start);
        } else if ends.len() > 1
            && graph.after(ends, |_| true).has(start)
            && !self.meet_again(&graph, ends)
        {
            return Err(Decline::LeavesLoop);
        }
        if is_grown {
            self.forbid(&earlier, |it| it.is_barrier, Decline::FixedBlock)?;
            let all = self.kernel.graph.after(&[0], |_| true);
            self.forbid(&all, |it| it.reads_shape, Decline::FixedBlock)?;
            partings.push(0);
        }
        let apart = graph.after(&partings, |index| phase.has(index));
        self.forbid(&apart, |it| it.is_warp_wide, Decline::MeetsBefore)?;

        let sources = graph
            .instructions()
            .filter(|&index| apart.has(index) && (index != start || parts_at_end));
        let edges =
            sources.flat_map(|from| graph.successors[from].iter().map(move |&to| (from, to)));
        let detours: Vec<_> = edges.filter(|&(_, to)| !phase.has(to)).collect();
        let destinations = self.destinations(&graph, &detours, is_grown);
        self.check_carry(&[&destinations, ends, &[start]].concat())?;
        let later = graph.after(&[&destinations, ends].concat(), |_| true);
        let is_left_behind = |&branch: &usize| {
            let sides = self.kernel.graph.sides(branch);
            sides.iter().any(|index| self.effects[index].is_barrier && earlier.has(index))
        };
        let mut route = Route {
            start,
            end: ends[0],
            other_ends: ends[1..].to_vec(),
            returns: true,
            is_repeated: later.has(start),
            has_rounds: comes_again && !destinations.is_empty(),
            has_gaps: self.varying.iter().any(is_left_behind),
            detours: detours.into_iter().collect(),
            destinations,
            moved,
            graph,
        };
        if ends == [route.graph.exit()] && self.can_finish_first(&route, &earlier) {
            route.finish_first();
        }
        let uses_frame = self.forbid(&route.moved, |it| it.is_private, Decline::LocalMemory);
        if self.has_frame && uses_frame.is_err() {
            if route.is_repeated {
                uses_frame?;
            }
            // The worker's frame is as good as the thread's own, if neither holds anything else.
            self.forbid(&earlier, |it| it.is_private, Decline::LocalMemory)?;
            if route.returns {
                self.forbid(&later, |it| it.is_private, Decline::LocalMemory)?;
            }
        }
        Ok(route)
    }

    /// Whether the other ends lead to the first and nowhere else.
    fn meet_again(&self, graph: &Graph, ends: &[usize]) -> bool {
        let between = graph.until(&ends[1..], &ends[..1]);
        let leaves = |index: usize| index == graph.exit() && index != ends[0];
        !ends.iter().any(|&end| leaves(end))
            && graph.frontier(between.iter(), leaves).is_empty()
            && !between
                .iter()
                .any(|index| self.effects[index].is_barrier || self.effects[index].is_warp_wide)
    }

    /// The branches of `phase` from which some threads may come to `start` while others do not.
    fn partings(&self, graph: &Graph, phase: &Set, start: usize) -> Vec<usize> {
        let parts = |&branch: &usize| {
            let is_contained = |index| index != start && phase.has(index);
            branch != start
                && phase.has(branch)
                && !(phase.has(graph.meeting[branch])
                    && graph.sides(branch).iter().all(is_contained))
        };
        self.varying.iter().copied().filter(parts).collect()
    }

    fn destinations(
        &self,
        graph: &Graph,
        detours: &[(usize, usize)],
        is_grown: bool,
    ) -> Vec<usize> {
        let redundant = is_grown.then_some(graph.exit());
        let mut destinations: Vec<_> =
            redundant.into_iter().chain(detours.iter().map(|&(_, to)| to)).collect();
        let mut seen = BTreeSet::new();
        destinations.retain(|&to| seen.insert(to));
        // Threads with no meeting ahead go first, or the others would not reconverge for theirs.
        let meets = |&at: &usize| self.effects[at].is_barrier || self.effects[at].is_warp_wide;
        let meetings: Vec<_> = graph.instructions().filter(meets).collect();
        let has_meeting_ahead = graph.before(&meetings, |_| true);
        destinations.sort_by_key(|&to| has_meeting_ahead.has(to));
        destinations
    }

    /// Whether the threads that miss the exchange can run to their end before they help.
    fn can_finish_first(&self, route: &Route, earlier: &Set) -> bool {
        let meets_later = |index: usize| {
            let effects = self.effects[index];
            (effects.is_barrier || effects.is_warp_wide) && !earlier.has(index)
        };
        !route.is_repeated && !route.has_gaps && !route.graph.instructions().any(meets_later)
    }

    /// The carry flag can be neither sent nor kept, so it must be dead wherever threads change over.
    fn check_carry(&self, places: &[usize]) -> Result<(), Decline> {
        let Kernel { function, regions, .. } = self.kernel;
        let is_live =
            |&&at: &&usize| regions.live_before(at).iter().any(|&it| function[it].is_carry());
        places.iter().find(is_live).map_or(Ok(()), |&at| Err(Decline::Carry(self.kernel.line(at))))
    }

    /// The arguments and results of a call must be on the same side as the call.
    fn check_call_parameters(&self, moved: &Set) -> Result<(), Decline> {
        let Kernel { module, function, body, graph, .. } = self.kernel;
        let of = |index: usize| {
            let named = variables(&body[index]);
            named.filter(|&id| module[id].space == Space::Param && !is_argument(function, id))
        };
        let outside: BTreeSet<_> =
            graph.instructions().filter(|&index| !moved.has(index)).flat_map(of).collect();
        let shared = moved.iter().find(|&index| of(index).any(|id| outside.contains(&id)));
        shared.map_or(Ok(()), |index| Err(Decline::Pinned(body[index].line)))
    }

    fn forbid(
        &self,
        instructions: &Set,
        is_forbidden: impl Fn(Effects) -> bool,
        decline: fn(u32) -> Decline,
    ) -> Result<(), Decline> {
        let found = instructions.iter().find(|&index| is_forbidden(self.effects[index]));
        found.map_or(Ok(()), |index| Err(decline(self.kernel.line(index))))
    }
}

impl Route {
    /// Moves the detours to the end of the thread, where it has no registers left to keep.
    fn finish_first(&mut self) {
        self.returns = false;
        if !self.destinations.is_empty() {
            let exit = self.graph.exit();
            self.detours = self.graph.predecessors[exit].iter().map(|&from| (from, exit)).collect();
            self.destinations = vec![exit];
        }
    }

    pub fn ends(&self) -> impl Iterator<Item = usize> + '_ {
        [self.end].into_iter().chain(self.other_ends.iter().copied())
    }

    /// The registers that some thread on a detour still needs.
    pub fn kept(&self, kernel: &Kernel) -> BTreeSet<RegId> {
        self.destinations.iter().flat_map(|&to| kernel.regions.live_before(to)).collect()
    }
}
