//! The issue stage: schedulers choose slots, and their instructions enter the pipelines.
//!
//! The usual instruction is arithmetic of one warp for an SP, and takes a path without calls.
//! Functions with a parameter `GENERAL` are compiled once for it, and once for all instructions.

use super::decode::{Op, Path, Pipe};
use super::pipeline::{Passage, book_reads};
use super::scheduler::{Candidates, Scheduler};
use super::{Outcome, Outside, SlotSet, Sm};
use crate::config::SmConfig;
use crate::cycle::{Cycle, NEVER};
use crate::program::{Flow, Pc};
use crate::source::Source;
use crate::stats::Stall;
use std::hint::select_unpredictable;

/// No fewer schedulers than a config allows.
pub(super) const MAX_PORTS: usize = 8;

/// One of an SM's warp schedulers, with the slots that it serves.
#[repr(align(64))]
pub(super) struct IssuePort<const N: usize> {
    scheduler: Scheduler<N>,
    pub slots: SlotSet<N>,
    last: usize,
    /// The slot that lost issue slots are charged to, and 1 to move on from it.
    pub witness: usize,
    pub has_issued: usize,
}

impl<const N: usize> IssuePort<N> {
    pub fn new(config: &SmConfig, index: usize) -> Self {
        let count = config.schedulers as usize;
        let slots = (index..SlotSet::<N>::CAPACITY).step_by(count).filter(|_| index < count);
        let (scheduler, slots) = (Scheduler::new(config), slots.collect());
        Self { scheduler, slots, last: index, witness: 0, has_issued: 0 }
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// The slots that a scheduler may choose.
    #[inline(always)]
    pub(super) fn issuable(&self, now: Cycle) -> SlotSet<N> {
        let mut barred = self.held;
        for pipe in 0..self.for_pipe.len() {
            let with = barred | self.for_pipe[pipe];
            barred = select_unpredictable(self.pipe_opens[pipe] > now, with, barred);
        }
        self.ready - barred
    }

    /// When one of the slots that are ready now can be chosen.
    #[inline(always)]
    pub(super) fn next_issue(&self) -> Cycle {
        let ready = self.ready - self.held;
        if ready.is_empty() {
            return NEVER;
        }
        let mut next = if (ready & self.wrong_path).is_empty() { NEVER } else { 0 };
        for (slots, opens) in self.for_pipe.into_iter().zip(self.pipe_opens) {
            next = next.min(select_unpredictable((ready & slots).is_empty(), NEVER, opens));
        }
        next
    }

    /// The schedulers compete for the latches, so they take turns to go first.
    #[inline(always)]
    pub(super) fn tick_issue<const TWO: bool>(
        &mut self,
        mut issuable: SlotSet<N>,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S> {
        if TWO {
            self.tick_port(now as usize % 2, &mut issuable, now, outside)?;
            return self.tick_port(!now as usize % 2, &mut issuable, now, outside);
        }
        let mut port = (now % self.ports as u64) as usize;
        for _ in 0..self.ports {
            self.tick_port(port, &mut issuable, now, outside)?;
            port = select_unpredictable(port + 1 == self.ports, 0, port + 1);
        }
        Ok(())
    }

    /// It keeps `issuable` true for the slots of the other ports.
    #[inline(always)]
    fn tick_port(
        &mut self,
        port: usize,
        issuable: &mut SlotSet<N>,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S> {
        let ready = *issuable & self.issue_ports[port % MAX_PORTS].slots;
        if !ready.is_empty()
            && let Some(slot) = self.choose(port, ready)
        {
            if self.issue(slot, now, outside)? {
                let is_closed = self.pipe_opens[Pipe::Sp as usize] > now;
                *issuable -= self.for_pipe[Pipe::Sp as usize].only_if(is_closed);
            } else {
                *issuable = self.issuable(now);
            }
        } else {
            self.count_stall(port, 1, outside.tally);
        }
        Ok(())
    }

    /// One of the `ready` slots that is on the right path. Those that the scheduler prefers to it
    /// are flushed.
    #[inline(always)]
    fn choose(&mut self, port: usize, mut ready: SlotSet<N>) -> Option<usize> {
        let mut choice = self.ask_scheduler(port, ready)?;
        if self.wrong_path.contains(choice) {
            choice = apart!(self, &mut (), |sm, _| loop {
                sm.flush(choice);
                ready.remove(choice);
                choice = if ready.is_empty() { None } else { sm.ask_scheduler(port, ready) }?;
                if !sm.wrong_path.contains(choice) {
                    return Some(choice);
                }
            })?;
        }
        let port = &mut self.issue_ports[port % MAX_PORTS];
        (port.last, port.has_issued) = (choice, 1);
        Some(choice)
    }

    #[inline(always)]
    fn ask_scheduler(&mut self, port: usize, ready: SlotSet<N>) -> Option<usize> {
        let Self { live, held, wait_for_load, ages, issue_ports, .. } = self;
        let port = &mut issue_ports[port % MAX_PORTS];
        let slots = &port.slots;
        let unblocked = || (*live - (*held | *wait_for_load)) & *slots;
        port.scheduler.choose(Candidates { ready, last: port.last, ages }, unblocked)
    }

    /// Returns whether it was the usual instruction.
    #[inline(always)]
    fn issue(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S, bool> {
        let (ops, state) = (self.ops, self.slot_mut(slot));
        let (pc, op) = (state.pc, &ops[state.pc as usize]);
        state.pc += 1;
        state.buffered -= 1;
        let path = state.next_path as u8 | state.path as u8;
        self.issued += u64::from(state.lanes.count_ones());
        // The slot is in both sets, and flipping it takes the host fewer steps than removing it.
        self.ready ^= SlotSet::of(slot);
        if path != Path::Plain as u8 {
            self.for_pipe[op.needs.pipe as usize].remove(slot);
            if path == Path::Access as u8 {
                apart!(self, outside, |sm, outside| sm.issue_access::<false>(slot, now, outside))?;
            } else {
                apart!(self, outside, |sm, outside| sm.issue_general(slot, now, outside))?;
            }
            return Ok(false);
        }
        self.for_pipe[Pipe::Sp as usize] ^= SlotSet::of(slot);
        self.issue_arithmetic::<false>(slot, op, Pipe::Sp, now);
        if !op.silent || pc + 1 == self.slot(slot).stop {
            apart!(self, outside, |sm, outside| sm.observe(slot, now, outside))?;
            return Ok(false);
        }
        self.go_straight_on(slot, op, now);
        Ok(true)
    }

    /// For this and the functions that it calls, the slot's pc has moved on already.
    #[inline(always)]
    fn issue_general(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S> {
        let pc = self.slot(slot).pc - 1;
        let op = &self.ops[pc as usize];
        if self.watch.is_some() {
            self.watch_issue(slot, pc, now);
        }
        if op.needs.pipe == Pipe::LoadStore {
            return apart!(self, outside, |sm, outside| sm
                .issue_access::<true>(slot, now, outside));
        }
        self.issue_arithmetic::<true>(slot, op, op.needs.pipe, now);
        if !op.silent || pc + 1 == self.slot(slot).stop {
            if self.details[pc as usize].flow == Flow::Rendezvous {
                self.expect_members(slot, pc);
            }
            return apart!(self, outside, |sm, outside| sm.observe(slot, now, outside));
        }
        self.go_straight_on(slot, op, now);
        Ok(())
    }

    /// Books the whole way of an instruction for an SP or SFU.
    #[inline(always)]
    fn issue_arithmetic<const GENERAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        pipe: Pipe,
        now: Cycle,
    ) {
        let earliest = self.collect::<GENERAL>(slot, op, pipe, now);
        let write_banks = self.slot(slot).banks.apply::<GENERAL>(op.write_banks);
        let long_interval = if GENERAL { self.details[op.pc as usize].long_interval } else { None };
        let pipeline = &mut self.pipelines[pipe as usize];
        let start =
            pipeline.book(&mut self.calendar, op, pipe, long_interval, write_banks, earliest);
        pipeline.start(start);
        self.pipe_opens[pipe as usize] = pipeline.accepts_from();
        let written = start + u64::from(op.delay);
        self.write_results_at::<GENERAL>(slot, op, written, Stall::DataHazard);
        self.calendar.cover(now, written);
    }

    /// Books the way through the latches and a collector. Returns the earliest start on a unit.
    #[inline(always)]
    pub(super) fn collect<const GENERAL: bool>(
        &mut self,
        slot: usize,
        op: &Op,
        pipe: Pipe,
        now: Cycle,
    ) -> Cycle {
        let (collector, map) =
            (self.pipelines[pipe as usize].collector_free(now), self.slot(slot).banks);
        let mut wait =
            book_reads(&mut self.calendar, map.apply::<GENERAL>(op.read_banks), collector + 1);
        if op.shares_bank {
            wait = wait.max(self.book_more_reads(slot, op.pc, collector + 1));
        }
        self.bank_conflicts += wait;
        let operands = collector + u64::from(op.collecting) + wait;
        self.pipelines[pipe as usize].pass(Passage { collector, operands })
    }

    /// Books the reads of sources that share a bank with another.
    #[cold]
    #[inline(never)]
    fn book_more_reads(&mut self, slot: usize, pc: Pc, first: Cycle) -> u64 {
        let (map, rounds) = (self.slot(slot).banks, self.details[pc as usize].read_banks.iter());
        let book = |&banks| book_reads(&mut self.calendar, map.apply::<true>(banks), first);
        rounds.map(book).fold(0, u64::max)
    }

    /// Computes an arithmetic or control instruction that cannot wait, and follows it.
    #[inline(always)]
    fn observe(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S> {
        let pc = self.slot(slot).pc - 1;
        let enabled = self.compute(slot, pc, now, outside)?;
        self.follow(slot, pc, enabled, now, outside.tally);
        Ok(())
    }
}
