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
    count: u8,
}

impl BankMap {
    pub const NONE: Self = Self { first: 1, count: 1 };

    /// For threads of `warps`, in a block whose warp 0 is the SM's warp `first_warp`.
    pub fn new(first_warp: usize, warps: WarpMask, count: u32) -> Self {
        let first = set_bits(warps)
            .fold(0, |banks, warp| banks | 1 << ((first_warp + warp) as u32 % count));
        Self { first, count: count as u8 }
    }

    #[inline(always)]
    pub fn apply(self, banks: Banks) -> Banks {
        // A shift by each home warp's first bank, with what passes the last bank wrapped round.
        let shifted = if self.first.is_power_of_two() {
            u64::from(banks) * u64::from(self.first)
        } else {
            set_bits(banks).fold(0, |shifted, bank| shifted | u64::from(self.first) << bank)
        };
        let wrapped = shifted >> (self.count % 64);
        (shifted ^ wrapped << (self.count % 64) | wrapped) as Banks
    }
}

/// Books a read of each bank for the first cycle from `first` on in which its port is free.
/// Returns the cycle after the last read.
#[inline]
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
struct Passage {
    collector: Cycle,
    latch: Cycle,
    unit: Cycle,
}

/// The latches and collectors in front of one kind of unit. Instructions pass in order of issue.
#[derive(Clone, Debug)]
pub(super) struct Collectors {
    /// From when the first latch has room.
    pub accepts_from: Cycle,
    history: [Passage; HISTORY],
    next: usize,
    latch: usize,
    collectors: usize,
}

impl Collectors {
    pub fn new(collectors: u32, latch: u32) -> Self {
        let (latch, collectors) = (latch as usize, collectors as usize);
        Self { accepts_from: 0, history: [Passage::default(); HISTORY], next: 0, latch, collectors }
    }

    #[inline]
    fn earlier(&self, by: usize) -> &Passage {
        &self.history[self.next.wrapping_sub(by) % HISTORY]
    }

    /// When the next instruction, issued `now`, gets a collector.
    #[inline]
    pub fn collector_free(&self, now: Cycle) -> Cycle {
        self.earlier(self.collectors).latch.max(now + 1)
    }

    /// Passes the next instruction, which got its `collector` and has its `operands` at these
    /// cycles. `start` finds its start on a unit, given the earliest; that is also the result.
    #[inline]
    pub fn pass(
        &mut self,
        collector: Cycle,
        operands: Cycle,
        start: impl FnOnce(Cycle) -> Cycle,
    ) -> Cycle {
        let latch = operands.max(self.earlier(self.latch).unit);
        let unit = start((latch + 1).max(self.earlier(1).unit));
        self.history[self.next % HISTORY] = Passage { collector, latch, unit };
        self.next = self.next.wrapping_add(1);
        self.accepts_from = self.earlier(self.latch).collector;
        unit
    }
}

/// The SP and SFU units.
#[derive(Clone, Debug)]
pub(super) struct Units {
    /// When each can start another instruction.
    free: [Cycle; 16],
    /// The first unit of each pipe, and the end of the last.
    bounds: [usize; 3],
    buses: u16,
}

impl Units {
    pub fn new(config: &SmConfig) -> Self {
        let (sp, sfu) = (config.sp.units as usize, config.sfu.units as usize);
        Self { free: [0; 16], bounds: [0, sp, sp + sfu], buses: config.result_buses as u16 }
    }

    #[inline]
    pub fn write_back(start: Cycle, op: &Op) -> Cycle {
        start + u64::from(op.latency) + WRITE_BACK
    }

    /// Books the first start from `earliest` on at which a unit is free, and its result will meet
    /// neither another of that unit nor taken result buses.
    #[inline]
    pub fn book<const N: usize>(
        &mut self,
        calendar: &mut Calendar<N>,
        op: &Op,
        write_banks: Banks,
        earliest: Cycle,
    ) -> Cycle {
        let pipe = op.pipe as usize % 2;
        let units = self.bounds[pipe]..self.bounds[pipe + 1];
        let mut start = earliest;
        loop {
            let (mut free, mut soonest) = (0u16, Cycle::MAX);
            for unit in units.clone() {
                free |= u16::from(self.free[unit % 16] <= start) << (unit % 16);
                soonest = soonest.min(self.free[unit % 16]);
            }
            let day = calendar.at(Self::write_back(start, op));
            let usable = free & !day.units;
            if usable != 0 && day.buses < self.buses {
                let unit = usable.trailing_zeros() as usize;
                day.units |= 1 << unit;
                day.buses += 1;
                day.banks |= write_banks;
                // The units look at the latch in order, so those before have had their turn.
                for other in units {
                    let passed = if other < unit { start + 1 } else { 0 };
                    self.free[other % 16] = self.free[other % 16].max(passed);
                }
                self.free[unit % 16] = start + u64::from(op.interval);
                return start;
            }
            start = soonest.max(start + 1);
        }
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
        ops.iter().map(|(op, earliest)| units.book(&mut calendar, op, 0, *earliest)).collect()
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
            if collectors.accepts_from <= now {
                let collector = collectors.collector_free(now);
                collectors.pass(collector, collector + 2, |earliest| earliest.max(issued * 100));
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
