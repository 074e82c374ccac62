//! From issue to write-back: latch, operand collectors, register banks, latch, units, result buses.
//!
//! Nothing that issues later can delay an arithmetic instruction, since every arbiter on its way
//! serves the oldest first. So its whole way is booked as it issues, and no stage is ever ticked.
//!
//! | cycle | unhindered instruction |
//! | --- | --- |
//! | 0 | issues into the first latch |
//! | 1 | takes a collector |
//! | 2 | reads its banks (skipped without register sources) |
//! | 3 | moves to the second latch |
//! | 4 | starts on a unit |
//! | 6 + latency | writes its bank; a dependent instruction can issue |

use super::calendar::Calendar;
use super::decode::{Banks, Op};
use crate::config::SmConfig;
use crate::cycle::Cycle;
use crate::divergence::WarpMask;
use crate::lanes::set_bits;
use std::hint::select_unpredictable;

/// Cycles from a unit's last stage to the register file: the result latch, and the write.
const WRITE_BACK: Cycle = 2;
/// Instructions remembered; no fewer than the config allows collectors.
const HISTORY: usize = 32;

/// Turns the banks of warp 0 into those of a slot's threads. A register lies in the bank of its
/// number plus its home warp's, so a regrouped warp needs a bank for each of its home warps.
#[derive(Clone, Copy, Debug)]
pub(super) struct BankMap {
    /// The banks of register 0.
    first: Banks,
    all: Banks,
    count: u8,
}

impl BankMap {
    pub const NONE: Self = Self { first: 1, all: 1, count: 1 };

    /// For threads of `warps`, in a block whose warp 0 is the SM's warp `first_warp`.
    pub fn new(first_warp: usize, warps: WarpMask, count: u32) -> Self {
        let first = set_bits(warps)
            .fold(0, |banks, warp| banks | 1 << ((first_warp + warp) as u32 % count));
        Self { first, all: Banks::MAX >> (Banks::BITS - count), count: count as u8 }
    }

    #[inline(always)]
    pub fn apply(&self, banks: Banks) -> Banks {
        // A shift by each home warp's first bank, with what passes the last bank wrapped round.
        let shifted = if self.first & (self.first - 1) == 0 {
            u64::from(banks) * u64::from(self.first)
        } else {
            set_bits(banks).fold(0, |shifted, bank| shifted | u64::from(self.first) << bank)
        };
        (shifted | shifted >> (self.count % 64)) as Banks & self.all
    }
}

/// Books a read of each bank for the first cycle from `first` on in which its port is free.
/// Returns the cycle after the last read.
#[inline(always)]
pub(super) fn book_reads<const N: usize>(
    calendar: &mut Calendar<N>,
    mut banks: Banks,
    first: Cycle,
) -> Cycle {
    let (mut cycle, any) = (first, banks != 0);
    loop {
        let day = calendar.at(cycle);
        (day.banks, banks) = (day.banks | banks, day.banks & banks);
        cycle += u64::from(any);
        if banks == 0 {
            return cycle;
        }
    }
}

/// When an instruction entered each stage.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Passage {
    pub collector: Cycle,
    pub latch: Cycle,
    pub unit: Cycle,
}

/// The latches and collectors in front of one kind of unit. Instructions pass in order of issue.
#[derive(Clone, Debug)]
pub(super) struct Collectors {
    history: [Passage; HISTORY],
    next: usize,
    latch: usize,
    collectors: usize,
}

impl Collectors {
    pub fn new(collectors: u32, latch: u32) -> Self {
        let (latch, collectors) = (latch as usize, collectors as usize);
        Self { history: [Passage::default(); HISTORY], next: 0, latch, collectors }
    }

    #[inline(always)]
    fn earlier(&self, by: usize) -> &Passage {
        &self.history[self.next.wrapping_sub(by) % HISTORY]
    }

    /// From when the first latch has room.
    #[inline(always)]
    pub fn accepts_from(&self) -> Cycle {
        self.earlier(self.latch).collector
    }

    /// When the next instruction, issued `now`, gets a collector.
    #[inline(always)]
    pub fn collector_free(&self, now: Cycle) -> Cycle {
        self.earlier(self.collectors).latch.max(now + 1)
    }

    /// When the next instruction, which has its `operands` in this cycle, enters the second latch,
    /// and the earliest that it can start on a unit.
    #[inline(always)]
    pub fn latch_and_unit(&self, operands: Cycle) -> (Cycle, Cycle) {
        let latch = operands.max(self.earlier(self.latch).unit);
        (latch, (latch + 1).max(self.earlier(1).unit))
    }

    /// Records the way of the next instruction.
    #[inline(always)]
    pub fn pass(&mut self, passage: Passage) {
        self.history[self.next % HISTORY] = passage;
        self.next = self.next.wrapping_add(1);
    }
}

/// The units of one kind. Each has a bit of the masks.
#[derive(Clone, Debug)]
pub(super) struct Units {
    all: u16,
    buses: u16,
    /// They look at their latch in order. These had had their turn at the last start.
    passed: u16,
    last_start: Cycle,
    /// Those that may still be within the interval of a slow instruction, and until when.
    slow: u16,
    free: [Cycle; 16],
}

impl Units {
    /// The SPs and the SFUs.
    pub fn new(config: &SmConfig) -> [Self; 2] {
        let (sp, sfu, buses) = (config.sp.units, config.sfu.units, config.result_buses as u16);
        [(1 << sp) - 1, ((1 << sfu) - 1) << sp].map(|all| Self {
            all,
            buses,
            passed: 0,
            last_start: 0,
            slow: 0,
            free: [0; 16],
        })
    }

    #[inline(always)]
    pub fn write_back(start: Cycle, op: &Op) -> Cycle {
        start + u64::from(op.latency) + WRITE_BACK
    }

    /// Books the first start from `earliest` on at which a unit is free, and its result will meet
    /// neither another of that unit nor taken result buses. Starts must come in order.
    #[inline(always)]
    pub fn book<const N: usize>(
        &mut self,
        calendar: &mut Calendar<N>,
        op: &Op,
        write_banks: Banks,
        earliest: Cycle,
    ) -> Cycle {
        let mut start = earliest;
        let mut passed = select_unpredictable(start == self.last_start, self.passed, 0);
        loop {
            if self.slow != 0 {
                let freed_at = self.free_slow_units(start);
                passed = select_unpredictable(freed_at == start, passed, 0);
                start = freed_at;
            }
            let day = calendar.at(Self::write_back(start, op));
            let usable = self.all & !(passed | self.slow | day.units);
            if usable != 0 && day.buses < self.buses {
                let unit = usable & usable.wrapping_neg();
                day.units |= unit;
                day.buses += 1;
                day.banks |= write_banks;
                (self.last_start, self.passed) = (start, unit | (unit - 1));
                self.slow |= select_unpredictable(op.interval > 1, unit, 0);
                self.free[unit.trailing_zeros() as usize % 16] = start + u64::from(op.interval);
                return start;
            }
            (start, passed) = (start + 1, 0);
        }
    }

    /// Returns the first cycle from `earliest` on in which some unit is not within an interval.
    #[inline(always)]
    fn free_slow_units(&mut self, mut earliest: Cycle) -> Cycle {
        if self.slow == self.all {
            earliest = earliest.max(
                set_bits(self.slow)
                    .fold(Cycle::MAX, |soonest, unit| soonest.min(self.free[unit % 16])),
            );
        }
        for unit in set_bits(self.slow) {
            self.slow ^= u16::from(self.free[unit % 16] <= earliest) << (unit % 16);
        }
        earliest
    }
}

#[cfg(test)]
mod tests {
    use super::super::decode::{Code, Pipe};
    use super::*;
    use crate::config::Config;
    use crate::program::{OpInfo, Program};

    fn op(pipe: Pipe, latency: u16, interval: u16) -> Op {
        let program = Program::of(vec![OpInfo::simple(&[], &[])]);
        Op { pipe, latency, interval, ..Code::new(&Config::gtx480().sm, &program).ops[0] }
    }

    fn starts(ops: &[(Op, Cycle)]) -> Vec<Cycle> {
        let (mut units, mut calendar) = (Units::new(&Config::gtx480().sm), Calendar::<1>::new(0));
        let mut last = [0; 2];
        let book = |(op, earliest): &(Op, Cycle)| {
            let pipe = op.pipe as usize;
            last[pipe] = units[pipe].book(&mut calendar, op, 0, last[pipe].max(*earliest));
            last[pipe]
        };
        ops.iter().map(book).collect()
    }

    #[test]
    fn a_unit_starts_once_an_interval() {
        assert_eq!(starts(&[(op(Pipe::Sp, 4, 2), 0); 5]), [0, 0, 2, 2, 4]);
        assert_eq!(starts(&[(op(Pipe::Sfu, 8, 8), 0); 3]), [0, 8, 16]);
    }

    #[test]
    fn a_third_result_in_one_cycle_waits_for_a_bus() {
        let quick = (op(Pipe::Sp, 1, 1), 7);
        assert_eq!(starts(&[(op(Pipe::Sfu, 8, 8), 0), quick, quick]), [0, 7, 8]);
    }

    #[test]
    fn a_read_waits_for_a_write_and_for_an_older_read() {
        let mut calendar = Calendar::<1>::new(0);
        calendar.at(2).banks = 0b01;
        assert_eq!(book_reads(&mut calendar, 0b11, 2), 4);
        assert_eq!(book_reads(&mut calendar, 0b10, 2), 4);
        assert_eq!(book_reads(&mut calendar, 0b100, 2), 3);
        assert_eq!(book_reads(&mut calendar, 0, 2), 2);
    }

    #[test]
    fn a_slow_unit_fills_latches_and_collectors_and_then_blocks_issue() {
        let mut collectors = Collectors::new(8, 1);
        let mut issued = 0;
        for now in 0..50 {
            if collectors.accepts_from() <= now {
                let collector = collectors.collector_free(now);
                let (latch, earliest) = collectors.latch_and_unit(collector + 2);
                collectors.pass(Passage { collector, latch, unit: earliest.max(issued * 100) });
                issued += 1;
            }
        }
        assert_eq!(issued, 1 + 1 + 8 + 1);
    }

    #[test]
    fn banks_turn_with_the_warp_for_any_number_of_banks() {
        assert_eq!(BankMap::new(18, 1, 16).apply(0x8001), 0b110);
        assert_eq!(BankMap::new(0, 0b10, 3).apply(0b101), 0b011);
        assert_eq!(BankMap::new(0, 1, 32).apply(1 << 31), 1 << 31);
    }

    #[test]
    fn a_regrouped_warp_reads_the_bank_of_each_home_warp() {
        assert_eq!(BankMap::new(8, 0b1000_0011, 16).apply(0b110), 0b1110_0000_0011);
    }
}
