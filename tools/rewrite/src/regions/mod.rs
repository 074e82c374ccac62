//! Finds the parts of a function that threads enter at one place and leave at one place.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use warpsim_isa::{BlockId, Cfg, Function, Liveness, Op, PostDominators, RegId};

/// The instructions that a thread can run from `start` until it first comes to `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// The index of its first instruction. In a loop it is reached again from within.
    pub start: usize,
    /// The index of the instruction that follows it, which other paths may reach too.
    pub end: usize,
    /// In order. They need not be adjacent, nor lie between `start` and `end`.
    pub instructions: Vec<usize>,
    /// In order, the registers whose values at `start` matter to it: those that it may read before
    /// it writes them, and the outputs that some path leaves as they were.
    pub inputs: Vec<RegId>,
    /// In order, the registers that it may write and that are live at `end`.
    pub outputs: Vec<RegId>,
}

impl Region {
    pub fn contains(&self, instruction: usize) -> bool {
        self.instructions.binary_search(&instruction).is_ok()
    }
}

/// The regions of one function.
pub struct Regions<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    liveness: Liveness<'a>,
    post_dominators: PostDominators<'a>,
}

impl<'a> Regions<'a> {
    pub fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let (liveness, post_dominators) = (Liveness::new(function, cfg), PostDominators::new(cfg));
        Self { function, cfg, liveness, post_dominators }
    }

    /// The smallest single-entry region of each conditional branch and each loop that has one.
    /// Two of them are nested or apart.
    pub fn all(&self) -> Vec<Region> {
        let blocks = &self.cfg.blocks()[..self.cfg.exit().index()];
        let of_block = |block: &warpsim_isa::Block| {
            [self.of_loop(block.instructions.start), self.of_branch(block.instructions.end - 1)]
        };
        blocks.iter().flat_map(of_block).flatten().collect()
    }

    /// From a conditional branch to where its paths meet. `None` if they do not, if one comes back
    /// to the branch first, or if other code jumps in.
    pub fn of_branch(&self, branch: usize) -> Option<Region> {
        let block = self.cfg.block_of(branch);
        if self.cfg[block].successors.len() < 2 {
            return None;
        }
        let region = self.between(branch, self.post_dominators.reconvergence(branch)?)?;
        let comes_back = self.predecessors(branch).iter().any(|&from| region.contains(from));
        (!comes_back && self.is_single_entry(&region)).then_some(region)
    }

    /// The sides of the branch with which `region` starts, if it is that of a branch.
    pub fn arms(&self, region: &Region) -> Vec<Region> {
        let starts =
            Some(self.successors(region.start)).filter(|it| it.len() == 2).unwrap_or_default();
        let arms = starts.into_iter().filter_map(|start| self.between(start, region.end));
        arms.filter(|it| !it.contains(region.start) && self.is_single_entry(it)).collect()
    }

    /// From the first instruction of a loop to where its exits meet.
    pub fn of_loop(&self, header: usize) -> Option<Region> {
        let block = self.cfg.block_of(header);
        let predecessors = &self.cfg[block].predecessors;
        if predecessors.len() < 2 && header > 0 || predecessors.is_empty() {
            return None;
        }
        let mut meeting = self.post_dominators.immediate(block)?;
        while self.reaches(meeting, block) {
            meeting = self.post_dominators.immediate(meeting)?;
        }
        let region = self.between(header, self.cfg[meeting].instructions.start)?;
        let is_loop = self.predecessors(header).iter().any(|&from| region.contains(from));
        (is_loop && self.is_single_entry(&region)).then_some(region)
    }

    /// Whether `from` leads to `header` within the loop that `header` starts, if it starts one.
    fn reaches(&self, from: BlockId, header: BlockId) -> bool {
        // The blocks that cannot be reached without passing the header are those that it dominates.
        let mut outside = vec![false; self.cfg.blocks().len()];
        self.flood(BlockId(0), header, &mut outside);
        !outside[from.index()] && self.flood(from, header, &mut outside)
    }

    /// Marks the unmarked blocks that `from` reaches before `stop`. Returns whether it met `stop`.
    fn flood(&self, from: BlockId, stop: BlockId, marked: &mut [bool]) -> bool {
        let (mut pending, mut has_met) = (vec![from], false);
        while let Some(block) = pending.pop() {
            if block == stop {
                has_met = true;
            } else if !std::mem::replace(&mut marked[block.index()], true) {
                pending.extend(&self.cfg[block].successors);
            }
        }
        has_met
    }

    /// The region between any two instructions, also inside basic blocks. `None` if it is empty or a
    /// thread can return or exit in it. Other code may jump in: see [`Self::is_single_entry`].
    pub fn between(&self, start: usize, end: usize) -> Option<Region> {
        let body = &self.function.body;
        let (mut inside, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(index) = pending.pop() {
            if index != end && inside.insert(index) {
                if matches!(body.get(index)?.op, Op::Return | Op::Exit) {
                    return None;
                }
                pending.extend(self.successors(index));
            }
        }
        let written: BTreeSet<_> = inside.iter().flat_map(|&index| body[index].writes()).collect();
        let mut outputs = self.live_before(end);
        outputs.retain(|register| written.contains(register));
        let mut region = Region {
            start,
            end,
            instructions: inside.into_iter().collect(),
            inputs: Vec::new(),
            outputs,
        };
        let live = self.live_before(start).into_iter();
        region.inputs = live.filter(|&register| self.needs(&region, register)).collect();
        (start != end).then_some(region)
    }

    /// Whether the value that `register` has at the start of `region` matters to it.
    fn needs(&self, region: &Region, register: RegId) -> bool {
        let body = &self.function.body;
        let (mut seen, mut pending) = (vec![false; body.len() + 1], vec![region.start]);
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut seen[index], true) || index == region.end {
                continue;
            }
            let (instruction, guard) = (&body[index], body[index].guard.map(|it| it.register));
            if instruction.reads().chain(guard).any(|it| it == register) {
                return true;
            }
            if guard.is_some() || instruction.writes().all(|it| it != register) {
                pending.extend(self.successors(index));
            }
        }
        seen[region.end] && region.outputs.contains(&register)
    }

    /// Whether other code enters it only at its start.
    pub fn is_single_entry(&self, region: &Region) -> bool {
        let inner = region.instructions.iter().filter(|&&index| index != region.start);
        inner.flat_map(|&index| self.predecessors(index)).all(|from| region.contains(from))
    }

    /// In order, the registers that are live before an instruction.
    pub fn live_before(&self, instruction: usize) -> Vec<RegId> {
        let block = self.cfg.block_of(instruction);
        let mut found = None;
        let first = self.liveness.walk_back(block, |index, live| {
            if index + 1 == instruction {
                found = Some(live.iter().collect());
            }
        });
        found.unwrap_or_else(|| first.iter().collect())
    }

    /// The instructions that can come next. The body's length stands for leaving the function.
    pub fn successors(&self, instruction: usize) -> Vec<usize> {
        let block = &self.cfg[self.cfg.block_of(instruction)];
        if instruction + 1 < block.instructions.end {
            return vec![instruction + 1];
        }
        block.successors.iter().map(|&next| self.cfg[next].instructions.start).collect()
    }

    /// The instructions that can come just before.
    pub fn predecessors(&self, instruction: usize) -> Vec<usize> {
        let block = &self.cfg[self.cfg.block_of(instruction)];
        if instruction > block.instructions.start {
            return vec![instruction - 1];
        }
        block.predecessors.iter().map(|&last| self.cfg[last].instructions.end - 1).collect()
    }
}
