//! The scheduler and banks of one channel. All times here are DRAM clocks.

use super::timing::{Command, Timing};
use super::{DramPolicy, DramRequest};
use crate::config::DramConfig;
use crate::containers::{Ring, Timed, Wrapping};
use crate::cycle::{Cycle, NEVER};
use crate::lanes::{first_from, set_bits};
use crate::memory::SECTOR_BYTES;
use crate::stats::Counters;

#[derive(Clone, Debug)]
#[repr(align(128))]
struct Bank {
    /// With their rows, oldest first.
    queue: Ring<(u64, DramRequest)>,
    open_row: Option<u64>,
    /// While the bank is busy: the request that it works on, its row, and what it still needs.
    request: DramRequest,
    row: u64,
    command: Command,
    bursts: u32,
}

impl Bank {
    #[inline(always)]
    fn next_command(&self) -> Command {
        match self.open_row {
            None => Command::Activate,
            Some(row) if row != self.row => Command::Precharge,
            Some(_) if self.request.is_write => Command::Write,
            Some(_) => Command::Read,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Controller {
    policy: DramPolicy,
    timing: Timing,
    banks: Wrapping<Bank>,
    /// Banks with a queue, and banks that work on a request.
    waiting: u64,
    busy: u64,
    /// Those of them that have still to open or close a row.
    changing_row: u64,
    /// The bank that is first in the rotation.
    first_bank: usize,
    queued: usize,
    queue_capacity: usize,
    /// No busy bank can take a command before this.
    next_command: Cycle,
    /// Requests whose last command has gone, with the clock by which their data has moved.
    finishing: Timed<DramRequest>,
    return_capacity: usize,
    burst_shift: u32,
    burst_clocks: u64,
    read_latency: u64,
    write_latency: u64,
}

impl Controller {
    pub fn new(config: &DramConfig) -> Self {
        let bank = Bank {
            queue: Ring::default(),
            open_row: None,
            request: DramRequest::write(0, 0),
            row: 0,
            command: Command::Activate,
            bursts: 0,
        };
        Self {
            policy: config.scheduler,
            timing: Timing::new(config),
            banks: Wrapping::new(bank, 1 << config.bank_bits.len()),
            waiting: 0,
            busy: 0,
            changing_row: 0,
            first_bank: 0,
            queued: 0,
            queue_capacity: config.queue as usize,
            next_command: NEVER,
            finishing: Timed::default(),
            return_capacity: config.return_queue as usize,
            burst_shift: (config.bus_bytes * config.burst_length).ilog2(),
            burst_clocks: (config.burst_length / config.transfers_per_clock).into(),
            read_latency: config.timing.cl.into(),
            write_latency: config.timing.wl.into(),
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.queued >= self.queue_capacity
    }

    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.waiting | self.busy == 0 && self.finishing.due() == NEVER
    }

    #[inline(always)]
    pub fn same_burst(&self, a: u64, b: u64) -> bool {
        (a ^ b) >> self.burst_shift == 0
    }

    #[inline(always)]
    pub fn push(&mut self, bank: usize, row: u64, request: DramRequest) {
        self.banks[bank].queue.push((row, request));
        self.waiting |= 1 << bank;
        self.queued += 1;
    }

    /// The oldest request whose data has moved by `now`.
    #[inline(always)]
    pub fn finished(&self, now: Cycle) -> Option<&DramRequest> {
        (self.finishing.due() <= now).then(|| self.finishing.head())
    }

    #[inline(always)]
    pub fn pop_finished(&mut self) {
        self.finishing.pop();
    }

    /// Returns whether it moved a burst.
    #[inline(always)]
    pub fn tick(&mut self, now: Cycle, counters: &mut Counters) -> bool {
        if self.waiting & !self.busy != 0 {
            self.assign(first_from(self.waiting & !self.busy, self.first_bank));
        }
        self.next_command <= now
            && self.finishing.len() < self.return_capacity
            && self.issue_commands(now, counters)
    }

    /// Gives an idle bank its next request. One bank gets one in a clock.
    #[inline(always)]
    fn assign(&mut self, index: usize) {
        let bank = &mut self.banks[index];
        let choice = self.policy.choose(bank.queue.iter().map(|&(row, _)| row), bank.open_row);
        let (row, request) = bank.queue.take(choice);
        (bank.row, bank.request) = (row, request);
        bank.bursts = ((request.sectors.count_ones() * SECTOR_BYTES - 1) >> self.burst_shift) + 1;
        bank.command = bank.next_command();
        self.waiting &= !(u64::from(bank.queue.is_empty()) << index);
        self.busy |= 1 << index;
        self.changing_row |= u64::from(bank.command.changes_row()) << index;
        self.queued -= 1;
        self.next_command = self.next_command.min(self.timing.earliest(bank.command, index));
        self.first_bank = (self.first_bank + 1) & (self.banks.len() - 1);
    }

    /// Goes round the busy banks until one reads or writes; one before it may open or close a row.
    #[inline(always)]
    fn issue_commands(&mut self, now: Cycle, counters: &mut Counters) -> bool {
        let (first, mut row_command_sent) = (self.first_bank, false);
        self.next_command = NEVER;
        for offset in set_bits(self.busy.rotate_right(first as u32)) {
            let index = (first + offset) % 64;
            let command = self.banks[index].command;
            let earliest = self.timing.earliest(command, index);
            self.next_command = self.next_command.min(earliest);
            if earliest > now {
                continue;
            }
            if !command.changes_row() {
                self.move_burst(now, index, counters);
                if self.changing_row == 0 {
                    self.next_command = self.timing.next_burst();
                }
                return true;
            }
            if !std::mem::replace(&mut row_command_sent, true) {
                self.change_row(now, index, counters);
            }
        }
        false
    }

    #[inline(always)]
    fn move_burst(&mut self, now: Cycle, index: usize, counters: &mut Counters) {
        let bank = &mut self.banks[index];
        crate::log::trace!(target: "warpsim::dram", clock = now, bank = index, bank.row, ?bank.command);
        self.timing.record(bank.command, index, now);
        let is_write = bank.request.is_write;
        counters.dram_write_bursts += u64::from(is_write);
        counters.dram_read_bursts += u64::from(!is_write);
        counters.dram_busy_clocks += self.burst_clocks;
        bank.bursts -= 1;
        if bank.bursts == 0 {
            self.busy &= !(1 << index);
            let latency = if is_write { self.write_latency } else { self.read_latency };
            self.finishing.push(now + latency + self.burst_clocks, bank.request);
        }
    }

    #[inline(always)]
    fn change_row(&mut self, now: Cycle, index: usize, counters: &mut Counters) {
        let bank = &mut self.banks[index];
        crate::log::trace!(target: "warpsim::dram", clock = now, bank = index, bank.row, ?bank.command);
        self.timing.record(bank.command, index, now);
        bank.open_row = (bank.command == Command::Activate).then_some(bank.row);
        counters.dram_activates += u64::from(bank.open_row.is_some());
        bank.command = bank.next_command();
        self.changing_row &= !(u64::from(!bank.command.changes_row()) << index);
        self.first_bank = (index + 1) & (self.banks.len() - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// Queues (bank, row, is a write), and lists (clock, index) as they finish, and the activates.
    fn run(policy: DramPolicy, requests: &[(usize, u64, bool)]) -> (Vec<(Cycle, u64)>, u64) {
        let mut controller =
            Controller::new(&DramConfig { scheduler: policy, ..Config::gtx480().dram });
        for (address, &(bank, row, is_write)) in (0..).zip(requests) {
            controller.push(
                bank,
                row,
                DramRequest { is_write, ..DramRequest::read(address, 1, 0) },
            );
        }
        let (mut finished, mut counters) = (Vec::new(), Counters::default());
        for now in 0..500 {
            if let Some(request) = controller.finished(now) {
                finished.push((now, request.address));
                controller.pop_finished();
            }
            controller.tick(now, &mut counters);
        }
        assert!(controller.is_idle());
        (finished, counters.dram_activates)
    }

    #[test]
    fn a_row_hit_overtakes_an_older_miss_under_fr_fcfs_only() {
        let requests = [(0, 1, false), (0, 2, false), (0, 1, false)];
        // Activate at 0, reads at 12 and 15, precharge at 28, activate at 40, read at 52.
        assert_eq!(run(DramPolicy::FrFcfs, &requests), (vec![(26, 0), (29, 2), (66, 1)], 2));
        assert_eq!(run(DramPolicy::Fcfs, &requests), (vec![(26, 0), (66, 1), (106, 2)], 3));
    }

    #[test]
    fn banks_open_their_rows_in_parallel() {
        let (finished, _) = run(DramPolicy::FrFcfs, &[(0, 1, false), (1, 1, false)]);
        assert_eq!(finished, [(26, 0), (32, 1)]);
    }

    #[test]
    fn the_bus_turns_around_between_writes_and_reads() {
        // Write at 7, read 11 later, write 12 after that.
        let (finished, _) = run(DramPolicy::FrFcfs, &[(0, 1, true), (0, 1, false), (0, 1, true)]);
        assert_eq!(finished, [(13, 0), (32, 1), (36, 2)]);
    }
}
