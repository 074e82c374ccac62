//! What follows when threads take the wrong path at a branch, or are cut short on the right one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Rules;
use crate::safety::budget::Exhausted;
use crate::safety::counted::Counter;
use crate::safety::demands::Demand;
use crate::safety::graph::Node;
use crate::safety::shape::{Loop, Region};
use crate::safety::site::{Hazard, Safeguard, Technique};
use crate::safety::values::ValueId;
use crate::{BlockId, Op};

/// How each loop of a function is kept finite.
#[derive(Default)]
struct Bounds {
    counters: Vec<Option<Counter>>,
    /// For each loop, the node for its no longer ending by itself.
    runaways: Vec<Node>,
    /// The runaways that follow if a value inside a loop is stale.
    supported: FxHashMap<ValueId, Vec<Node>>,
}

impl Rules<'_> {
    pub(super) fn link_control(&mut self) -> Result<(), Exhausted> {
        let (code, shape) = (self.code, &self.code.shape);
        let mut bounds = Bounds::default();
        for cycle in &shape.loops {
            self.bound(cycle, &mut bounds)?;
        }
        let interface = self.context.calls.of(code.id);
        for &block in &shape.order {
            self.link(self.forced(block), self.skipped(block));
            self.link(self.abandoned(block), self.skipped(block));
            self.link(interface.skipped, self.skipped(block));
            self.link(interface.skipped, self.forgotten(block));
            for &next in &shape.cfg[block].successors {
                self.link(self.abandoned(block), self.abandoned(next));
            }
            // All other values in it are right if their operands are.
            for merge in code.values.merges(block).filter(|&merge| code.numbers.is_new(merge)) {
                self.link(self.forced(block), self.value(merge));
            }
            if let Some(branch) = shape.decision(block) {
                self.link_branch(block, branch, &bounds)?;
            }
        }
        if !shape.function.is_kernel {
            let everything = shape.everything();
            self.force(interface.forced, None, &everything, &bounds);
            for index in shape.order.iter().flat_map(|&block| shape.cfg[block].instructions.clone())
            {
                if self.demands.of(index).is_some() {
                    self.link(interface.forced, self.unmet[&index]);
                }
            }
        }
        Ok(())
    }

    /// Finds a loop's counter, and the exit to cap if that fails.
    fn bound(&mut self, cycle: &Loop, bounds: &mut Bounds) -> Result<(), Exhausted> {
        let (code, shape) = (self.code, &self.code.shape);
        let exits = code.exits(cycle, self.context.budget)?;
        let last = |block: BlockId| shape.cfg[block].instructions.end - 1;
        let is_branch = |block| matches!(code.instruction(last(block)).op, Op::Branch { .. });
        let is_nested = |block| shape.innermost(block) != shape.loop_at(cycle.header);
        let branches = exits.iter().filter(|&&(block, _)| is_branch(block));
        let runaway = match branches.min_by_key(|&&(block, _)| is_nested(block)) {
            Some(&(block, exit_is_taken)) => {
                let (exit, header) =
                    (code.place(last(block)), shape.cfg[cycle.header].instructions.start);
                let cap =
                    self.graph.safeguard(exit, Safeguard::Cap { exit, exit_is_taken, header });
                // The cap may also cut a thread that was right to stay.
                self.link(cap, self.misdirected(block));
                cap
            }
            None => self.hazard(last(cycle.latches[0]), Hazard::EndlessLoop),
        };
        let counter = code.counter(cycle, &exits);
        for &value in counter.iter().flat_map(|counter| &counter.support) {
            self.context.budget.spend(2)?;
            if code.is_inside(value, cycle) {
                bounds.supported.entry(value).or_default().push(runaway);
            } else {
                self.link(self.value(value), runaway);
            }
        }
        bounds.counters.push(counter);
        bounds.runaways.push(runaway);
        Ok(())
    }

    fn link_branch(
        &mut self,
        block: BlockId,
        branch: usize,
        bounds: &Bounds,
    ) -> Result<(), Exhausted> {
        let (code, shape) = (self.code, &self.code.shape);
        let region = shape.region(block, self.context.budget)?;
        let misdirected = self.misdirected(block);
        self.force(misdirected, Some(block), &region, bounds);
        let unproven = self.unproven(block, branch, &region)?;
        for index in &unproven {
            self.link(misdirected, self.unmet[index]);
        }
        for merge in code.values.merges(shape.meeting(block)) {
            let is_inside = |from: BlockId| from == block || region.contains(from);
            let arriving =
                code.values.merged(merge).filter(|(from, _)| from.is_some_and(is_inside));
            self.context.budget.spend(shape.cfg[shape.meeting(block)].predecessors.len())?;
            if code.numbers.common(arriving.map(|(_, value)| value)).is_none() {
                self.link(misdirected, self.value(merge));
            }
        }
        if !matches!(code.instruction(branch).op, Op::Branch { .. }) {
            return Ok(());
        }

        let exit = shape.innermost(block).map(|at| &shape.loops[at]).and_then(|cycle| {
            Some((shape.exit_is_taken(block, cycle)?, shape.cfg[cycle.header].instructions.start))
        });
        let sites = Technique::AT_BRANCHES.map(|technique| self.site(branch, technique, exit));
        let [herded, terminated, exited] = sites;
        self.link(herded, misdirected);
        self.context.budget.spend(bounds.counters.len() / 8)?;
        for (counter, &runaway) in bounds.counters.iter().zip(&bounds.runaways) {
            if counter
                .as_ref()
                .is_some_and(|counter| counter.exit == block && !counter.is_monotonic)
            {
                self.link(herded, runaway);
            }
        }
        self.cut_short(terminated, block, branch, &region, bounds);
        if shape.function.is_kernel {
            shape.cfg[block]
                .successors
                .iter()
                .for_each(|&next| self.link(exited, self.abandoned(next)));
        } else {
            self.forbid(exited, branch, Hazard::Call);
        }

        if let Some(access) = self.bounded_access(branch, &unproven) {
            sites.into_iter().for_each(|site| self.forbid(site, access, Hazard::BoundsGuard));
        } else if let Some(store) = self.strided_store(block, branch, &region)? {
            self.forbid(herded, store, Hazard::BoundsGuard);
        }
        Ok(())
    }

    /// A test of nothing but the thread's position, before an access, is a bounds guard. Even where a
    /// safeguard would do, or threads only skip, whole parts of the output would be lost.
    fn bounded_access(&self, branch: usize, unproven: &[usize]) -> Option<usize> {
        self.code.values.guard(branch).filter(|&it| self.code.follows_from_position(it))?;
        let is_access =
            |&index: &usize| matches!(self.demands.of(index), Some(Demand::Valid { .. }));
        unproven.iter().copied().filter(is_access).min()
    }

    /// So is the exit of a grid-stride loop. This gives a store whose address moves with its rounds.
    fn strided_store(
        &self,
        block: BlockId,
        branch: usize,
        region: &Region,
    ) -> Result<Option<usize>, Exhausted> {
        let (code, shape) = (self.code, &self.code.shape);
        let cycle = shape
            .innermost(block)
            .map(|at| &shape.loops[at])
            .filter(|it| shape.exit_is_taken(block, it).is_some());
        let (Some(cycle), Some(predicate)) = (cycle, code.values.guard(branch)) else {
            return Ok(None);
        };
        let strides = |&index: &usize| match (code.instruction(index).op, self.demands.of(index)) {
            (Op::Store(_) | Op::Atomic { .. }, Some(Demand::Valid { address, .. })) => {
                !code.numbers.is_invariant(address, cycle)
            }
            _ => false,
        };
        let store = region
            .blocks
            .iter()
            .flat_map(|&at| shape.cfg[at].instructions.clone())
            .filter(strides)
            .min();
        let is_guard =
            store.is_some() && code.follows_from_rounds(predicate, block, self.context.budget)?;
        Ok(store.filter(|_| is_guard))
    }

    /// Threads run `region` that should not, sent by the branch that ends `from`, or by a call.
    fn force(&mut self, cause: Node, from: Option<BlockId>, region: &Region, bounds: &Bounds) {
        let shape = &self.code.shape;
        for &block in &region.blocks {
            self.link(cause, self.forced(block));
            if shape.is_tangled(block) {
                self.forbid(cause, shape.cfg[block].instructions.start, Hazard::EndlessLoop);
            }
            if let Some(index) = shape.loop_at(block) {
                let was_inside = from.is_some_and(|from| shape.loops[index].blocks.contains(&from));
                if !bounds.counters[index]
                    .as_ref()
                    .is_some_and(|counter| was_inside || counter.is_fixed)
                {
                    self.link(cause, bounds.runaways[index]);
                }
            }
        }
    }

    /// The accesses of a region that may fail in a thread that the branch misdirects.
    fn unproven(
        &self,
        block: BlockId,
        branch: usize,
        region: &Region,
    ) -> Result<Vec<usize>, Exhausted> {
        let (budget, calls_return) = (self.context.budget, self.context.calls.all_return);
        let mut unproven = Vec::new();
        for index in
            region.blocks.iter().flat_map(|&at| self.code.shape.cfg[at].instructions.clone())
        {
            if let Some(demand) = self.demands.of(index)
                && !self.demands.was_met(demand, branch, budget)?
                && !self.demands.will_be_met(demand, block, region, calls_return, budget)?
            {
                unproven.push(index);
            }
        }
        Ok(unproven)
    }

    /// Threads jump from anywhere in the region of a branch to its end.
    fn cut_short(
        &mut self,
        cause: Node,
        from: BlockId,
        branch: usize,
        region: &Region,
        bounds: &Bounds,
    ) {
        let (code, shape) = (self.code, &self.code.shape);
        let meeting = shape.meeting(from);
        for &block in &region.blocks {
            self.link(cause, self.skipped(block));
            if self.reads_local[meeting.index()] {
                self.link(cause, self.forgotten(block));
            }
            // A jump to the middle of a later round would pass the exits that bound the loop.
            let holds_meeting = |index: usize| shape.loops[index].blocks.contains(&meeting);
            if shape.is_tangled(block) || shape.loop_at(block).is_some_and(holds_meeting) {
                self.forbid(cause, branch, Hazard::EndlessLoop);
            }
        }
        let written: FxHashSet<_> = shape.written(&region.blocks).collect();
        for merge in
            code.values.merges(meeting).filter(|&at| written.contains(&code.values[at].register))
        {
            self.link(cause, self.value(merge));
            for &runaway in bounds.supported.get(&merge).into_iter().flatten() {
                self.link(cause, runaway);
            }
        }
    }
}
