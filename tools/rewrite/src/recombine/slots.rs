//! The code by which a thread finds a slot among those of its arm, and a worker finds out whether
//! its slot was filled. Worker number `w` serves slot `w`.

use warpsim_isa::{
    Access, AtomicOp, Axis, BoolOp, Compare, IntOp, Op, Operand, Product, RegId, Space, Special,
    Type,
};

use super::assembler::{Assembler, Design};
use super::limits::WARP;
use Operand::{Imm, Reg};

/// Counters are read and cleared four at a time.
const GROUP: usize = 4;

/// A thread's part in one exchange.
#[derive(Clone, Copy)]
pub struct Ticket {
    /// The number of its arm; on a detour, the number of arms plus that of its destination.
    pub fate: RegId,
    /// Whether it has an arm. `None` if all threads do.
    pub has_arm: Option<RegId>,
    /// The address of the counters.
    pub memory: Operand,
    /// How many threads came to its arm before it.
    pub rank: Operand,
    pub worker: Operand,
}

impl Design<'_> {
    /// One for each arm, and one for the workers.
    fn counter_groups(&self) -> usize {
        (self.arms + usize::from(self.route.has_gaps)).div_ceil(GROUP)
    }

    pub fn counter_bytes(&self) -> u32 {
        (self.counter_groups() * GROUP * 4) as u32
    }

    /// Whether a rank alone gives the slot: one arm fills the slots from the first, and a second
    /// from the last.
    pub fn fills_from_ends(&self) -> bool {
        self.arms == 1 || self.arms == 2 && !self.route.has_gaps
    }
}

pub fn shared(ty: Type, elements: usize, offset: u32) -> Access {
    let mut access = Access::new(Some(Space::Shared), ty);
    (access.elements, access.offset) = (elements as u8, offset.into());
    access
}

impl Assembler<'_> {
    fn add(&mut self, op: IntOp, a: Operand, b: Operand) -> Operand {
        self.emit().int("slot", op, Type::U32, &[a, b])
    }

    pub fn mad(&mut self, a: Operand, factor: u32, b: Operand) -> Operand {
        self.emit().int("at", IntOp::Mad(Product::Low), Type::U32, &[a, Imm(factor.into()), b])
    }

    pub fn copy_of(&mut self, name: &str, value: Operand) -> RegId {
        self.emit().compute(name, Type::B32, Op::Mov { ty: Type::U32 }, &[value])
    }

    fn select(&mut self, condition: RegId, yes: Operand, no: Operand) -> Operand {
        let sources = [yes, no, Reg(condition)];
        Reg(self.emit().compute("slot", Type::B32, Op::Selp { ty: Type::U32 }, &sources))
    }

    /// The thread's number in its block.
    pub fn thread_number(&mut self) -> Operand {
        let mut number = None;
        for axis in [Axis::Z, Axis::Y, Axis::X] {
            let size = self.design.after.block[axis as usize];
            if size > 1 {
                let own = Reg(self.copy_of("thread", Operand::Special(Special::Tid(axis))));
                number = Some(number.map_or(own, |outer| self.mad(outer, size, own)));
            }
        }
        number.unwrap_or(Imm(0))
    }

    pub fn clear_counters(&mut self) {
        for group in 0..self.design.counter_groups() {
            let access = shared(Type::B32, GROUP, (group * GROUP * 4) as u32);
            let sources = [&[Operand::Var(self.design.memory, 0)][..], &[Imm(0); GROUP]].concat();
            self.push(Op::Store(access), &[], &sources);
        }
    }

    /// Counts the thread in.
    pub fn take_ticket(&mut self, fate: RegId) -> Ticket {
        let Design { arms, route, memory, .. } = *self.design;
        let count_at = |offset: usize| Op::Atomic {
            op: AtomicOp::Add,
            access: shared(Type::U32, 1, offset as u32),
        };
        let has_arm = (!route.destinations.is_empty())
            .then(|| self.emit().test(Reg(fate), Compare::Lt, Imm(arms as u64), None));
        let memory = Reg(self.copy_of("exchange", Operand::Var(memory, 0)));
        let counter = if arms == 1 { memory } else { self.mad(Reg(fate), 4, memory) };
        let rank = match has_arm {
            Some(_) => self.copy_of("rank", Imm(0)),
            None => self.emit().register("rank", Type::B32),
        };
        self.push(count_at(0), &[rank], &[counter, Imm(1)]);
        self.only_if(has_arm);
        let worker = if route.has_gaps {
            Reg(self.emit().compute("worker", Type::B32, count_at(4 * arms), &[memory, Imm(1)]))
        } else {
            self.thread_number()
        };
        Ticket { fate, has_arm, memory, rank: Reg(rank), worker }
    }

    /// The threads of each arm, once all have been counted.
    pub fn read_counts(&mut self) -> Vec<Operand> {
        let (arms, mut counts) = (self.design.arms, Vec::new());
        while counts.len() < arms {
            let width = (arms - counts.len()).next_power_of_two().min(GROUP);
            let dests: Vec<_> =
                (0..width).map(|_| self.emit().register("count", Type::B32)).collect();
            let access = shared(Type::B32, width, 4 * counts.len() as u32);
            self.push(Op::Load(access), &dests, &[Operand::Var(self.design.memory, 0)]);
            counts.extend(dests.into_iter().map(Reg));
        }
        counts.truncate(arms);
        counts
    }

    /// The slots that each arm gets: its own warps if every arm fits those, and else just enough.
    pub fn sizes(&mut self, counts: &[Operand]) -> Vec<Operand> {
        let Some(reserved) = self.design.reserved else { return counts.to_vec() };
        let room: Vec<_> = reserved.iter().map(|&warps| Imm((warps * WARP).into())).collect();
        let mut all_fit = None;
        for (&count, &room) in counts.iter().zip(&room) {
            let so_far = all_fit.map(|it| (BoolOp::And, Reg(it)));
            all_fit = Some(self.emit().test(count, Compare::Le, room, so_far));
        }
        let all_fit = all_fit.expect("there is an arm");
        counts.iter().zip(room).map(|(&count, room)| self.select(all_fit, room, count)).collect()
    }

    /// The thread's slot, or 0 on a detour. `sizes` are not needed if the arms fill from the ends.
    pub fn slot(&mut self, ticket: Ticket, sizes: &[Operand]) -> Operand {
        let Ticket { fate, has_arm, rank, .. } = ticket;
        if self.design.arms == 1 {
            return rank;
        }
        if self.design.fills_from_ends() {
            let from_last = self.add(IntOp::Sub, self.last_slot(), rank);
            let is_second = self.emit().test(Reg(fate), Compare::Eq, Imm(1), None);
            return self.select(is_second, from_last, rank);
        }
        let slot = self.copy_of("slot", rank);
        for (arm, &size) in (0..).zip(&sizes[..sizes.len() - 1]) {
            let and = has_arm.map(|it| (BoolOp::And, Reg(it)));
            let is_later = self.emit().test(Reg(fate), Compare::Gt, Imm(arm), and);
            self.push(Op::Int { op: IntOp::Add, ty: Type::U32 }, &[slot], &[Reg(slot), size]);
            self.only_if(Some(is_later));
        }
        Reg(slot)
    }

    fn last_slot(&self) -> Operand {
        Imm(u64::from(self.design.after.threads()) - 1)
    }

    pub fn total(&mut self, counts: &[Operand]) -> Operand {
        counts[1..].iter().fold(counts[0], |sum, &count| self.add(IntOp::Add, sum, count))
    }

    /// Whether the worker's slot is filled.
    pub fn has_work(&mut self, worker: Operand, counts: &[Operand], sizes: &[Operand]) -> RegId {
        let from_ends = self.design.fills_from_ends();
        if !from_ends && self.design.reserved.is_none() {
            let total = self.total(counts);
            return self.emit().test(worker, Compare::Lt, total, None);
        }
        let (mut rank, mut is_filled) =
            (worker, self.emit().test(worker, Compare::Lt, counts[0], None));
        for arm in 1..counts.len() {
            // Before the arm's first slot the difference wraps, and is then too large.
            let (a, b) =
                if from_ends { (self.last_slot(), worker) } else { (rank, sizes[arm - 1]) };
            rank = self.add(IntOp::Sub, a, b);
            let or = Some((BoolOp::Or, Reg(is_filled)));
            is_filled = self.emit().test(rank, Compare::Lt, counts[arm], or);
        }
        is_filled
    }
}
