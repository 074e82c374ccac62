//! Orders the instructions of each region by list scheduling, which moves loads ahead of their uses as far as
//! memory order and the registers allow.

use super::allocate::{Lives, RESERVED};
use super::code::{MachineOp, MachineRegister, Region, Widths};
use crate::{Access, Function, Op, Space};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// An instruction passes at most so many others.
const WINDOW: usize = 96;
/// With so many registers or fewer, an SM holds all its warps.
const FREE_REGISTERS: u32 = 32;
/// Above that, it holds fewer in steps of so many.
const GRANULE: u32 = 8;

/// What the compiler expects.
fn latency(op: &MachineOp) -> u32 {
    match op.family() {
        "LDG" | "LD" | "TEX" => 200,
        "LDS" | "LDL" | "LDC" | "S2R" => 24,
        "MUFU" | "I2F" | "F2I" | "F2F" | "FRND" | "POPC" | "FLO" => 16,
        "DADD" | "DMUL" | "DFMA" | "DSETP" => 8,
        _ => 4,
    }
}

pub(super) fn schedule(
    function: &Function,
    regions: &mut [Region],
    lives: &Lives,
    widths: &Widths,
) {
    let budget =
        (lives.peak() + RESERVED + GRANULE / 2).next_multiple_of(GRANULE).max(FREE_REGISTERS)
            - RESERVED;
    let mut start = 0;
    for region in regions {
        let order = Scheduler::new(function, region, (lives, start), widths).run(budget);
        start += region.ops.len();
        let mut ops = Vec::from_iter(region.ops.drain(..).map(Some));
        region.ops.extend(order.into_iter().filter_map(|index| ops[index].take()));
    }
}

#[derive(Clone, Default)]
struct Node {
    /// Those that must follow it, and by how many cycles.
    successors: Vec<(usize, u32)>,
    /// Its predecessors that have no place yet, and when the others let it issue.
    waits_for: usize,
    ready: u32,
    /// The cycles of the longest chain from it to the end.
    height: u32,
}

struct Scheduler<'a> {
    ops: &'a [MachineOp],
    widths: &'a Widths,
    nodes: Vec<Node>,
    has_fixed_end: bool,
    /// The words that are live.
    pressure: u32,
    /// The registers whose life starts in the region and has not yet, and for those whose life ends in it,
    /// the instructions that have still to name them.
    unborn: HashSet<MachineRegister>,
    uses_left: HashMap<MachineRegister, u32>,
}

impl<'a> Scheduler<'a> {
    /// `start` counts the instructions before the region.
    fn new(
        function: &Function,
        region: &'a Region,
        (lives, start): (&Lives, usize),
        widths: &'a Widths,
    ) -> Self {
        let (ops, span) = (&region.ops[..], start..start + region.ops.len());
        let mut scheduler = Self {
            ops,
            widths,
            nodes: vec![Node::default(); ops.len()],
            has_fixed_end: region.has_fixed_end,
            pressure: lives.pressure_before(start),
            unborn: HashSet::new(),
            uses_left: HashMap::new(),
        };
        for register in ops.iter().flat_map(|op| op.inputs().chain(op.writes.iter().copied())) {
            let life = lives.of(register);
            scheduler.unborn.extend(span.contains(life.start()).then_some(register));
            if span.contains(life.end()) {
                *scheduler.uses_left.entry(register).or_default() += 1;
            }
        }
        scheduler.order_by_registers();
        scheduler.order_by_memory(function);
        for index in (0..ops.len()).rev() {
            let after = |&(next, cycles): &(usize, u32)| {
                scheduler.nodes[next].height.saturating_add(cycles)
            };
            let height = scheduler.nodes[index].successors.iter().map(after).max();
            scheduler.nodes[index].height = height.unwrap_or(latency(&ops[index]));
        }
        scheduler
    }

    fn add_edge(&mut self, from: usize, to: usize, cycles: u32) {
        if from != to {
            self.nodes[from].successors.push((to, cycles));
            self.nodes[to].waits_for += 1;
        }
    }

    fn order_by_registers(&mut self) {
        let mut last: HashMap<MachineRegister, (Option<usize>, Vec<usize>)> = HashMap::new();
        for (index, op) in self.ops.iter().enumerate() {
            for register in op.inputs() {
                let (writer, readers) = last.entry(register).or_default();
                readers.push(index);
                writer.iter().for_each(|&it| self.add_edge(it, index, latency(&self.ops[it])));
            }
            for &register in &op.writes {
                let (writer, readers) =
                    last.insert(register, (Some(index), Vec::new())).unwrap_or_default();
                writer.into_iter().chain(readers).for_each(|it| self.add_edge(it, index, 1));
            }
        }
    }

    /// Accesses keep their order if one is a store, unless they cannot overlap.
    fn order_by_memory(&mut self, function: &Function) {
        let mut versions: HashMap<MachineRegister, usize> = HashMap::new();
        let mut earlier: Vec<(usize, bool, Access, _)> = Vec::new();
        for (index, op) in self.ops.iter().enumerate() {
            let instruction = &function.body[op.instruction];
            if let (Op::Load(access) | Op::Store(access), true) = (instruction.op, op.has_effect) {
                let is_store = matches!(instruction.op, Op::Store(_));
                let version =
                    instruction.reads().next().and_then(|it| versions.get(&it.0).copied());
                let base = (instruction.sources[0], version);
                for &(other, other_is_store, other_access, other_base) in
                    earlier.iter().rev().take(WINDOW)
                {
                    let is_apart = cannot_overlap(access, other_access, base == other_base);
                    if is_store && other_is_store || (is_store || other_is_store) && !is_apart {
                        self.add_edge(other, index, 1);
                    }
                }
                earlier.push((index, is_store, access, base));
            }
            versions.extend(op.writes.iter().map(|&register| (register, index)));
        }
    }

    /// The indices of the instructions in their new order. With `budget` words live it goes on in the old one.
    fn run(mut self, budget: u32) -> Vec<usize> {
        let movable = self.ops.len() - usize::from(self.has_fixed_end);
        let (mut window, mut order) = (Vec::new(), Vec::new());
        let (mut next, mut now) = (0, 0);
        while order.len() < movable {
            let end = movable.min(window.first().unwrap_or(&next) + WINDOW);
            window.extend(next..end);
            next = next.max(end);
            let fits = |index: usize| {
                let born = self.ops[index].writes.iter().filter(|it| self.unborn.contains(it));
                self.pressure + born.map(|&it| self.widths.of(it)).sum::<u32>() <= budget
            };
            // The warps meet before any goes on.
            let is_meeting = self.ops[window[0]].opcode == "BSYNC" && order.is_empty();
            let place = (0..window.len())
                .filter(|&place| {
                    place == 0 || !is_meeting && self.nodes[window[place]].waits_for == 0
                })
                .filter(|&place| place == 0 || fits(window[place]))
                .min_by_key(|&place| {
                    let node = &self.nodes[window[place]];
                    (node.ready.max(now), Reverse(node.height))
                });
            let index = window.remove(place.expect("the oldest can always go"));
            now = now.max(self.nodes[index].ready) + 1;
            self.issue(index, now - 1);
            order.push(index);
        }
        order.extend(movable..self.ops.len());
        order
    }

    fn issue(&mut self, index: usize, now: u32) {
        for (next, cycles) in std::mem::take(&mut self.nodes[index].successors) {
            let node = &mut self.nodes[next];
            (node.waits_for, node.ready) = (node.waits_for - 1, node.ready.max(now + cycles));
        }
        let op = &self.ops[index];
        for register in op.inputs().chain(op.writes.iter().copied()) {
            let words = self.widths.of(register);
            self.pressure += if self.unborn.remove(&register) { words } else { 0 };
            if let Some(uses) = self.uses_left.get_mut(&register) {
                *uses -= 1;
                self.pressure = self.pressure.saturating_sub(if *uses == 0 { words } else { 0 });
            }
        }
    }
}

fn cannot_overlap(one: Access, other: Access, have_one_base: bool) -> bool {
    let is_constant =
        |it: Access| it.read_only || matches!(it.space, Some(Space::Const | Space::Param));
    let ends_before = |a: Access, b: Access| a.offset.saturating_add(a.bytes().into()) <= b.offset;
    is_constant(one)
        || is_constant(other)
        || one.space.zip(other.space).is_some_and(|(a, b)| a != b)
        || have_one_base && (ends_before(one, other) || ends_before(other, one))
}
