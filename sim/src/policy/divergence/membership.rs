//! Which lanes a barrier or warp-wide instruction waits for, by where they are in the code.

use crate::base::lanes::LaneMask;
use crate::base::program::{Flow, Members, Pc, Program};
use std::sync::{Arc, OnceLock};

/// A thread counts as having exited if at most so many silent instructions lie before its exit.
const EXIT_DISTANCE: usize = 32;

/// The answers for an instruction are worked out when a part of a warp first issues it.
#[derive(Debug)]
pub(crate) struct Membership {
    program: Arc<Program>,
    predecessors: OnceLock<Vec<Vec<Pc>>>,
    /// By the pc of the instruction, and then by that of the lanes.
    is_expected: Vec<OnceLock<Vec<bool>>>,
}

impl Membership {
    pub fn new(program: Arc<Program>) -> Self {
        let is_expected = vec![OnceLock::new(); program.ops.len()];
        Self { program, predecessors: OnceLock::new(), is_expected }
    }

    /// Those of a warp's `live` lanes that may yet come to the instruction at `pc`, which `lanes` are
    /// about to issue. `positions` tells where the others are.
    #[inline]
    pub fn expected(
        &self,
        pc: Pc,
        lanes: LaneMask,
        live: LaneMask,
        positions: impl FnOnce() -> Vec<(Pc, LaneMask)>,
    ) -> LaneMask {
        if lanes == live && self.program.ops[pc as usize].guard.is_none() {
            return live;
        }
        let (mut expected, mut placed) = (live, 0);
        // Those of `lanes` that take no part in it go on to the next instruction.
        for (from, here) in [(pc + 1, lanes)].into_iter().chain(positions()) {
            if here & !placed != 0 && !self.awaits(pc, from) {
                expected &= !(here & !placed);
            }
            placed |= here;
        }
        expected
    }

    fn rule(&self, pc: Pc) -> Option<Members> {
        self.program.ops[pc as usize].collective.map(|it| it.members)
    }

    fn awaits(&self, pc: Pc, from: Pc) -> bool {
        let rule = self.rule(pc);
        let by_pc = || self.is_expected[pc as usize].get_or_init(|| self.survey(pc));
        !self.only_exits(from) && (rule == Some(Members::Independent) || by_pc()[from as usize])
    }

    /// Whether nobody could tell that threads at `pc` have not exited yet.
    pub fn only_exits(&self, mut pc: Pc) -> bool {
        for _ in 0..EXIT_DISTANCE {
            let Some(op) = self.program.ops.get(pc as usize) else { break };
            pc = match op.flow {
                _ if op.silent => pc + 1,
                Flow::Exit => return op.guard.is_none(),
                Flow::Branch { target, .. } if op.guard.is_none() => target,
                _ => break,
            };
        }
        false
    }

    /// By pc, for an instruction whose members have to issue it together.
    fn survey(&self, pc: Pc) -> Vec<bool> {
        let is_after = self.post_dominators(pc);
        if self.rule(pc) == Some(Members::Active) {
            // Lanes that wait at a reconvergence point are not active.
            return self.leading_to(pc, |from| !is_after[from as usize]);
        }
        // Those may come round a loop. Lanes on any other path get to the end of it first.
        let comes_round = self.leading_to(pc, |_| true);
        comes_round.into_iter().zip(is_after).map(|(comes, is_after)| comes || !is_after).collect()
    }

    /// By pc: whether every thread passes it on its way from `pc` to the end of the function.
    fn post_dominators(&self, mut pc: Pc) -> Vec<bool> {
        let mut is_after = vec![false; self.program.ops.len() + 1];
        let start = pc;
        loop {
            let op = &self.program.ops[pc as usize];
            pc = match op.flow {
                Flow::Branch { reconvergence: Some(next), .. } => next,
                Flow::Branch { .. } => return is_after,
                Flow::Return | Flow::Exit if op.guard.is_none() => return is_after,
                _ => pc + 1,
            };
            // A loop without a way out leads back.
            if pc == start || std::mem::replace(&mut is_after[pc as usize], true) {
                return is_after;
            }
        }
    }

    /// By pc: whether a way within the function leads from there to `goal`, and is `open` throughout.
    fn leading_to(&self, goal: Pc, open: impl Fn(Pc) -> bool) -> Vec<bool> {
        let predecessors = self.predecessors.get_or_init(|| predecessors(&self.program));
        let (mut leads, mut pending) = (vec![false; predecessors.len()], vec![goal]);
        while let Some(pc) = pending.pop() {
            if !std::mem::replace(&mut leads[pc as usize], true) {
                pending.extend(predecessors[pc as usize].iter().filter(|&&from| open(from)));
            }
        }
        leads
    }
}

fn predecessors(program: &Program) -> Vec<Vec<Pc>> {
    let mut predecessors = vec![Vec::new(); program.ops.len() + 1];
    for (pc, op) in (0..).zip(&program.ops) {
        if let Flow::Branch { target, .. } = op.flow {
            predecessors[target as usize].push(pc);
        }
        let leaves = matches!(op.flow, Flow::Branch { .. } | Flow::Return | Flow::Exit);
        if op.guard.is_some() || !leaves {
            predecessors[pc as usize + 1].push(pc);
        }
    }
    predecessors
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::program::{OpInfo, RegisterName};

    /// The places, of those from 0 to 6, whose lanes the collective at pc 2 waits for.
    fn awaited(rule: Members) -> Vec<Pc> {
        let with = |flow| OpInfo { flow, silent: false, ..OpInfo::simple(&[], &[]) };
        let guard = Some(RegisterName { id: 0, number: 0 });
        let branch = |target, end| OpInfo {
            guard,
            ..with(Flow::Branch { target, reconvergence: Some(end) })
        };
        let program = Program::of(vec![
            with(Flow::Next),
            branch(3, 3), // skips the collective
            OpInfo::collective(rule),
            branch(0, 4),     // closes a loop
            with(Flow::Next), // has an effect
            OpInfo::simple(&[], &[]),
            with(Flow::Exit),
        ]);
        let membership = Membership::new(program.into());
        (0..7).filter(|&from| membership.expected(2, 1, 3, || vec![(from, 2)]) & 2 != 0).collect()
    }

    #[test]
    fn the_rule_decides_which_lanes_are_waited_for() {
        assert_eq!(awaited(Members::Independent), [0, 1, 2, 3, 4]);
        assert_eq!(awaited(Members::Converged), [0, 1, 2, 3]);
        assert_eq!(awaited(Members::Active), [0, 1, 2]);
    }
}
