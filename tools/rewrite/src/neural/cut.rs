//! Chooses the values at which a network joins the program.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::{FuncId, Instruction, Module, Op, Operand, RegId, Type};

use super::lead::{self, Prefix};
use super::numbers::{Value, describe};
use super::operands::uses;
use super::purity::{Obstacle, Purity};
use super::span::{self, Inexact, Piece, Span};
use crate::regions::Regions;

/// Some of the inputs will turn out to be constants.
const MOST_INPUTS: usize = 64;
const MOST_OUTPUTS: usize = 16;

/// A span with some of the straight code around it, as a function from registers to registers.
#[derive(Clone, Debug)]
pub struct Cut {
    pub function: FuncId,
    /// The PTX line at which the network would stand, and the last that it would replace.
    pub lines: (u32, u32),
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
    pub(super) start: usize,
    pub(super) end: usize,
    /// The instructions from `start` to `end`.
    pub(super) inside: BTreeSet<usize>,
    /// Those of them that do not depend on a region, and so stay; in the order in which they run.
    pub(super) kept: Vec<usize>,
    /// The instructions before `start` whose work the network does too.
    pub(super) lead: Vec<usize>,
    pub(super) prefix: Prefix,
    /// The stores of the outputs that belong in memory. Those are the first outputs.
    pub(super) stores: Vec<Instruction>,
}

impl Cut {
    /// The PTX lines whose work the network would do.
    pub fn replaced_lines(&self, module: &Module) -> BTreeSet<u32> {
        let replaced = self.footprint().filter(|index| !self.kept.contains(index));
        span::lines_with_calls(module, self.function, replaced)
    }

    /// Whether the two cannot both be replaced.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_in_other = |index| other.inside.contains(&index) || other.lead.contains(&index);
        self.function == other.function && self.footprint().any(is_in_other)
    }

    fn footprint(&self) -> impl Iterator<Item = usize> {
        self.inside.iter().chain(&self.lead).copied()
    }

    pub(super) fn check_values(&self) -> Result<(), Obstacle> {
        if self.inputs.iter().chain(&self.outputs).any(|it| it.is_odd) {
            return Err(Obstacle::OddValue);
        }
        match (self.inputs.len(), self.outputs.len()) {
            (_, 0) => Err(Obstacle::NoOutput),
            (..=MOST_INPUTS, ..=MOST_OUTPUTS) => Ok(()),
            (inputs, outputs) => Err(Obstacle::TooWide(inputs, outputs)),
        }
    }
}

/// Each promising end of a span with each promising set of inputs.
pub fn all(purity: &Purity, regions: &Regions, span: &Span) -> Vec<Cut> {
    let mut row = span.pieces.clone();
    span::extend(purity, regions, &BTreeMap::new(), &mut row);
    let ends = ends(purity, regions, &row, span.pieces.len());
    ends.into_iter()
        .flat_map(|(length, outputs)| cuts(purity, regions, &row[..length], &outputs))
        .collect()
}

/// Lengths of `row` with their outputs: the shortest, the longest, and the longest with the fewest.
fn ends(
    purity: &Purity,
    regions: &Regions,
    row: &[Piece],
    shortest: usize,
) -> BTreeMap<usize, Vec<RegId>> {
    let (mut inexact, mut ends) = (Inexact::default(), Vec::new());
    for (length, piece) in (1..).zip(row) {
        if !inexact.pass(purity, piece) && length >= shortest {
            let mut outputs = regions.live_before(piece.end());
            outputs.retain(|it| inexact.0.contains(it));
            let may_be_address =
                |&it: &RegId| matches!(describe(purity.function, it, it).ty, Type::S64 | Type::U64);
            if length == shortest || !outputs.iter().any(may_be_address) {
                ends.push((length, outputs));
            }
        }
    }
    let fewest = ends.iter().rev().min_by_key(|(_, outputs)| outputs.len());
    [ends.first(), fewest, ends.last()].into_iter().flatten().cloned().collect()
}

fn cuts(purity: &Purity, regions: &Regions, row: &[Piece], outputs: &[RegId]) -> Vec<Cut> {
    let (function, start) = (purity.function, row[0].start());
    let (mut prefix, mut copies, mut inexact) =
        (Prefix::default(), BTreeMap::new(), Inexact::default());
    let (mut live_in, mut kept) = (BTreeSet::new(), Vec::new());
    let (mut stores, mut stored, mut copied) = (Vec::new(), Vec::new(), BTreeSet::new());
    for piece in row {
        let mut used: Vec<_> = match piece {
            Piece::Region(body) => {
                body.region.inputs.iter().copied().filter(|it| body.relevant.contains(it)).collect()
            }
            Piece::Straight(index, _) => uses(&function.body[*index]).collect(),
        };
        used.retain(|it| !inexact.0.contains(it));
        if inexact.pass(purity, piece) {
            if !matches!(function.body[piece.start()].op, Op::Branch { .. }) {
                prefix.copy(function, piece.start(), &mut copies);
                kept.push(piece.start());
            }
            continue;
        }
        live_in.extend(used.iter().map(|it| *copies.get(it).unwrap_or(it)));
        let mut relevant = None;
        if let Piece::Region(body) = piece {
            relevant = Some(&body.relevant);
            let known = body.known.values().flat_map(|it| &it.steps);
            kept.extend(known.clone());
            let steps = body.elements.iter().flat_map(|it| &it.address.steps).chain(known);
            steps
                .filter(|&&it| copied.insert(it))
                .for_each(|&it| prefix.copy(function, it, &mut copies));
            for element in &body.elements {
                let address = prefix.address(function, element, &copies);
                let register = match element.is_input {
                    true => prefix.compute(
                        function,
                        element.register,
                        Op::Load(element.access),
                        &[address],
                    ),
                    false => prefix.register(function, element.register),
                };
                live_in.extend(element.is_input.then_some(register));
                if element.is_output {
                    stores.push(Instruction::new(
                        Op::Store(element.access),
                        Vec::new(),
                        vec![address, Operand::Reg(register)],
                    ));
                    stored.push(register);
                }
            }
        }
        // Parameters and special registers are inputs that no register brings in.
        for &index in piece.instructions() {
            let instruction = &function.body[index];
            let is_special = matches!(instruction.sources[..], [Operand::Special(_)]);
            let matters =
                relevant.is_none_or(|all| instruction.writes().any(|it| all.contains(&it)));
            if matters && (is_special || purity.reads_parameter(instruction)) {
                prefix.copy(function, index, &mut BTreeMap::new());
                let copy = prefix.code.last_mut().expect("it was just added");
                copy.guard = None;
                live_in.extend(copy.writes());
            }
        }
    }

    let inside: BTreeSet<_> = row.iter().flat_map(Piece::instructions).copied().collect();
    let line = |index: &usize| function.body[*index].line;
    let lines = (line(&start), inside.iter().map(line).max().unwrap_or(0));
    let value = |&it: &RegId| describe(function, it, prefix.original(function, it));
    let cut = |(inputs, lead): (BTreeSet<RegId>, Vec<usize>)| Cut {
        function: purity.id,
        lines,
        inputs: inputs.iter().map(value).collect(),
        outputs: stored.iter().chain(outputs).map(value).collect(),
        start,
        end: row[row.len() - 1].end(),
        inside: inside.clone(),
        kept: kept.clone(),
        lead,
        prefix: prefix.clone(),
        stores: stores.clone(),
    };
    lead::choices(purity, regions, (start, &inside), &prefix, live_in)
        .into_iter()
        .map(cut)
        .collect()
}
