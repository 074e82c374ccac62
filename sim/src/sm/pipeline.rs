//! From issue to write-back: latch, operand collectors, register banks, latch, units, result buses.
//!
//! Nothing that issues later can delay an arithmetic instruction, since every arbiter on its way
//! serves the oldest first. So its whole way is reserved as it issues, and no stage is ever ticked.
//!
//! | cycle | unhindered instruction |
//! | --- | --- |
//! | 0 | issues into the first latch |
//! | 1 | takes a collector |
//! | 2 | reads its banks (skipped without register sources) |
//! | 3 | moves to the second latch |
//! | 4 | starts on a unit |
//! | 6 + latency | writes its bank; a dependent instruction can issue |

use super::op::{BankPattern, Banks, Op};
use super::reservations::ReservationTable;
use crate::base::cycle::Cycle;
use crate::base::host::rarely;
use crate::base::lanes::set_bits;
use crate::base::threads::WarpMask;
use std::hint::select_unpredictable;

/// Cycles from a unit's last stage to the register file: the result latch, and the write.
pub const WRITE_BACK: u32 = 2;
/// The longest interval that [`Pipeline::busy`] can hold.
pub const SHORT_INTERVAL: u32 = 8;
/// The lowest bit of each byte.
const EACH_CYCLE: u64 = u64::MAX / 0xFF;

/// No fewer than the collectors or the entries of a latch that a config allows.
const TURNS: usize = 32;
const MAX_UNITS: usize = 8;

/// Turns the banks of warp 0 into those of a slot's threads. A register lies in the bank of its
/// number plus its home warp's, so a regrouped warp needs a bank for each of its home warps.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub struct BankMap {
    /// Bit `i` is set if a pattern has to be shifted by `i` for one of them.
    shifts: u32,
    first_shift: u8,
}

impl BankMap {
    pub const NONE: Self = Self { shifts: 1, first_shift: 0 };

    /// For threads of `warps`, in a block whose warp 0 is the SM's warp `first_warp`.
    pub fn new(first_warp: usize, warps: WarpMask, count: u32) -> Self {
        let shift = |warp| count - 1 - ((first_warp + warp) as u32 + count - 1) % count;
        let shifts = set_bits(warps).fold(0, |shifts, warp| shifts | 1 << shift(warp));
        Self { shifts, first_shift: shifts.trailing_zeros() as u8 }
    }

    /// For the threads of both.
    pub fn union(self, other: Self) -> Self {
        Self { shifts: self.shifts | other.shifts, ..self }
    }

    /// Unless `GENERAL`, the threads must be of one warp.
    #[inline]
    pub fn apply<const GENERAL: bool>(&self, banks: BankPattern) -> Banks {
        if GENERAL {
            set_bits(self.shifts).fold(0, |all, shift| all | (banks >> shift) as Banks)
        } else {
            banks.wrapping_shr(self.first_shift.into()) as Banks
        }
    }
}

/// Reserves a read of each bank for the first cycle from `first` on in which its port is free.
/// Returns the cycles that the last one waits.
#[inline(always)]
pub fn reserve_reads<const N: usize>(
    table: &mut ReservationTable<N>,
    mut banks: Banks,
    first: Cycle,
) -> u64 {
    let mut view = table.cycles();
    let mut reserve = |cycle: Cycle| {
        let reserved = view.at(cycle as usize);
        (reserved.banks, banks) = (reserved.banks | banks, reserved.banks & banks);
        banks != 0
    };
    // One conflict is too common for a branch, which the host would mispredict.
    let wait = u64::from(reserve(first));
    if !reserve(first + 1) {
        return wait;
    }
    rarely();
    let mut cycle = first + 2;
    while reserve(cycle) {
        cycle += 1;
    }
    cycle - first
}

/// When an instruction entered a collector, and when it had its operands.
#[derive(Clone, Copy, Debug)]
pub struct Passage {
    pub collector: Cycle,
    pub operands: Cycle,
}

/// The latches, collectors and units of one kind. Instructions pass in order of issue, so one that
/// leaves a stage of `n` places makes room for the `n`th after it.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct Pipeline {
    /// The instructions so far.
    turn: usize,
    collectors: usize,
    latch: usize,
    /// When the last instruction started on a unit.
    pub last_start: Cycle,
    /// A byte for each cycle from then on, with a bit for each unit that can start nothing: it is
    /// within an interval, or has had its turn at the latch.
    busy: u64,
    /// The same with a bit for every unit.
    all_units: u64,
    buses: u8,
    /// The number of its first unit among those of its sub-core.
    first_unit: u32,
    /// Whether it may get an interval that does not fit `busy`.
    pub has_long_intervals: bool,
    /// From when the coming instructions find room in each stage, by their turn.
    first_latch_room: [Cycle; TURNS],
    collector_room: [Cycle; TURNS],
    second_latch_room: [Cycle; TURNS],
    /// When each unit's last interval ends, of those that do not fit `busy`.
    long_intervals: [Cycle; MAX_UNITS],
}

impl Pipeline {
    /// `units` are the numbers of its units in their sub-core.
    pub fn new(units: std::ops::Range<u32>, collectors: u32, latch: u32, buses: u32) -> Self {
        Self {
            turn: 0,
            collectors: collectors as usize,
            latch: latch as usize,
            last_start: 0,
            busy: 0,
            all_units: EACH_CYCLE * ((1 << units.len()) - 1),
            buses: buses as u8,
            first_unit: units.start,
            has_long_intervals: false,
            first_latch_room: [0; TURNS],
            collector_room: [0; TURNS],
            second_latch_room: [0; TURNS],
            long_intervals: [0; MAX_UNITS],
        }
    }

    /// The [`Op::busy`] of an interval.
    pub fn busy_pattern(interval: u32) -> u64 {
        EACH_CYCLE >> (8 * (SHORT_INTERVAL - interval.min(SHORT_INTERVAL)))
    }

    /// From when the first latch has room.
    #[inline]
    pub fn accepts_from(&self) -> Cycle {
        self.first_latch_room[self.turn % TURNS]
    }

    /// When the next instruction, issued `now`, gets a collector.
    #[inline]
    pub fn collector_free(&self, now: Cycle) -> Cycle {
        self.collector_room[self.turn % TURNS].max(now + 1)
    }

    /// Takes the next instruction into the second latch, and returns the earliest that it can start
    /// on a unit. [`Self::start`] must follow.
    #[inline]
    pub fn pass(&mut self, Passage { collector, operands }: Passage) -> Cycle {
        let latch = operands.max(self.second_latch_room[self.turn % TURNS]);
        self.first_latch_room[(self.turn + self.latch) % TURNS] = collector;
        self.collector_room[(self.turn + self.collectors) % TURNS] = latch;
        (latch + 1).max(self.last_start)
    }

    #[inline]
    pub fn start(&mut self, cycle: Cycle) {
        self.second_latch_room[(self.turn + self.latch) % TURNS] = cycle;
        (self.turn, self.last_start) = (self.turn + 1, cycle);
    }

    /// Reserves the first start from `earliest` on at which a unit is free, and its result will meet
    /// neither another of that unit nor taken result buses.
    /// Unless `GENERAL`, it must be the first pipeline of its sub-core, and have no long intervals.
    #[inline(always)]
    pub fn reserve<const GENERAL: bool, const N: usize>(
        &mut self,
        table: &mut ReservationTable<N>,
        op: &Op,
        interval: u32,
        write_banks: Banks,
        earliest: Cycle,
    ) -> Cycle {
        let first_unit = if GENERAL { self.first_unit } else { 0 };
        let long_interval = (GENERAL && self.has_long_intervals).then_some(interval);
        let after = |busy: u64, cycles: u64| {
            select_unpredictable(cycles < 8, busy.wrapping_shr((cycles as u32).wrapping_mul(8)), 0)
        };
        let mut view = table.cycles();
        let (mut start, mut busy) = (earliest, after(self.busy, earliest - self.last_start));
        loop {
            if long_interval.is_some() {
                let (wait, within) = self.within_long_intervals(start);
                (start, busy) = (start + wait, after(busy, wait) | u64::from(within));
            }
            // A wait of one cycle is too common for a branch, so it looks at two.
            let cycles = if long_interval.is_some() { 1 } else { 2 };
            let result = (start + u64::from(op.delay)) as usize;
            let mut delivering =
                |reserved| u64::from(view.at(reserved).results.taken_units(first_unit));
            let taken = busy | delivering(result) | delivering(result + 1) << 8;
            let usable = self.all_units & !taken & ((1 << (8 * cycles)) - 1);
            if usable != 0 {
                let first = usable.trailing_zeros();
                let (wait, unit) = (first / 8, 1 << (first % 8));
                let reserved = view.at(result + wait as usize);
                reserved.results.add((unit as u32) << first_unit, self.buses);
                reserved.banks |= write_banks;
                self.busy = busy >> (8 * wait) | (unit * op.busy) | (unit - 1);
                if let Some(interval) = long_interval {
                    self.long_intervals[first as usize % MAX_UNITS] = start + u64::from(interval);
                }
                return start + u64::from(wait);
            }
            let free = self.all_units & !(busy >> (8 * cycles));
            let wait = cycles + u64::from(free.trailing_zeros() / 8);
            (start, busy) = (start + wait, after(busy, wait));
            rarely();
        }
    }

    /// How long after `start` some unit is out of its long interval, and those that then are not.
    fn within_long_intervals(&self, start: Cycle) -> (u64, u8) {
        let ends = &self.long_intervals[..self.all_units.count_ones() as usize / 8];
        let first = ends.iter().copied().fold(Cycle::MAX, Cycle::min).max(start);
        (first - start, ends.iter().rfold(0, |within, &end| within << 1 | u8::from(end > first)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Code, op::bank_pattern};
    use super::*;
    use crate::base::program::{OpInfo, Program};

    const SP: usize = 0;
    const SFU: usize = 1;

    /// Those of the GTX 480.
    fn pipelines() -> [Pipeline; 2] {
        [Pipeline::new(0..2, 6, 2, 2), Pipeline::new(2..3, 8, 1, 2)]
    }

    /// The starts of instructions given by pipeline, latency, interval and earliest start.
    fn starts(ops: &[(usize, u32, u32, Cycle)]) -> Vec<Cycle> {
        let plain = Code::of(&Program::of(vec![OpInfo::simple(&[], &[])])).ops[0];
        let (mut pipelines, mut table) = (pipelines(), ReservationTable::<1>::new(400));
        let has_long = ops.iter().any(|op| op.2 > SHORT_INTERVAL);
        let reserve = |&(pipe, latency, interval, earliest): &(usize, u32, u32, Cycle)| {
            let (delay, busy) = ((latency + WRITE_BACK) as u16, Pipeline::busy_pattern(interval));
            let (op, pipeline) = (Op { delay, busy, ..plain }, &mut pipelines[pipe]);
            pipeline.has_long_intervals = has_long;
            let earliest = earliest.max(pipeline.last_start);
            let start = pipeline.reserve::<true, 1>(&mut table, &op, interval, 0, earliest);
            pipeline.start(start);
            start
        };
        ops.iter().map(reserve).collect()
    }

    #[test]
    fn a_unit_starts_once_an_interval() {
        assert_eq!(starts(&[(SP, 4, 2, 0); 5]), [0, 0, 2, 2, 4]);
        assert_eq!(starts(&[(SFU, 8, 8, 0); 3]), [0, 8, 16]);
        assert_eq!(starts(&[(SFU, 8, 130, 0); 3]), [0, 130, 260]);
        let quick = (SP, 4, 5, 0);
        assert_eq!(starts(&[(SP, 4, 12, 0), quick, quick, quick, quick]), [0, 0, 5, 10, 12]);
    }

    #[test]
    fn a_third_result_in_one_cycle_waits_for_a_bus() {
        let quick = (SP, 1, 1, 7);
        assert_eq!(starts(&[(SFU, 8, 8, 0), quick, quick]), [0, 7, 8]);
    }

    #[test]
    fn a_read_waits_for_a_write_and_for_an_older_read() {
        let mut table = ReservationTable::<1>::new(0);
        table.at(2).banks = 0b01;
        let waits = [0b11, 0b10, 0b100, 0].map(|banks| reserve_reads(&mut table, banks, 2));
        assert_eq!(waits, [1, 1, 0, 0]);
    }

    #[test]
    fn a_slow_unit_fills_latches_and_collectors_and_then_blocks_issue() {
        let [_, mut sfu] = pipelines();
        let mut issued = 0;
        for now in 0..50 {
            if sfu.accepts_from() <= now {
                let collector = sfu.collector_free(now);
                let earliest = sfu.pass(Passage { collector, operands: collector + 2 });
                sfu.start(earliest.max(issued * 100));
                issued += 1;
            }
        }
        assert_eq!(issued, 1 + 1 + 8 + 1);
    }

    fn mapped(first_warp: usize, warps: WarpMask, count: u32, banks: Banks) -> Banks {
        let (map, pattern) = (BankMap::new(first_warp, warps, count), bank_pattern(banks, count));
        assert!(
            warps.count_ones() > 1 || map.apply::<false>(pattern) == map.apply::<true>(pattern)
        );
        map.apply::<true>(pattern) & Banks::MAX >> (Banks::BITS - count)
    }

    #[test]
    fn banks_turn_with_the_warp_for_any_number_of_banks() {
        assert_eq!(mapped(18, 1, 16, 0x8001), 0b110);
        assert_eq!(mapped(0, 0b10, 3, 0b101), 0b011);
        assert_eq!([0, 1].map(|warp| mapped(warp, 1, 32, 1 << 31)), [1 << 31, 1]);
    }

    #[test]
    fn a_regrouped_warp_reads_the_bank_of_each_home_warp() {
        assert_eq!(mapped(8, 0b1000_0011, 16, 0b110), 0b1110_0000_0011);
    }
}
