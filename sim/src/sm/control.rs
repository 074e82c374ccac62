//! Control flow: takes a slot on after an instruction, with the help of its block's mechanism.

use super::decode::{Op, Path};
use super::pipeline::BankMap;
use super::{Slot, SlotSet, Sm};
use crate::barriers::BarrierSet;
use crate::cycle::{Cycle, NEVER};
use crate::divergence::{Assignment, Block, Divergence, Event, Step, Threads};
use crate::lanes::{LaneMask, set_bits};
use crate::program::{Flow, GivesWayTo, Pc};
use crate::source::{Arrival, Meeting, Source};
use crate::stats::{Stall, Tally};

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// The slot has issued and computed the instruction at `pc`, whose guard held in `taken`.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        slot: usize,
        pc: Pc,
        taken: LaneMask,
        now: Cycle,
        tally: &mut Tally,
    ) {
        let flow = self.details[pc as usize].flow;
        let (lanes, stop) = (self.slot(slot).lanes, self.slot(slot).stop);
        match flow {
            Flow::Next if pc + 1 != stop => {}
            Flow::Next => return self.leave_path(slot, taken, now, tally),
            Flow::Branch { target, .. } => {
                tally.branch(pc, lanes, taken);
                let next = std::hint::select_unpredictable(taken == 0, pc + 1, target);
                let is_uniform = (taken == 0) | (taken == lanes);
                if !is_uniform | (next == stop) | self.plan.needs_uniform_branches {
                    return self.leave_path(slot, taken, now, tally);
                }
                self.jump(slot, pc, next);
            }
            _ => {
                if !apart!(self, tally, |sm, tally| sm.synchronise(slot, taken, now, tally)) {
                    return;
                }
            }
        }
        self.go_on(slot, now);
    }

    /// The same after an instruction that goes on to the next.
    #[inline(always)]
    pub(super) fn follow_straight(
        &mut self,
        slot: usize,
        op: &Op,
        taken: LaneMask,
        now: Cycle,
        tally: &mut Tally,
    ) {
        debug_assert_eq!(self.details[op.pc as usize].flow, Flow::Next);
        if op.pc + 1 == self.slot(slot).stop {
            return self.leave_path(slot, taken, now, tally);
        }
        self.go_straight_on(slot, op, now);
    }

    /// The slot goes on at `next` after the instruction at `pc`, whatever its buffer holds.
    #[inline(always)]
    fn jump(&mut self, slot: usize, pc: Pc, next: Pc) {
        self.wrong_path.set(slot, next != pc + 1);
        let wrong_line = self.details[pc as usize].next_code_line;
        let state = self.slot_mut(slot);
        (state.pc, state.uncomputed) = (next, next);
        // On the right path these are soon replaced.
        (state.code_line, state.clear, state.stalls[1]) = (wrong_line, 0, Stall::Fetch as u8);
    }

    /// Tells the source whom to wait for at the collective that a slot is about to compute.
    #[inline]
    pub(super) fn expect_members(&mut self, slot: usize, pc: Pc) {
        let &Slot { home, lanes, block, .. } = self.slot(slot);
        let block = &self.blocks[usize::from(block)];
        let expected = home.map(usize::from).map_or(0, |warp| {
            let live = block.barriers.live_lanes(warp);
            self.plan.membership.expected(pc, lanes, live, || block.mechanism.positions(warp))
        });
        self.computed.access.meeting = Meeting { expected, ..Meeting::default() };
    }

    /// Follows a collective, a poll, an exit, a call or a return. Returns whether it is for the caller to
    /// let the slot go on with its buffer.
    #[inline(always)]
    fn synchronise(&mut self, slot: usize, taken: LaneMask, now: Cycle, tally: &mut Tally) -> bool {
        let state = *self.slot(slot);
        let (pc, flow) = (state.pc - 1, self.details[state.pc as usize - 1].flow);
        let block_slot = usize::from(state.block);
        let block = &mut self.blocks[block_slot];
        let live = state.home.map(|warp| block.barriers.live_lanes(warp.into()));
        let takers = state.home.map_or(self.computed.taken.warps(), |warp| 1 << warp);
        let opened = match (flow, state.home) {
            (Flow::Exit, Some(warp)) => block.barriers.exit([(warp.into(), taken)]),
            (Flow::Exit, None) => block.barriers.exit(self.computed.taken.by_warp()),
            (Flow::Barrier(barrier), _) if taken != 0 => {
                self.at_barrier.insert(slot);
                block.barriers.arrive(Arrival::of_block(barrier), takers, pc)
            }
            (Flow::NamedBarrier | Flow::Rendezvous, _) if taken != 0 => {
                let arrival = self.computed.access.arrival;
                self.at_barrier.set(slot, arrival.waits);
                block.barriers.arrive(arrival, takers, pc)
            }
            _ => 0,
        };
        if opened != 0 {
            self.release(block_slot, opened);
        }
        self.update_held();
        // What the mechanism must hear of, although the threads go straight on.
        let mut event = None;
        if flow == Flow::Rendezvous {
            let meeting = self.computed.access.meeting;
            tally.uncount(meeting.waiting);
            self.issued -= u64::from(meeting.waiting.count_ones());
            event = Some(meeting.outcome(taken)).filter(|it| it.0 != flow);
        } else if let Flow::Poll(poll) = flow {
            self.back_off(slot, poll, now);
            let concerns_others = live != Some(state.lanes) || poll.to == GivesWayTo::LockHolders;
            event = concerns_others.then_some((flow, taken));
        }
        if let Some((flow, taken)) = event {
            apart!(self, tally, |sm, tally| sm.resolve(slot, pc, (&flow, taken), now, tally));
            return false;
        }
        if flow.goes_straight() && state.pc != state.stop {
            if !(self.plan.moves_threads && self.at_barrier_instruction(flow)) {
                return true;
            }
            self.go_on(slot, now);
            self.wake_mechanism(block_slot, now, tally);
            return false;
        }
        self.leave_path(slot, taken, now, tally);
        if flow == Flow::Exit {
            self.note_exit(block_slot);
        }
        false
    }

    /// Whether the instruction that was computed last, which has this flow, is a block's barrier.
    #[inline]
    fn at_barrier_instruction(&self, flow: Flow) -> bool {
        match flow {
            Flow::Rendezvous => self.computed.access.arrival != Arrival::NONE,
            _ => matches!(flow, Flow::Barrier(_) | Flow::NamedBarrier),
        }
    }

    /// Asks the mechanism where the threads of a slot go on after the instruction before its pc.
    #[inline(always)]
    fn leave_path(&mut self, slot: usize, taken: LaneMask, now: Cycle, tally: &mut Tally) {
        apart!(self, tally, |sm, tally| {
            let &Slot { pc, home, block, index, .. } = sm.slot(slot);
            let (pc, block) = (pc - 1, &mut sm.blocks[usize::from(block)]);
            let flow = &sm.details[pc as usize].flow;
            match home
                .map_or(Step::Unknown, |warp| block.mechanism.step(warp.into(), pc, flow, taken))
            {
                Step::To { lanes, pc: next, stop } => {
                    sm.threads[slot].set(index.into(), lanes);
                    sm.jump(slot, pc, next);
                    (sm.slot_mut(slot).lanes, sm.slot_mut(slot).stop) = (lanes, stop);
                    sm.go_on(slot, now);
                }
                Step::Done => {
                    block.free_slots |= 1 << index;
                    sm.vacate(slot, pc);
                }
                Step::Unknown => {
                    apart!(sm, tally, |sm, tally| sm.resolve(slot, pc, (flow, taken), now, tally))
                }
            }
        })
    }

    /// Takes the threads out of a slot, and leaves it to their mechanism where they go on.
    #[inline(always)]
    fn resolve(
        &mut self,
        slot: usize,
        pc: Pc,
        (&flow, taken): (&Flow, LaneMask),
        now: Cycle,
        tally: &mut Tally,
    ) {
        let state = *self.slot(slot);
        if let Some(warp) = state.home {
            self.computed.taken = Threads::default();
            self.computed.taken.set(warp.into(), taken);
        }
        let block_slot = usize::from(state.block);
        self.blocks[block_slot].free_slots |= 1 << state.index;
        self.consult(block_slot, now, tally, |mechanism, block, (threads, taken)| {
            let event = Event { pc, flow, threads: &threads[slot], taken };
            mechanism.resolve(state.index.into(), &event, block);
        });
        self.refill(slot, pc, now);
        self.place_assignments(block_slot);
    }

    /// A slot whose last instruction was at `pc` becomes empty.
    #[inline(always)]
    fn vacate(&mut self, slot: usize, pc: Pc) {
        self.live.remove(slot);
        self.slot_mut(slot).pc = pc;
    }

    /// Lets go the slots that waited at the barriers that have `opened`.
    fn release(&mut self, block_slot: usize, opened: BarrierSet) {
        self.source.open_barriers(block_slot, opened);
        let block = &self.blocks[block_slot];
        let (held, waiting) = (self.at_barrier & block.slots, block.barriers.waiting());
        self.at_barrier -= block.slots;
        if waiting != 0 {
            let still_waits = |&slot: &usize| self.threads[slot].warps() & waiting != 0;
            self.at_barrier |= held.iter().filter(still_waits).collect();
        }
    }

    /// Calls a block's mechanism, and leaves its answer in `assignments`. `call` also gets the
    /// threads of each slot, and those that took the last instruction.
    #[inline(always)]
    pub(super) fn consult(
        &mut self,
        block_slot: usize,
        now: Cycle,
        tally: &mut Tally,
        call: impl FnOnce(&mut dyn Divergence, &mut Block<'_>, (&[Threads], &Threads)),
    ) {
        let busy_slots = self.unblocked().count();
        let block = &mut self.blocks[block_slot];
        let mut view = Block {
            now,
            busy_slots,
            warps: &self.plan.warp_lanes,
            at_barrier: block.barriers.waiting(),
            control_flow: &self.plan.control_flow,
            permutation: self.plan.job.config.divergence.lane_permutation,
            free_slots: block.free_slots,
            timer: &mut block.timer,
            assignments: &mut self.assignments,
            counters: &mut tally.counters,
        };
        call(&mut *block.mechanism, &mut view, (&self.threads, &self.computed.taken));
        block.free_slots = view.free_slots;
        self.next_timer = self.next_timer.min(block.timer);
        self.rare_due = self.rare_due.min(block.timer);
        self.attention = self.attention.min(block.timer);
    }

    /// Deals with the slot whose threads met an event at `pc`. Only it has a buffer to go on with.
    #[inline(always)]
    fn refill(&mut self, slot: usize, pc: Pc, now: Cycle) {
        let index = usize::from(self.slot(slot).index);
        let position = self.assignments.iter().position(|assignment| assignment.slot == index);
        let Some(position) = position else {
            if self.plan.moves_threads {
                self.hand_over(slot, now);
            }
            return self.vacate(slot, pc);
        };
        let next = self.assignments.swap_remove(position);
        if next.threads != self.threads[slot] {
            if self.plan.moves_threads {
                self.hand_over(slot, now);
            }
            self.seat(slot, &next.threads);
        }
        self.jump(slot, pc, next.pc);
        self.slot_mut(slot).stop = next.stop;
        self.go_on(slot, now);
    }

    /// Starts the threads that a mechanism has put in empty slots.
    #[inline(always)]
    pub(super) fn place_assignments(&mut self, block_slot: usize) {
        while let Some(Assignment { slot, pc, stop, threads }) = self.assignments.pop() {
            let slot = self.plan.slot(block_slot, slot);
            self.seat(slot, &threads);
            let state = self.slot_mut(slot);
            (state.pc, state.uncomputed, state.stop) = (pc, pc, stop);
            self.live.insert(slot);
            self.flush(slot);
        }
        if self.plan.moves_threads {
            let block = &self.blocks[block_slot];
            let unfinished = u64::from(block.barriers.live()) << self.plan.slot(block_slot, 0);
            self.vacant =
                (self.vacant - block.slots) | (SlotSet::from_bits(unfinished) - self.live);
        }
    }

    /// Gives a slot other threads.
    fn seat(&mut self, slot: usize, threads: &Threads) {
        let (config, block_slot) = (self.plan.job.config, usize::from(self.slot(slot).block));
        let home =
            threads.warps().is_power_of_two().then_some(threads.warps().trailing_zeros() as u8);
        let lanes = match home {
            Some(warp) => threads.lanes(warp.into()),
            None => config.divergence.lane_permutation.occupied(threads),
        };
        self.threads[slot] = *threads;
        self.slot_mut(slot).lanes = lanes;
        // The paths of one warp share its scoreboard, as they do in the baseline.
        if home.is_none() || home != self.slot(slot).home {
            let banks = BankMap::new(
                self.plan.slot(block_slot, 0),
                threads.warps(),
                config.sm.register_banks,
            );
            let path =
                if home.is_none() || self.watch.is_some() { Path::General } else { Path::Plain };
            let state = self.slot_mut(slot);
            (state.home, state.banks, state.path) = (home, banks, path);
            self.clear_scoreboard(slot);
        }
        if self.plan.moves_threads {
            self.take_over(slot);
            self.at_barrier
                .set(slot, self.blocks[block_slot].barriers.waiting() & threads.warps() != 0);
            self.update_held();
        }
    }

    fn wake_mechanism(&mut self, block_slot: usize, now: Cycle, tally: &mut Tally) {
        self.consult(block_slot, now, tally, |mechanism, block, _| mechanism.wake(block));
        self.place_assignments(block_slot);
    }

    #[cold]
    pub(super) fn wake_mechanisms(&mut self, now: Cycle, tally: &mut Tally) {
        self.next_timer = NEVER;
        for block_slot in set_bits(self.resident & !self.exited) {
            if self.blocks[block_slot].timer <= now {
                self.blocks[block_slot].timer = NEVER;
                self.wake_mechanism(block_slot, now, tally);
            }
            self.next_timer = self.next_timer.min(self.blocks[block_slot].timer);
        }
    }
}
