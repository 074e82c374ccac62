//! The termination unit of one block, around its divergence mechanism.

use super::config::{TerminationAction, TerminationConfig};
use super::controller::Controller;
use super::routes::Routes;
use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::base::program::{Flow, Pc};
use crate::policy::divergence::{Assignment, Block, Divergence, Event, NOWHERE, Threads};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What the unit knows of a thread that it has chosen.
#[derive(Clone, Copy, Default)]
struct Countdown {
    /// Instructions that it may still run.
    left: u32,
    /// Where it was chosen.
    branch: Pc,
    /// Where it goes on as any other.
    end: Pc,
}

/// The termination unit of one block slot.
pub(super) struct Terminating {
    mechanism: Box<dyn Divergence>,
    routes: Arc<Routes>,
    /// The blocks of an SM share it.
    controller: Arc<Mutex<Controller>>,
    max_lanes: u32,
    action: TerminationAction,
    /// Threads that are running their K instructions, and those that have run out.
    chosen: Threads,
    terminated: Threads,
    /// By thread, for those two.
    countdowns: Vec<Countdown>,
    /// By slot: its group as the mechanism sees it, from where it set out last.
    groups: Vec<Assignment>,
    /// Those groups as the SM is to see them, until it is told.
    ready: Vec<Assignment>,
}

/// The number in its block of each thread.
fn numbers(threads: &Threads) -> impl Iterator<Item = usize> {
    threads.by_warp().flat_map(|(warp, lanes)| set_bits(lanes).map(move |it| warp * WARP_SIZE + it))
}

impl Terminating {
    pub fn new(
        mechanism: Box<dyn Divergence>,
        config: &TerminationConfig,
        routes: Arc<Routes>,
        controller: Arc<Mutex<Controller>>,
    ) -> Self {
        Self {
            mechanism,
            routes,
            controller,
            max_lanes: config.max_lanes,
            action: config.action,
            chosen: Threads::default(),
            terminated: Threads::default(),
            countdowns: Vec::new(),
            groups: Vec::new(),
            ready: Vec::new(),
        }
    }

    fn controller(&self) -> MutexGuard<'_, Controller> {
        self.controller.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn those(&self, threads: &Threads, test: impl Fn(&Countdown) -> bool) -> Threads {
        let mut found = Threads::default();
        for thread in numbers(threads).filter(|&thread| test(&self.countdowns[thread])) {
            let warp = thread / WARP_SIZE;
            found.set(warp, found.lanes(warp) | 1 << (thread % WARP_SIZE));
        }
        found
    }

    /// Draws for the minority of a divergent branch, if it has one.
    fn choose(&mut self, event: &Event<'_>, block: &mut Block<'_>) {
        let Flow::Branch { reconvergence, .. } = event.flow else { return };
        let sides = [*event.threads - *event.taken, *event.taken];
        let eligible = sides.into_iter().zip(self.routes.at(event.pc).terminable_sides);
        let smallest = eligible.filter(|it| it.1).map(|it| it.0).min_by_key(Threads::count);
        let Some(minority) = smallest.filter(|it| it.count() <= self.max_lanes) else { return };
        // A thread that was chosen at an enclosing branch keeps its count.
        let threads = minority - self.chosen;
        if threads.is_empty() {
            return;
        }
        let Some(left) = self.controller().draw(threads.count()) else { return };
        let end = reconvergence.unwrap_or(NOWHERE);
        for thread in numbers(&threads) {
            self.countdowns[thread] = Countdown { left, branch: event.pc, end };
        }
        self.chosen = self.chosen | threads;
        block.counters().termination_chosen_threads += u64::from(threads.count());
        if left == 0 {
            self.terminate(&threads, block);
        }
    }

    /// Lets chosen threads off, since their path has ended.
    fn release(&mut self, threads: &Threads) {
        if !threads.is_empty() {
            self.chosen = self.chosen - *threads;
            self.controller().release(threads.count());
        }
    }

    fn terminate(&mut self, threads: &Threads, block: &mut Block<'_>) {
        if threads.is_empty() {
            return;
        }
        (self.chosen, self.terminated) = (self.chosen - *threads, self.terminated | *threads);
        if self.action == TerminationAction::Exit {
            numbers(threads).for_each(|thread| self.countdowns[thread].end = NOWHERE);
        }
        block.counters().terminated_threads += u64::from(threads.count());
        self.controller().count_terminated(threads.count());
    }

    /// Whether terminated threads have to issue the instruction at `pc` themselves.
    fn ends_skipping(&self, pc: Pc) -> bool {
        let step = self.routes.at(pc);
        let leaves = match step.flow {
            Flow::Exit => true,
            Flow::Return => self.action == TerminationAction::Skip,
            _ => false,
        };
        leaves && !step.guarded
    }

    /// Settles the fate of a group's threads as it sets out. Returns the group as the SM is to run
    /// it, up to the next place where one of them changes.
    fn review(&mut self, group: &Assignment, block: &mut Block<'_>) -> Assignment {
        let (pc, routes) = (group.pc, Arc::clone(&self.routes));
        // A call that has begun runs to its end.
        let is_home = |it: &Countdown| routes.at(it.branch).function == routes.at(pc).function;
        self.release(&self.those(&(group.threads & self.chosen), |it| it.end == pc));
        let can_skip = routes.at(pc).has_way_out && !self.ends_skipping(pc);
        if can_skip {
            let out = self.those(&(group.threads & self.chosen), |it| it.left == 0 && is_home(it));
            self.terminate(&out, block);
        }
        let all = self.ends_skipping(pc);
        let arrived = self.those(&(group.threads & self.terminated), |it| all || it.end == pc);
        self.terminated = self.terminated - arrived;

        let (chosen, skipping) = (group.threads & self.chosen, group.threads & self.terminated);
        let last = routes.at(pc).stretch_end;
        let ends =
            numbers(&chosen).chain(numbers(&skipping)).map(|thread| self.countdowns[thread].end);
        let counting = numbers(&chosen).map(|thread| &self.countdowns[thread]);
        let deadlines = counting.filter(|it| is_home(it)).map(|it| pc + it.left);
        let way_out = (!skipping.is_empty() && self.ends_skipping(last)).then_some(last);
        let stops = ends.chain(deadlines).chain(way_out).chain([group.stop]);
        let stop = stops.filter(|&stop| stop > pc).min().unwrap_or(NOWHERE);
        Assignment { stop, threads: group.threads - skipping, ..*group }
    }

    /// Tells the mechanism that the group in `slot` has passed `pc`, where those of its threads that
    /// run did `taken`.
    fn pass(&mut self, slot: usize, pc: Pc, flow: Flow, taken: &Threads, block: &mut Block<'_>) {
        let Assignment { threads, stop, .. } = self.groups[slot];
        let concerns_others = matches!(flow, Flow::Wait { .. } | Flow::Join { .. } | Flow::Poll(_));
        if flow.goes_straight() && !concerns_others && pc + 1 != stop {
            // The stop was ours.
            block.run(slot, threads, pc + 1, stop);
            if flow != Flow::Next {
                self.mechanism.wake(block);
            }
            return;
        }
        let skipping = threads & self.terminated;
        let (running, mut taken) = (threads - skipping, *taken - skipping);
        let step = self.routes.at(pc);
        let follows = match flow {
            Flow::Branch { target, .. } => {
                // Terminated threads leave company that agrees only to stay out of a dead end.
                let all_take = taken == running;
                let agree = !running.is_empty() && (all_take || taken.is_empty());
                let next = if all_take { target } else { pc + 1 };
                if agree && self.routes.at(next).has_way_out {
                    all_take
                } else {
                    step.way_out_is_taken
                }
            }
            Flow::Return => !step.guarded,
            _ => false,
        };
        if follows {
            taken = taken | skipping;
        }
        self.mechanism.resolve(slot, &Event { pc, flow, threads: &threads, taken: &taken }, block);
    }

    /// Turns the mechanism's assignments into the SM's.
    fn dispatch(&mut self, block: &mut Block<'_>) {
        while let Some(group) = block.assignments.pop() {
            self.groups[group.slot] = group;
            let is_plain = !group.threads.intersects(&self.chosen)
                && !group.threads.intersects(&self.terminated);
            let run = if is_plain { group } else { self.review(&group, block) };
            if run.threads.is_empty() {
                let pc = self.routes.at(run.pc).stretch_end.min(run.stop - 1);
                block.free_slots |= 1 << run.slot;
                self.pass(run.slot, pc, self.routes.at(pc).flow, &run.threads, block);
            } else {
                self.ready.push(run);
            }
        }
        block.assignments.extend(self.ready.drain(..).rev());
    }
}

impl Divergence for Terminating {
    fn start(&mut self, block: &mut Block<'_>) {
        let none = Threads::default();
        (self.chosen, self.terminated) = (none, none);
        self.countdowns.resize(block.warps().len() * WARP_SIZE, Countdown::default());
        let unused = Assignment { slot: 0, pc: 0, stop: NOWHERE, threads: none, is_open: false };
        self.groups.resize(block.free_slots().count_ones() as usize, unused);
        let threads = block.warps().iter().map(|lanes| lanes.count_ones()).sum();
        self.controller().start_block(threads, block.now());
        self.mechanism.start(block);
        self.dispatch(block);
    }

    fn resolve(&mut self, slot: usize, event: &Event<'_>, block: &mut Block<'_>) {
        let issued = event.pc + 1 - self.groups[slot].pc;
        self.controller().count_issues(issued, event.threads.count(), block.now());
        if event.threads.intersects(&self.chosen) {
            for thread in numbers(&(*event.threads & self.chosen)) {
                let left = &mut self.countdowns[thread].left;
                *left = left.saturating_sub(issued);
            }
            let function = |pc| self.routes.at(pc).function;
            self.release(&self.those(&(*event.taken & self.chosen), |it| match event.flow {
                Flow::Return => function(it.branch) == function(event.pc),
                flow => flow == Flow::Exit,
            }));
        }
        if event.diverges() {
            self.choose(event, block);
        }
        self.pass(slot, event.pc, event.flow, event.taken, block);
        self.dispatch(block);
    }

    fn wake(&mut self, block: &mut Block<'_>) {
        self.mechanism.wake(block);
        self.dispatch(block);
    }

    fn positions(&self, warp: usize) -> Vec<(Pc, LaneMask)> {
        self.mechanism.positions(warp)
    }

    fn extra_slots(&self, warps: usize) -> usize {
        self.mechanism.extra_slots(warps)
    }

    fn moves_threads(&self) -> bool {
        self.mechanism.moves_threads()
    }

    fn needs_uniform_branches(&self) -> bool {
        // The instructions of a group are counted from where it set out.
        true
    }

    fn table_bits(&self, warps: usize) -> u64 {
        self.mechanism.table_bits(warps)
    }
}
