//! The SIMT stack, for the lanes of one warp or for any threads of a block.

mod waiting;

use super::{NOWHERE, Threads};
use crate::base::lanes::LaneMask;
use crate::base::program::{Flow, Pc};

/// What a [`SimtStack`] can hold: a [`LaneMask`] or [`Threads`].
pub trait ThreadSet: sealed::Set {}

impl<T: sealed::Set> ThreadSet for T {}

mod sealed {
    use super::{LaneMask, Threads};
    use std::ops::{BitAnd, BitOr};

    pub trait Set: Copy + Default + Eq + BitOr<Output = Self> + BitAnd<Output = Self> {
        fn is_none(&self) -> bool;
        fn meets(&self, other: &Self) -> bool;
        fn without(self, other: &Self) -> Self;
        /// The lanes that it has in any warp.
        fn all_lanes(&self) -> LaneMask;
    }

    impl Set for LaneMask {
        #[inline]
        fn is_none(&self) -> bool {
            *self == 0
        }

        #[inline]
        fn meets(&self, other: &Self) -> bool {
            self & other != 0
        }

        #[inline]
        fn without(self, other: &Self) -> Self {
            self & !other
        }

        fn all_lanes(&self) -> LaneMask {
            *self
        }
    }

    impl Set for Threads {
        #[inline]
        fn is_none(&self) -> bool {
            self.is_empty()
        }

        #[inline]
        fn meets(&self, other: &Self) -> bool {
            self.intersects(other)
        }

        #[inline]
        fn without(self, other: &Self) -> Self {
            self - *other
        }

        fn all_lanes(&self) -> LaneMask {
            self.by_warp().fold(0, |all, (_, lanes)| all | lanes)
        }
    }
}

/// Threads on their way from `pc` to `stop`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackEntry<T> {
    /// Where they go on, once those of them that are in later entries have come back.
    pub pc: Pc,
    /// Where they leave this entry, for an earlier one that holds them too.
    pub stop: Pc,
    /// The threads.
    pub threads: T,
    /// How often its threads have polled, while other lanes of the stack had to wait.
    polls: u32,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Plain,
    /// Those of its threads that are in later entries are in a function that it called.
    Calling,
    /// It has issued the collective at its pc, and has to issue it again.
    Waiting,
}

impl<T: ThreadSet> StackEntry<T> {
    #[inline]
    fn is_over(&self) -> bool {
        self.threads.is_none() || self.pc == self.stop
    }
}

/// Runs one path at a time, the taken side first, and joins the paths at the immediate
/// post-dominator of their branch. It departs from that order only for a path that has to wait for
/// other lanes.
#[derive(Clone, Debug, Default)]
pub struct SimtStack<T = LaneMask> {
    entries: Vec<StackEntry<T>>,
    turns: Turns<T>,
}

impl<T: ThreadSet> SimtStack<T> {
    /// Empties the stack, and starts `threads` on their way from `pc` to `stop`.
    pub fn reset(&mut self, threads: T, pc: Pc, stop: Pc) {
        self.entries.clear();
        self.turns = Turns::default();
        self.push(threads, pc, stop);
    }

    /// The path that runs now, or `None` once all threads have exited or come to the last stop.
    #[inline]
    pub fn top(&self) -> Option<&StackEntry<T>> {
        self.entries.last()
    }

    /// Moves the top path on from the instruction at `pc`, where `taken` followed `flow`.
    #[inline(always)]
    pub fn apply(&mut self, pc: Pc, flow: Flow, taken: &T) {
        let Some(top) = self.entries.last_mut() else { return };
        top.pc = pc + 1;
        top.state = State::Plain;
        match flow {
            Flow::Poll(poll) => self.poll(pc, poll),
            _ if taken.is_none() => {}
            Flow::Next | Flow::Barrier(_) | Flow::NamedBarrier | Flow::Rendezvous => {}
            Flow::Wait { awaited } => self.wait(pc, taken, awaited),
            Flow::Join { lanes } => self.join(pc, lanes),
            Flow::Branch { target, .. } if *taken == top.threads => top.pc = target,
            Flow::Branch { target, reconvergence } => {
                let (stop, others) =
                    (reconvergence.unwrap_or(top.stop), top.threads.without(taken));
                top.pc = stop;
                // An entry that would only wait to be popped goes now, so that a loop whose lanes
                // leave one by one does not deepen the stack.
                if stop == top.stop {
                    self.entries.pop();
                }
                self.push(others, pc + 1, stop);
                self.push(*taken, target, stop);
            }
            Flow::Call { target } => {
                top.state = State::Calling;
                self.push(*taken, target, NOWHERE);
            }
            Flow::Return => {
                let holders =
                    self.entries.iter_mut().rev().filter(|entry| entry.threads.meets(taken));
                let callee = holders.take_while(|entry| entry.state != State::Calling);
                callee.for_each(|entry| entry.threads = entry.threads.without(taken));
            }
            Flow::Exit => self.remove(taken),
        }
        self.settle();
    }

    /// Whether other paths are on their way to the top path's stop.
    pub(crate) fn has_siblings(&self) -> bool {
        self.first_sibling() + 1 < self.entries.len()
    }

    /// The top path is at a likely-convergence point. It joins a sibling that waits there, or else
    /// waits there itself while its siblings run.
    pub(crate) fn converge_early(&mut self) {
        let first = self.first_sibling();
        let Some(top) = self.entries.pop() else { return };
        match self.entries[first..].iter_mut().find(|it| it.pc == top.pc) {
            Some(waiting) => waiting.threads = waiting.threads | top.threads,
            None => self.entries.insert(first, top),
        }
        self.settle();
    }

    fn first_sibling(&self) -> usize {
        let Some((top, below)) = self.entries.split_last() else { return 0 };
        let is_sibling = |it: &StackEntry<T>| {
            it.stop == top.stop && it.state == State::Plain && !it.threads.meets(&top.threads)
        };
        below.iter().rposition(|it| !is_sibling(it)).map_or(0, |other| other + 1)
    }

    /// Takes threads out of every entry, as if they had exited.
    #[inline]
    pub fn remove(&mut self, threads: &T) {
        self.entries.iter_mut().for_each(|entry| entry.threads = entry.threads.without(threads));
        self.settle();
    }

    /// Puts the threads of the top path at `pc`: something else takes them there.
    pub(crate) fn skip_to(&mut self, pc: Pc) {
        if let Some(top) = self.entries.last_mut() {
            (top.pc, top.state) = (pc, State::Plain);
        }
        self.settle();
    }

    /// Drops the path of exactly these threads, so that they wait at its stop: something else
    /// takes them there.
    pub(crate) fn drop_path(&mut self, threads: &T) {
        if let Some(index) = self.entries.iter().rposition(|entry| entry.threads == *threads) {
            self.entries.remove(index);
        }
        self.settle();
    }

    /// Every thread that it holds.
    pub fn threads(&self) -> T {
        self.entries.iter().fold(T::default(), |all, entry| all | entry.threads)
    }

    /// Whether the top path is neither nested in another nor in a call, so that it ends where the
    /// whole stack does.
    pub fn top_is_outermost(&self) -> bool {
        let mut below = self.entries.iter().rev().skip(1);
        self.top().is_some_and(|top| !below.any(|entry| entry.threads.meets(&top.threads)))
    }

    /// Each entry with those of its threads that are in no later one, the top first. Where that is
    /// all of them, the entry is a path that could run.
    pub fn positions(&self) -> impl Iterator<Item = (&StackEntry<T>, T)> {
        let mut later = T::default();
        self.entries.iter().rev().filter(|entry| !entry.is_over()).filter_map(move |entry| {
            let here = entry.threads.without(&later);
            later = later | entry.threads;
            (!here.is_none()).then_some((entry, here))
        })
    }

    /// Makes a path of `threads`, which are together at one of the [`Self::positions`], and puts
    /// it on top. They go ahead of the rest of their entry, which they will next meet at `stop`:
    /// the entry's own stop, or a post-dominator before it.
    pub fn raise(&mut self, threads: &T, stop: Pc) {
        let holds = |entry: &StackEntry<T>| !entry.is_over() && entry.threads.meets(threads);
        let Some(index) = self.entries.iter().rposition(holds) else { return };
        let entry = self.entries[index];
        let rest = StackEntry { threads: entry.threads.without(threads), stop, ..entry };
        let meeting = StackEntry { pc: stop, state: State::Plain, ..entry };
        // Later entries that are over may still name them.
        self.entries[index + 1..]
            .iter_mut()
            .for_each(|it| it.threads = it.threads.without(threads));
        self.entries
            .splice(index..=index, [meeting, rest].into_iter().filter(|entry| !entry.is_over()));
        self.push(*threads, entry.pc, stop);
    }

    #[inline]
    fn push(&mut self, threads: T, pc: Pc, stop: Pc) {
        if pc != stop {
            self.entries.push(StackEntry { pc, stop, threads, polls: 0, state: State::Plain });
        }
    }

    #[inline]
    fn settle(&mut self) {
        while self.entries.last().is_some_and(StackEntry::is_over) {
            self.entries.pop();
        }
    }
}

impl SimtStack {
    pub(crate) fn lane_positions(&self) -> Vec<(Pc, LaneMask)> {
        self.positions().map(|(entry, lanes)| (entry.pc, lanes)).collect()
    }
}

/// What a stack remembers of the polling of its paths.
#[derive(Clone, Copy, Debug, Default)]
struct Turns<T> {
    /// Lanes get their turn in rotation, from this one.
    next_lane: u32,
    /// The threads that have tried for a lock.
    contenders: T,
    /// A warp that has had to yield once is likely to have to again.
    has_yielded: bool,
    /// Yields that have not been counted yet.
    yields: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn stack() -> SimtStack {
        let mut stack = SimtStack::default();
        stack.reset(0xf, 0, NOWHERE);
        stack
    }

    /// Applies an event, and gives the pc and lanes that run next.
    pub(super) fn step(
        stack: &mut SimtStack,
        pc: Pc,
        flow: Flow,
        taken: LaneMask,
    ) -> Option<(Pc, LaneMask)> {
        stack.apply(pc, flow, &taken);
        stack.top().map(|top| (top.pc, top.threads))
    }

    pub(super) fn branch(target: Pc, reconvergence: impl Into<Option<Pc>>) -> Flow {
        Flow::Branch { target, reconvergence: reconvergence.into() }
    }

    #[test]
    fn the_taken_side_runs_first_and_both_join() {
        let mut stack = stack();
        assert_eq!(step(&mut stack, 2, branch(6, 9), 0b0011), Some((6, 0b0011)));
        assert_eq!(stack.lane_positions(), [(6, 0b0011), (3, 0b1100)]);
        assert_eq!(step(&mut stack, 8, Flow::Next, 0b0011), Some((3, 0b1100)));
        assert_eq!(stack.lane_positions(), [(3, 0b1100), (9, 0b0011)]);
        assert_eq!(step(&mut stack, 5, branch(9, 9), 0b1100), Some((9, 0b1111)));
        assert_eq!(step(&mut stack, 9, Flow::Exit, 0b1111), None);
    }

    #[test]
    fn a_loop_that_sheds_lanes_keeps_the_stack_shallow() {
        let mut stack = stack();
        for lanes in [0b0111, 0b0011, 0b0001] {
            assert_eq!(step(&mut stack, 4, branch(1, 5), lanes), Some((1, lanes)));
            assert_eq!(stack.entries.len(), 2);
        }
        assert_eq!(step(&mut stack, 4, branch(1, 5), 0), Some((5, 0b1111)));
    }

    #[test]
    fn lanes_that_return_apart_join_after_the_call() {
        let mut stack = stack();
        assert_eq!(step(&mut stack, 1, Flow::Call { target: 10 }, 0b0111), Some((10, 0b0111)));
        assert_eq!(step(&mut stack, 10, branch(13, None), 0b0001), Some((13, 0b0001)));
        assert_eq!(step(&mut stack, 13, Flow::Return, 0b0001), Some((11, 0b0110)));
        assert_eq!(step(&mut stack, 11, Flow::Exit, 0b0010), Some((12, 0b0100)));
        assert_eq!(step(&mut stack, 12, Flow::Return, 0b0100), Some((2, 0b1101)));
    }

    #[test]
    fn raised_lanes_go_ahead_and_are_met_later() {
        let mut stack = stack();
        assert_eq!(step(&mut stack, 4, branch(1, 5), 0b0111), Some((1, 0b0111)));
        stack.raise(&0b1000, 8);
        assert_eq!(stack.lane_positions(), [(5, 0b1000), (1, 0b0111)]);
        assert_eq!(step(&mut stack, 7, Flow::Next, 0b1000), Some((1, 0b0111)));
        assert_eq!(step(&mut stack, 4, branch(1, 5), 0), Some((5, 0b0111)));
        assert_eq!(step(&mut stack, 7, Flow::Next, 0b0111), Some((8, 0b1111)));
    }
}
