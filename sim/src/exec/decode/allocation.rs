//! Gives registers that are never live together the same rows, by linear scan.
//!
//! What holds for a thread holds for a warp, however it diverges: a write changes only its own lanes.

use super::stretches::is_silent;
use crate::exec::kernel::Decoding;
use crate::exec::registers::PhysicalRegister;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use warpsim_isa::{BlockId, Cfg, Function, Liveness, Parameter, PostDominators, RegId, Type};

/// The places of one function's registers, counted from the start of its frame.
#[derive(Clone, Debug, Default)]
pub(super) struct Allocation {
    /// By `RegId`: a row, the first of two rows, or a predicate.
    places: Vec<usize>,
    lifetimes: Vec<Lifetime>,
    /// Of the registers that have no place, since they are in rows that all warps share.
    shared: Vec<Option<PhysicalRegister>>,
    pub rows: usize,
    pub predicates: usize,
    pub rows_live_at_entry: Vec<usize>,
}

/// From the first to the last time that a register is live. Instruction `i` reads at time `2i + 1`
/// and writes at `2i + 2`, so that a result can take the place of a source. Time 0 is the entry.
#[derive(Clone, Copy, Debug)]
struct Lifetime {
    start: usize,
    end: usize,
}

impl Allocation {
    pub fn new(function: &Function, cfg: &Cfg, decoding: Decoding) -> Self {
        let lifetimes = lifetimes(function, cfg, decoding);
        Self::place(function, vec![None; lifetimes.len()], lifetimes)
    }

    /// The same without places for the registers that have `shared` rows.
    pub fn with_shared(&self, function: &Function, shared: Vec<Option<PhysicalRegister>>) -> Self {
        Self::place(function, shared, self.lifetimes.clone())
    }

    /// Gives shared rows from `first` on to the registers that have none, and live within one
    /// [stretch](super::stretches). Returns how many rows that takes.
    pub fn place_brief(
        &self,
        function: &Function,
        stretch_starts: &[usize],
        first: usize,
        shared: &mut [Option<PhysicalRegister>],
    ) -> usize {
        let is_silent_write = |time: usize| {
            time.is_multiple_of(2) && time > 0 && is_silent(&function.body[time / 2 - 1])
        };
        let is_brief = |&register: &usize| {
            let Lifetime { start, end } = self.lifetimes[register];
            let stretch = |time: usize| stretch_starts.get((time - 1) / 2);
            shared[register].is_none()
                && function.registers[register].ty != Type::Pred
                && is_silent_write(start)
                && stretch(start) == stretch(end)
                && (end % 2 == 1 || is_silent_write(end))
        };
        let mut order: Vec<_> = (0..shared.len()).filter(is_brief).collect();
        order.sort_by_key(|&register| self.lifetimes[register].start);
        let mut rows = Pool::default();
        for register in order {
            let width = function.registers[register].ty.bytes().div_ceil(4) as usize;
            let row = rows.take(width, self.lifetimes[register]);
            shared[register] = Some(PhysicalRegister::constant(first + row));
        }
        rows.size
    }

    fn place(
        function: &Function,
        shared: Vec<Option<PhysicalRegister>>,
        lifetimes: Vec<Lifetime>,
    ) -> Self {
        let mut order: Vec<_> = (0..lifetimes.len()).filter(|&it| shared[it].is_none()).collect();
        order.sort_by_key(|&register| lifetimes[register].start);

        let mut allocation = Self { places: vec![0; lifetimes.len()], ..Self::default() };
        let (mut rows, mut predicates) = (Pool::default(), Pool::default());
        for register in order {
            let (ty, lifetime) = (function.registers[register].ty, lifetimes[register]);
            let pool = if ty == Type::Pred { &mut predicates } else { &mut rows };
            let width = ty.bytes().div_ceil(4) as usize;
            let place = pool.take(width, lifetime);
            allocation.places[register] = place;
            if lifetime.start == 0 && ty != Type::Pred {
                allocation.rows_live_at_entry.extend(place..place + width);
            }
        }
        Self { rows: rows.size, predicates: predicates.size, lifetimes, shared, ..allocation }
    }

    /// Whether a thread could read a register before it has written it.
    pub fn is_live_at_entry(&self, register: RegId) -> bool {
        self.lifetimes[register.index()].start == 0
    }

    /// The registers whose values may be needed after the instruction `index`, and come from before.
    pub fn live_across(&self, index: usize) -> impl Iterator<Item = RegId> {
        let spans = move |it: &Lifetime| it.start <= 2 * index + 1 && it.end > 2 * index + 1;
        (0..).zip(&self.lifetimes).filter(move |(_, it)| spans(it)).map(|(id, _)| RegId(id))
    }

    /// The physical register of each register, in a frame that starts at this row and predicate.
    pub fn regs(
        &self,
        function: &Function,
        first_row: usize,
        first_predicate: usize,
    ) -> Vec<PhysicalRegister> {
        let first = |ty| if ty == Type::Pred { first_predicate } else { first_row };
        function
            .registers
            .iter()
            .zip(&self.places)
            .zip(&self.shared)
            .map(|((it, place), shared)| {
                shared.unwrap_or(PhysicalRegister::at(first(it.ty) + place))
            })
            .collect()
    }
}

fn lifetimes(function: &Function, cfg: &Cfg, decoding: Decoding) -> Vec<Lifetime> {
    let mut lifetimes = vec![Lifetime { start: usize::MAX, end: 0 }; function.registers.len()];
    let mut cover = |register: RegId, time: usize| {
        let it = &mut lifetimes[register.index()];
        *it = Lifetime { start: it.start.min(time), end: it.end.max(time) };
    };
    for (index, instruction) in function.body.iter().enumerate() {
        let guard = instruction.guard.map(|guard| guard.register);
        instruction.reads().chain(guard).for_each(|register| cover(register, 2 * index + 1));
        instruction.writes().for_each(|register| cover(register, 2 * index + 2));
    }
    let liveness = Liveness::new(function, cfg);
    for block in (0..cfg.exit().0).map(BlockId) {
        let range = &cfg[block].instructions;
        let start = if range.start == 0 { 0 } else { 2 * range.start + 1 };
        liveness.live_in(block).iter().for_each(|register| cover(register, start));
        liveness.live_out(block).iter().for_each(|register| cover(register, 2 * range.end));
    }
    if decoding == Decoding::Approximate {
        // A terminated thread brings what these held last, even if its path would not have read that.
        let post_dominators = PostDominators::new(cfg);
        let forks = (0..cfg.exit().0).map(BlockId).filter(|&it| cfg[it].successors.len() > 1);
        for meeting in forks.filter_map(|fork| post_dominators.immediate(fork)) {
            for register in liveness.live_in(meeting).iter() {
                cover(register, 0);
                cover(register, usize::MAX);
            }
        }
    }
    for parameter in function.params.iter().chain(&function.results) {
        if let Parameter::Reg(register) = *parameter {
            cover(register, 0);
            cover(register, usize::MAX);
        }
    }
    lifetimes
}

/// Places for lifetimes that come in order of their starts.
#[derive(Default)]
struct Pool {
    size: usize,
    free: BTreeSet<usize>,
    /// The end of each lifetime that holds a place, and that place.
    taken: BinaryHeap<Reverse<(usize, usize)>>,
}

impl Pool {
    /// The first of `width` adjacent places, where `width` is 1 or 2.
    fn take(&mut self, width: usize, lifetime: Lifetime) -> usize {
        /// Keeps the time linear, at the cost of a few rows where free ones are scattered.
        const SEARCHED: usize = 64;
        while let Some(&Reverse((end, place))) = self.taken.peek()
            && end < lifetime.start
        {
            self.taken.pop();
            self.free.insert(place);
        }
        let fits = |&first: &usize| {
            (first + 1..first + width).all(|next| next == self.size || self.free.contains(&next))
        };
        let first = self.free.iter().copied().take(SEARCHED).find(fits).unwrap_or(self.size);
        for place in first..first + width {
            self.free.remove(&place);
            self.taken.push(Reverse((lifetime.end, place)));
        }
        self.size = self.size.max(first + width);
        first
    }
}
