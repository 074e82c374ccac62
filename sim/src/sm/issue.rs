//! The issue stage: schedulers choose slots, and their instructions enter the pipelines.
//!
//! The usual instruction is arithmetic of one warp, and takes a path without calls. Functions with
//! a parameter `GENERAL` are compiled once for it, and once for all instructions.

use super::decode::{Op, Pipe};
use super::pipeline::{Passage, book_reads};
use super::scheduler::{Candidates, Scheduler};
use super::{Outside, SlotSet, Sm};
use crate::config::SmConfig;
use crate::cycle::{Cycle, NEVER};
use crate::program::Pc;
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
        Self {
            scheduler: Scheduler::new(config),
            slots: (index..SlotSet::<N>::CAPACITY).step_by(config.schedulers as usize).collect(),
            last: index,
            witness: 0,
            has_issued: 0,
        }
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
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

    /// Returns whether anything issued.
    #[inline(always)]
    pub(super) fn tick_issue(
        &mut self,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<bool, S::Fault> {
        // The schedulers compete for the latches, so they take turns to go first.
        let (ports, mut issued) = (self.ports, false);
        let first = if ports & (ports - 1) == 0 {
            now as usize & (ports - 1)
        } else {
            (now % ports as u64) as usize
        };
        let mut port = first;
        loop {
            match self.choose(port, now) {
                Some(slot) => {
                    self.issue(slot, now, outside)?;
                    issued = true;
                }
                None => self.count_stall(port, 1, outside.tally),
            }
            port = select_unpredictable(port + 1 == self.ports, 0, port + 1);
            if port == first {
                return Ok(issued);
            }
        }
    }

    #[inline(always)]
    fn choose(&mut self, port: usize, now: Cycle) -> Option<usize> {
        let mut ready = (self.ready - self.held) & self.issue_ports[port % MAX_PORTS].slots;
        if ready.is_empty() {
            return None;
        }
        for pipe in 0..self.for_pipe.len() {
            let without = ready - self.for_pipe[pipe];
            ready = select_unpredictable(self.pipe_opens[pipe] > now, without, ready);
        }
        while !ready.is_empty() {
            let unblocked = self.unblocked();
            let port = &mut self.issue_ports[port % MAX_PORTS];
            let candidates = Candidates {
                ready,
                unblocked: unblocked & port.slots,
                last: port.last,
                older: self.older.as_flattened(),
            };
            let slot = port.scheduler.choose(candidates)?;
            if !self.wrong_path.contains(slot) {
                (port.last, port.has_issued) = (slot, 1);
                return Some(slot);
            }
            self.flush(slot);
            ready.remove(slot);
        }
        None
    }

    #[inline(always)]
    fn issue(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<(), S::Fault> {
        let (ops, state) = (self.ops, self.slot_mut(slot));
        let (pc, op) = (state.pc, &ops[state.pc as usize]);
        state.pc += 1;
        state.buffered -= 1;
        let general = op.general | state.general;
        self.ready.remove(slot);
        self.for_pipe[op.pipe as usize].remove(slot);

        let goes_on = if general {
            self.host.run(
                self,
                outside,
                #[inline(always)]
                move |sm, outside| sm.issue_general(slot, now, outside),
            )?
        } else if op.pipe == Pipe::LoadStore {
            self.host.run(
                self,
                outside,
                #[inline(always)]
                move |sm, outside| sm.issue_access::<false>(slot, now, outside),
            )?
        } else {
            self.issue_arithmetic::<false>(slot, pc, op, now);
            op.silent & (pc + 1 != self.slot(slot).stop) || self.observe(slot, now, outside)?
        };
        if goes_on {
            self.go_on(slot, now);
        }
        Ok(())
    }

    /// This and the functions that it calls return whether the slot goes straight on. Its pc has
    /// moved on already.
    #[inline(always)]
    fn issue_general(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<bool, S::Fault> {
        let pc = self.slot(slot).pc - 1;
        let op = &self.ops[pc as usize];
        if self.watch.is_some() {
            self.watch_issue(slot, pc, now);
        }
        if op.pipe == Pipe::LoadStore {
            return self.issue_access::<true>(slot, now, outside);
        }
        self.issue_arithmetic::<true>(slot, pc, op, now);
        Ok(op.silent & (pc + 1 != self.slot(slot).stop) || self.observe(slot, now, outside)?)
    }

    /// Books the whole way of an instruction for an SP or SFU.
    #[inline(always)]
    fn issue_arithmetic<const GENERAL: bool>(&mut self, slot: usize, pc: Pc, op: &Op, now: Cycle) {
        let Passage { collector, latch, unit } = self.collect::<GENERAL>(slot, pc, op, now);
        let write_banks = self.slot(slot).banks.apply::<GENERAL>(op.write_banks);
        let long_interval = if GENERAL { self.details[pc as usize].long_interval } else { None };
        let pipeline = &mut self.pipelines[op.pipe as usize];
        let unit = pipeline.book(&mut self.calendar, op, long_interval, write_banks, unit);
        pipeline.pass(Passage { collector, latch, unit });
        self.pipe_opens[op.pipe as usize] = pipeline.accepts_from();
        let written = unit + u64::from(op.delay);
        self.write_results_at::<GENERAL>(slot, pc, op, written, Stall::DataHazard);
        self.calendar.cover(now, written);
    }

    /// Books the register reads. Returns the instruction's way if no unit holds it up.
    #[inline(always)]
    pub(super) fn collect<const GENERAL: bool>(
        &mut self,
        slot: usize,
        pc: Pc,
        op: &Op,
        now: Cycle,
    ) -> Passage {
        let (collector, map) =
            (self.pipelines[op.pipe as usize].collector_free(now), self.slot(slot).banks);
        let mut wait =
            book_reads(&mut self.calendar, map.apply::<GENERAL>(op.read_banks), collector + 1);
        if op.shares_bank {
            for &banks in &self.details[pc as usize].read_banks {
                wait = wait.max(book_reads(
                    &mut self.calendar,
                    map.apply::<GENERAL>(banks),
                    collector + 1,
                ));
            }
        }
        self.bank_conflicts += wait;
        let operands = collector + u64::from(op.collecting) + wait;
        let (latch, unit) = self.pipelines[op.pipe as usize].latch_and_unit(operands);
        Passage { collector, latch, unit }
    }

    /// Computes an arithmetic or control instruction that cannot wait, and follows it.
    #[inline(always)]
    fn observe(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<bool, S::Fault> {
        self.host.run(
            self,
            outside,
            #[inline(always)]
            move |sm, outside| {
                let pc = sm.slot(slot).pc - 1;
                let enabled = sm.compute(slot, pc, now, outside)?;
                Ok(sm.follow(slot, pc, enabled, now, outside.tally))
            },
        )
    }
}
