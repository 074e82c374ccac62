//! Lays the new kernel out: the original's instructions, the exchange, and the worker's copy.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::{
    Dest, Function, Guard, Instruction, LabelId, Op, Operand, RegId, Special, Type, VarId,
};

use super::kernel::Kernel;
use super::key::Key;
use super::limits::Shape;
use super::payload::{Item, Payload, bits};
use super::route::Route;
use crate::emit::Emitter;

/// All that decides the new kernel.
pub struct Design<'a> {
    pub kernel: &'a Kernel<'a>,
    pub route: &'a Route,
    pub payload: &'a Payload,
    pub key: &'a Key,
    pub arms: usize,
    /// The warps of each arm, or `None` to put the arms end to end.
    pub reserved: Option<&'a [u32]>,
    pub before: Shape,
    pub after: Shape,
    /// The new array in shared memory.
    pub memory: VarId,
}

/// A place in the new kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// An instruction of the original, as the thread itself runs it.
    Own(usize),
    /// As its worker does.
    Moved(usize),
    /// For the threads that miss the branch, by the number of their destination.
    Detour(usize),
    Arrive,
    Exchange,
    /// For a worker that comes to one of the other ends, by its number.
    Stop(usize),
    Deliver,
    Collect,
    Disperse,
}

impl Place {
    /// `$own_12`, or `$exchange`.
    fn name(self) -> String {
        format!("${self:?}").to_lowercase().replace('(', "_").replace(')', "")
    }
}

/// The labels to which an instruction can jump.
fn targets(instruction: &mut Instruction) -> impl Iterator<Item = &mut LabelId> {
    let table = instruction.sources.iter_mut().filter_map(|source| match source {
        Operand::Label(label) => Some(label),
        _ => None,
    });
    table.chain(match &mut instruction.op {
        Op::Branch { target, .. } => Some(target),
        _ => None,
    })
}

pub struct Assembler<'a> {
    pub design: &'a Design<'a>,
    function: Function,
    code: Vec<Instruction>,
    /// What each label in `code` stands for, until all places are known.
    targets: Vec<Place>,
    last_marked: usize,
    positions: BTreeMap<Place, usize>,
    /// The worker's registers for those of the thread. It shares the others, which are the same in
    /// the whole block.
    stand_ins: BTreeMap<RegId, RegId>,
    other_stand_ins: Vec<(Item, RegId)>,
}

impl<'a> Assembler<'a> {
    pub fn new(design: &'a Design<'a>) -> Self {
        let Design { kernel, route, payload, key, .. } = design;
        let mut function = kernel.function.clone();
        function.labels.clear();
        // The exchange holds the number of threads as a constant.
        (function.bounds.max_threads, function.bounds.required_threads) =
            (None, Some(design.after.block));
        for (number, &ty) in (function.registers.len()..).zip(&key.registers) {
            function.add_register(&format!("%key{number}"), ty);
        }
        let run_by_worker = route.moved.iter().chain(payload.recomputed.iter().copied());
        let mut private: BTreeSet<_> =
            run_by_worker.flat_map(|index| kernel.body[index].writes()).collect();
        let mut other_stand_ins = vec![(Item::End, function.add_register("%end", Type::B32))];
        for item in payload.sent() {
            match item {
                Item::Register(register) => drop(private.insert(register)),
                _ => other_stand_ins.push((item, function.add_register("%w_id", Type::B32))),
            }
        }
        let mut stand_in = |register: RegId| {
            let own = &mut function.registers[register.index()];
            // A vector cannot mix integers with floats, whereas bits go with both.
            if own.ty.bits() == 32 && own.ty != Type::F32
                || own.ty.bits() == 64 && own.ty != Type::F64
            {
                own.ty = bits(own.ty);
            }
            let (name, ty) = (format!("%w_{}", own.name.trim_start_matches('%')), own.ty);
            (register, function.add_register(&name, ty))
        };
        let stand_ins = private
            .into_iter()
            .filter(|&it| !kernel.function[it].is_carry())
            .map(&mut stand_in)
            .collect();
        let (code, targets, last_marked, positions) = Default::default();
        Self { design, function, code, targets, last_marked, positions, stand_ins, other_stand_ins }
    }

    pub fn finish(mut self) -> Function {
        let mut labels = BTreeMap::new();
        for label in self.code.iter_mut().flat_map(targets) {
            let place = self.targets[label.index()];
            *label = *(labels.entry(place))
                .or_insert_with(|| self.function.add_label(&place.name(), self.positions[&place]));
        }
        self.function.body = self.code;
        self.function
    }

    pub fn emit(&mut self) -> Emitter<'_> {
        Emitter { function: &mut self.function, code: &mut self.code, needs_members: false }
    }

    pub fn push(&mut self, op: Op, dests: &[RegId], sources: &[Operand]) {
        let dests = dests.iter().copied().map(Dest::Reg).collect();
        self.code.push(Instruction::new(op, dests, sources.to_vec()));
    }

    /// Has the last instruction run only where `condition` holds, if there is one.
    pub fn only_if(&mut self, condition: Option<RegId>) {
        if let (Some(last), Some(register)) = (self.code.last_mut(), condition) {
            last.guard = Some(Guard { register, negated: false });
        }
    }

    pub fn is_target(&self, place: Place) -> bool {
        self.targets.contains(&place)
    }

    pub fn length(&self) -> usize {
        self.code.len()
    }

    /// What the worker holds `item` in.
    pub fn stand_in(&self, item: Item) -> Option<RegId> {
        match item {
            Item::Register(register) => self.stand_ins.get(&register).copied(),
            _ => self.other_stand_ins.iter().find(|it| it.0 == item).map(|it| it.1),
        }
    }

    /// The next instruction is at `place`.
    pub fn mark(&mut self, place: Place) {
        let is_jump_here = |last: &Instruction| matches!(last.op, Op::Branch { target, .. } if self.targets[target.index()] == place);
        // A place that was marked after the jump would be left past the end.
        if self.code.last().is_some_and(is_jump_here) && self.last_marked < self.code.len() {
            self.code.pop();
        }
        self.last_marked = self.code.len();
        self.positions.insert(place, self.code.len());
    }

    pub fn jump(&mut self, to: Place, guard: Option<Guard>) {
        let target = self.label(to);
        self.push(Op::Branch { target, uniform: guard.is_none() }, &[], &[]);
        self.code.last_mut().expect("it was just pushed").guard = guard;
    }

    fn label(&mut self, place: Place) -> LabelId {
        self.targets.push(place);
        LabelId(self.targets.len() as u32 - 1)
    }

    /// Where a thread goes that went from one instruction of the original to another.
    pub fn own_way(&self, from: Option<usize>, to: usize) -> Place {
        let route = self.design.route;
        let is_detour = from.is_some_and(|from| route.detours.contains(&(from, to)));
        match route.destinations.iter().position(|&it| it == to) {
            Some(number) if is_detour => Place::Detour(number),
            _ if to == route.start => Place::Arrive,
            _ => Place::Own(to),
        }
    }

    /// Copies those of the thread's own instructions that `is_wanted` picks.
    pub fn copy_own(&mut self, is_wanted: impl Fn(usize) -> bool) {
        let Design { route, payload, .. } = *self.design;
        let mut indices: Vec<_> = route.graph.instructions().collect();
        indices.retain(|&index| is_wanted(index) && index != route.start);
        indices.sort_unstable();
        for index in indices {
            self.mark(Place::Own(index));
            let copy = (!payload.hoisted.contains(&index)).then(|| self.for_thread(index));
            self.connect(index, copy, |this, to| this.own_way(Some(index), to));
        }
    }

    /// Copies the instructions that the worker runs.
    pub fn copy_moved(&mut self) {
        let route = self.design.route;
        self.jump(Place::Moved(route.start), None);
        for index in route.moved.iter() {
            self.mark(Place::Moved(index));
            self.connect(index, Some(self.for_worker(index)), |_, to| {
                match route.ends().position(|end| end == to) {
                    None => Place::Moved(to),
                    Some(0) if route.returns => Place::Deliver,
                    Some(0) => Place::Own(to),
                    Some(number) => Place::Stop(number),
                }
            });
        }
    }

    /// Appends the copy of an instruction, and sends its threads where `way` says.
    fn connect(
        &mut self,
        index: usize,
        copy: Option<Instruction>,
        way: impl Fn(&Self, usize) -> Place,
    ) {
        let kernel = self.design.kernel;
        let mut goes_on = true;
        if let Some(mut copy) = copy {
            let (exit, is_guarded) = (kernel.graph.exit(), copy.guard.is_some());
            goes_on = is_guarded
                || !matches!(
                    copy.op,
                    Op::Branch { .. } | Op::BranchTable { .. } | Op::Return | Op::Exit | Op::Trap
                );
            for label in targets(&mut copy) {
                *label = self.label(way(self, kernel.function[*label].position));
            }
            match &mut copy.op {
                Op::Return | Op::Exit if way(self, exit) != Place::Own(exit) => {
                    copy.op =
                        Op::Branch { target: self.label(way(self, exit)), uniform: !is_guarded };
                }
                // What was uniform in a warp need not be so among its new threads.
                Op::Branch { uniform, .. } | Op::Call { uniform, .. } => *uniform &= !is_guarded,
                Op::BranchTable { uniform } => *uniform = false,
                _ => {}
            }
            self.code.push(copy);
        }
        if goes_on {
            self.jump(way(self, index + 1), None);
        }
    }

    pub fn append(&mut self, instruction: Instruction) {
        self.code.push(self.with_old_shape(instruction));
    }

    pub fn for_thread(&self, index: usize) -> Instruction {
        self.with_old_shape(self.design.kernel.body[index].clone())
    }

    fn with_old_shape(&self, mut instruction: Instruction) -> Instruction {
        let Design { before, after, .. } = self.design;
        for source in &mut instruction.sources {
            if let Operand::Special(Special::Ntid(axis)) = *source
                && before.block != after.block
            {
                *source = Operand::Imm(before.block[axis as usize].into());
            }
        }
        instruction
    }

    pub fn for_worker(&self, index: usize) -> Instruction {
        let mut copy = self.for_thread(index);
        let rename = |it: &mut RegId| *it = self.stand_in(Item::Register(*it)).unwrap_or(*it);
        copy.guard.iter_mut().for_each(|guard| rename(&mut guard.register));
        for dest in &mut copy.dests {
            if let Dest::Reg(register) = dest {
                rename(register);
            }
        }
        for source in &mut copy.sources {
            match source {
                Operand::Reg(register) | Operand::Not(register) => rename(register),
                Operand::Special(special) => {
                    let Some(stand_in) = self.stand_in(Item::Special(*special)) else { continue };
                    *source = Operand::Reg(stand_in);
                    // A `mov` of any width can read a special register, but not this one.
                    if let Op::Mov { ty } = copy.op
                        && ty.bits() != 32
                    {
                        let to = if ty.bits() == 16 { Type::U16 } else { Type::U64 };
                        copy.op = Op::Cvt { to, from: Type::U32, mode: Default::default() };
                    }
                }
                _ => {}
            }
        }
        copy
    }
}
