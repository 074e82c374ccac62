//! The new kernel, from top to bottom.
//!
//! ```text
//!           clear the counters; barrier; the kernel up to the branch
//! detour:   fate = where the thread was going
//! arrive:   fate = its arm
//! exchange: count the thread in; barrier; send the inputs to its slot; barrier
//!           if the worker's own slot is filled: receive, run the branch and its arms,
//! deliver:  and send the results
//! collect:  barrier; receive the results
//! disperse: go on after the branch, or where the thread was going
//! ```

use std::collections::BTreeSet;

use warpsim_isa::{BoolOp, Compare, Function, Guard, Op, Operand, RegId, Type};

use super::assembler::{Assembler, Design, Place};
use super::payload::{Item, bits};
use super::slots::Ticket;
use Operand::{Imm, Reg};

impl Design<'_> {
    pub fn shared_bytes(&self) -> u64 {
        u64::from(self.counter_bytes())
            + u64::from(self.payload.slot_bytes()) * u64::from(self.after.threads())
    }

    /// The kernel, and the instructions that one exchange adds for a warp.
    pub fn assemble(&self) -> (Function, usize) {
        let (mut code, route) = (Assembler::new(self), self.route);
        let fate = code.emit().register("fate", Type::B32);
        code.prologue();
        code.copy_own(|index| index < route.start);
        let first = code.length();
        code.arrivals(fate);
        code.exchange(fate);
        let added = (code.length() - first).saturating_sub(route.moved.iter().count());
        code.copy_own(|index| index > route.start);
        let exit = Place::Own(route.graph.exit());
        if code.is_target(exit) {
            code.mark(exit);
            code.push(Op::Return, &[], &[]);
        }
        (code.finish(), added)
    }
}

fn when(register: RegId) -> Option<Guard> {
    Some(Guard { register, negated: false })
}

fn unless(register: RegId) -> Option<Guard> {
    Some(Guard { register, negated: true })
}

impl Assembler<'_> {
    fn prologue(&mut self) {
        let Design { payload, route, before, after, .. } = *self.design;
        self.clear_counters();
        payload.hoisted.iter().for_each(|&index| self.append(self.for_thread(index)));
        self.barrier();
        if before.block != after.block {
            let thread = self.thread_number();
            let is_redundant =
                self.emit().test(thread, Compare::Ge, Imm(before.threads().into()), None);
            let to_exit = route.destinations.iter().position(|&to| to == route.graph.exit());
            self.jump(Place::Detour(to_exit.expect("the route is for them")), when(is_redundant));
        }
        self.jump(self.own_way(None, 0), None);
    }

    fn barrier(&mut self) {
        self.push(self.design.kernel.barrier(), &[], &[]);
    }

    fn arrivals(&mut self, fate: RegId) {
        let Design { kernel, route, key, arms, .. } = *self.design;
        self.mark(Place::Arrive);
        key.code.iter().for_each(|instruction| self.append(instruction.clone()));
        self.push(Op::Mov { ty: Type::U32 }, &[fate], &[key.arm]);
        for (number, &to) in route.destinations.iter().enumerate() {
            self.jump(Place::Exchange, None);
            self.mark(Place::Detour(number));
            self.set(fate, arms + number);
            self.drop_inputs(&kernel.regions.live_before(to).into_iter().collect());
        }
        self.mark(Place::Exchange);
    }

    /// A thread on a detour sends nothing, but a register allocator cannot know that. Without this
    /// it would keep every input alive all along the detour.
    fn drop_inputs(&mut self, kept: &BTreeSet<RegId>) {
        for item in self.design.payload.sent() {
            if let Item::Register(register) = item
                && !kept.contains(&register)
            {
                self.set(register, 0);
            }
        }
    }

    fn set(&mut self, register: RegId, value: usize) {
        let op = match self.type_of(register) {
            // There is no `mov` of bytes.
            ty if ty.bits() == 8 => {
                Op::Cvt { to: Type::U8, from: Type::U32, mode: Default::default() }
            }
            ty @ Type::Pred => Op::Mov { ty },
            ty => Op::Mov { ty: bits(ty) },
        };
        self.push(op, &[register], &[Imm(value as u64)]);
    }

    fn end_register(&self) -> RegId {
        self.stand_in(Item::End).expect("it always has one")
    }

    fn exchange(&mut self, fate: RegId) {
        let Design { route, payload, .. } = *self.design;
        let ticket = self.take_ticket(fate);
        let from_ends = self.design.fills_from_ends();
        let (mut counts, mut sizes) = (Vec::new(), Vec::new());
        // In a repeated exchange this barrier also keeps new inputs off results not yet collected.
        if !from_ends || route.is_repeated {
            self.barrier();
            counts = self.read_counts();
        }
        if !from_ends {
            sizes = self.sizes(&counts);
        }
        let slot = self.slot(ticket, &sizes);
        let slot = self.mad(slot, payload.piece_bytes, ticket.memory);
        self.send(&payload.inputs, slot, false, ticket.has_arm);
        self.barrier();
        if counts.is_empty() {
            counts = self.read_counts();
        }
        if route.is_repeated {
            self.clear_counters();
        }
        if route.has_rounds {
            let total = self.total(&counts);
            let is_over = self.emit().test(total, Compare::Eq, Imm(0), None);
            self.jump(Place::Disperse, when(is_over));
        }
        let has_work = self.has_work(ticket.worker, &counts, &sizes);
        let idle = if route.returns { Place::Collect } else { Place::Own(route.end) };
        self.jump(idle, unless(has_work));
        self.work(ticket);
        if route.returns {
            self.mark(Place::Collect);
            self.barrier();
            self.receive(&payload.results, slot, false, ticket.has_arm);
            self.disperse(ticket);
        }
    }

    fn work(&mut self, ticket: Ticket) {
        let Design { kernel, route, payload, .. } = *self.design;
        let slot = self.mad(ticket.worker, payload.piece_bytes, ticket.memory);
        self.receive(&payload.inputs, slot, true, None);
        payload.recomputed.iter().for_each(|&index| self.append(self.for_worker(index)));
        if !route.other_ends.is_empty() {
            // Not every result is written on the way to every end.
            let live = kernel.regions.live_before(route.start);
            for &item in payload.results.iter().flat_map(|packet| &packet.items) {
                if !matches!(item, Item::Register(register) if live.contains(&register)) {
                    self.set(self.stand_in(item).expect("the worker writes its results"), 0);
                }
            }
        }
        self.copy_moved();
        for number in 1..=route.other_ends.len() {
            self.mark(Place::Stop(number));
            self.set(self.end_register(), number);
            self.jump(Place::Deliver, None);
        }
        if route.returns {
            self.mark(Place::Deliver);
            self.send(&payload.results, slot, true, None);
        }
    }

    fn disperse(&mut self, Ticket { fate, has_arm, .. }: Ticket) {
        let Design { kernel, route, arms, .. } = *self.design;
        let after_arm = self.own_way(Some(route.start), route.end);
        let (mut destinations, mut last) = (&route.destinations[..], after_arm);
        if let (true, [others @ .., final_one]) = (route.has_rounds, destinations) {
            self.go_to_other_ends(has_arm);
            self.jump(after_arm, has_arm.and_then(when));
            self.drop_inputs(&route.kept(kernel));
            self.jump(Place::Exchange, None);
            self.mark(Place::Disperse);
            (destinations, last) = (others, Place::Own(*final_one));
        }
        for (number, &to) in destinations.iter().enumerate() {
            if Place::Own(to) != last {
                let fated = Imm((arms + number) as u64);
                let is_due = self.emit().test(Reg(fate), Compare::Eq, fated, None);
                self.jump(Place::Own(to), when(is_due));
            }
        }
        if !route.has_rounds {
            self.go_to_other_ends(has_arm);
        }
        self.jump(last, None);
    }

    fn go_to_other_ends(&mut self, has_arm: Option<RegId>) {
        let (route, end) = (self.design.route, Reg(self.end_register()));
        for (number, &to) in (1..).zip(&route.other_ends) {
            let and = has_arm.map(|it| (BoolOp::And, Reg(it)));
            let is_due = self.emit().test(end, Compare::Eq, Imm(number), and);
            self.jump(self.own_way(Some(route.start), to), when(is_due));
        }
    }
}
