//! Loops that a counter ends, whatever else goes wrong in them.

use rustc_hash::FxHashSet;

use super::budget::{Budget, Exhausted};
use super::code::Code;
use super::numbers::{Base, Dependence, Number};
use super::shape::Loop;
use super::values::{Definition, ValueId};
use crate::{BlockId, BoolOp, Compare, IntOp, Op, Operand};

/// A constant limit that is further away than this is as good as none.
const MOST_ROUNDS: i128 = 1 << 20;

/// How deep a predicate is searched for comparisons.
const DEPTH: usize = 6;

/// A comparison of a counter with a limit, which must hold for a thread to go round again.
pub(super) struct Counter {
    /// The block whose branch tests it.
    pub exit: BlockId,
    /// Whether it stays false once it is false, so that a thread may be herded past it.
    pub is_monotonic: bool,
    /// Whether the start and the limit are the same for all threads, so that they are also right
    /// for one that should not have entered.
    pub is_fixed: bool,
    /// The values that it is computed from. Of those outside the loop, only the nearest.
    pub support: Vec<ValueId>,
}

/// A `setp`, and the result that it has in a thread that stays.
struct Test {
    instruction: usize,
    holds: bool,
}

impl Code<'_> {
    /// The blocks of a loop that every round visits, and whose branch can leave it for good. The
    /// last comes first; the flag says whether the taken side leaves.
    pub fn exits(&self, cycle: &Loop, budget: &Budget) -> Result<Vec<(BlockId, bool)>, Exhausted> {
        let shape = &self.shape;
        let mut exits = Vec::new();
        let way = std::iter::successors(Some(cycle.latches[0]), |&block| shape.dominator(block));
        for block in way.take_while(|block| cycle.blocks.contains(block)) {
            budget.spend(cycle.latches.len())?;
            if let Some(is_taken) = shape.exit_is_taken(block, cycle)
                && !cycle.blocks.contains(&shape.meeting(block))
                && cycle.latches.iter().all(|&latch| shape.dominates(block, latch))
            {
                exits.push((block, is_taken));
            }
        }
        Ok(exits)
    }

    /// The counter that one of `exits` tests, if there is one.
    pub fn counter(&self, cycle: &Loop, exits: &[(BlockId, bool)]) -> Option<Counter> {
        let leaves = |to: &&BlockId| !cycle.blocks.contains(to);
        let ways_out = cycle.blocks.iter().flat_map(|&at| &self.shape.cfg[at].successors);
        let has_one_exit = ways_out.filter(leaves).count() == 1;

        exits.iter().find_map(|&(exit, is_taken)| {
            let branch = self.shape.decision(exit)?;
            let stays_if = self.instruction(branch).guard?.negated == is_taken;
            let predicate = self.values.guard(branch)?;
            let mut tests = Vec::new();
            self.find_tests(predicate, stays_if, DEPTH, &mut tests);
            tests.iter().find_map(|test| {
                let (is_monotonic, is_fixed) =
                    [0, 1].into_iter().find_map(|side| self.counts(cycle, test, side))?;
                // With another way out, a limit that is data need not be one that was meant.
                let is_alone = has_one_exit
                    && self.values[predicate].definition == Definition::Result(test.instruction)
                    && self.instruction(test.instruction).sources.len() == 2;
                let support = || self.support(cycle, test.instruction);
                (is_fixed || is_alone).then(|| Counter {
                    exit,
                    is_monotonic,
                    is_fixed,
                    support: support(),
                })
            })
        })
    }

    /// Collects the comparisons whose results follow from `predicate` being `holds`.
    fn find_tests(&self, predicate: ValueId, holds: bool, depth: usize, tests: &mut Vec<Test>) {
        let Definition::Result(index) = self.values[predicate].definition else { return };
        let instruction = self.instruction(index);
        if depth == 0 || instruction.guard.is_some() || instruction.dests.len() != 1 {
            return;
        }
        let (sources, holds) = match (instruction.op, holds) {
            (Op::Int { op: IntOp::And, .. }, true) | (Op::Int { op: IntOp::Or, .. }, false) => {
                (0..2, holds)
            }
            (Op::Int { op: IntOp::Not, .. }, _) => (0..1, !holds),
            (Op::Mov { .. }, _) => (0..1, holds),
            (Op::Setp { combine: None, .. }, _)
            | (Op::Setp { combine: Some(BoolOp::And), .. }, true)
            | (Op::Setp { combine: Some(BoolOp::Or), .. }, false) => {
                tests.push(Test { instruction: index, holds });
                (2..instruction.sources.len(), holds)
            }
            _ => return,
        };
        for at in sources {
            if let Some(source) = self.values.operands(index)[at] {
                let is_negated = matches!(instruction.sources[at], Operand::Not(_));
                self.find_tests(source, holds != is_negated, depth - 1, tests);
            }
        }
    }

    /// If the operand `side` of the test counts towards the other: whether the test is monotonic,
    /// and whether the count is fixed.
    fn counts(&self, cycle: &Loop, test: &Test, side: usize) -> Option<(bool, bool)> {
        let Op::Setp { compare, ty, .. } = self.instruction(test.instruction).op else {
            return None;
        };
        let (counter, limit) =
            (self.source(test.instruction, side), self.source(test.instruction, 1 - side));
        if ty.is_float() || ty.bits() < 32 || !self.numbers.is_invariant(limit, cycle) {
            return None;
        }
        let (start, step) = self.progression(cycle, counter)?;
        let is_fixed =
            [start, limit].iter().all(|&end| self.numbers.dependence(end) == Dependence::Launch);
        let exact = |number: Number| {
            let value = i128::from(number.plus(0, ty).constant()?);
            Some(if ty.is_signed() { value } else { value & ((1 << ty.bits()) - 1) })
        };
        let (first, step) = (exact(start.plus(counter.offset, ty)), i128::from(step));

        let stays_below = match compare {
            Compare::Lt | Compare::Le => test.holds == (side == 0),
            Compare::Gt | Compare::Ge => test.holds != (side == 0),
            _ => {
                let distance = exact(limit)? - first?;
                let arrives =
                    distance % step == 0 && (0..=MOST_ROUNDS).contains(&(distance / step));
                return (arrives && test.holds == (compare == Compare::Ne))
                    .then_some((false, true));
            }
        };
        // An unsigned counter that is herded past 0 starts again from the top.
        let approaches = if stays_below { step > 0 } else { step < 0 && ty.is_signed() };
        let rounds = exact(limit).map_or(0, |limit| (limit - first.unwrap_or(0)) / step);
        (approaches && step.abs() <= MOST_ROUNDS && rounds <= MOST_ROUNDS)
            .then_some((true, is_fixed))
    }

    /// The start and the step of the base of `counter`, if each round adds a constant to it.
    fn progression(&self, cycle: &Loop, counter: Number) -> Option<(Number, i64)> {
        let Base::Value(merge) = counter.base else { return None };
        let value = self.values[merge];
        if value.definition != Definition::Merge || value.block != cycle.header {
            return None;
        }
        let arriving = |from_inside: bool| {
            let is_inside = |from: Option<_>| from.is_some_and(|from| cycle.blocks.contains(&from));
            let merged =
                self.values.merged(merge).filter(|&(from, _)| is_inside(from) == from_inside);
            self.numbers.common(merged.map(|(_, value)| value))
        };
        let (start, next) = (arriving(false)?, arriving(true)?);
        (next.base == counter.base && next.offset != 0).then_some((start, next.offset))
    }

    fn support(&self, cycle: &Loop, test: usize) -> Vec<ValueId> {
        let mut pending: Vec<_> =
            self.values.operands(test)[..2].iter().flatten().copied().collect();
        let (mut support, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            support.push(value);
            match self.values[value].definition {
                _ if !self.is_inside(value, cycle) => {}
                Definition::Result(index) => pending.extend(self.values.inputs(index)),
                _ => pending.extend(self.values.merged(value).map(|(_, value)| value)),
            }
        }
        support
    }

    pub fn is_inside(&self, value: ValueId, cycle: &Loop) -> bool {
        let value = self.values[value];
        value.definition != Definition::Entry && cycle.blocks.contains(&value.block)
    }
}
