//! A kernel's control flow, instruction by instruction.

use std::collections::BTreeSet;

use warpsim_isa::{Cfg, Function, PostDominators};

use crate::regions::Regions;

/// Some of a kernel's instructions.
#[derive(Clone)]
pub struct Set(Vec<bool>);

impl Set {
    pub fn has(&self, index: usize) -> bool {
        self.0[index]
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.0.len()).filter(|&index| self.0[index])
    }
}

/// The index after the last instruction stands for the end of the thread.
#[derive(Clone)]
pub struct Graph {
    pub successors: Vec<Vec<usize>>,
    /// Only those that a thread can reach.
    pub predecessors: Vec<Vec<usize>>,
    /// What a thread can reach, in reverse postorder.
    pub order: Vec<usize>,
    /// Each instruction's place in `order`.
    pub rank: Vec<usize>,
    /// Where all paths from each instruction's basic block meet again.
    pub meeting: Vec<usize>,
}

/// A natural loop.
pub struct Loop {
    pub header: usize,
    /// Without the header.
    body: Set,
    /// Where its exits meet.
    pub end: usize,
}

impl Loop {
    pub fn has(&self, index: usize) -> bool {
        index == self.header || self.body.has(index)
    }
}

impl Graph {
    pub fn new(function: &Function, cfg: &Cfg, regions: &Regions) -> Self {
        let (exit, post_dominators) = (function.body.len(), PostDominators::new(cfg));
        let successors = (0..exit).map(|index| regions.successors(index)).chain([Vec::new()]);
        let meeting = (0..=exit).map(|index| post_dominators.reconvergence(index).unwrap_or(exit));
        Self::of(successors.collect(), meeting.collect())
    }

    fn of(successors: Vec<Vec<usize>>, meeting: Vec<usize>) -> Self {
        let count = successors.len();
        let (mut order, mut is_seen, mut path) = (Vec::new(), vec![false; count], vec![(0, 0)]);
        is_seen[0] = true;
        while let Some((index, done)) = path.pop() {
            let Some(&next) = successors[index].get(done) else {
                order.push(index);
                continue;
            };
            path.push((index, done + 1));
            if !std::mem::replace(&mut is_seen[next], true) {
                path.push((next, 0));
            }
        }
        order.reverse();
        let (mut predecessors, mut rank) = (vec![Vec::new(); count], vec![usize::MAX; count]);
        for (place, &index) in order.iter().enumerate() {
            rank[index] = place;
            successors[index].iter().for_each(|&next| predecessors[next].push(index));
        }
        Self { successors, predecessors, order, rank, meeting }
    }

    /// The graph in which a thread goes from `start` straight to one of `ends`.
    pub fn skipping(&self, start: usize, ends: &[usize]) -> Self {
        let mut successors = self.successors.clone();
        successors[start] = ends.to_vec();
        Self::of(successors, self.meeting.clone())
    }

    pub fn exit(&self) -> usize {
        self.successors.len() - 1
    }

    /// The instructions that a thread can reach, without the exit.
    pub fn instructions(&self) -> impl Iterator<Item = usize> + '_ {
        self.order.iter().copied().filter(|&index| index != self.exit())
    }

    /// Those of them that have a choice of successors.
    pub fn branches(&self) -> impl Iterator<Item = usize> + '_ {
        self.instructions().filter(|&index| self.successors[index].len() > 1)
    }

    /// `from` and what follows, as far as `may_enter` allows. The exit is left out.
    pub fn after(&self, from: &[usize], may_enter: impl Fn(usize) -> bool) -> Set {
        flood(&self.successors, from, |index| index != self.exit() && may_enter(index))
    }

    /// `to` and what leads there, as far as `may_enter` allows.
    pub fn before(&self, to: &[usize], may_enter: impl Fn(usize) -> bool) -> Set {
        flood(&self.predecessors, to, may_enter)
    }

    /// What the threads that part at `branch` can run before they meet again.
    pub fn sides(&self, branch: usize) -> Set {
        self.until(&self.successors[branch], &[self.meeting[branch]])
    }

    /// What a thread can run from `start` until it comes to one of `ends`.
    pub fn until(&self, start: &[usize], ends: &[usize]) -> Set {
        self.after(start, |index| !ends.contains(&index))
    }

    /// For a branch that can leave its loop: where the threads that stay meet within the round,
    /// followed by where the others come out.
    pub fn ends_of_round(&self, branch: usize) -> Option<Vec<usize>> {
        let inner = self.loops_around(branch).into_iter().next()?;
        let (header, body, is_inside) = (inner.header, &inner.body, |index| inner.has(index));
        let sides = &self.successors[branch];
        let is_on_every_way = |&&join: &&usize| {
            body.has(join)
                && self.predecessors[join].len() > 1
                && !self.after(sides, |index| is_inside(index) && index != join).has(header)
        };
        // Where only one side stays, the whole rest of the round is its arm.
        let has_choice = sides.iter().filter(|&&side| is_inside(side)).count() > 1;
        let mut later = self.order[self.rank[branch] + 1..].iter().filter(|_| has_choice);
        let meeting = later.find(is_on_every_way).copied().unwrap_or(header);
        let arms = self.after(sides, |index| body.has(index) && index != meeting);
        let ways_out = self.frontier(arms.iter().chain([branch]), |index| !is_inside(index));
        Some([meeting].into_iter().chain(ways_out).collect())
    }

    /// For a branch whose threads either come to `barrier` or end: where the former meet, followed by
    /// where the others part from them.
    pub fn ends_before(&self, branch: usize, barrier: usize) -> Vec<usize> {
        let sides = &self.successors[branch];
        let (between, leads_there) =
            (self.until(sides, &[barrier]), self.before(&[barrier], |_| true));
        let is_on_every_way = |&join: &usize| {
            between.has(join)
                && self.predecessors[join].len() > 1
                && !self.until(sides, &[join]).has(barrier)
        };
        let meeting = self.instructions().find(is_on_every_way).unwrap_or(barrier);
        let arms = self.after(sides, |index| leads_there.has(index) && index != meeting);
        let ways_out = self.frontier(arms.iter(), |index| !leads_there.has(index));
        [meeting].into_iter().chain(ways_out).collect()
    }

    /// The successors of `instructions` that `is_wanted` picks.
    pub fn frontier(
        &self,
        instructions: impl Iterator<Item = usize>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> BTreeSet<usize> {
        let next = instructions.flat_map(|index| &self.successors[index]);
        next.copied().filter(|&index| is_wanted(index)).collect()
    }

    /// The loops that hold `inner`, from the innermost.
    pub fn loops_around(&self, inner: usize) -> Vec<Loop> {
        let of_header = |&header: &usize| {
            let mut latches = self.predecessors[header].clone();
            latches.retain(|&latch| self.rank[latch] >= self.rank[header]);
            if latches.is_empty() {
                return None;
            }
            let body = self.before(&latches, |index| index != header);
            // A loop that can be entered midway reaches back to the kernel's start.
            if body.has(0) || !body.has(inner) {
                return None;
            }
            let mut end = self.meeting[header];
            while body.has(end) {
                end = self.meeting[end];
            }
            Some(Loop { header, body, end })
        };
        self.order[..self.rank[inner]].iter().rev().filter_map(of_header).collect()
    }
}

fn flood(edges: &[Vec<usize>], from: &[usize], may_enter: impl Fn(usize) -> bool) -> Set {
    let (mut found, mut pending) = (vec![false; edges.len()], from.to_vec());
    while let Some(index) = pending.pop() {
        if !found[index] && may_enter(index) {
            found[index] = true;
            pending.extend(&edges[index]);
        }
    }
    Set(found)
}
