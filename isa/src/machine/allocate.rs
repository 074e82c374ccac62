//! Gives out the register file by linear scan, and keeps three sources of one instruction out of one bank.

use super::code::{MachineRegister, Region, Widths};
use crate::Function;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::RangeInclusive;

/// The stack pointer, and two registers that the hardware keeps for itself.
pub(super) const RESERVED: u32 = 3;

/// When each register is live, counted in machine instructions.
pub(super) struct Lives {
    spans: Vec<RangeInclusive<usize>>,
    /// The words that are live into each instruction.
    pressure: Vec<u32>,
}

impl Lives {
    pub fn new(function: &Function, regions: &[Region], widths: &Widths) -> Self {
        let ops = || regions.iter().flat_map(|region| &region.ops);
        // The first and last instruction that names it, and whether the first needs an earlier value.
        let mut named = vec![(usize::MAX, 0, false); widths.0.len()];
        for (position, op) in ops().enumerate() {
            let inputs = op.inputs().map(|it| (it, true));
            for (register, is_read) in inputs.chain(op.writes.iter().map(|&it| (it, false))) {
                let (first, last, is_carried) = &mut named[register as usize];
                *is_carried |= is_read && position < *first;
                (*first, *last) = (position.min(*first), position);
            }
        }
        let loops = Loops::new(function, regions);
        let spans = Vec::from_iter(named.into_iter().map(|(first, last, is_carried)| {
            let first = if is_carried { loops.start_around(first) } else { first };
            first..=loops.end_of_those_entered(first.saturating_add(usize::from(!is_carried)), last)
        }));
        let mut changes = vec![0i64; ops().count() + 2];
        for (span, &words) in spans.iter().zip(&widths.0).filter(|(span, _)| !span.is_empty()) {
            changes[span.start() + 1] += i64::from(words);
            changes[span.end() + 1] -= i64::from(words);
        }
        let sums = changes.into_iter().scan(0, |sum, change| {
            *sum += change;
            Some(*sum as u32)
        });
        Self { spans, pressure: sums.collect() }
    }

    pub fn of(&self, register: MachineRegister) -> &RangeInclusive<usize> {
        &self.spans[register as usize]
    }

    pub fn pressure_before(&self, position: usize) -> u32 {
        self.pressure[position]
    }

    pub fn peak(&self) -> u32 {
        self.pressure.iter().copied().max().unwrap_or(0)
    }
}

/// By position: the innermost backward branch that spans it, as an index into `spans`.
struct Loops {
    innermost: Vec<Option<usize>>,
    /// The first and last position of each, and the one around it.
    spans: Vec<(usize, usize, Option<usize>)>,
}

impl Loops {
    /// Loops that are nested more deeply than this count as ending with the last that is looked at.
    const DEPTH: usize = 16;

    fn new(function: &Function, regions: &[Region]) -> Self {
        let (mut starts, mut ends, mut position) = (BTreeMap::new(), BTreeMap::new(), 0);
        for region in regions {
            starts.insert(region.instructions.start, position);
            position += region.ops.len();
            for label in function.body[region.instructions.end - 1].labels() {
                ends.extend(
                    starts.get(&function[label].position).map(|&start| (start, position - 1)),
                );
            }
        }
        let (mut loops, mut current) =
            (Self { innermost: Vec::new(), spans: Vec::new() }, None::<usize>);
        for position in 0..position {
            while let Some(index) = current.filter(|&it| loops.spans[it].1 < position) {
                current = loops.spans[index].2;
            }
            if let Some(&end) = ends.get(&position) {
                loops.spans.push((position, end, current));
                current = Some(loops.spans.len() - 1);
            }
            loops.innermost.push(current);
        }
        loops
    }

    fn around(&self, position: usize) -> impl Iterator<Item = (usize, usize)> {
        let innermost = self.innermost.get(position).copied().flatten();
        let all = std::iter::successors(innermost, |&it| self.spans[it].2).take(Self::DEPTH);
        all.map(|it| (self.spans[it].0, self.spans[it].1))
    }

    fn start_around(&self, position: usize) -> usize {
        self.around(position).next().map_or(position, |(start, _)| start)
    }

    /// A value from before a loop that is read in it lives to its end.
    fn end_of_those_entered(&self, from: usize, last: usize) -> usize {
        self.around(last)
            .filter(|&(start, _)| start >= from)
            .map(|(_, end)| end)
            .fold(last, usize::max)
    }
}

/// The number of each register, and how many a thread needs.
pub(super) fn allocate(
    function: &Function,
    regions: &[Region],
    widths: &Widths,
) -> (Vec<Option<u32>>, u32) {
    let lives = Lives::new(function, regions, widths);
    // By register: the two others with which it is read.
    let mut companions = vec![Vec::new(); widths.0.len()];
    for op in regions.iter().flat_map(|region| &region.ops) {
        if let [a, b, c] = Vec::from_iter(
            op.reads.iter().map(|&it| it as usize).filter(|&it| widths.0[it] > 0),
        )[..]
        {
            for (register, others) in [(a, [b, c]), (b, [a, c]), (c, [a, b])] {
                companions[register].push(others);
            }
        }
    }
    let mut order = Vec::from_iter((0..widths.0.len()).filter(|&it| widths.0[it] > 0));
    order.sort_by_key(|&register| *lives.spans[register].start());
    let mut numbers: Vec<Option<u32>> = vec![None; widths.0.len()];
    // By bank: the numbers that have been given back, and the first that never was taken.
    let (mut free, mut fresh) = ([BTreeSet::new(), BTreeSet::new()], [0, 1]);
    let mut taken = BinaryHeap::<Reverse<(usize, u32)>>::new();
    for register in order {
        let span = &lives.spans[register];
        while let Some(&Reverse((_, number))) = taken.peek().filter(|it| it.0.0 <= *span.start()) {
            taken.pop();
            free[number as usize % 2].insert(number);
        }
        let conflicts = |bank: usize| {
            let is_in_bank =
                |&other: &usize| numbers[other].is_some_and(|it| it as usize % 2 == bank);
            companions[register].iter().filter(|others| others.iter().all(is_in_bank)).count()
        };
        let lowest = |bank: usize| free[bank].first().copied().unwrap_or(fresh[bank]);
        let bank = usize::from((conflicts(1), lowest(1)) < (conflicts(0), lowest(0)));
        let number = free[bank].pop_first().unwrap_or_else(|| {
            fresh[bank] += 2;
            fresh[bank] - 2
        });
        numbers[register] = Some(number);
        taken.push(Reverse((*span.end(), number)));
    }
    (numbers, lives.peak() + RESERVED)
}
