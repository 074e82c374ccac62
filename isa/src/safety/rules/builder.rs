//! The state that the rules share, and the nodes and edges that they make.

use rustc_hash::FxHashMap;

use crate::BlockId;
use crate::safety::budget::Budget;
use crate::safety::calls::Calls;
use crate::safety::code::Code;
use crate::safety::demands::Demands;
use crate::safety::graph::{Graph, Node};
use crate::safety::memory::Memory;
use crate::safety::site::{Hazard, Place, Technique};
use crate::safety::values::ValueId;

/// A site, and the node that stands for its wrong outcome.
pub(crate) struct Candidate {
    pub place: Place,
    pub technique: Technique,
    /// Whether the taken side leaves the loop, and the loop's header.
    pub exit: Option<(bool, usize)>,
    pub node: Node,
}

/// What the rules for all functions share.
pub(crate) struct Context<'a> {
    pub memory: &'a Memory<'a>,
    pub calls: &'a Calls,
    pub budget: &'a Budget,
}

pub(super) struct Rules<'a> {
    pub(super) code: &'a Code<'a>,
    pub(super) context: &'a Context<'a>,
    pub(super) demands: Demands<'a>,
    pub(super) reads_local: Vec<bool>,
    pub(super) graph: &'a mut Graph,
    pub(super) values: Node,
    pub(super) forced: Node,
    pub(super) skipped: Node,
    pub(super) abandoned: Node,
    pub(super) forgotten: Node,
    pub(super) misdirected: Node,
    /// By instruction, the node for running it where its demand may not hold.
    pub(super) unmet: FxHashMap<usize, Node>,
    pub(super) hazards: FxHashMap<(usize, Hazard), Node>,
    pub(super) candidates: Vec<Candidate>,
}

impl Rules<'_> {
    /// The value is wrong.
    pub(super) fn value(&self, value: ValueId) -> Node {
        self.values.plus(value.index())
    }

    /// A thread runs the block that should not, or the reverse.
    pub(super) fn forced(&self, block: BlockId) -> Node {
        self.forced.plus(block.index())
    }

    /// A thread leaves out all or part of the block.
    pub(super) fn skipped(&self, block: BlockId) -> Node {
        self.skipped.plus(block.index())
    }

    /// A thread leaves out the block and all that follows.
    pub(super) fn abandoned(&self, block: BlockId) -> Node {
        self.abandoned.plus(block.index())
    }

    /// A thread leaves out the block's stores to local memory, and may go on to read that.
    pub(super) fn forgotten(&self, block: BlockId) -> Node {
        self.forgotten.plus(block.index())
    }

    /// A thread goes the wrong way at the end of the block.
    pub(super) fn misdirected(&self, block: BlockId) -> Node {
        self.misdirected.plus(block.index())
    }

    pub(super) fn link(&mut self, from: Node, to: Node) {
        self.graph.link(from, to);
    }

    pub(super) fn hazard(&mut self, instruction: usize, hazard: Hazard) -> Node {
        let known = self.hazards.entry((instruction, hazard));
        *known.or_insert_with(|| self.graph.hazard(self.code.place(instruction), hazard))
    }

    /// Makes `cause`, and so all that reaches it, unsafe.
    pub(super) fn forbid(&mut self, cause: Node, instruction: usize, hazard: Hazard) {
        let hazard = self.hazard(instruction, hazard);
        self.link(cause, hazard);
    }

    /// Lists a site, and returns its node.
    pub(super) fn site(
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
