//! Post-dominators: where the paths from a branch meet again.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{BlockId, Cfg};

/// The immediate post-dominator of each block: the first other block on every path to the exit.
///
/// Paths that never reach the exit (endless loops, traps) do not count against those that do. Where
/// there are no others, the last block of such a region stands in for its way out.
#[derive(Clone, Debug)]
pub struct PostDominators<'a> {
    cfg: &'a Cfg,
    immediate: Vec<Option<BlockId>>,
}

impl<'a> PostDominators<'a> {
    /// Finds them all.
    pub fn new(cfg: &'a Cfg) -> Self {
        let node = |block: BlockId| NodeIndex::new(block.index());
        let count = cfg.blocks().len();
        let mut reversed = DiGraph::<(), ()>::with_capacity(count, 2 * count);
        for _ in 0..count {
            reversed.add_node(());
        }

        // A region is the blocks that reach its root and no earlier root. The exit is the first.
        let mut root_of = vec![None; count];
        let mut pending = Vec::new();
        for root in (0..=cfg.exit().0).rev().map(BlockId) {
            if root_of[root.index()].is_some() {
                continue;
            }
            if root != cfg.exit() {
                reversed.add_edge(node(cfg.exit()), node(root), ());
            }
            root_of[root.index()] = Some(root);
            pending.push(root);
            while let Some(block) = pending.pop() {
                for &predecessor in &cfg[block].predecessors {
                    let region = root_of[predecessor.index()].get_or_insert_with(|| {
                        pending.push(predecessor);
                        root
                    });
                    if *region == root {
                        reversed.add_edge(node(block), node(predecessor), ());
                    }
                }
            }
        }

        let tree = dominators::simple_fast(&reversed, node(cfg.exit()));
        let parent = |block| tree.immediate_dominator(block).map(|at| BlockId(at.index() as u32));
        Self { cfg, immediate: reversed.node_indices().map(parent).collect() }
    }

    /// `None` for the exit alone.
    pub fn immediate(&self, block: BlockId) -> Option<BlockId> {
        self.immediate[block.index()]
    }

    /// The instruction at which the threads that part at the instruction `branch` meet again, or
    /// `None` if they meet only by leaving the function.
    pub fn reconvergence(&self, branch: usize) -> Option<usize> {
        let meeting = self.immediate(self.cfg.block_of(branch))?;
        (meeting != self.cfg.exit()).then(|| self.cfg[meeting].instructions.start)
    }
}
