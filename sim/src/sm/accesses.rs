//! Between the slots and the load/store unit: instructions go in, and replies and loads come back.

use super::decode::Pipe;
use super::load_store::{Ending, Issued, LaneThreads, LocalLayout};

use super::scoreboard::Load;
use super::{Outcome, Outside, SlotSet, Sm};
use crate::cycle::{Cycle, NEVER};
use crate::lanes::{WARP_SIZE, set_bits};
use crate::memory::{Port, Purpose};
use crate::program::{AccessKind, Caching, MemoryOp, OpClass};
use crate::source::Source;
use crate::stats::Stall;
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
        let (op, detail) = (&self.ops[pc as usize], &self.details[pc as usize]);
        let earliest = self.collect::<GENERAL>(slot, pc, op, Pipe::LoadStore, now);
        let start = earliest.max(self.load_store.booked_until);
        self.pipelines[PIPE].start(start);
        let enabled = self.compute(slot, pc, now, outside)?;

        let access = match detail.class {
            OpClass::Memory(access) => access,
            _ => {
                // A fence passes through the unit like a store of nothing.
                self.at_fence.set(slot, enabled != 0);
                self.update_held();
                self.look_again();
                self.computed.access.clear();
                MemoryOp { kind: AccessKind::Store, bytes: 0, caching: Caching::Normal }
            }
        };
        let (block, home) = (self.slot(slot).block, self.slot(slot).home);
        let (plan, sm, lane_threads) = (self.plan, self.index, &self.computed.lane_threads);
        let local = move || {
            let (sms, block_threads) =
                (plan.job.config.sm.count as usize, plan.warp_lanes.len() * WARP_SIZE);
            LocalLayout {
                chip_threads: (block_threads * plan.block_slots * sms) as u64,
                first_thread: (block_threads * (sm + sms * usize::from(block))) as u64,
                threads: home.map_or(LaneThreads::Regrouped(lane_threads), LaneThreads::Warp),
            }
        };
        let issued =
            Issued { block: block.into(), op: access, access: &self.computed.access, start };
        let (ending, requests) = self.load_store.issue(issued, local, &mut outside.tally.counters);
        outside.tally.memory_requests(pc, requests);
        let mut last_booked = start;
        match ending {
            Ending::At { cycle, has_write_back } => {
                last_booked = cycle;
                self.calendar.cover(now, cycle);
                self.calendar.at(cycle - 1).shared_write_back |= has_write_back;
                self.write_results_at::<GENERAL>(slot, pc, op, cycle, Stall::Memory);
            }
            Ending::Acknowledged => self.calendar.cover(now, start),
            Ending::Load(number) => {
                self.calendar.cover(now, start);
                if self.loads.len() <= number as usize {
                    self.loads.resize(number as usize + 1, Load::default());
                }
                let is_atomic = access.kind == AccessKind::Atomic;
                self.loads[number as usize] = Load { pc, block, is_atomic, slots: SlotSet::NONE };
                self.await_load(slot, number);
            }
        }
        self.accesses_booked_until = self.accesses_booked_until.max(last_booked);
        self.attention = self.attention.min(self.load_store.wake);
        self.pipe_opens[PIPE] = self.load_store_opens();
        self.follow_straight(slot, pc, enabled, now, outside.tally);
        Ok(())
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
        let calendar = &mut self.calendar;
        self.load_store.write_back(now, || calendar.at(now).shared_write_back);
        if self.reply_due <= now {
            let reply = port.next_reply();
            if reply.purpose == Purpose::InstructionFill {
                self.fetch.fill_sector(reply.tag as u16);
                concerns_sm = true;
            }
            if concerns_sm || self.load_store.receive(reply) {
                port.take_reply();
            }
            self.reply_free = now + 1;
            self.look_at_replies(port);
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

    /// Finds the next reply that needs its cycle, and takes those before it that are due in this run.
    #[inline(always)]
    pub(super) fn look_at_replies(&mut self, port: &mut Port<'_>) {
        loop {
            self.reply_due = port.reply_due().max(self.reply_free);
            if self.reply_due >= self.until {
                return;
            }
            let reply = port.next_reply();
            if !self.load_store.absorb(reply) {
                return;
            }
            if reply.purpose == Purpose::Store {
                self.blocks[reply.tag as usize].drain_until(self.reply_due);
            }
            port.take_reply();
            self.reply_free = self.reply_due + 1;
        }
    }
}
