//! The issue stage: schedulers choose slots, and their instructions enter the pipelines.

use super::decode::{Op, Pipe};
use super::load_store::{Ending, Issued, LaneThreads, LocalLayout};
use super::pipeline::{Passage, Units, book_reads};
use super::scheduler::{Candidates, Scheduler};
use super::scoreboard::Load;
use super::{Outside, SlotSet, Sm};
use crate::config::SmConfig;
use crate::cycle::{Cycle, NEVER};
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::program::{AccessKind, Caching, MemoryOp, OpClass, Pc};
use crate::source::Source;
use crate::stats::{Stall, Tally};
use std::hint::select_unpredictable;
use std::ops::Range;

/// One of an SM's warp schedulers, with the slots that it serves.
pub(super) struct IssuePort<const N: usize> {
    scheduler: Scheduler<N>,
    pub slots: SlotSet<N>,
    last: usize,
    /// The slot that lost issue slots are charged to, and whether to move on from it.
    pub witness: usize,
    pub has_issued: bool,
}

impl<const N: usize> IssuePort<N> {
    pub fn new(config: &SmConfig, index: u32) -> Self {
        Self {
            scheduler: Scheduler::new(config),
            slots: (index as usize..SlotSet::<N>::CAPACITY)
                .step_by(config.schedulers as usize)
                .collect(),
            last: index as usize,
            witness: 0,
            has_issued: false,
        }
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// When one of the slots that are ready now can be chosen.
    #[inline(always)]
    pub(super) fn next_issue(&self) -> Cycle {
        let ready = self.ready - self.held();
        if ready.is_empty() {
            return NEVER;
        }
        let mut next = if (ready & self.wrong_path).is_empty() { NEVER } else { 0 };
        for (slots, opens) in self.for_pipe.into_iter().zip(self.pipe_opens) {
            next = next.min(select_unpredictable((ready & slots).is_empty(), NEVER, opens));
        }
        next
    }

    #[inline(always)]
    pub(super) fn update_load_store_latch(&mut self) {
        let opens = self.collectors[Pipe::LoadStore as usize].accepts_from();
        self.pipe_opens[Pipe::LoadStore as usize] =
            select_unpredictable(self.load_store.is_full(), NEVER, opens);
    }

    /// Returns whether anything issued.
    #[inline(always)]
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

    #[inline(always)]
    fn choose(&mut self, port: usize, now: Cycle) -> Option<usize> {
        let mut ready = (self.ready - self.held()) & self.issue_ports[port].slots;
        if ready.is_empty() {
            return None;
        }
        for pipe in 0..self.for_pipe.len() {
            ready = select_unpredictable(
                self.pipe_opens[pipe] > now,
                ready - self.for_pipe[pipe],
                ready,
            );
        }
        while !ready.is_empty() {
            let unblocked = self.unblocked();
            let port = &mut self.issue_ports[port];
            let candidates = Candidates {
                ready,
                unblocked: unblocked & port.slots,
                last: port.last,
                older: self.older.as_flattened(),
            };
            let slot = port.scheduler.choose(candidates)?;
            if !self.wrong_path.contains(slot) {
                (port.last, port.has_issued) = (slot, true);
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
        let at_stop = state.pc == state.stop;
        self.ready.remove(slot);
        self.for_pipe[op.pipe as usize].remove(slot);
        if self.watch.is_some() {
            self.watch_issue(slot, pc, now);
        }

        let (collector, operands) = self.read_operands(slot, pc, op, now, outside.tally);
        let pipe = op.pipe as usize;
        let (latch, earliest) = self.collectors[pipe].latch_and_unit(operands);
        let unit = if op.pipe == Pipe::LoadStore {
            earliest.max(self.load_store.booked_until)
        } else {
            let write_banks = self.slot(slot).banks.apply(op.write_banks);
            let start = self.units[pipe].book(&mut self.calendar, op, write_banks, earliest);
            self.write_results_at(slot, pc, op, Units::write_back(start, op), Stall::DataHazard);
            start
        };
        self.collectors[pipe].pass(Passage { collector, latch, unit });
        self.pipe_opens[pipe] = self.collectors[pipe].accepts_from();
        if op.silent & !at_stop || self.finish_issue(slot, pc, now..unit, outside)? {
            self.go_on(slot, now);
        }
        Ok(())
    }

    /// The rest of an issue that has to be computed now. `way` is from the issue until it enters its
    /// unit. Returns whether the slot goes straight on.
    #[inline(always)]
    fn finish_issue(
        &mut self,
        slot: usize,
        pc: Pc,
        way: Range<Cycle>,
        outside: &mut Outside<'_, S::Device>,
    ) -> Result<bool, S::Fault> {
        self.host.run(
            #[inline(always)]
            move || {
                let (op, now) = (&self.ops[pc as usize], way.start);
                let enabled = self.compute(slot, pc, now, outside)?;
                if op.pipe == Pipe::LoadStore {
                    self.issue_to_load_store(slot, pc, enabled, way, outside.tally);
                    self.update_load_store_latch();
                }
                Ok(self.follow(slot, pc, op.flow, enabled, now, outside.tally))
            },
        )
    }

    /// Books the register reads. Returns when it gets a collector, and when it has its operands.
    #[inline(always)]
    fn read_operands(
        &mut self,
        slot: usize,
        pc: Pc,
        op: &Op,
        now: Cycle,
        tally: &mut Tally,
    ) -> (Cycle, Cycle) {
        let (collector, map) =
            (self.collectors[op.pipe as usize].collector_free(now), self.slot(slot).banks);
        let mut operands =
            book_reads(&mut self.calendar, map.apply(op.read_banks[0]), collector + 1);
        if op.read_banks[1] != 0 {
            for &banks in
                [op.read_banks[1]].iter().chain(&self.plan.code.wide[pc as usize].read_banks)
            {
                operands =
                    operands.max(book_reads(&mut self.calendar, map.apply(banks), collector + 1));
            }
        }
        if operands > collector + 2 {
            tally.counters.register_bank_conflicts += operands - (collector + 2);
        }
        (collector, operands)
    }

    #[inline(always)]
    fn issue_to_load_store(
        &mut self,
        slot: usize,
        pc: Pc,
        enabled: LaneMask,
        way: Range<Cycle>,
        tally: &mut Tally,
    ) {
        let job = self.plan.job;
        let op = match job.program.ops[pc as usize].class {
            OpClass::Memory(op) => op,
            _ => {
                // A fence passes through the unit like a store of nothing.
                self.at_fence.set(slot, enabled != 0);
                self.computed.access.clear();
                MemoryOp { kind: AccessKind::Store, bytes: 0, caching: Caching::Normal }
            }
        };
        let (block, home) = (self.slot(slot).block, self.slot(slot).home);
        let block_threads = job.occupancy.warps * WARP_SIZE;
        let local = LocalLayout {
            chip_threads: (block_threads * self.plan.block_slots * job.config.sm.count as usize)
                as u64,
            first_thread: (block_threads
                * (self.index + job.config.sm.count as usize * usize::from(block)))
                as u64,
            threads: home
                .map_or(LaneThreads::Regrouped(&self.computed.lane_threads), LaneThreads::Warp),
        };
        let issued = Issued {
            now: way.start,
            block: block.into(),
            op,
            access: &self.computed.access,
            local,
            start: way.end,
        };
        let (ending, requests) = self.load_store.issue(issued, &mut tally.counters);
        tally.memory_requests(pc, requests);
        match ending {
            Ending::Acknowledged => {}
            Ending::At(cycle) => {
                self.write_results_at(slot, pc, &self.ops[pc as usize], cycle, Stall::Memory)
            }
            Ending::Load(number) => {
                if self.loads.len() <= number as usize {
                    self.loads.resize(number as usize + 1, Load::default());
                }
                self.loads[number as usize] = Load {
                    pc,
                    block,
                    is_atomic: op.kind == AccessKind::Atomic,
                    slots: SlotSet::NONE,
                };
                self.await_load(slot, number);
            }
        }
    }

    /// The slot goes on with what its buffer holds next.
    #[inline(always)]
    pub(super) fn go_on(&mut self, slot: usize, now: Cycle) {
        if self.slot(slot).buffered == 0 {
            self.fetch.wanting.insert(slot);
            self.slot_mut(slot).stalls[0] = Stall::Fetch;
        } else {
            self.await_buffer(slot, now + 1);
        }
    }
}
