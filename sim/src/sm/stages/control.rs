//! Control flow: takes a slot on after an instruction, with the help of its block's mechanism.
//!
//! A mechanism knows only the pcs of its own kernel, so a slot's `base` is taken off and put on here.

use crate::base::barriers::Arrival;
use crate::base::cycle::{Cycle, NEVER};
use crate::base::lanes::{LaneMask, set_bits};
use crate::base::program::{Flow, GivesWayTo, Pc};
use crate::base::source::{Meeting, Source};
use crate::base::stats::{Stall, Tally};
use crate::base::threads::Threads;
use crate::policy::divergence::{Assignment, Block, Divergence, Event, Step};
use crate::sm::op::{Op, Path};
use crate::sm::pipeline::BankMap;
use crate::sm::state::{Outside, Sm};
use crate::sm::warps::{Slot, SlotSet};

impl<const N: usize> Sm<N> {
    /// The slot has issued and computed the instruction at `pc`, whose guard held in `taken`.
    #[inline(always)]
    pub(super) fn follow<S: Source>(
        &mut self,
        slot: usize,
        pc: Pc,
        taken: LaneMask,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) {
        let flow = self.code.details[pc as usize].flow;
        let (lanes, stop) = (self.slot(slot).lanes, self.slot(slot).stop);
        match flow {
            Flow::Next if pc + 1 != stop => {}
            Flow::Next => return self.leave_path(slot, taken, now, outside.tally),
            Flow::Branch { target, .. } => {
                outside.tally.branch(pc, lanes, taken);
                let target = target + self.slot(slot).base;
                let next = std::hint::select_unpredictable(taken == 0, pc + 1, target);
                let is_uniform = (taken == 0) | (taken == lanes);
                if !is_uniform | (next == stop) | self.needs_uniform_branches {
                    return self.leave_path(slot, taken, now, outside.tally);
                }
                self.jump(slot, pc, next);
            }
            _ => {
                if !apart!(synchronise, self, outside, |sm, outside| sm
                    .synchronise(slot, taken, now, outside))
                {
                    return;
                }
            }
        }
        self.go_on(slot, now);
    }

    /// The same after an instruction that goes on to the next.
    #[inline(always)]
    pub(super) fn follow_straight<S: Source>(
        &mut self,
        slot: usize,
        op: &Op,
        taken: LaneMask,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) {
        debug_assert_eq!(self.code.details[op.pc as usize].flow, Flow::Next);
        if op.pc + 1 == self.slot(slot).stop {
            return self.leave_path(slot, taken, now, outside.tally);
        }
        self.go_straight_on(slot, op, now);
    }

    /// The slot goes on at `next` after the instruction at `pc`, whatever its buffer holds.
    #[inline(always)]
    fn jump(&mut self, slot: usize, pc: Pc, next: Pc) {
        self.warps.wrong_path.set(slot, next != pc + 1);
        let wrong_line = self.code.details[pc as usize].next_code_line;
        let state = self.slot_mut(slot);
        (state.pc, state.uncomputed) = (next, next);
        // On the right path these are soon replaced.
        (state.code_line, state.clear, state.stalls[1]) = (wrong_line, 0, Stall::Fetch as u8);
    }

    /// Tells the source whom to wait for at the collective that a slot is about to compute.
    #[inline]
    pub(super) fn expect_members(&mut self, slot: usize, pc: Pc) {
        let &Slot { home, lanes, block, base, .. } = self.slot(slot);
        let block = &self.blocks.slots[usize::from(block)];
        let expected = home.map(usize::from).map_or(0, |warp| {
            let live = block.barriers.live_lanes(warp);
            block
                .kernel
                .membership
                .expected(pc - base, lanes, live, || block.mechanism.positions(warp))
        });
        self.computed.access.meeting = Meeting { expected, ..Meeting::default() };
    }

    /// Follows a collective, a poll, an exit, a call or a return. Returns whether it is for the caller to
    /// let the slot go on with its buffer.
    #[inline(always)]
    fn synchronise<S: Source>(
        &mut self,
        slot: usize,
        taken: LaneMask,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) -> bool {
        let (state, tally) = (*self.slot(slot), &mut *outside.tally);
        let (pc, flow) = (state.pc - 1, self.code.details[state.pc as usize - 1].flow);
        let block_slot = usize::from(state.block);
        let block = &mut self.blocks.slots[block_slot];
        let live = state.home.map(|warp| block.barriers.live_lanes(warp.into()));
        let takers = state.home.map_or(self.computed.taken.warps(), |warp| 1 << warp);
        let live_warps = block.barriers.live();
        let opened = match (flow, state.home) {
            (Flow::Exit, Some(warp)) => block.barriers.exit([(warp.into(), taken)]),
            (Flow::Exit, None) => block.barriers.exit(self.computed.taken.by_warp()),
            (Flow::Barrier(barrier), _) if taken != 0 => {
                self.warps.at_barrier.insert(slot);
                block.barriers.arrive(Arrival::of_block(barrier), takers, pc - state.base)
            }
            (Flow::NamedBarrier | Flow::Rendezvous, _) if taken != 0 => {
                let arrival = self.computed.access.arrival;
                self.warps.at_barrier.set(slot, arrival.waits);
                block.barriers.arrive(arrival, takers, pc - state.base)
            }
            _ => 0,
        };
        if flow == Flow::Exit {
            let ended = live_warps ^ block.barriers.live();
            tally.counters.warp_cycles += u64::from(ended.count_ones()) * (now + 1 - block.started);
        }
        if opened != 0 {
            let sources = outside.sources[usize::from(state.kernel)].iter_mut();
            sources.for_each(|it| it.source.open_barriers(state.place.into(), opened));
            self.release(block_slot);
        }
        self.warps.update_held();
        // What the mechanism must hear of, although the threads go straight on.
        let mut event = None;
        if flow == Flow::Rendezvous {
            let meeting = self.computed.access.meeting;
            tally.uncount(pc, meeting.waiting);
            self.interval.issued -= u64::from(meeting.waiting.count_ones());
            event = Some(meeting.outcome(taken)).filter(|it| it.0 != flow);
        } else if let Flow::Poll(poll) = flow {
            self.back_off(slot, poll, now);
            let concerns_others = live != Some(state.lanes) || poll.to == GivesWayTo::LockHolders;
            event = concerns_others.then_some((flow, taken));
        }
        if let Some((flow, taken)) = event {
            apart!(mechanism, self, tally, |sm, tally| sm.resolve(
                slot,
                pc,
                (flow, taken),
                now,
                tally
            ));
            return false;
        }
        if flow.goes_straight() && state.pc != state.stop {
            if !(self.moves_threads && self.at_barrier_instruction(flow)) {
                return true;
            }
            self.go_on(slot, now);
            self.wake_mechanism(block_slot, now, tally);
            return false;
        }
        self.leave_path(slot, taken, now, tally);
        if flow == Flow::Exit {
            self.note_exit(block_slot, now);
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
        apart!(reconverge, self, tally, |sm, tally| {
            let &Slot { pc, base, home, block, index, .. } = sm.slot(slot);
            let (pc, block) = (pc - 1, &mut sm.blocks.slots[usize::from(block)]);
            let flow = sm.code.details[pc as usize].flow;
            match home.map_or(Step::Unknown, |warp| {
                block.mechanism.step(warp.into(), pc - base, &flow, taken)
            }) {
                Step::To { lanes, pc: next, stop } => {
                    sm.warps.threads[slot].set(index.into(), lanes);
                    sm.jump(slot, pc, next + base);
                    (sm.slot_mut(slot).lanes, sm.slot_mut(slot).stop) =
                        (lanes, stop.wrapping_add(base));
                    sm.go_on(slot, now);
                }
                Step::Done => {
                    block.free_slots |= 1 << index;
                    sm.vacate(slot, pc);
                }
                Step::Unknown => {
                    apart!(mechanism, sm, tally, |sm, tally| sm.resolve(
                        slot,
                        pc,
                        (flow, taken),
                        now,
                        tally
                    ))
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
        (flow, taken): (Flow, LaneMask),
        now: Cycle,
        tally: &mut Tally,
    ) {
        let state = *self.slot(slot);
        if let Some(warp) = state.home {
            self.computed.taken = Threads::default();
            self.computed.taken.set(warp.into(), taken);
        }
        let has_guests = state.home.is_none() && !self.warps.guests[slot].is_empty();
        if has_guests {
            self.dismiss_guests(slot, (pc, flow), now, tally);
        }
        let block_slot = usize::from(state.block);
        self.blocks.slots[block_slot].free_slots |= 1 << state.index;
        self.consult(block_slot, now, tally, |mechanism, block, (threads, taken)| {
            let event = Event { pc: pc - state.base, flow, threads: &threads[slot], taken };
            mechanism.resolve(state.index.into(), &event, block);
        });
        self.refill(slot, (pc, has_guests), now, tally);
        self.place_assignments(block_slot, now, tally);
    }

    /// A slot whose last instruction was at `pc` becomes empty.
    #[inline(always)]
    fn vacate(&mut self, slot: usize, pc: Pc) {
        self.warps.live.remove(slot);
        self.slot_mut(slot).pc = pc;
    }

    /// Lets go the slots that waited at the barriers that have opened.
    fn release(&mut self, block_slot: usize) {
        let block = &self.blocks.slots[block_slot];
        let (held, waiting) = (self.warps.at_barrier & block.slots, block.barriers.waiting());
        self.warps.at_barrier -= block.slots;
        if waiting != 0 {
            let still_waits = |&slot: &usize| self.warps.threads[slot].warps() & waiting != 0;
            self.warps.at_barrier |= held.iter().filter(still_waits).collect();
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
        let busy_slots = self.warps.unblocked().count();
        let block = &mut self.blocks.slots[block_slot];
        let mut view = Block {
            now,
            other_blocks_run: !(self.warps.live - self.warps.at_barrier - block.slots).is_empty(),
            pooled_threads: &mut self.pooled_threads[block.kernel.shape.base as usize..],
            busy_slots,
            warps: &block.kernel.warp_lanes,
            at_barrier: block.barriers.waiting(),
            control_flow: &block.kernel.control_flow,
            permutation: self.config.lane_permutation,
            free_slots: block.free_slots,
            timer: &mut block.timer,
            assignments: &mut self.assignments,
            counters: &mut tally.counters,
        };
        call(&mut *block.mechanism, &mut view, (&self.warps.threads, &self.computed.taken));
        block.free_slots = view.free_slots;
        self.blocks.next_timer = self.blocks.next_timer.min(block.timer);
        self.wakeups.rare = self.wakeups.rare.min(block.timer);
        self.wakeups.attention = self.wakeups.attention.min(block.timer);
    }

    /// Deals with the slot whose threads met an event at `pc`. Only it has a buffer to go on with.
    #[inline(always)]
    fn refill(&mut self, slot: usize, (pc, had_guests): (Pc, bool), now: Cycle, tally: &mut Tally) {
        let index = usize::from(self.slot(slot).index);
        let position = self.assignments.iter().position(|assignment| assignment.slot == index);
        let Some(position) = position else {
            if self.moves_threads {
                self.hand_over(slot, now);
            }
            return self.vacate(slot, pc);
        };
        let next = self.assignments.swap_remove(position);
        if next.threads != self.warps.threads[slot] || had_guests {
            if self.moves_threads {
                self.hand_over(slot, now);
            }
            self.seat(slot, &next.threads);
        }
        let base = self.slot(slot).base;
        self.jump(slot, pc, next.pc + base);
        self.slot_mut(slot).stop = next.stop.wrapping_add(base);
        if next.is_open {
            self.invite_guests(slot, now, tally);
        }
        self.go_on(slot, now);
    }

    /// Starts the threads that a mechanism has put in empty slots.
    #[inline(always)]
    pub(super) fn place_assignments(&mut self, block_slot: usize, now: Cycle, tally: &mut Tally) {
        while let Some(Assignment { slot, pc, stop, threads, is_open }) = self.assignments.pop() {
            let slot = self.blocks.slots[block_slot].slot(slot);
            self.seat(slot, &threads);
            let state = self.slot_mut(slot);
            (state.pc, state.uncomputed, state.stop) =
                (pc + state.base, pc + state.base, stop.wrapping_add(state.base));
            if is_open {
                self.invite_guests(slot, now, tally);
            }
            self.warps.live.insert(slot);
            self.flush(slot);
        }
        if self.moves_threads {
            let block = &self.blocks.slots[block_slot];
            let unfinished = u64::from(block.barriers.live()) << block.first_slot;
            self.warps.vacant = (self.warps.vacant - block.slots)
                | (SlotSet::from_bits(unfinished) - self.warps.live);
        }
    }

    /// Gives a slot other threads.
    fn seat(&mut self, slot: usize, threads: &Threads) {
        let (config, block_slot) = (&self.config, usize::from(self.slot(slot).block));
        let (register_banks, is_ideal) = (config.sm.register_banks, config.is_ideal);
        let home =
            threads.warps().is_power_of_two().then_some(threads.warps().trailing_zeros() as u8);
        let lanes = match home {
            Some(warp) => threads.lanes(warp.into()),
            None => config.lane_permutation.occupied(threads),
        };
        self.warps.threads[slot] = *threads;
        self.slot_mut(slot).lanes = lanes;
        // The paths of one warp share its scoreboard, as they do in the baseline.
        if home.is_none() || home != self.slot(slot).home {
            // With a decoder for each lane, it takes the banks of its first home warp for all.
            let first = threads.warps() & threads.warps().wrapping_neg();
            let banks = BankMap::new(
                self.blocks.slots[block_slot].first_slot,
                if self.config.lane_decoders { first } else { threads.warps() },
                register_banks,
            );
            let is_watched = self.watch.is_some() || self.events.is_on();
            let is_plain = home.is_some()
                && !is_watched
                && !is_ideal
                && (self.pipelines.sub_core(slot) == 0 || self.config.sm.sp.is_direct());
            let path = if is_plain { Path::Plain } else { Path::General };
            let state = self.slot_mut(slot);
            (state.home, state.banks, state.path) = (home, banks, path);
            self.clear_scoreboard(slot);
        }
        if self.moves_threads {
            self.take_over(slot, block_slot, threads);
            self.warps
                .at_barrier
                .set(slot, self.blocks.slots[block_slot].barriers.waiting() & threads.warps() != 0);
            self.warps.update_held();
        }
    }

    fn wake_mechanism(&mut self, block_slot: usize, now: Cycle, tally: &mut Tally) {
        self.consult(block_slot, now, tally, |mechanism, block, _| mechanism.wake(block));
        self.place_assignments(block_slot, now, tally);
    }

    #[cold]
    pub(super) fn wake_mechanisms(&mut self, now: Cycle, tally: &mut Tally) {
        self.blocks.next_timer = NEVER;
        for block_slot in set_bits(self.blocks.resident & !self.blocks.exited) {
            if self.blocks.slots[block_slot].timer <= now {
                self.blocks.slots[block_slot].timer = NEVER;
                self.wake_mechanism(block_slot, now, tally);
            }
            self.blocks.next_timer =
                self.blocks.next_timer.min(self.blocks.slots[block_slot].timer);
        }
    }
}
