//! Joins regions that follow each other, since together they often have fewer inputs and outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use warpsim_isa::{FuncId, Module, Op, RegId, Space};

use super::body::Body;
use super::operands::uses;
use super::purity::{Obstacle, Purity, plain_load};
use crate::regions::{Region, Regions};
use crate::registers::reachable;

/// One or more regions in a row.
#[derive(Clone, Debug)]
pub struct Span {
    pub function: FuncId,
    pub obstacle: Option<Obstacle>,
    /// It starts and ends with a region.
    pub(super) pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Region(Arc<Body>),
    /// An instruction that every thread runs once, and the index of the next.
    Straight(usize, usize),
}

impl Piece {
    pub fn instructions(&self) -> &[usize] {
        match self {
            Self::Region(body) => &body.region.instructions,
            Self::Straight(index, _) => std::slice::from_ref(index),
        }
    }

    pub fn start(&self) -> usize {
        match self {
            Self::Region(body) => body.region.start,
            Self::Straight(start, _) => *start,
        }
    }

    pub fn end(&self) -> usize {
        match self {
            Self::Region(body) => body.region.end,
            Self::Straight(_, end) => *end,
        }
    }
}

impl Span {
    /// The PTX lines of its instructions.
    pub fn lines(&self, module: &Module) -> BTreeSet<u32> {
        self.instructions().map(|index| module[self.function].body[index].line).collect()
    }

    /// Those and the lines of all that it calls.
    pub fn lines_with_calls(&self, module: &Module) -> BTreeSet<u32> {
        lines_with_calls(module, self.function, self.instructions())
    }

    fn instructions(&self) -> impl Iterator<Item = usize> {
        self.pieces.iter().flat_map(Piece::instructions).copied()
    }
}

pub fn lines_with_calls(
    module: &Module,
    function: FuncId,
    instructions: impl Iterator<Item = usize>,
) -> BTreeSet<u32> {
    let mut lines = BTreeSet::new();
    for instruction in instructions.map(|index| &module[function].body[index]) {
        lines.insert(instruction.line);
        if let Op::Call { callee, .. } = instruction.op {
            let bodies = reachable(module, callee).into_iter().flat_map(|id| &module[id].body);
            lines.extend(bodies.map(|it| it.line));
        }
    }
    lines
}

/// Each region and each longest row of pure regions, that row from its first to its last region that
/// diverges, and the parts of a kernel that lead from loads to stores.
pub fn find(
    purity: &Purity,
    regions: &Regions,
    divergent: &BTreeSet<u32>,
    every_arm: bool,
) -> Vec<Span> {
    let (code, all) = (&purity.function.body, regions.all());
    let ran = |region: &Region| purity.ran(&code[region.start]);
    let body = |region| Arc::new(Body::new(purity, regions, region));
    // The test of a thread's index must stay out of a network, which would learn the sizes of the launch with it.
    let is_sure = |it: &Arc<Body>| every_arm || it.elements.iter().all(|it| it.is_certain);
    let is_needless = |it: &Arc<Body>| {
        let first = &code[it.region.start];
        !is_sure(it) && matches!(first.op, Op::Branch { .. }) && !divergent.contains(&first.line)
    };
    let whole = regions
        .between(0, code.len() - 1)
        .filter(|_| purity.function.is_kernel)
        .map(body)
        .filter(is_sure);
    let parts = all.iter().flat_map(|it| regions.arms(it)).filter(ran).map(body).chain(whole);
    let parts = Vec::from_iter(parts.filter(|it| every_arm || !it.elements.is_empty()));
    let all = Vec::from_iter(all.into_iter().filter(ran).map(body).filter(|it| !is_needless(it)));
    let mut pure = BTreeMap::new();
    for body in all.iter().filter(|it| it.obstacle.is_none()) {
        pure.entry(body.region.start).or_insert(body);
    }
    let diverges =
        |piece: &Piece| piece.instructions().iter().any(|&at| divergent.contains(&code[at].line));
    let (mut spans, mut joined) = (Vec::<Span>::new(), BTreeSet::new());
    let mut add = |pieces: &[Piece], obstacle| {
        if spans.iter().all(|span| span.pieces != pieces) {
            spans.push(Span { function: purity.id, obstacle, pieces: pieces.to_vec() });
        }
    };
    for body in &all {
        let mut row = vec![Piece::Region(Arc::clone(body))];
        add(&row, body.obstacle);
        if body.obstacle.is_none() && !joined.contains(&body.region.start) {
            extend(purity, regions, &pure, &mut row);
            row.truncate(
                row.iter().rposition(|it| matches!(it, Piece::Region(_))).unwrap_or(0) + 1,
            );
            joined.extend(row.iter().map(Piece::start));
            add(&row, None);
            let (first, last) = (row.iter().position(diverges), row.iter().rposition(diverges));
            first.zip(last).into_iter().for_each(|(first, last)| add(&row[first..=last], None));
        }
    }
    parts.into_iter().for_each(|body| add(&[Piece::Region(Arc::clone(&body))], body.obstacle));
    spans
}

/// Appends what follows `row` for as long as it is straight and harmless, or one of `pure`.
pub fn extend(
    purity: &Purity,
    regions: &Regions,
    pure: &BTreeMap<usize, &Arc<Body>>,
    row: &mut Vec<Piece>,
) {
    let body = &purity.function.body;
    let mut taken: BTreeSet<_> = row.iter().flat_map(Piece::instructions).copied().collect();
    let mut inexact = Inexact::default();
    for piece in &*row {
        inexact.pass(purity, piece);
    }
    while let Some(next) = row.last().map(Piece::end).filter(|&next| next < body.len()) {
        let piece = match (pure.get(&next), &regions.successors(next)[..]) {
            (Some(body), _) if body.sources().any(|it| inexact.0.contains(&it)) => return,
            (Some(&body), _) => Piece::Region(Arc::clone(body)),
            // An end within a loop would give that loop a second entry.
            _ if regions.of_loop(next).is_some() => return,
            (None, &[after]) => Piece::Straight(next, after),
            _ => return,
        };
        let is_exact = inexact.pass(purity, &piece);
        let instruction = &body[next];
        // A load of data stays in the program, so its address must be exact.
        let is_data = |space| !matches!(space, Some(Space::Param | Space::Local));
        let is_harmless = matches!(piece, Piece::Region(_))
            || instruction.is_pure() && !matches!(instruction.op, Op::Carry { .. })
            || matches!(instruction.op, Op::Branch { .. })
            || purity.reads_parameter(instruction)
            || purity.reads_table(instruction)
            || is_exact && plain_load(instruction).is_some_and(|access| is_data(access.space));
        if !is_harmless || !piece.instructions().iter().all(|&index| taken.insert(index)) {
            return;
        }
        row.push(piece);
    }
}

/// The registers that depend on a region, at some point of a row.
#[derive(Default)]
pub struct Inexact(pub BTreeSet<RegId>);

impl Inexact {
    /// Moves past a piece, and says whether it can be computed without the regions before it.
    pub fn pass(&mut self, purity: &Purity, piece: &Piece) -> bool {
        let body = &purity.function.body;
        let is_exact = matches!(*piece, Piece::Straight(index, _)
            if uses(&body[index]).all(|it| !self.0.contains(&it)));
        for register in piece.instructions().iter().flat_map(|&index| body[index].writes()) {
            if is_exact {
                self.0.remove(&register);
            } else {
                self.0.insert(register);
            }
        }
        if let Piece::Region(body) = piece {
            self.0.retain(|it| !body.known.contains_key(it));
        }
        is_exact
    }
}
