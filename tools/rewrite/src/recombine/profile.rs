//! How often each instruction ran.

use warpsim_isa::{FloatOp, FuncId, IntOp, Module, Op, Type};

use super::effects::{called, callee};
use super::graph::Graph;

/// What one instruction did in a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// How often a warp issued it.
    pub issues: u64,
    /// The active lanes of those issues.
    pub lanes: u64,
    /// The issues in which they went different ways.
    pub divergences: u64,
}

impl Counts {
    /// From its fields, in order.
    pub fn new(issues: u64, lanes: u64, divergences: u64) -> Self {
        Self { issues, lanes, divergences }
    }
}

/// The counts of a kernel's instructions over some launches.
#[derive(Clone, Debug)]
pub struct Profile {
    pub(super) blocks: u64,
    counts: Vec<Counts>,
    /// By instruction, its issues weighted by how long each keeps a unit.
    work: Vec<f64>,
}

impl Profile {
    /// `ran` is the module that ran `blocks` blocks of `kernel`, and `of_line` has the counts of its
    /// PTX lines. It should have one instruction a line, as it does once printed and parsed again.
    pub fn new(ran: &Module, kernel: FuncId, blocks: u64, of_line: impl Fn(u32) -> Counts) -> Self {
        let own_work = |id: FuncId| {
            ran[id].body.iter().map(|it| of_line(it.line).issues as f64 * weight(it.op))
        };
        let work_of_call = |id: FuncId| {
            let calls = ran[id].body.first().map_or(0, |first| of_line(first.line).issues);
            called(ran, id).into_iter().flat_map(own_work).sum::<f64>() / calls.max(1) as f64
        };
        let body = &ran[kernel].body;
        let counts: Vec<_> = body.iter().map(|it| of_line(it.line)).collect();
        let work = body.iter().zip(&counts).map(|(it, counts)| {
            counts.issues as f64 * (weight(it.op) + callee(it).map_or(0.0, work_of_call))
        });
        Self { blocks, work: work.collect(), counts }
    }

    /// For a body of `length` instructions, among which `place` tells where each old one now is.
    pub(super) fn moved(&self, length: usize, place: impl Fn(usize) -> usize) -> Self {
        let (mut counts, mut work) = (vec![Counts::default(); length], vec![0.0; length]);
        for old in 0..self.counts.len() {
            (counts[place(old)], work[place(old)]) = (self.counts[old], self.work[old]);
        }
        Self { blocks: self.blocks, counts, work }
    }

    pub(super) fn at(&self, index: usize) -> Counts {
        self.counts.get(index).copied().unwrap_or_default()
    }

    pub(super) fn work(&self, instructions: impl IntoIterator<Item = usize>) -> f64 {
        instructions.into_iter().filter_map(|index| self.work.get(index)).sum()
    }

    /// The lanes that went from one instruction to the next.
    pub(super) fn lanes(&self, graph: &Graph, from: usize, to: usize) -> u64 {
        let even_share = || self.at(from).lanes / graph.successors[from].len() as u64;
        self.deduce(graph, from, to, 3).unwrap_or_else(even_share)
    }

    /// As many lanes leave an instruction as come to it.
    fn deduce(&self, graph: &Graph, from: usize, to: usize, depth: u32) -> Option<u64> {
        let rest = |at: usize, others: &mut dyn Iterator<Item = (usize, usize)>| {
            let others = others.filter(|&edge| edge != (from, to));
            let known =
                others.map(|(from, to)| self.deduce(graph, from, to, depth.checked_sub(1)?));
            Some(self.counts.get(at)?.lanes.saturating_sub(known.sum::<Option<u64>>()?))
        };
        let by_source = || rest(from, &mut graph.successors[from].iter().map(|&to| (from, to)));
        let by_target = || rest(to, &mut graph.predecessors[to].iter().map(|&from| (from, to)));
        if graph.predecessors[to].len() == 1 {
            by_target().or_else(by_source)
        } else {
            by_source().or_else(by_target)
        }
    }
}

/// Roughly the issue slots that an instruction is worth: the special function unit is narrow.
fn weight(op: Op) -> f64 {
    use FloatOp::{Cos, Div, Ex2, Lg2, Rcp, Rsqrt, Sin, Sqrt};
    match op {
        Op::Float { ty: Type::F64, .. }
        | Op::Float { op: Div | Sqrt | Rsqrt | Rcp | Sin | Cos | Ex2 | Lg2, .. }
        | Op::Int { op: IntOp::Div | IntOp::Rem, .. } => 8.0,
        _ => 1.0,
    }
}
