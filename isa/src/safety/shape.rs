//! The control structure of a function: dominators, loops, and the region of each branch.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use rustc_hash::FxHashSet;

use super::budget::{Budget, Exhausted};
use crate::{BlockId, Cfg, Function, Op, PostDominators, RegId};

/// The cycles through a block that dominates them.
pub(super) struct Loop {
    pub header: BlockId,
    /// The blocks that jump back to the header.
    pub latches: Vec<BlockId>,
    pub blocks: FxHashSet<BlockId>,
}

/// The blocks that a thread can visit after a branch, before the paths from it meet.
pub(super) struct Region {
    pub blocks: Vec<BlockId>,
    members: FxHashSet<BlockId>,
}

impl Region {
    pub fn contains(&self, block: BlockId) -> bool {
        self.members.contains(&block)
    }
}

/// What is known of one block.
#[derive(Clone, Default)]
struct Facts {
    /// Its position in [`Shape::order`], if it is reachable.
    rank: Option<usize>,
    dominator: Option<BlockId>,
    /// It dominates the blocks whose `first` is in `first..first + size`.
    first: usize,
    size: usize,
    meeting: Option<BlockId>,
    innermost: Option<usize>,
    is_tangled: bool,
}

pub(super) struct Shape<'a> {
    pub function: &'a Function,
    pub cfg: Cfg,
    /// The reachable blocks, each after its predecessors but those that close a cycle.
    pub order: Vec<BlockId>,
    /// Each before those inside it.
    pub loops: Vec<Loop>,
    facts: Vec<Facts>,
}

impl<'a> Shape<'a> {
    pub fn new(function: &'a Function, budget: &Budget) -> Result<Self, Exhausted> {
        let cfg = Cfg::new(function);
        let post_dominators = PostDominators::new(&cfg);
        let meeting = |block| post_dominators.immediate(BlockId(block));
        let facts = (0..=cfg.exit().0).map(|at| Facts { meeting: meeting(at), ..Facts::default() });
        let facts = facts.collect();
        let mut shape = Self { function, cfg, order: Vec::new(), loops: Vec::new(), facts };
        shape.find_dominators();
        shape.find_loops(budget)?;
        Ok(shape)
    }

    fn find_dominators(&mut self) {
        let mut graph = DiGraph::<(), ()>::new();
        for _ in self.cfg.blocks() {
            graph.add_node(());
        }
        for (from, block) in graph.node_indices().zip(self.cfg.blocks()) {
            for to in &block.successors {
                graph.add_edge(from, NodeIndex::new(to.index()), ());
            }
        }
        let (entry, id) = (NodeIndex::new(0), |node: NodeIndex| BlockId(node.index() as u32));
        self.order = DfsPostOrder::new(&graph, entry).iter(&graph).map(id).collect();
        self.order.reverse();

        let tree = dominators::simple_fast(&graph, entry);
        for (rank, block) in self.order.iter().enumerate().rev() {
            let dominator = tree.immediate_dominator(NodeIndex::new(block.index())).map(id);
            let facts = &mut self.facts[block.index()];
            (facts.rank, facts.dominator, facts.size) = (Some(rank), dominator, facts.size + 1);
            let size = facts.size;
            if let Some(dominator) = dominator {
                self.facts[dominator.index()].size += size;
            }
        }
        let mut numbered = vec![1; self.facts.len()];
        for block in &self.order {
            if let Some(parent) = self.facts[block.index()].dominator.map(BlockId::index) {
                self.facts[block.index()].first = self.facts[parent].first + numbered[parent];
                numbered[parent] += self.facts[block.index()].size;
            }
        }
    }

    fn find_loops(&mut self, budget: &Budget) -> Result<(), Exhausted> {
        for header in self.order.clone() {
            let closing = self.predecessors(header).filter(|&from| self.goes_back(from, header));
            let (latches, others): (Vec<_>, Vec<_>) =
                closing.partition(|&from| self.dominates(header, from));
            self.facts[header.index()].is_tangled = !others.is_empty();
            if latches.is_empty() {
                continue;
            }
            let mut blocks = FxHashSet::from_iter([header]);
            let mut pending = latches.clone();
            while let Some(block) = pending.pop() {
                budget.spend(1)?;
                if blocks.insert(block) {
                    pending.extend(self.predecessors(block));
                }
            }
            for block in &blocks {
                self.facts[block.index()].innermost = Some(self.loops.len());
            }
            self.loops.push(Loop { header, latches, blocks });
        }
        Ok(())
    }

    fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let all = self.cfg[block].predecessors.iter().copied();
        all.filter(|from| self.facts[from.index()].rank.is_some())
    }

    /// The position of a reachable block in [`Self::order`].
    pub fn rank(&self, block: BlockId) -> usize {
        self.facts[block.index()].rank.unwrap_or(usize::MAX)
    }

    /// Whether this edge closes a cycle.
    pub fn goes_back(&self, from: BlockId, to: BlockId) -> bool {
        self.rank(to) <= self.rank(from)
    }

    /// Whether every path to `later` visits `block`. Both must be reachable.
    pub fn dominates(&self, block: BlockId, later: BlockId) -> bool {
        let Facts { first, size, .. } = self.facts[block.index()];
        (first..first + size).contains(&self.facts[later.index()].first)
    }

    pub fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.facts[block.index()].dominator
    }

    /// Where the paths from the end of `block` meet.
    pub fn meeting(&self, block: BlockId) -> BlockId {
        self.facts[block.index()].meeting.unwrap_or(self.cfg.exit())
    }

    /// Whether it starts a cycle that can also be entered elsewhere, and so is not a [`Loop`].
    pub fn is_tangled(&self, block: BlockId) -> bool {
        self.facts[block.index()].is_tangled
    }

    /// The index of the innermost loop that holds `block`.
    pub fn innermost(&self, block: BlockId) -> Option<usize> {
        self.facts[block.index()].innermost
    }

    /// The index of the loop whose header is `block`.
    pub fn loop_at(&self, block: BlockId) -> Option<usize> {
        self.innermost(block).filter(|&index| self.loops[index].header == block)
    }

    /// The guarded `bra`, `ret` or `exit` that ends `block`.
    pub fn decision(&self, block: BlockId) -> Option<usize> {
        let last = self.cfg[block].instructions.clone().next_back()?;
        let instruction = &self.function.body[last];
        let decides = instruction.op.ends_block() && instruction.op != Op::Trap;
        (decides && instruction.guard.is_some()).then_some(last)
    }

    /// If just one way from `block` leaves the loop, whether that is the taken one.
    pub fn exit_is_taken(&self, block: BlockId, cycle: &Loop) -> Option<bool> {
        let &[taken, other] = &self.cfg[block].successors[..] else { return None };
        let leaves = |to| !cycle.blocks.contains(&to);
        (leaves(taken) != leaves(other)).then(|| leaves(taken))
    }

    /// The region of the branch that ends `block`.
    pub fn region(&self, block: BlockId, budget: &Budget) -> Result<Region, Exhausted> {
        let meeting = self.meeting(block);
        let mut region = Region { blocks: Vec::new(), members: FxHashSet::default() };
        let mut pending = self.cfg[block].successors.clone();
        while let Some(next) = pending.pop() {
            if next != meeting && region.members.insert(next) {
                budget.spend(4 + self.cfg[next].instructions.len() / 2)?;
                region.blocks.push(next);
                pending.extend(&self.cfg[next].successors);
            }
        }
        Ok(region)
    }

    /// The whole function, as the region of a call.
    pub fn everything(&self) -> Region {
        Region { blocks: self.order.clone(), members: self.order.iter().copied().collect() }
    }

    /// The registers that these blocks write, with repeats.
    pub fn written<'b>(
        &self,
        blocks: impl IntoIterator<Item = &'b BlockId>,
    ) -> impl Iterator<Item = RegId> {
        let indices = blocks.into_iter().flat_map(|&block| self.cfg[block].instructions.clone());
        indices.flat_map(|index| self.function.body[index].writes())
    }
}
