//! The rules that turn a function into edges of the dependence graph.

mod control;
mod data;

use rustc_hash::FxHashMap;

use super::budget::{Budget, Exhausted};
use super::calls::Calls;
use super::code::Code;
use super::demands::Demands;
use super::graph::{Graph, Node};
use super::memory::Memory;
use super::site::{Hazard, Place, Technique};
use super::values::ValueId;
use crate::BlockId;

pub(super) use data::is_herdable;

/// A site, and the node that stands for its wrong outcome.
pub(super) struct Candidate {
    pub place: Place,
    pub technique: Technique,
    /// Whether the taken side leaves the loop, and the loop's header.
    pub exit: Option<(bool, usize)>,
    pub node: Node,
}

/// What the rules for all functions share.
pub(super) struct Context<'a> {
    pub memory: &'a Memory<'a>,
    pub calls: &'a Calls,
    pub budget: &'a Budget,
}

/// Adds a function to the graph, and returns its sites.
pub(super) fn apply(
    code: &Code,
    context: &Context,
    graph: &mut Graph,
) -> Result<Vec<Candidate>, Exhausted> {
    let blocks = code.shape.cfg.blocks().len();
    let mut rules = Rules {
        code,
        context,
        demands: Demands::new(code),
        reads_local: code.reads_local(),
        values: graph.nodes(code.values.all.len()),
        forced: graph.nodes(blocks),
        skipped: graph.nodes(blocks),
        abandoned: graph.nodes(blocks),
        forgotten: graph.nodes(blocks),
        misdirected: graph.nodes(blocks),
        graph,
        unmet: FxHashMap::default(),
        hazards: FxHashMap::default(),
        candidates: Vec::new(),
    };
    rules.link_data()?;
    rules.link_control()?;
    Ok(rules.candidates)
}

struct Rules<'a> {
    code: &'a Code<'a>,
    context: &'a Context<'a>,
    demands: Demands<'a>,
    reads_local: Vec<bool>,
    graph: &'a mut Graph,
    values: Node,
    forced: Node,
    skipped: Node,
    abandoned: Node,
    forgotten: Node,
    misdirected: Node,
    /// By instruction, the node for running it where its demand may not hold.
    unmet: FxHashMap<usize, Node>,
    hazards: FxHashMap<(usize, Hazard), Node>,
    candidates: Vec<Candidate>,
}

impl Rules<'_> {
    /// The value is wrong.
    fn value(&self, value: ValueId) -> Node {
        self.values.plus(value.index())
    }

    /// A thread runs the block that should not, or the reverse.
    fn forced(&self, block: BlockId) -> Node {
        self.forced.plus(block.index())
    }

    /// A thread leaves out all or part of the block.
    fn skipped(&self, block: BlockId) -> Node {
        self.skipped.plus(block.index())
    }

    /// A thread leaves out the block and all that follows.
    fn abandoned(&self, block: BlockId) -> Node {
        self.abandoned.plus(block.index())
    }

    /// A thread leaves out the block's stores to local memory, and may go on to read that.
    fn forgotten(&self, block: BlockId) -> Node {
        self.forgotten.plus(block.index())
    }

    /// A thread goes the wrong way at the end of the block.
    fn misdirected(&self, block: BlockId) -> Node {
        self.misdirected.plus(block.index())
    }

    fn link(&mut self, from: Node, to: Node) {
        self.graph.link(from, to);
    }

    fn hazard(&mut self, instruction: usize, hazard: Hazard) -> Node {
        let known = self.hazards.entry((instruction, hazard));
        *known.or_insert_with(|| self.graph.hazard(self.code.place(instruction), hazard))
    }

    /// Makes `cause`, and so all that reaches it, unsafe.
    fn forbid(&mut self, cause: Node, instruction: usize, hazard: Hazard) {
        let hazard = self.hazard(instruction, hazard);
        self.link(cause, hazard);
    }

    /// Lists a site, and returns its node.
    fn site(
        &mut self,
        instruction: usize,
        technique: Technique,
        exit: Option<(bool, usize)>,
    ) -> Node {
        let (place, node) = (self.code.place(instruction), self.graph.nodes(1));
        self.candidates.push(Candidate { place, technique, exit, node });
        node
    }
}
