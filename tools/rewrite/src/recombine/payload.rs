//! What a thread sends to its worker and gets back, and where that lies in shared memory.

use std::collections::BTreeSet;

use warpsim_isa::{Op, Operand, RegId, Special, Type};

use super::effects::{is_per_thread, specials};
use super::kernel::Kernel;
use super::route::Route;
use super::values::Origin;

/// The most instructions that stand in for sending one register.
const MOST_RECOMPUTED: usize = 24;
/// The widest access to shared memory.
const VECTOR_BYTES: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Register(RegId),
    Special(Special),
    /// Which end the worker came to: 0, or else the number of another from 1.
    End,
}

/// Items of one width that one instruction moves.
pub struct Packet {
    pub items: Vec<Item>,
    pub ty: Type,
    /// In the slot.
    pub offset: u32,
}

/// The registers that go to the worker and come back.
pub struct Payload {
    pub inputs: Vec<Packet>,
    /// They take the place of the inputs.
    pub results: Vec<Packet>,
    /// Instructions whose results are the same in the whole block. They move to the kernel's start,
    /// so that every worker has them.
    pub hoisted: Vec<usize>,
    /// Instructions that the worker repeats for the thread.
    pub recomputed: Vec<usize>,
    /// The bytes of a slot that lie together. A slot has a piece in each of several planes, so that
    /// neighbouring slots lie in neighbouring banks.
    pub piece_bytes: u32,
    pub planes: u32,
}

impl Payload {
    /// With `recomputes`, the worker derives from `%tid` what it can, such as addresses.
    pub fn new(kernel: &Kernel, route: &Route, recomputes: bool) -> Self {
        let (inputs, results) = interface(kernel, route);
        let (mut sent, mut hoisted, mut recomputed) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for register in inputs {
            let origin = kernel.values.origin(register);
            let is_derived = origin == Origin::Block || origin == Origin::Thread && recomputes;
            if let Some(slice) = is_derived.then(|| slice(kernel, route, register)).flatten() {
                for (index, origin) in slice {
                    let list = if origin == Origin::Block { &mut hoisted } else { &mut recomputed };
                    list.insert(index);
                }
            } else if let Some(index) = constant(kernel, route, register) {
                recomputed.insert(index);
            } else {
                sent.push(Item::Register(register));
            }
        }
        let run_by_worker = route.moved.iter().chain(recomputed.iter().copied());
        for special in run_by_worker.flat_map(|index| specials(&kernel.body[index])) {
            if is_per_thread(special) && !sent.contains(&Item::Special(special)) {
                sent.push(Item::Special(special));
            }
        }
        let end = (!route.other_ends.is_empty()).then_some(Item::End);
        let results = results.into_iter().map(Item::Register).chain(end).collect();
        let (inputs, input_bytes) = pack(kernel, sent);
        let (results, result_bytes) = pack(kernel, results);
        let bytes = input_bytes.max(result_bytes);
        let piece_bytes = bytes.next_power_of_two().clamp(4, VECTOR_BYTES);
        let in_order = |set: BTreeSet<usize>| {
            kernel.graph.instructions().filter(|index| set.contains(index)).collect()
        };
        let (hoisted, recomputed) = (in_order(hoisted), in_order(recomputed));
        Self {
            inputs,
            results,
            hoisted,
            recomputed,
            piece_bytes,
            planes: bytes.div_ceil(piece_bytes),
        }
    }

    pub fn slot_bytes(&self) -> u32 {
        self.piece_bytes * self.planes
    }

    pub fn sent(&self) -> impl Iterator<Item = Item> + '_ {
        self.inputs.iter().flat_map(|packet| &packet.items).copied()
    }
}

/// The registers that the moved instructions need, and those that they give.
fn interface(kernel: &Kernel, route: &Route) -> (Vec<RegId>, Vec<RegId>) {
    let single =
        route.other_ends.is_empty().then(|| kernel.regions.between(route.start, route.end));
    if let Some(region) = single.flatten() {
        return (region.inputs, region.outputs);
    }
    let moved = || route.moved.iter().map(|index| &kernel.body[index]);
    let written: BTreeSet<_> = moved().flat_map(|it| it.writes()).collect();
    let read: BTreeSet<_> =
        moved().flat_map(|it| it.reads().chain(it.guard.map(|guard| guard.register))).collect();
    let live: BTreeSet<_> = route.ends().flat_map(|end| kernel.regions.live_before(end)).collect();
    let mut inputs = kernel.regions.live_before(route.start);
    inputs.retain(|register| read.contains(register) || written.contains(register));
    (inputs, live.intersection(&written).copied().collect())
}

/// The instructions that compute `register`, if they are few and none of them is moved.
fn slice(kernel: &Kernel, route: &Route, register: RegId) -> Option<BTreeSet<(usize, Origin)>> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![register]);
    while let Some(register) = pending.pop() {
        let index = kernel.values.definition(register).filter(|&index| !route.moved.has(index))?;
        if found.insert((index, kernel.values.origin(register))) {
            pending.extend(kernel.body[index].reads());
        }
        if found.len() > MOST_RECOMPUTED {
            return None;
        }
    }
    Some(found)
}

/// The `mov` of a constant by which every thread gets `register` just before it is sent.
fn constant(kernel: &Kernel, route: &Route, register: RegId) -> Option<usize> {
    let previous = |&index: &usize| match route.graph.predecessors[index][..] {
        [only] if index != 0 && only != route.start => Some(only),
        _ => None,
    };
    let mut before = std::iter::successors(previous(&route.start), previous);
    let index = before.find(|&index| kernel.body[index].writes().any(|it| it == register))?;
    let writer = &kernel.body[index];
    let is_constant =
        matches!((writer.op, &writer.sources[..]), (Op::Mov { .. }, [Operand::Imm(_)]));
    (is_constant && writer.guard.is_none()).then_some(index)
}

/// The type in which a value lies in a slot. A predicate takes a word.
pub fn bits(ty: Type) -> Type {
    match ty.bits() {
        8 => Type::B8,
        16 => Type::B16,
        64 => Type::B64,
        _ => Type::B32,
    }
}

/// The packets and their bytes. The widest come first, which keeps each aligned.
fn pack(kernel: &Kernel, items: Vec<Item>) -> (Vec<Packet>, u32) {
    let carrier = |item: &Item| match item {
        Item::Special(_) | Item::End => Type::B32,
        Item::Register(register) => bits(kernel.function[*register].ty),
    };
    let mut packets = Vec::new();
    for ty in [Type::B64, Type::B32, Type::B16, Type::B8] {
        let mut rest: Vec<_> = items.iter().copied().filter(|item| carrier(item) == ty).collect();
        let widest = if ty.bytes() < 4 { 1 } else { (VECTOR_BYTES / ty.bytes()) as usize };
        while !rest.is_empty() {
            let count = 1 << rest.len().min(widest).ilog2();
            packets.push(Packet { items: rest.drain(..count).collect(), ty, offset: 0 });
        }
    }
    let bytes = |packet: &Packet| packet.items.len() as u32 * packet.ty.bytes();
    packets.sort_by_key(|packet| std::cmp::Reverse(bytes(packet)));
    let mut end = 0;
    for packet in &mut packets {
        packet.offset = end;
        end += bytes(packet);
    }
    (packets, end)
}
