//! The scheduler of one channel. All times here are DRAM clocks.
//!
//! In a clock it gives one idle bank a request, issues commands, and then takes one request in.

use super::bank::Bank;
use super::request::DramRequest;
use super::timing::Timing;
use crate::base::containers::{Ring, Wrapping};
use crate::base::cycle::{Cycle, NEVER};
use crate::base::lanes::{first_from, set_bits};
use crate::base::stats::Counters;
use crate::memory::SECTOR_BYTES;
use crate::memory::config::DramConfig;
use crate::policy::names::DramPolicy;
use crate::policy::observer::Events;
use crate::policy::registry::Policies;
use crate::policy::{BankQueue, Command, DramCommand, DramScheduler, Event};

pub(super) struct Controller {
    /// `None` stands for FR-FCFS, which needs no call.
    policy: Option<Box<dyn DramScheduler>>,
    /// Its commands. The channel fills in its number and the core cycle.
    pub events: Events,
    timing: Timing,
    banks: Wrapping<Bank>,
    /// Banks with a queue, and banks that work on a request.
    waiting: u64,
    busy: u64,
    /// Those of them that have still to open or close a row.
    changing_row: u64,
    /// The bank that is first in the rotation.
    first_bank: usize,
    /// How many more requests the queues of all banks take.
    room: u32,
    /// Since when they have had none, and the earlier spans of that, each from its first clock up to
    /// the one that made room.
    full_since: Cycle,
    full_spans: Ring<(Cycle, Cycle)>,
    /// No busy bank can take a command before this.
    next_command: Cycle,
    /// Nor before this, while the return queue is full.
    pub returns_free: Cycle,
    /// Writes that wait for their batch to be whole, with their banks and rows.
    held_writes: Vec<(usize, u64, DramRequest)>,
    write_batch: usize,
    /// From one refresh of a bank to its next, and from its start until the bank can open a row.
    refresh_interval: Cycle,
    refresh_clocks: Cycle,
    burst_shift: u32,
    burst_clocks: u64,
    /// From a read, and from a write, to the end of its data.
    latencies: [u64; 2],
}

impl Controller {
    pub fn new(config: &DramConfig, policies: &Policies, channel: usize) -> Self {
        let name = config.scheduler;
        let burst_clocks = config.burst_length / config.transfers_per_clock;
        let (count, timing) = (1usize << config.bank_bits.len(), &config.timing);
        let mut banks = Wrapping::new(Bank::new(), count);
        for index in (0..count).filter(|_| timing.refi > 0) {
            banks[index].refresh = (index as u64 + 1) * u64::from(timing.refi) / count as u64;
        }
        Self {
            held_writes: Vec::new(),
            write_batch: config.write_batch as usize,
            refresh_interval: timing.refi.into(),
            refresh_clocks: (timing.rp + timing.rfc).into(),
            policy: policies.build_unless(name == DramPolicy::FrFcfs, name, channel),
            events: Events::default(),
            timing: Timing::new(config),
            banks,
            waiting: 0,
            busy: 0,
            changing_row: 0,
            first_bank: 0,
            room: config.queue,
            full_since: NEVER,
            full_spans: Ring::default(),
            next_command: NEVER,
            returns_free: 0,
            burst_shift: (config.bus_bytes * config.burst_length).ilog2(),
            burst_clocks: burst_clocks.into(),
            latencies: [config.timing.cl, config.timing.wl].map(|it| (it + burst_clocks).into()),
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    /// The first clock from `clock` on in which it had room, or `NEVER` if it has had none since.
    /// It forgets the earlier ones.
    #[inline(always)]
    pub fn room_from(&mut self, clock: Cycle) -> Cycle {
        while let Some(&(first, end)) = self.full_spans.first() {
            if clock < first {
                return clock;
            }
            if clock < end {
                // The next span begins after a request is taken in, which is in `end` or later.
                return end;
            }
            self.full_spans.pop();
        }
        if clock < self.full_since { clock } else { NEVER }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting | self.busy == 0 && self.held_writes.is_empty()
    }

    /// It has nothing to do before this, unless it takes a request in.
    #[inline]
    pub fn next_event(&self) -> Cycle {
        if self.waiting & !self.busy != 0 { 0 } else { self.next_command.max(self.returns_free) }
    }

    #[inline]
    pub fn same_burst(&self, a: u64, b: u64) -> bool {
        (a ^ b) >> self.burst_shift == 0
    }

    /// Takes a request in, for the clocks from `next` on.
    #[inline(always)]
    pub fn push(&mut self, next: Cycle, bank: usize, row: u64, request: DramRequest) {
        if self.write_batch > 1 && request.is_write() && self.waiting | self.busy != 0 {
            self.held_writes.push((bank, row, request));
            if self.held_writes.len() >= self.write_batch {
                self.release_writes();
            }
        } else {
            self.banks[bank].push(row, request, self.policy.is_none());
            self.waiting |= 1 << bank;
        }
        self.room -= 1;
        self.full_since = if self.is_full() { next } else { NEVER };
    }

    #[inline(never)]
    fn release_writes(&mut self) {
        for (bank, row, request) in self.held_writes.drain(..) {
            self.banks[bank].push(row, request, self.policy.is_none());
            self.waiting |= 1 << bank;
        }
    }

    /// A bank that is to take a request has been refreshed since its last, which closed its row.
    #[inline(never)]
    fn refresh(&mut self, now: Cycle, index: usize, counters: &mut Counters) {
        let bank = &mut self.banks[index];
        let start = now - (now - bank.refresh) % self.refresh_interval;
        (bank.refresh, bank.open_row) = (start + self.refresh_interval, None);
        self.timing.hold(index, start + self.refresh_clocks);
        counters.dram_refreshes += u64::from(now < start + self.refresh_clocks);
    }

    /// Returns the bank for which [`Self::move_burst`] must follow, if one can read or write.
    #[inline(always)]
    pub fn tick(&mut self, now: Cycle, counters: &mut Counters) -> Option<usize> {
        if self.waiting & !self.busy != 0 {
            let bank = first_from(self.waiting & !self.busy, self.first_bank);
            if self.banks[bank].refresh <= now {
                self.refresh(now, bank, counters);
            }
            self.assign(now, bank);
        }
        if self.next_command.max(self.returns_free) > now {
            return None;
        }
        self.issue_commands(now, counters)
    }

    /// Gives an idle bank its next request.
    #[inline(always)]
    fn assign(&mut self, now: Cycle, index: usize) {
        let choice = if self.policy.is_none() {
            self.banks[index].first_ready()
        } else {
            self.ask_policy(now, index)
        };
        let bank = &mut self.banks[index];
        bank.start_next(choice);
        bank.bursts = (bank.request.sectors().count_ones() * SECTOR_BYTES - 1) >> self.burst_shift;
        bank.bursts += 1;
        self.waiting &= !(u64::from(!bank.has_queue()) << index);
        self.busy |= 1 << index;
        self.changing_row |= u64::from(bank.command.changes_row()) << index;
        self.next_command = self.next_command.min(self.timing.earliest(bank.command, index));
        self.first_bank = (self.first_bank + 1) & (self.banks.len() - 1);
        if self.full_since < now {
            self.full_spans.push((self.full_since, now));
        }
        (self.room, self.full_since) = (self.room + 1, NEVER);
    }

    #[cold]
    #[inline(never)]
    fn ask_policy(&mut self, now: Cycle, bank: usize) -> usize {
        let (requests, open_row) =
            (&Vec::from_iter(self.banks[bank].waiting()), self.banks[bank].open_row);
        let choice = self
            .policy
            .as_mut()
            .map_or(0, |it| it.choose(&BankQueue { now, bank, open_row, requests }));
        assert!(
            choice < requests.len(),
            "the DRAM scheduler chose {choice} among {} requests",
            requests.len()
        );
        choice
    }

    /// Goes round the busy banks until one can read or write, and returns it. One before it may
    /// open or close a row.
    #[inline(always)]
    fn issue_commands(&mut self, now: Cycle, counters: &mut Counters) -> Option<usize> {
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
                return Some(index);
            }
            if !std::mem::replace(&mut row_command_sent, true) {
                self.change_row(now, index, counters);
            }
        }
        None
    }

    /// Returns the bank's request if that needs no other burst, and the clock by which its data has moved.
    #[inline(always)]
    pub fn move_burst(
        &mut self,
        now: Cycle,
        index: usize,
        counters: &mut Counters,
    ) -> Option<(DramRequest, Cycle)> {
        let bank = &mut self.banks[index];
        let (row, command, request) = (bank.row, bank.command, bank.request);
        let cause = bank.request.cause();
        self.events.add(move || {
            Event::Dram(DramCommand {
                cycle: 0,
                clock: now,
                cause,
                channel: 0,
                bank: index,
                row,
                command,
            })
        });
        self.timing.record(command, index, now);
        if self.changing_row == 0 {
            self.next_command = self.timing.next_burst();
        }
        counters.dram_write_bursts += u64::from(request.is_write());
        counters.dram_read_bursts += u64::from(!request.is_write());
        counters.dram_busy_clocks += self.burst_clocks;
        bank.bursts -= 1;
        if bank.bursts > 0 {
            return None;
        }
        self.busy &= !(1 << index);
        if !self.held_writes.is_empty() && self.waiting | self.busy == 0 {
            self.release_writes();
        }
        Some((request, now + self.latencies[usize::from(request.is_write())]))
    }

    #[inline(never)]
    fn change_row(&mut self, now: Cycle, index: usize, counters: &mut Counters) {
        let bank = &mut self.banks[index];
        let (row, command) = (bank.row, bank.command);
        let cause = bank.request.cause();
        self.events.add(move || {
            Event::Dram(DramCommand {
                cycle: 0,
                clock: now,
                cause,
                channel: 0,
                bank: index,
                row,
                command,
            })
        });
        self.timing.record(command, index, now);
        bank.open_row = (command == Command::Activate).then_some(row);
        if command == Command::Activate {
            counters.dram_activates += 1;
            self.timing.record_activate(now);
        }
        bank.command = bank.next_command();
        self.changing_row &= !(u64::from(!bank.command.changes_row()) << index);
        self.first_bank = (index + 1) & (self.banks.len() - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    /// Queues (bank, row, is a write), and lists (clock, index) as they finish, and the activates.
    fn run(policy: DramPolicy, requests: &[(usize, u64, bool)]) -> (Vec<(Cycle, usize)>, u64) {
        run_with(&[&format!("dram.scheduler={policy:?}")], requests)
    }

    fn run_with(settings: &[&str], requests: &[(usize, u64, bool)]) -> (Vec<(Cycle, usize)>, u64) {
        let config = Config::load_with("gtx480", settings).unwrap();
        let mut controller = Controller::new(&config.dram, &config.test_policies(), 0);
        for (index, &(bank, row, is_write)) in requests.iter().enumerate() {
            controller.push(
                0,
                bank,
                row,
                if is_write {
                    DramRequest::write(1, Default::default())
                } else {
                    DramRequest::read(1, 0, Default::default())
                }
                .of_slice(index),
            );
        }
        let mut counters = Counters::default();
        let ends = (0..500).filter_map(|now| {
            let bank = controller.tick(now, &mut counters)?;
            controller.move_burst(now, bank, &mut counters)
        });
        let finished = ends.map(|(request, clock)| (clock, request.slice())).collect();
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

    #[test]
    fn a_fifth_activate_waits_for_the_window_of_the_first() {
        let requests = [0, 1, 2, 3, 4].map(|bank| (bank, 1, false));
        let ends = |window| Vec::from_iter(run_with(&[window], &requests).0.iter().map(|it| it.0));
        assert_eq!(ends("dram.timing.faw=0"), [26, 32, 38, 44, 50]);
        assert_eq!(ends("dram.timing.faw=40"), [26, 32, 38, 44, 66]);
    }

    #[test]
    fn writes_gather_behind_the_reads_and_then_go_together() {
        let requests = [false, true, false, true].map(|is_write| (0, 1, is_write));
        let order = |batch| Vec::from_iter(run_with(&[batch], &requests).0.iter().map(|it| it.1));
        assert_eq!(order("dram.write_batch=1"), [0, 1, 2, 3]);
        assert_eq!(order("dram.write_batch=8"), [0, 2, 1, 3]);
    }

    #[test]
    fn a_refresh_closes_the_row_and_holds_its_bank() {
        // The first of 16 banks is due in clock 10. It opens its row again after 12 + 50 more.
        let (finished, activates) =
            run_with(&["dram.timing.refi=160", "dram.timing.rfc=50"], &[(0, 1, false); 2]);
        assert_eq!((finished, activates), (vec![(26, 0), (72 + 26, 1)], 2));
    }

    #[test]
    fn it_remembers_when_its_queue_was_full() {
        let mut controller = Controller::new(
            &DramConfig { queue: 1, ..Config::gtx480().dram },
            &Policies::default(),
            0,
        );
        let (read, counters) =
            (DramRequest::read(1, 0, Default::default()), &mut Counters::default());
        for now in 0..20 {
            if now < 2 {
                controller.push(now, 0, 1, read);
            }
            if let Some(bank) = controller.tick(now, counters) {
                controller.move_burst(now, bank, counters);
            }
            assert_eq!(controller.room_from(1) == NEVER, (1..13).contains(&now));
        }
        // The bank reads for the first request in clock 12, and takes the second in the next.
        assert_eq!([5, 13, 17].map(|clock| controller.room_from(clock)), [13, 13, 17]);
    }
}
