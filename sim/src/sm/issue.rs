//! The issue stage: schedulers choose slots, and their instructions enter the pipelines.

use super::decode::{Op, Pipe};
use super::load_store::{Issued, LocalLayout};
use super::pipeline::{Units, book_reads};
use super::scheduler::{Candidates, Scheduler};
use super::{Outside, SlotSet, Sm};
use crate::config::SmConfig;
use crate::cycle::{Cycle, NEVER};
use crate::divergence::Event;
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::program::{AccessKind, Flow, MemoryOp, OpClass, Pc};
use crate::source::{Run, Source};
use crate::stats::{Stall, Tally};
use std::hint::select_unpredictable;

/// One of an SM's warp schedulers, with the slots that it serves.
pub(super) struct IssuePort {
    scheduler: Box<dyn Scheduler>,
    pub slots: SlotSet,
    last: usize,
    /// The slot that lost issue slots are charged to, and whether to move on from it.
    pub witness: usize,
    pub has_issued: bool,
}

impl IssuePort {
    pub fn new(config: &SmConfig, index: u32) -> Self {
        let slots = (index..SlotSet::BITS).step_by(config.schedulers as usize);
        Self {
            scheduler: config.scheduler.build(config),
            slots: slots.fold(0, |slots, slot| slots | 1 << slot),
            last: SlotSet::BITS as usize - 1,
            witness: 0,
            has_issued: false,
        }
    }
}

impl<S: Source> Sm<'_, S> {
    /// From when each pipe takes an instruction.
    #[inline]
    fn pipes_open(&self) -> [(SlotSet, Cycle); 3] {
        let [sp, sfu, load_store] = &self.collectors;
        [
            (!(self.for_sfu | self.for_load_store), sp.accepts_from),
            (self.for_sfu, sfu.accepts_from),
            (
                self.for_load_store,
                select_unpredictable(self.load_store.is_full(), NEVER, load_store.accepts_from),
            ),
        ]
    }

    /// Slots that a scheduler can choose in this cycle.
    #[inline]
    fn eligible(&self, now: Cycle) -> SlotSet {
        let open =
            self.pipes_open().map(|(slots, from)| select_unpredictable(from <= now, slots, 0));
        self.ready & !self.held() & (open[0] | open[1] | open[2] | self.wrong_path)
    }

    /// When one of the slots that are ready now can be chosen.
    #[inline]
    pub(super) fn next_issue(&self) -> Cycle {
        let ready = self.ready & !self.held();
        let pipes = self.pipes_open().into_iter().chain([(self.wrong_path, 0)]);
        pipes
            .map(|(slots, from)| select_unpredictable(ready & slots != 0, from, NEVER))
            .fold(NEVER, Cycle::min)
    }

    /// Returns whether anything issued.
    #[inline]
    pub(super) fn tick_issue(
        &mut self,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<bool, S::Fault> {
        // The schedulers compete for the latches, so they take turns to go first.
        let (ports, mut issued) = (self.issue_ports.len(), false);
        let mut port = if ports.is_power_of_two() {
            now as usize & (ports - 1)
        } else {
            (now % ports as u64) as usize
        };
        for _ in 0..ports {
            match self.choose(port, now) {
                Some(slot) => {
                    self.issue(slot, now, outside)?;
                    issued = true;
                }
                None => self.count_stall(port, 1, outside.tally),
            }
            port = if port + 1 == ports { 0 } else { port + 1 };
        }
        Ok(issued)
    }

    #[inline]
    fn choose(&mut self, port: usize, now: Cycle) -> Option<usize> {
        let mut ready = self.eligible(now) & self.issue_ports[port].slots;
        while ready != 0 {
            let unblocked = self.live & !(self.held() | self.wait_for_load);
            let port = &mut self.issue_ports[port];
            let candidates = Candidates {
                ready,
                unblocked: unblocked & port.slots,
                last: port.last,
                blocks: &self.block_ages,
            };
            let slot = port.scheduler.choose(&candidates)?;
            if self.wrong_path & 1 << slot == 0 {
                (port.last, port.has_issued) = (slot, true);
                return Some(slot);
            }
            self.flush(slot);
            ready &= !(1 << slot);
        }
        None
    }

    #[inline]
    fn issue(
        &mut self,
        slot: usize,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<(), S::Fault> {
        let (code, state) = (self.code, self.slot(slot));
        let (pc, op) = (state.pc, &code.ops[state.pc as usize]);
        state.pc += 1;
        state.buffered -= 1;
        let at_stop = state.pc == state.stop;
        tracing::trace!(
            target: "warpsim::issue",
            now,
            sm = self.index,
            slot,
            line = code.program.ops[pc as usize].line,
            lanes = format_args!("{:08x}", self.slots[slot].threads.mask),
        );
        self.ready &= !(1 << slot);

        let (collector, operands) = self.read_operands(slot, pc, op, now, outside.tally);
        if op.pipe == Pipe::LoadStore {
            let enabled = self.compute(slot, pc, now, outside)?;
            let in_unit =
                self.collectors[Pipe::LoadStore as usize]
                    .pass(collector, operands, |earliest| earliest);
            self.issue_to_load_store(slot, pc, enabled, in_unit + 1, outside.tally);
            self.follow(slot, Event { pc, flow: Flow::Next, taken: enabled }, now, outside.tally);
            return Ok(());
        }

        let write_banks = self.slot(slot).banks.apply(op.write_banks);
        let book = |earliest| self.units.book(&mut self.calendar, op, write_banks, earliest);
        let written = Units::write_back(
            self.collectors[op.pipe as usize].pass(collector, operands, book),
            op,
        );
        self.scoreboard.write_at(slot, code, pc, written);
        let state = self.slot(slot);
        state.drained = state.drained.max(written);
        if op.silent & !at_stop {
            self.go_on(slot, now);
        } else {
            let taken = self.compute(slot, pc, now, outside)?;
            self.follow(
                slot,
                Event { pc, flow: code.program.ops[pc as usize].flow, taken },
                now,
                outside.tally,
            );
        }
        Ok(())
    }

    /// Books the register reads. Returns when it gets a collector, and when it has its operands.
    #[inline]
    fn read_operands(
        &mut self,
        slot: usize,
        pc: Pc,
        op: &Op,
        now: Cycle,
        tally: &mut Tally,
    ) -> (Cycle, Cycle) {
        let (collector, rotation) =
            (self.collectors[op.pipe as usize].collector_free(now), self.slot(slot).banks);
        let mut operands =
            book_reads(&mut self.calendar, rotation.apply(op.read_banks[0]), collector + 1);
        if op.read_banks[1] != 0 {
            for &banks in [op.read_banks[1]].iter().chain(&self.code.wide[pc as usize].read_banks) {
                operands = operands.max(book_reads(
                    &mut self.calendar,
                    rotation.apply(banks),
                    collector + 1,
                ));
            }
        }
        tally.counters.register_bank_conflicts += operands.saturating_sub(collector + 2);
        (collector, operands)
    }

    /// Computes the instruction at `pc` and the silent ones before it. Returns its enabled lanes.
    #[inline]
    fn compute(
        &mut self,
        slot: usize,
        pc: Pc,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<LaneMask, S::Fault> {
        let state = &mut self.slots[slot];
        let first = std::mem::replace(&mut state.uncomputed, pc + 1);
        let run = Run {
            block_slot: state.block.into(),
            threads: &state.threads,
            pcs: first..=pc,
            clock: now,
        };
        let enabled = self.source.advance(outside.device, run, &mut self.access)?;
        outside.tally.run(first, pc, state.threads.mask, enabled);
        Ok(enabled)
    }

    #[inline]
    fn issue_to_load_store(
        &mut self,
        slot: usize,
        pc: Pc,
        enabled: LaneMask,
        earliest: Cycle,
        tally: &mut Tally,
    ) {
        let op = match self.code.program.ops[pc as usize].class {
            OpClass::Memory(op) => op,
            _ => {
                // A fence passes through the unit like a store of nothing.
                self.at_fence |= u64::from(enabled != 0) << slot;
                self.access = Default::default();
                MemoryOp { kind: AccessKind::Store, bytes: 0, bypasses_l1: false }
            }
        };
        let state = &mut self.slots[slot];
        if op.kind != AccessKind::Store {
            self.scoreboard.start_load(slot, self.code, pc);
            state.loads += 1;
            self.at_atomic |= u64::from(op.kind == AccessKind::Atomic) << slot;
        }
        let (block, sms) = (usize::from(state.block), self.job.config.sm.count as usize);
        let block_threads = self.job.occupancy.warps * WARP_SIZE;
        let local = LocalLayout {
            chip_threads: (block_threads * self.job.resident_blocks()) as u64,
            first_thread: (block_threads * (self.index + sms * block)) as u64,
        };
        let issued = Issued {
            pc,
            slot,
            block,
            op,
            access: &self.access,
            threads: &state.threads,
            local,
            earliest,
        };
        let requests = self.load_store.issue(issued, &mut tally.counters);
        tally.memory_requests(pc, requests);
    }

    /// The slot goes on with what its buffer holds next.
    #[inline]
    pub(super) fn go_on(&mut self, slot: usize, now: Cycle) {
        if self.slot(slot).buffered == 0 {
            self.fetch.wanting |= 1 << slot;
            self.slot(slot).stall = Stall::Fetch;
        } else if self.wrong_path & 1 << slot == 0 {
            self.await_operands(slot, now + 1);
        } else {
            self.await_flush(slot, now + 1);
        }
    }
}
