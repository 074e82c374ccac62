//! Between the slots and the load/store unit: instructions go in, and replies and loads come back.

use super::decode::{Op, Pipe};
use super::load_store::{Ending, Issued, LaneThreads, LocalLayout};
use super::scoreboard::Load;
use super::{Outcome, Outside, SlotSet, Sm};
use crate::cycle::{Cycle, NEVER};
use crate::lanes::{WARP_SIZE, set_bits};
use crate::memory::{Port, Purpose};
use crate::program::AccessKind;
use crate::source::Source;
use crate::stats::{Stall, Tally};
use std::hint::select_unpredictable;

const PIPE: usize = Pipe::LoadStore as usize;

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Issues and computes the instruction before a slot's pc.
    #[inline(always)]
    pub(super) fn issue_access<const GENERAL: bool>(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S> {
        let pc = self.slot(slot).pc - 1;
        let op = &self.ops[pc as usize];
        let earliest = self.collect::<GENERAL>(slot, op, Pipe::LoadStore, now);
        let start = earliest.max(self.load_store.booked_until);
        self.pipelines[PIPE].start(start);
        let enabled = self.compute(slot, pc, now, outside)?;

        let detail = &self.details[pc as usize];
        if detail.is_fence {
            self.at_fence.set(slot, enabled != 0);
            self.update_held();
            self.look_again();
            self.computed.access.clear();
        }
        let (access, tally) = (&self.computed.access, &mut *outside.tally);
        let issued = Issued { block: 0, op: &detail.access, access, start };
        if let Some(ending) = self.load_store.issue_brief(issued, &mut tally.counters) {
            self.book_ending::<GENERAL>(slot, op, ending, start, now);
            tally.memory_requests(pc, 1);
            self.pipe_opens[PIPE] = self.pipelines[PIPE].accepts_from();
        } else if self.load_store.is_plain_global(&detail.access, access) {
            apart!(self, tally, |sm, tally| sm.enter_unit::<true>(slot, op, start, now, tally));
        } else {
            apart!(self, tally, |sm, tally| sm.enter_unit::<false>(slot, op, start, now, tally));
        }
        if GENERAL {
            self.follow(slot, pc, enabled, now, outside.tally);
        } else {
            self.follow_straight(slot, op, enabled, now, outside.tally);
        }
        Ok(())
    }

    /// Gives the load/store unit the instruction that was computed last.
    #[inline(always)]
    fn enter_unit<const PLAIN_GLOBAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        start: Cycle,
        now: Cycle,
        tally: &mut Tally,
    ) {
        let (block, home) = (usize::from(self.slot(slot).block), self.slot(slot).home);
        let (plan, sm, lane_threads) = (self.plan, self.index, &self.computed.lane_threads);
        let local = move || {
            let (sms, block_threads) =
                (plan.job.config.sm.count as usize, plan.warp_lanes.len() * WARP_SIZE);
            LocalLayout {
                chip_threads: (block_threads * plan.block_slots * sms) as u64,
                first_thread: (block_threads * (sm + sms * block)) as u64,
                threads: home.map_or(LaneThreads::Regrouped(lane_threads), LaneThreads::Warp),
            }
        };
        let access = &self.computed.access;
        let issued = Issued { block, op: &self.details[op.pc as usize].access, access, start };
        let (ending, requests) = if PLAIN_GLOBAL {
            self.load_store.issue_global(issued)
        } else {
            self.load_store.issue(issued, local, &mut tally.counters)
        };
        tally.memory_requests(op.pc, requests);
        self.book_ending::<true>(slot, op, ending, start, now);
        self.attention = self.attention.min(self.load_store.wake);
        self.pipe_opens[PIPE] = self.load_store_opens();
    }

    #[inline(always)]
    fn book_ending<const GENERAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        ending: Ending,
        start: Cycle,
        now: Cycle,
    ) {
        let last = if let Ending::At { cycle, .. } = ending { cycle } else { start };
        self.calendar.cover(now, last);
        self.accesses_booked_until = self.accesses_booked_until.max(last);
        match ending {
            Ending::At { cycle, has_write_back } => {
                self.calendar.at(cycle - 1).results.add_shared_load_if(has_write_back);
                self.write_results_at::<GENERAL>(slot, op, cycle, Stall::Memory);
            }
            Ending::Acknowledged => {}
            Ending::Load(number) => {
                if self.loads.len() <= number as usize {
                    self.loads.resize(number as usize + 1, Load::default());
                }
                let is_atomic =
                    self.details[op.pc as usize].access.memory.kind == AccessKind::Atomic;
                let (pc, block) = (op.pc, self.slot(slot).block);
                self.loads[number as usize] = Load { pc, block, is_atomic, slots: SlotSet::NONE };
                self.await_load(slot, number);
            }
        }
    }

    #[inline(always)]
    fn load_store_opens(&self) -> Cycle {
        select_unpredictable(self.load_store.is_full(), NEVER, self.pipelines[PIPE].accepts_from())
    }

    /// When [`Self::tick_memory`] next has something to do.
    #[inline(always)]
    pub(super) fn memory_due(&self) -> Cycle {
        self.load_store.wake.min(self.reply_due)
    }

    /// Hands on a reply, and ticks the load/store unit. Returns whether that concerns the rest of
    /// the SM, which then has to [`Self::take_returns`].
    #[inline(always)]
    pub(super) fn tick_memory(&mut self, now: Cycle, outside: &mut Outside<'_, S::Device>) -> bool {
        let (busy_blocks, port) = (self.load_store.busy_blocks, &mut outside.port);
        let mut concerns_sm = false;
        // While the SM sleeps, days that have passed are not yet blank, and the ring comes round to them.
        let (calendar, booked_until) = (&mut self.calendar, self.accesses_booked_until);
        self.load_store
            .write_back(now, || (now < booked_until) & calendar.at(now).results.has_shared_load());
        if self.reply_due <= now {
            concerns_sm = apart!(self, port, |sm, port| sm.take_reply(now, port));
        }
        if self.load_store.tick(now, port, &mut outside.tally.counters) {
            let opens = self.load_store_opens();
            let has_opened = std::mem::replace(&mut self.pipe_opens[PIPE], opens) != opens;
            concerns_sm |= has_opened & !(self.ready & self.for_pipe[PIPE]).is_empty();
        }
        let settled = self.exited & busy_blocks & !self.load_store.busy_blocks;
        if settled != 0 {
            set_bits(settled).for_each(|block_slot| self.blocks[block_slot].drain_until(now));
            self.look_again();
            concerns_sm = true;
        }
        concerns_sm | !self.load_store.returned.is_empty()
    }

    #[inline(always)]
    pub(super) fn take_returns(&mut self, now: Cycle) {
        while let Some(load) = self.load_store.returned.pop() {
            self.return_load(now, load);
        }
    }

    /// Hands on the reply that is due, if it can. Returns whether that concerns the rest of the SM.
    #[inline(always)]
    fn take_reply(&mut self, now: Cycle, port: &mut Port<'_>) -> bool {
        let reply = port.next_reply();
        let is_code = reply.purpose() == Purpose::InstructionFill;
        if is_code {
            self.fetch.fill(reply.tag() as u16, reply.sectors());
        }
        if is_code || self.load_store.receive(reply) {
            port.take_reply();
        }
        self.reply_free = now + 1;
        self.look_at_replies(port);
        is_code
    }

    /// Finds the next reply that needs its cycle, and takes those before it that are due in this run.
    #[inline(always)]
    pub(super) fn look_at_replies(&mut self, port: &mut Port<'_>) {
        let (until, mut free) = (self.until, self.reply_free);
        self.reply_due = loop {
            let (due, reply) = (port.reply_due().max(free), port.next_reply());
            if due >= until || !self.load_store.absorb(due, reply) {
                break due;
            }
            if reply.purpose() == Purpose::Store {
                self.blocks[reply.tag() as usize].drain_until(due);
            }
            port.take_reply();
            free = due + 1;
        };
        self.reply_free = free;
        self.load_store.wake_for_fills();
    }
}
