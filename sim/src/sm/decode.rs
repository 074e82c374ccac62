//! Decoding, done once a launch: each instruction's pipeline, latency, hazards and banks.

use crate::config::{SmConfig, UnitTiming};
use crate::program::{Arithmetic, Flow, Number, OpClass, OpInfo, Program, RegisterName};
use crate::stats::Stall;

/// The pipelines that an instruction can issue to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pipe {
    Sp,
    Sfu,
    LoadStore,
}

/// A set of register banks.
pub(super) type Banks = u32;

/// Scoreboard entries that fill unused places: nothing writes the first, or reads the second.
const NEVER_WRITTEN: u32 = 0;
const NEVER_READ: u32 = 1;
pub(super) const FIRST_REGISTER: u32 = 2;

/// What the issue stage needs of an instruction. It covers the usual instruction; one that is
/// `wide` has the rest in [`Code::wide`].
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Op {
    /// Scoreboard entries that must have no pending write.
    pub hazards: [u32; 4],
    /// The scoreboard entry that it writes.
    pub result: u32,
    /// The banks of warp 0's sources, and those that two of its sources share.
    pub read_banks: [Banks; 2],
    pub write_banks: Banks,
    pub code_index: u32,
    pub latency: u16,
    pub interval: u16,
    pub pipe: Pipe,
    /// Why it waits once it has its operands.
    pub when_ready: Stall,
    pub wide: bool,
    /// See [`OpInfo::silent`].
    pub silent: bool,
    pub flow: Flow,
}

/// What does not fit an [`Op`].
#[derive(Clone, Debug, Default)]
pub(super) struct WideOp {
    pub hazards: Vec<u32>,
    pub results: Vec<u32>,
    /// Banks with a third source, a fourth, and so on.
    pub read_banks: Vec<Banks>,
}

/// A kernel, decoded for a machine. All its SMs share it.
pub(super) struct Code {
    pub ops: Vec<Op>,
    pub wide: Vec<WideOp>,
    /// Entries of one slot's scoreboard.
    pub entries: usize,
}

impl Code {
    pub fn new(config: &SmConfig, program: &Program) -> Self {
        let (entry_of, entries) = scoreboard_entries(program);
        let (ops, wide) = program.ops.iter().map(|info| decode(config, info, &entry_of)).unzip();
        Self { ops, wide, entries }
    }
}

fn decode(config: &SmConfig, info: &OpInfo, entry_of: &[u32]) -> (Op, WideOp) {
    let entry = |register: &RegisterName| entry_of[register.id as usize];
    let bank = |register: &RegisterName| 1 << (register.number % config.register_banks);
    let mut hazards: Vec<u32> = registers(info).map(entry).collect();
    hazards.sort_unstable();
    hazards.dedup();
    let mut hazards = hazards.into_iter();
    let mut results = info.writes.iter().map(entry);
    let mut rounds: Vec<Banks> = Vec::new();
    for bank in info.reads.iter().map(bank) {
        match rounds.iter_mut().find(|round| **round & bank == 0) {
            Some(round) => *round |= bank,
            None => rounds.push(bank),
        }
    }
    let mut rounds = rounds.into_iter();
    let (pipe, timing) = pipe_and_timing(config, info.class);
    let op = Op {
        hazards: std::array::from_fn(|_| hazards.next().unwrap_or(NEVER_WRITTEN)),
        result: results.next().unwrap_or(NEVER_READ),
        read_banks: std::array::from_fn(|_| rounds.next().unwrap_or(0)),
        write_banks: info.writes.iter().map(bank).fold(0, |banks, bank| banks | bank),
        code_index: info.code_index,
        latency: timing.latency as u16,
        interval: timing.interval as u16,
        pipe,
        when_ready: if pipe == Pipe::LoadStore { Stall::Memory } else { Stall::UnitBusy },
        wide: hazards.len() + results.len() + rounds.len() > 0,
        silent: info.silent,
        flow: info.flow,
    };
    (
        op,
        WideOp {
            hazards: hazards.collect(),
            results: results.collect(),
            read_banks: rounds.collect(),
        },
    )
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
    use crate::config::Config;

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
        let code = Code::new(&Config::gtx480().sm, &program);
        assert_eq!((code.ops[0].read_banks, code.ops[0].wide), ([0b1010, 0b10], true));
        assert_eq!((&code.wide[0].read_banks[..], code.wide[0].hazards.len()), (&[0b10][..], 1));
    }
}
