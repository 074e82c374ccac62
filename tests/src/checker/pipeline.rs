//! The way of an instruction from its issue to its result.

use std::collections::{HashMap, HashSet};
use warpsim_sim::policy::Cycle;

/// The ports of a sub-core's register banks, and its result buses.
#[derive(Default)]
pub struct RegisterFile {
    used_ports: HashSet<(Cycle, u32)>,
    results: HashMap<Cycle, u32>,
}

impl RegisterFile {
    /// Reads a bank in the first cycle from `first` on in which its port is free, and gives that cycle.
    fn read(&mut self, bank: u32, first: Cycle) -> Cycle {
        (first..).find(|&cycle| self.used_ports.insert((cycle, bank))).expect("time goes on")
    }
}

/// When an instruction entered each stage.
#[derive(Clone, Copy, Default)]
struct Passage {
    collector: Cycle,
    second_latch: Cycle,
    start: Cycle,
}

#[derive(Clone, Default)]
struct Unit {
    free_from: Cycle,
    results: HashSet<Cycle>,
}

pub struct Pipeline {
    collectors: usize,
    latch: usize,
    units: Vec<Unit>,
    /// Of all its instructions, in order of issue.
    passages: Vec<Passage>,
    /// The unit that the last of them started on.
    last_unit: usize,
    /// Without collectors: from when it takes another instruction.
    opens: Cycle,
}

/// What an arithmetic instruction needs of a unit.
pub struct Operation<'a> {
    pub latency: u32,
    pub interval: u32,
    pub written_banks: &'a [u32],
    pub buses: u32,
}

impl Pipeline {
    pub fn new(units: u32, collectors: u32, latch: u32) -> Self {
        let units = vec![Unit::default(); units as usize];
        Self {
            collectors: collectors as usize,
            latch: latch as usize,
            units,
            passages: Vec::new(),
            last_unit: 0,
            opens: 0,
        }
    }

    /// The instruction that has to leave a stage of so many places before the next one can enter.
    fn ahead(&self, places: usize) -> Passage {
        self.passages
            .len()
            .checked_sub(places)
            .map_or(Passage::default(), |index| self.passages[index])
    }

    pub fn has_room(&self, now: Cycle) -> bool {
        self.ahead(self.latch).collector.max(self.opens) <= now
    }

    /// Runs an instruction if the pipeline has no collectors, and gives the cycle of its result.
    pub fn execute_directly(
        &mut self,
        now: Cycle,
        latency: u32,
        interval: u32,
        banks: &[u32],
    ) -> Option<Cycle> {
        let in_bank = |bank: &u32| banks.iter().filter(|it| *it == bank).count() as u32;
        let conflicts = banks.iter().map(in_bank).max().unwrap_or(1).div_ceil(2) - 1;
        let interval = interval.div_ceil(self.units.len() as u32);
        (self.collectors == 0).then(|| {
            let start = self.units[0].free_from.max(now);
            self.units[0].free_from = start + Cycle::from(interval + conflicts);
            self.opens = self.units[0]
                .free_from
                .saturating_sub(Cycle::from(interval) * (self.latch as u64 - 1));
            start + Cycle::from(latency + conflicts)
        })
    }

    /// Takes an instruction up to its unit, and gives the first cycle in which it could start there.
    pub fn collect(&mut self, now: Cycle, banks: &[u32], registers: &mut RegisterFile) -> Cycle {
        let collector = self.ahead(self.collectors).second_latch.max(now + 1);
        let last_read = banks.iter().map(|&bank| registers.read(bank, collector + 1)).max();
        let second_latch = (last_read.unwrap_or(collector) + 1).max(self.ahead(self.latch).start);
        let start = self.ahead(1).start.max(second_latch + 1);
        self.passages.push(Passage { collector, second_latch, start });
        start
    }

    /// The instruction that was collected last starts in this cycle.
    pub fn start_at(&mut self, cycle: Cycle) {
        self.passages.last_mut().expect("one was collected").start = cycle;
    }

    /// Starts it on a unit as soon as one can take it, and gives the cycle in which it writes its result.
    pub fn execute(&mut self, operation: &Operation<'_>, registers: &mut RegisterFile) -> Cycle {
        let previous_start = self.ahead(2).start;
        for start in self.ahead(1).start.. {
            let written = start + Cycle::from(operation.latency) + 2;
            // The units look at the latch in their order, once a cycle.
            let first = if start == previous_start { self.last_unit + 1 } else { 0 };
            let is_free = |&unit: &usize| {
                self.units[unit].free_from <= start && !self.units[unit].results.contains(&written)
            };
            let buses = registers.results.entry(written).or_default();
            if let Some(unit) =
                (first..self.units.len()).find(is_free).filter(|_| *buses < operation.buses)
            {
                *buses += 1;
                (self.units[unit].free_from, self.last_unit) =
                    (start + Cycle::from(operation.interval), unit);
                self.units[unit].results.insert(written);
                registers
                    .used_ports
                    .extend(operation.written_banks.iter().map(|&bank| (written, bank)));
                self.start_at(start);
                return written;
            }
        }
        unreachable!("time goes on")
    }
}
