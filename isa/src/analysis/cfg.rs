//! The control-flow graph.

use std::ops::{Index, Range};

use crate::{Function, Op};

/// An index into [`Cfg::blocks`]. The function starts in block 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    /// Its position in the array.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Instructions that are entered only at the first and left only after the last. A call does not
/// end a block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// Indices into the function's body.
    pub instructions: Range<usize>,
    /// Each once; a branch's target comes first. An unguarded `trap` has none.
    pub successors: Vec<BlockId>,
    /// Each once, in order.
    pub predecessors: Vec<BlockId>,
}

/// A function's basic blocks, in the order of its body. The last is an empty exit block, to which
/// every `ret` and `exit` leads, and running past the last instruction.
#[derive(Clone, Debug)]
pub struct Cfg {
    blocks: Vec<Block>,
}

impl Cfg {
    /// Builds the graph, with unreachable code included.
    pub fn new(function: &Function) -> Self {
        let body = &function.body;
        let mut starts = vec![0, body.len()];
        for (index, instruction) in body.iter().enumerate() {
            if instruction.op.ends_block() {
                starts.push(index + 1);
                starts.extend(instruction.labels().map(|label| function[label].position));
            }
        }
        starts.sort_unstable();
        starts.dedup();

        let ends = starts[1..].iter().copied().chain([body.len()]);
        let blocks = starts.iter().zip(ends).map(|(&start, end)| Block {
            instructions: start..end,
            successors: Vec::new(),
            predecessors: Vec::new(),
        });
        let mut cfg = Self { blocks: blocks.collect() };
        for block in (0..cfg.exit().0).map(BlockId) {
            let last = &body[cfg[block].instructions.end - 1];
            for label in last.labels() {
                cfg.connect(block, cfg.block_of(function[label].position));
            }
            if matches!(last.op, Op::Return | Op::Exit) {
                cfg.connect(block, cfg.exit());
            }
            if last.guard.is_some() || !last.op.ends_block() {
                cfg.connect(block, BlockId(block.0 + 1));
            }
        }
        cfg
    }

    fn connect(&mut self, from: BlockId, to: BlockId) {
        if !self[from].successors.contains(&to) {
            self.blocks[from.index()].successors.push(to);
            self.blocks[to.index()].predecessors.push(from);
        }
    }

    /// All blocks, the exit included.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The empty block in which all paths that leave the function meet.
    pub fn exit(&self) -> BlockId {
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// The block of an instruction; the exit for an index past the last.
    pub fn block_of(&self, instruction: usize) -> BlockId {
        let later = self.blocks.partition_point(|block| block.instructions.start <= instruction);
        BlockId(later as u32 - 1)
    }
}

impl Index<BlockId> for Cfg {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }
}
