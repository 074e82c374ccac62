//! Collects insertions into a function, so that indices keep their meaning until all are known.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use petgraph::algo::dominators::{self, Dominators};
use petgraph::graph::{DiGraph, NodeIndex};
use warpsim_isa::{BlockId, Cfg, Function, Instruction, Op};

use crate::emit::Emitter;

/// A place for new code, by the index of an old instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Point {
    /// Before all labels.
    Start,
    /// After the instruction's labels.
    Before(usize),
    /// Before the next one's labels.
    After(usize),
}

pub struct Patch<'a> {
    /// Its instructions may be changed in place, but not moved.
    pub function: &'a mut Function,
    needs_members: bool,
    insertions: BTreeMap<Point, Vec<Instruction>>,
    dominators: OnceCell<(Cfg, Dominators<NodeIndex>)>,
}

impl<'a> Patch<'a> {
    pub fn new(function: &'a mut Function, needs_members: bool) -> Self {
        Self { function, needs_members, insertions: BTreeMap::new(), dominators: OnceCell::new() }
    }

    /// Appends to the code at `point`.
    pub fn at(&mut self, point: Point) -> Emitter<'_> {
        let code = self.insertions.entry(point).or_default();
        Emitter { function: self.function, code, needs_members: self.needs_members }
    }

    /// The last point that a thread must pass before it enters the loop that starts at `header`.
    pub fn before_loop(&self, header: usize) -> Point {
        let (cfg, tree) = self.dominators.get_or_init(|| {
            let cfg = Cfg::new(self.function);
            let edges = (0..)
                .zip(cfg.blocks())
                .flat_map(|(from, block)| block.successors.iter().map(move |to| (from, to.0)));
            let tree =
                dominators::simple_fast(&DiGraph::<(), ()>::from_edges(edges), NodeIndex::new(0));
            (cfg, tree)
        });
        let Some(block) = tree.immediate_dominator(NodeIndex::new(cfg.block_of(header).index()))
        else {
            return Point::Start;
        };
        let last = cfg[BlockId(block.index() as u32)].instructions.end - 1;
        if matches!(self.function.body[last].op, Op::Branch { .. }) {
            Point::Before(last)
        } else {
            Point::After(last)
        }
    }

    pub fn apply(mut self) {
        let mut take = |point| self.insertions.remove(&point).unwrap_or_default();
        self.function.replace_instructions(take(Point::Start), |index, instruction, code| {
            code.extend(take(Point::Before(index)));
            code.push(instruction);
            code.extend(take(Point::After(index)));
        });
    }
}
