//! Decoding, done once a launch: each instruction's pipeline, latency, hazards and banks.

use super::fetch::code_line;
use super::load_store::AccessOp;
use super::pipeline::{Pipeline, SHORT_INTERVAL, WRITE_BACK};
use crate::config::{Config, SmConfig, UnitTiming};
use crate::program::{Arithmetic, Flow, Number, OpClass, OpInfo, Pc, Program, RegisterName};
use crate::stats::Stall;
use std::iter::Peekable;

/// The pipelines that an instruction can issue to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pipe {
    Sp,
    Sfu,
    LoadStore,
}

/// The code that issues an instruction. Of an instruction's and a slot's, the `|` is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Path {
    /// For an SP.
    Plain = 0,
    /// For the load/store unit, and followed by the next instruction.
    Access = 1,
    /// For any pipeline, with [`Detail::results`] and [`Detail::long_interval`].
    General = 3,
}

/// A set of register banks.
pub(super) type Banks = u32;
/// Such a set, repeated to fill the word. A shift then turns it to the banks of any warp.
pub(super) type BankPattern = u64;

pub(super) fn bank_pattern(banks: Banks, count: u32) -> BankPattern {
    let starts = (0..BankPattern::BITS).step_by(count as usize);
    starts.fold(0, |pattern, start| pattern | BankPattern::from(banks) << start)
}

/// Scoreboard entries that fill unused places: nothing writes the first, or reads the second.
const NEVER_WRITTEN: u32 = 0;
const NEVER_READ: u32 = 1;
pub(super) const FIRST_REGISTER: u32 = 2;

/// What an instruction needs before it can issue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    /// Scoreboard entries that must have no pending write.
    pub hazards: [u8; 4],
    /// Its line of the instruction cache.
    pub code_line: u32,
    pub pipe: Pipe,
    /// Why it waits once it has its operands.
    pub when_ready: Stall,
    pub path: Path,
    /// [`Detail::hazards`] is not empty.
    pub more_hazards: bool,
}

/// What the issue stage needs of every instruction. It fills one line of the host's cache.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Op {
    pub pc: Pc,
    /// Its own, and those of the instruction after it.
    pub needs: Needs,
    pub next: Needs,
    /// The scoreboard entry that it writes.
    pub result: u8,
    /// The banks of warp 0's sources, and of its results.
    pub read_banks: BankPattern,
    pub write_banks: BankPattern,
    /// A byte of 1 for each cycle of its interval, as far as they fit.
    pub busy: u64,
    /// Cycles from its start on a unit until it writes its results.
    pub delay: u32,
    /// Cycles in a collector without conflicts.
    pub collecting: u8,
    /// [`Detail::read_banks`] is not empty.
    pub shares_bank: bool,
    /// See [`OpInfo::silent`].
    pub silent: bool,
}

/// What does not fit an [`Op`], and only some instructions need.
#[derive(Clone, Debug)]
#[repr(align(128))]
pub(super) struct Detail {
    pub flow: Flow,
    /// Of an instruction for the load/store unit.
    pub access: AccessOp,
    pub is_fence: bool,
    /// The line of the instruction cache that fetch goes on with, even after a jump.
    pub next_code_line: u32,
    /// Its interval, if its pipeline has any in this kernel that is not short.
    pub long_interval: Option<u32>,
    pub hazards: Vec<u32>,
    pub results: Vec<u32>,
    /// Banks with a second source, a third, and so on.
    pub read_banks: Vec<BankPattern>,
}

/// A kernel, decoded for a machine. All its SMs share it.
pub(super) struct Code {
    pub ops: Vec<Op>,
    pub details: Vec<Detail>,
    /// Entries of one slot's scoreboard.
    pub entries: usize,
    /// How far an instruction can book past all that is booked before it.
    pub booking_margin: u64,
    /// The longest [`Op::delay`] of each pipeline.
    pub longest_delays: [u32; 3],
}

impl Code {
    pub fn new(config: &Config, program: &Program) -> Self {
        let (entry_of, entries) = scoreboard_entries(program);
        let (mut intervals, mut latency, mut reads) = ([0; 3], 0, 0);
        for info in &program.ops {
            let (pipe, timing) = pipe_and_timing(&config.sm, info.class);
            intervals[pipe as usize] = timing.interval.max(intervals[pipe as usize]);
            (latency, reads) = (timing.latency.max(latency), reads.max(info.reads.len() as u32));
        }
        let has_long = intervals.map(|interval| interval > SHORT_INTERVAL);
        let decode = |(pc, info)| decode(config, pc, info, &entry_of, has_long);
        let (mut ops, details): (Vec<Op>, _) = (0..).zip(&program.ops).map(decode).unzip();
        (1..ops.len()).for_each(|pc| ops[pc - 1].next = ops[pc].needs);
        let mut longest_delays = [0; 3];
        for op in &ops {
            let longest = &mut longest_delays[op.needs.pipe as usize];
            *longest = op.delay.max(*longest);
        }
        // The stages on the way take a cycle each, and are fewer than this.
        let stages = 8;
        let interval = intervals.into_iter().fold(0, u32::max);
        let booking_margin = (stages + reads + interval + latency).into();
        Self { ops, details, entries, booking_margin, longest_delays }
    }
}

fn decode(
    config: &Config,
    pc: Pc,
    info: &OpInfo,
    entry_of: &[u32],
    has_long: [bool; 3],
) -> (Op, Detail) {
    let entry = |register: &RegisterName| entry_of[register.id as usize];
    let banks = config.sm.register_banks;
    let bank = |register: &RegisterName| bank_pattern(1 << (register.number % banks), banks);
    let mut hazards: Vec<u32> = registers(info).map(entry).collect();
    hazards.sort_unstable();
    hazards.dedup();
    let (mut hazards, mut results) =
        (hazards.into_iter().peekable(), info.writes.iter().map(entry).peekable());

    let mut rounds: Vec<BankPattern> = Vec::new();
    for bank in info.reads.iter().map(bank) {
        match rounds.iter_mut().find(|round| **round & bank == 0) {
            Some(round) => *round |= bank,
            None => rounds.push(bank),
        }
    }
    let mut rounds = rounds.into_iter();
    let (pipe, timing) = pipe_and_timing(&config.sm, info.class);
    let long_interval = has_long[pipe as usize].then_some(timing.interval);
    let result = take_near(&mut results).unwrap_or(NEVER_READ as u8);
    let needs = Needs {
        hazards: std::array::from_fn(|_| take_near(&mut hazards).unwrap_or(NEVER_WRITTEN as u8)),
        code_line: code_line(&config.instruction_cache, info.code_index),
        pipe,
        when_ready: if pipe == Pipe::LoadStore { Stall::Memory } else { Stall::UnitBusy },
        more_hazards: hazards.len() > 0,
        path: match pipe {
            _ if results.len() > 0 || long_interval.is_some() => Path::General,
            Pipe::Sp if info.flow == Flow::Rendezvous => Path::General,
            Pipe::Sp => Path::Plain,
            Pipe::Sfu => Path::General,
            // A poll, or in a trace an access that is the last instruction of its warp.
            Pipe::LoadStore if info.flow != Flow::Next => Path::General,
            Pipe::LoadStore => Path::Access,
        },
    };
    let op = Op {
        pc,
        needs,
        next: needs,
        result,
        read_banks: rounds.next().unwrap_or(0),
        write_banks: info.writes.iter().map(bank).fold(0, |banks, bank| banks | bank),
        busy: Pipeline::busy_pattern(timing.interval),
        delay: timing.latency + WRITE_BACK,
        collecting: 1 + u8::from(!info.reads.is_empty()),
        shares_bank: rounds.len() > 0,
        silent: info.silent,
    };
    let detail = Detail {
        flow: info.flow,
        access: AccessOp::new(config, info.class),
        is_fence: info.class == OpClass::Fence,
        next_code_line: code_line(&config.instruction_cache, info.code_index + 1),
        long_interval,
        hazards: hazards.collect(),
        results: results.collect(),
        read_banks: rounds.collect(),
    };
    (op, detail)
}

/// The next of some scoreboard entries, if it is among those that an [`Op`] can name.
fn take_near(entries: &mut Peekable<impl Iterator<Item = u32>>) -> Option<u8> {
    entries.next_if(|&entry| entry <= u8::MAX.into()).map(|entry| entry as u8)
}

fn registers(info: &OpInfo) -> impl Iterator<Item = &RegisterName> {
    info.guard.iter().chain(&info.reads).chain(&info.writes)
}

fn pipe_and_timing(config: &SmConfig, class: OpClass) -> (Pipe, &UnitTiming) {
    let timing = &config.timing;
    match class {
        OpClass::Arithmetic(number, operation) => {
            let of_number = match number {
                Number::Integer => &timing.integer,
                Number::F32 => &timing.f32,
                Number::F64 => &timing.f64,
            };
            let timing = match operation {
                Arithmetic::Add => &of_number.add,
                Arithmetic::MinMax => &of_number.min_max,
                Arithmetic::Mul => &of_number.mul,
                Arithmetic::Mad => &of_number.mad,
                Arithmetic::Div => &of_number.div,
            };
            let on_sfu = number == Number::F64 || operation == Arithmetic::Div;
            (if on_sfu { Pipe::Sfu } else { Pipe::Sp }, timing)
        }
        OpClass::Transcendental => (Pipe::Sfu, &timing.transcendental),
        OpClass::Shuffle => (Pipe::Sp, &timing.shuffle),
        OpClass::Simple => (Pipe::Sp, &timing.simple),
        OpClass::Memory(_) | OpClass::Fence => (Pipe::LoadStore, &timing.simple),
    }
}

/// Gives each register name an entry of the scoreboard, and returns their number too.
///
/// Most names live within one straight stretch of code, and end with a read. That read waits for
/// the write, so the entry is clear after it and can serve another name without a false hazard.
/// This keeps the scoreboards of a large kernel within the host's cache.
fn scoreboard_entries(program: &Program) -> (Vec<u32>, usize) {
    let mut starts_stretch = vec![false; program.ops.len() + 1];
    for (pc, info) in program.ops.iter().enumerate() {
        starts_stretch[pc + 1] |= info.flow != Flow::Next;
        if let Flow::Branch { target, .. } | Flow::Call { target } = info.flow {
            starts_stretch[target as usize] = true;
        }
    }
    // For each name: its stretch, and the read that ends it, unless it outlives the stretch.
    let mut lives: Vec<Option<(usize, Option<usize>)>> = vec![None; program.register_names];
    let mut stretch = 0;
    for (pc, info) in program.ops.iter().enumerate() {
        stretch += usize::from(starts_stretch[pc]);
        for register in registers(info) {
            let (home, end) = lives[register.id as usize].get_or_insert((stretch, None));
            if *home != stretch {
                *home = usize::MAX;
            }
            *end = (*home == stretch && !info.writes.contains(register)).then_some(pc);
        }
    }

    let mut entry_of = vec![NEVER_WRITTEN; program.register_names];
    let (mut entries, mut free) = (FIRST_REGISTER, Vec::new());
    let end_of = |register: &RegisterName| lives[register.id as usize].and_then(|(_, end)| end);
    for (pc, info) in program.ops.iter().enumerate() {
        for register in registers(info) {
            if entry_of[register.id as usize] == NEVER_WRITTEN {
                entry_of[register.id as usize] =
                    end_of(register).and_then(|_| free.pop()).unwrap_or_else(|| {
                        entries += 1;
                        entries - 1
                    });
            }
        }
        for register in registers(info).filter(|register| end_of(register) == Some(pc)) {
            let entry = entry_of[register.id as usize];
            if !free.contains(&entry) {
                free.push(entry);
            }
        }
    }
    (entry_of, entries as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_is_read_to_its_end_in_one_stretch_lends_its_entry() {
        let branch = Flow::Branch { target: 5, reconvergence: Some(5) };
        let program = Program::of(vec![
            OpInfo::simple(&[0], &[]),
            OpInfo::simple(&[1], &[0]),
            OpInfo::simple(&[2], &[]),
            OpInfo::simple(&[3], &[]),
            OpInfo { flow: branch, ..OpInfo::simple(&[], &[3]) },
            OpInfo::simple(&[], &[1]),
        ]);
        // 1 crosses the branch and 2 is never read, so only 3 can follow 0.
        assert_eq!(scoreboard_entries(&program), (vec![2, 3, 4, 2], 5));
    }

    #[test]
    fn sources_in_one_bank_take_a_round_each() {
        let program = Program::of(vec![OpInfo::simple(&[2], &[1, 17, 3, 33])]);
        let Code { ops, details, .. } = Code::new(&Config::gtx480(), &program);
        let rounds = [ops[0].read_banks].into_iter().chain(details[0].read_banks.clone());
        assert_eq!(Vec::from_iter(rounds.map(|round| round as u16)), [0b1010, 0b10, 0b10]);
        assert_eq!(details[0].hazards.len(), 1);
    }
}
