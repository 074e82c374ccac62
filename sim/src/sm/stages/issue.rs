//! The issue stage: schedulers choose slots, and their instructions enter the pipelines.
//!
//! The usual instruction is arithmetic of one warp for an SP, and takes a path without calls.
//! Functions with a parameter `GENERAL` are compiled once for it, and once for all instructions.

use crate::base::cycle::{Cycle, NEVER};
use crate::base::lanes::set_bits;
use crate::base::program::Flow;
use crate::base::source::Source;
use crate::base::stats::Stall;
use crate::policy::Event;
use crate::sm::config::{MAX_PIPELINES, MAX_SCHEDULERS};
use crate::sm::op::{BankPattern, LOAD_STORE, Op, Path, SP};
use crate::sm::pipeline::{BankMap, Passage, reserve_reads};
use crate::sm::reservations::ReservationTable;
use crate::sm::state::{Outcome, Outside, Sm};
use crate::sm::warps::SlotSet;
use std::hint::select_unpredictable;

impl<const N: usize> Sm<N> {
    /// The slots that a scheduler may choose.
    #[inline]
    pub(super) fn issuable<const USUAL: bool>(&self, now: Cycle) -> SlotSet<N> {
        self.warps.ready - self.pipelines.bar_full::<USUAL>(self.warps.held, now)
    }

    /// When one of the slots that are ready now can be chosen.
    #[inline(always)]
    pub(super) fn next_issue(&self) -> Cycle {
        let ready = self.warps.ready - self.warps.held;
        if ready.is_empty() {
            return NEVER;
        }
        if (ready & self.warps.wrong_path).is_empty() {
            self.pipelines.first_opening(ready)
        } else {
            0
        }
    }

    /// The schedulers compete for the latches, so they take turns to go first.
    #[inline(always)]
    pub(super) fn tick_issue<const USUAL: bool, S: Source>(
        &mut self,
        mut issuable: SlotSet<N>,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) -> Outcome {
        if USUAL {
            self.tick_scheduler::<true, S>(now as usize % 2, &mut issuable, now, outside)?;
            return self.tick_scheduler::<true, S>(!now as usize % 2, &mut issuable, now, outside);
        }
        let count = self.schedulers.count;
        let mut index = (now % count as u64) as usize;
        for _ in 0..count {
            // A scheduler keeps its turn after an issue that took no slot.
            loop {
                self.tick_scheduler::<false, S>(index, &mut issuable, now, outside)?;
                if !std::mem::take(&mut self.last_issue_was_free) {
                    break;
                }
            }
            index = select_unpredictable(index + 1 == count, 0, index + 1);
        }
        Ok(())
    }

    /// The same where [`SmConfig::has_direct_sub_cores`](crate::sm::config::SmConfig::has_direct_sub_cores). No
    /// scheduler then needs to know of the pipelines of another. Returns whether any had a slot to choose.
    #[inline(always)]
    pub(super) fn tick_sub_cores<S: Source>(
        &mut self,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) -> Outcome<bool> {
        let (count, ready) = (self.schedulers.count, self.warps.ready - self.warps.held);
        let mut idle = 0u32;
        for turn in 0..count {
            let index = (now as usize + turn) & (count - 1) & (MAX_SCHEDULERS - 1);
            let mut own = ready & self.schedulers.all[index].slots;
            if !own.is_empty() {
                own = self.pipelines.open_among(
                    own & (self.warps.ready - self.warps.held),
                    index,
                    now,
                );
            }
            if own.is_empty() {
                idle |= 1 << index;
            } else if let Some(slot) = self.choose(index, own, now) {
                self.issue::<true, S>(slot, now, outside)?;
            } else {
                self.count_stall(index, 1, outside.tally);
            }
        }
        let goes_on = idle != (1 << count) - 1 || self.fetch.is_busy();
        if goes_on {
            set_bits(idle).for_each(|index| self.count_stall(index, 1, outside.tally));
        }
        Ok(goes_on)
    }

    /// It keeps `issuable` true for the slots of the other schedulers.
    #[inline(always)]
    fn tick_scheduler<const USUAL: bool, S: Source>(
        &mut self,
        index: usize,
        issuable: &mut SlotSet<N>,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) -> Outcome {
        let ready = *issuable & self.schedulers.all[index % MAX_SCHEDULERS].slots;
        if !ready.is_empty()
            && let Some(slot) = self.choose(index, ready, now)
        {
            let is_direct = !USUAL && self.config.sm.sp.is_direct();
            let is_usual = if is_direct {
                self.issue::<true, S>(slot, now, outside)?
            } else {
                self.issue::<false, S>(slot, now, outside)?
            };
            if is_usual && (USUAL || self.pipelines.is_usual() && !is_direct) {
                let is_closed = self.pipelines.opens[0][SP] > now;
                *issuable -= self.pipelines.waiting(SP).only_if(is_closed);
            } else {
                *issuable = self.issuable::<USUAL>(now);
            }
        } else {
            self.count_stall(index, 1, outside.tally);
        }
        Ok(())
    }

    /// One of the `ready` slots that is on the right path. Those that the scheduler prefers to it
    /// are flushed.
    #[inline(always)]
    fn choose(&mut self, index: usize, mut ready: SlotSet<N>, now: Cycle) -> Option<usize> {
        let mut choice = self.ask_scheduler(index, ready, now)?;
        if self.warps.wrong_path.contains(choice) {
            choice = apart!(flush, self, &mut ready, |sm, ready| loop {
                if sm.events.is_on() {
                    let cause = sm.cause(choice, sm.slot(choice).pc);
                    sm.events.add(|| Event::Flush { cycle: now, cause });
                }
                sm.flush(choice);
                ready.remove(choice);
                choice =
                    if ready.is_empty() { None } else { sm.ask_scheduler(index, *ready, now) }?;
                if !sm.warps.wrong_path.contains(choice) {
                    return Some(choice);
                }
            })?;
        }
        let scheduler = &mut self.schedulers.all[index % MAX_SCHEDULERS];
        (scheduler.last, scheduler.has_issued) = (choice, true);
        Some(choice)
    }

    #[inline(always)]
    fn ask_scheduler(&mut self, index: usize, ready: SlotSet<N>, now: Cycle) -> Option<usize> {
        let scheduler = &self.schedulers.all[index % MAX_SCHEDULERS];
        if scheduler.policy.is_none() {
            return Some(
                self.schedulers.ages.oldest(ready.preferring(SlotSet::of(scheduler.last))).first(),
            );
        }
        crate::base::host::rarely();
        self.ask_policy(index, ready, now)
    }

    #[inline(never)]
    fn ask_policy(&mut self, index: usize, ready: SlotSet<N>, now: Cycle) -> Option<usize> {
        if let Some(accesses) =
            self.load_store.hooks.as_mut().and_then(|it| it.for_schedulers.as_mut())
        {
            accesses.drain(..).for_each(|access| self.schedulers.observe(&access));
        }
        self.schedulers.ask(index, now, &self.warps, ready, self.pipelines.waiting_for_load_store())
    }

    /// Returns whether it was the usual instruction. `DIRECT` says that the SP pipeline has no collectors.
    #[inline(always)]
    fn issue<const DIRECT: bool, S: Source>(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) -> Outcome<bool> {
        let (code, state) = (outside.code, &mut self.warps.slots[slot / 64 % N][slot % 64]);
        let (pc, op) = (state.pc, &code.ops[state.pc as usize]);
        state.pc += 1;
        state.buffered -= 1;
        let path = state.next_path as u8 | state.path as u8;
        self.interval.issued += u64::from((state.lanes & self.interval.counted_lanes).count_ones());
        // The slot is in both sets, and flipping it takes the host fewer steps than removing it.
        self.warps.ready ^= SlotSet::of(slot);
        if path != Path::Plain as u8 {
            self.pipelines.waiting(op.needs.pipe.into()).remove(slot);
            if path == Path::Access as u8 {
                apart!(issue_access, self, outside, |sm, outside| sm
                    .issue_access::<false, S>(slot, now, outside))?;
            } else {
                apart!(issue_general, self, outside, |sm, outside| sm
                    .issue_general(slot, now, outside))?;
            }
            return Ok(false);
        }
        if DIRECT {
            *self.pipelines.waiting(op.needs.pipe.into()) ^= SlotSet::of(slot);
            let written = self.pipelines.start_direct(slot, op, 0, now);
            self.write_results_at::<false>(slot, op, written, Stall::DataHazard);
        } else {
            *self.pipelines.waiting(SP) ^= SlotSet::of(slot);
            self.issue_arithmetic::<false>(slot, op, SP, now);
        }
        if !op.silent || pc + 1 == self.slot(slot).stop {
            apart!(execute, self, outside, |sm, outside| sm.observe(slot, now, outside))?;
            return Ok(false);
        }
        self.go_straight_on(slot, op, now);
        Ok(true)
    }

    /// For this and the functions that it calls, the slot's pc has moved on already.
    #[inline(always)]
    fn issue_general<S: Source>(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) -> Outcome {
        let pc = self.slot(slot).pc - 1;
        let op = &outside.code.ops[pc as usize];
        if self.watch.is_some() | self.events.is_on() {
            self.watch_issue(slot, pc, now);
        }
        if usize::from(op.needs.pipe) == LOAD_STORE {
            return apart!(issue_access, self, outside, |sm, outside| sm
                .issue_access::<true, S>(slot, now, outside));
        }
        if !(self.config.is_ideal && self.issue_on_credit(slot, op, now, outside.tally)) {
            self.issue_arithmetic::<true>(slot, op, op.needs.pipe.into(), now);
        }
        if !op.silent || pc + 1 == self.slot(slot).stop {
            if self.code.details[pc as usize].flow == Flow::Rendezvous {
                self.expect_members(slot, pc);
            }
            return apart!(execute, self, outside, |sm, outside| sm.observe(slot, now, outside));
        }
        self.go_straight_on(slot, op, now);
        Ok(())
    }

    /// Reserves the whole way of an arithmetic instruction.
    #[inline(always)]
    fn issue_arithmetic<const GENERAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        pipe: usize,
        now: Cycle,
    ) {
        if GENERAL && op.collecting == 0 {
            // Without a decoder for each lane, the banks are read for one home warp after another.
            let homes = if self.config.lane_decoders { 1 } else { self.home_warps(slot) };
            let written = self.pipelines.start_direct(slot, op, u64::from(homes - 1) / 2, now);
            return self.write_results_at::<true>(slot, op, written, Stall::DataHazard);
        }
        let earliest = self.collect::<GENERAL>(slot, op, pipe, now);
        let write_banks = self.slot(slot).banks.apply::<GENERAL>(op.write_banks);
        let interval = if GENERAL { self.code.details[op.pc as usize].interval } else { 0 };
        let sub_core = if GENERAL { self.pipelines.sub_core(slot) } else { 0 };
        let (table, pipeline) = self.pipelines.of(sub_core, pipe, now);
        let start = pipeline.reserve::<GENERAL, N>(table, op, interval, write_banks, earliest);
        pipeline.start(start);
        self.pipelines.opens[sub_core % MAX_SCHEDULERS][pipe % MAX_PIPELINES] =
            pipeline.accepts_from();
        let written = start + u64::from(op.delay);
        self.write_results_at::<GENERAL>(slot, op, written, Stall::DataHazard);
        self.pipelines.table.cover(now, written);
        if GENERAL {
            self.pipelines.others_reserved_until =
                self.pipelines.others_reserved_until.max(written);
        }
    }

    fn home_warps(&self, slot: usize) -> u32 {
        let guests = self.warps.guests[slot].iter().map(|guest| &guest.threads);
        guests.chain([&self.warps.threads[slot]]).map(|it| it.warps().count_ones()).sum()
    }

    /// Reserves the way through the latches and a collector. Returns the earliest start on a unit.
    #[inline(always)]
    pub(super) fn collect<const GENERAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        pipe: usize,
        now: Cycle,
    ) -> Cycle {
        let (map, sub_core) =
            (self.slot(slot).banks, if GENERAL { self.pipelines.sub_core(slot) } else { 0 });
        let (table, pipeline) = self.pipelines.of(sub_core, pipe, now);
        let collector = pipeline.collector_free(now);
        let mut wait = reserve_reads(table, map.apply::<GENERAL>(op.read_banks), collector + 1);
        if op.shares_bank {
            let rounds = &self.code.details[op.pc as usize].read_banks;
            wait = wait.max(reserve_more_reads(table, map, rounds, collector + 1));
        }
        let operands = collector + u64::from(op.collecting) + wait;
        let earliest = pipeline.pass(Passage { collector, operands });
        self.pipelines.bank_conflicts += wait;
        earliest
    }

    /// Computes an arithmetic or control instruction that cannot wait, and follows it.
    #[inline(always)]
    fn observe<S: Source>(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S>,
    ) -> Outcome {
        let pc = self.slot(slot).pc - 1;
        let enabled = self.compute(slot, pc, now, outside)?;
        self.follow(slot, pc, enabled, now, outside);
        Ok(())
    }
}

/// Reserves the reads of sources that share a bank with another.
#[cold]
#[inline(never)]
fn reserve_more_reads<const N: usize>(
    table: &mut ReservationTable<N>,
    map: BankMap,
    rounds: &[BankPattern],
    first: Cycle,
) -> u64 {
    rounds
        .iter()
        .map(|&banks| reserve_reads(table, map.apply::<true>(banks), first))
        .fold(0, u64::max)
}
