//! Thread block compaction (Fung and Aamodt, 2011): one stack for the block.
//!
//! Warps wait for each other at each conditional branch. The threads of each side are then packed
//! into as few warps as their lanes allow, and at the reconvergence point all wait again.
//!
//! A `break` puts the reconvergence point after its loop. The target of a backward branch is then a
//! likely-convergence point, at which the sides meet in each round.

use super::compaction_predictor::{self, Predictor};
use crate::base::cycle::Cycle;
use crate::base::lanes::{LaneMask, WARP_SIZE};
use crate::base::program::{Flow, Pc};
use crate::policy::divergence::{
    Block, Divergence, Event, FormingWarp, HomeWarps, SimtStack, Threads, WarpMask,
};
use crate::policy::{Policy, Setup, settings};

settings! {
    /// Thread block compaction.
    pub struct TbcConfig {
        /// Whether a warp waits at a branch only if it diverges, and compaction paid there last time.
        predictor: bool = false;
    }
}

/// Warps that have come to the same instruction, and wait there for the others.
#[derive(Clone, Copy)]
struct Meeting {
    pc: Pc,
    flow: Flow,
    taken: Threads,
    /// How many have come, and the sum of the cycles in which they did.
    arrivals: u64,
    arrival_cycles: Cycle,
}

/// Threads in the region of one branch of their home warps, with the stack that they share there.
struct Team {
    branch: Pc,
    stop: Pc,
    threads: Threads,
    /// It is empty while home warps are still coming to the branch.
    stack: SimtStack<Threads>,
    /// Threads of the top entry that have not been put in a slot, and those that are in one.
    unplaced: Threads,
    running: Threads,
    meeting: Option<Meeting>,
}

impl Team {
    fn has_started(&self) -> bool {
        self.stack.top().is_some()
    }

    /// Where its lanes of a home warp are: at the meeting if they have come to it, or on the stack.
    fn positions(&self, warp: usize) -> impl Iterator<Item = (Pc, LaneMask)> {
        let invited = self.stack.top().map_or(self.threads, |top| top.threads - self.unplaced);
        let met = self.meeting.map(|meeting| (meeting.pc, invited - self.running));
        let stacked = self.stack.positions().map(|(entry, threads)| (entry.pc, threads));
        met.into_iter().chain(stacked).map(move |(pc, threads)| (pc, threads.lanes(warp)))
    }

    fn meet(&mut self, event: &Event<'_>, now: Cycle) {
        let empty = Meeting {
            pc: event.pc,
            flow: event.flow,
            taken: Threads::default(),
            arrivals: 0,
            arrival_cycles: 0,
        };
        let meeting = self.meeting.get_or_insert(empty);
        meeting.taken = meeting.taken | *event.taken;
        meeting.arrivals += 1;
        meeting.arrival_cycles += now;
    }

    /// Everyone has come to the meeting, so the stack moves on.
    fn move_on(&mut self, block: &mut Block<'_>) {
        let Some(meeting) = self.meeting.take() else { return };
        block.counters().regroup_wait_cycles +=
            meeting.arrivals * block.now() - meeting.arrival_cycles;
        self.stack.apply(meeting.pc, meeting.flow, &meeting.taken);
        if let Flow::Branch { target, .. } = meeting.flow
            && target <= meeting.pc
            && self.stack.top().is_some_and(|top| top.pc == target)
        {
            self.stack.converge_early();
        }
        self.unplaced = self.stack.top().map_or(Threads::default(), |top| top.threads);
        block.counters().regroup_paths += u64::from(self.unplaced.warps().count_ones());
    }

    /// Compacts the top entry into the slots that are free.
    fn place(&mut self, homes: &HomeWarps, block: &mut Block<'_>) {
        let Some(&top) = self.stack.top() else { return };
        while !self.unplaced.is_empty()
            && let Some(slot) = block.free_slot(homes.slots_of(self.unplaced.warps()))
        {
            let mut warp = FormingWarp::default();
            warp.take_from(&mut self.unplaced, block.permutation());
            let threads = *warp.threads();
            self.running = self.running | threads;
            let counters = block.counters();
            counters.regroup_warps += 1;
            counters.table_accesses += 1;
            counters.regroup_lane_conflicts += warp.lane_conflicts(&self.unplaced);
            block.run(slot, threads, top.pc, top.stop);
        }
    }
}

pub struct Tbc {
    predictor: Option<Predictor>,
    homes: HomeWarps,
    teams: Vec<Team>,
}

impl Tbc {
    /// A home warp has come to a branch whose region is free, and waits there.
    fn join_team(&mut self, warp: usize, event: &Event<'_>, now: Cycle) {
        let stop = self.homes.reconvergence(warp, event);
        self.homes.borrow_until(warp, stop, event);
        let is_open =
            |team: &Team| !team.has_started() && (team.branch, team.stop) == (event.pc, stop);
        let index = self.teams.iter().position(is_open).unwrap_or_else(|| {
            let none = Threads::default();
            let stack = SimtStack::default();
            self.teams.push(Team {
                branch: event.pc,
                stop,
                threads: none,
                stack,
                unplaced: none,
                running: none,
                meeting: None,
            });
            self.teams.len() - 1
        });
        let team = &mut self.teams[index];
        team.threads = team.threads | *event.threads;
        team.meet(event, now);
    }

    fn resolve_compacted(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        self.homes.note_exits(event);
        let Some(team) = self.teams.iter_mut().find(|team| team.running.intersects(event.threads))
        else {
            return;
        };
        // No warp can leave the others at a jump, so none has to wait.
        if let (Flow::Branch { target, .. }, Some(top)) = (event.flow, team.stack.top())
            && !block.control_flow().is_conditional(event.pc)
            && target != top.stop
            && (target > event.pc || !team.stack.has_siblings())
        {
            return block.run(slot, *event.threads, target, top.stop);
        }
        team.running = team.running - *event.threads;
        team.meet(event, block.now());
        if team.running.is_empty() && team.unplaced.is_empty() {
            team.move_on(block);
        }
    }

    /// Sends finished teams home, starts those that wait for nobody, and fills the slots.
    fn advance(&mut self, mut start_anyway: bool, block: &mut Block<'_>) {
        loop {
            for team in
                self.teams.extract_if(.., |team| !team.has_started() && team.meeting.is_none())
            {
                self.homes.give_back(&team.threads);
            }
            self.homes.resume(block);
            let nobody_comes = self.homes.running(block).next().is_none()
                && !self.teams.iter().any(Team::has_started);
            let (all_start, running) = (
                std::mem::take(&mut start_anyway) || nobody_comes,
                self.homes.running_warps(block),
            );
            let mut has_started = false;
            for team in self.teams.iter_mut().filter(|team| !team.has_started()) {
                if !(all_start
                    || self
                        .predictor
                        .as_ref()
                        .is_some_and(|it| it.have_passed(team.branch, running)))
                {
                    continue;
                }
                has_started = true;
                self.predictor.iter_mut().for_each(|it| it.forget_arrivals(Some(team.branch)));
                team.stack.reset(team.threads, team.branch, team.stop);
                team.move_on(block);
            }
            if !has_started {
                break;
            }
        }
        self.teams.iter_mut().for_each(|team| team.place(&self.homes, block));
    }
}

impl Policy for Tbc {
    const NAME: &'static str = "Tbc";
    type Settings = TbcConfig;
    const SECTION: Option<&'static str> = Some("divergence.tbc");

    fn new(config: &TbcConfig, _: &Setup<'_>) -> Self {
        Self {
            predictor: config.predictor.then(Predictor::default),
            homes: HomeWarps::default(),
            teams: Vec::new(),
        }
    }
}

impl Divergence for Tbc {
    fn start(&mut self, block: &mut Block<'_>) {
        self.predictor.iter_mut().for_each(|it| it.forget_arrivals(None));
        self.homes.start(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let (flow, mut polls) = (block.control_flow(), false);
        block.counters().table_accesses += 1;
        match (self.homes.claim(event), event.flow) {
            (None, _) => self.resolve_compacted(slot, event, block),
            (Some(warp), Flow::Branch { .. })
                if flow.is_conditional(event.pc) && flow.region(event.pc).is_free() =>
            {
                block.counters().table_accesses += u64::from(self.predictor.is_some());
                if self
                    .predictor
                    .as_mut()
                    .is_none_or(|it| it.should_wait(event, block.permutation()))
                {
                    self.join_team(warp, event, block.now());
                } else {
                    self.homes.apply(warp, event);
                }
            }
            (Some(warp), _) => {
                block.counters().regroup_declined_synchronising += u64::from(event.diverges());
                self.homes.apply(warp, event);
                // A warp that polls may be waiting for those that wait for it.
                polls = flow.loop_polls(event.pc);
            }
        }
        self.advance(polls, block);
    }

    fn wake(&mut self, block: &mut Block<'_>) {
        self.advance(false, block);
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        let borrowed = self.teams.iter().flat_map(|team| team.positions(warp));
        borrowed.chain(self.homes.positions(warp)).collect()
    }

    fn table_bits(&self, warps: usize) -> u64 {
        // The block's stack replaces those of its warps. Each slot needs the home of each lane.
        let homes = (warps * WARP_SIZE) as u64 * u64::from(WarpMask::BITS.ilog2());
        // An entry has a pc and a prediction. One count for each lane and side judges a branch.
        let predictor = compaction_predictor::ENTRIES as u64 * u64::from(Pc::BITS + 1)
            + 2 * WARP_SIZE as u64 * u64::from(WarpMask::BITS.ilog2());
        homes + self.predictor.as_ref().map_or(0, |_| predictor)
    }
}
