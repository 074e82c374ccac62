//! The SIMT stack of one warp.

use super::{Event, Group, NOWHERE};
use crate::lanes::{LaneMask, Threads};
use crate::program::{Flow, Pc};

#[derive(Clone, Copy, Debug)]
struct Entry {
    pc: Pc,
    /// The entry is popped when `pc` gets here; one below it holds its lanes too.
    stop: Pc,
    lanes: LaneMask,
    /// The entries above are those of a function that this one called.
    calling: bool,
}

/// Runs one path of a warp at a time, the taken side first, and joins the paths at the immediate
/// post-dominator of their branch.
#[derive(Clone, Debug, Default)]
pub(crate) struct SimtStack {
    entries: Vec<Entry>,
}

impl SimtStack {
    /// Starts `lanes` at pc 0.
    pub fn reset(&mut self, lanes: LaneMask) {
        self.entries.clear();
        self.push(0, NOWHERE, lanes);
    }

    /// What home warp `warp` runs now, or `None` if all its lanes have exited.
    #[inline]
    pub fn group(&self, warp: usize) -> Option<Group> {
        let top = self.entries.last()?;
        Some(Group { threads: Threads::of_warp(warp, top.lanes), pc: top.pc, stop: top.stop })
    }

    /// Moves on from an event of the top entry.
    #[inline]
    pub fn apply(&mut self, Event { pc, flow, taken }: Event) {
        let Some(top) = self.entries.last_mut() else { return };
        top.pc = pc + 1;
        top.calling = false;
        match flow {
            _ if taken == 0 => {}
            Flow::Next | Flow::Barrier(_) => {}
            Flow::Branch { target, .. } if taken == top.lanes => top.pc = target,
            Flow::Branch { target, reconvergence } => {
                let (stop, others) = (reconvergence.unwrap_or(top.stop), top.lanes & !taken);
                top.pc = stop;
                // An entry that would only wait to be popped goes now, so that a loop whose lanes
                // leave one by one does not deepen the stack.
                if stop == top.stop {
                    self.entries.pop();
                }
                self.push(pc + 1, stop, others);
                self.push(target, stop, taken);
            }
            Flow::Call { target } => {
                top.calling = true;
                self.push(target, NOWHERE, taken);
            }
            Flow::Return => {
                let callee = self.entries.iter_mut().rev().take_while(|entry| !entry.calling);
                callee.for_each(|entry| entry.lanes &= !taken);
            }
            Flow::Exit => self.entries.iter_mut().for_each(|entry| entry.lanes &= !taken),
        }
        while self.entries.pop_if(|top| top.lanes == 0 || top.pc == top.stop).is_some() {}
    }

    /// The lanes below the top entry, with the pc where they wait.
    pub fn parked(&self) -> Vec<(Pc, LaneMask)> {
        let mut above = self.entries.last().map_or(0, |top| top.lanes);
        let mut parked = Vec::new();
        for entry in self.entries.iter().rev().filter(|entry| entry.lanes != 0) {
            if entry.lanes & !above != 0 {
                parked.push((entry.pc, entry.lanes & !above));
            }
            above |= entry.lanes;
        }
        parked
    }

    #[inline]
    fn push(&mut self, pc: Pc, stop: Pc, lanes: LaneMask) {
        if pc != stop {
            self.entries.push(Entry { pc, stop, lanes, calling: false });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack() -> SimtStack {
        let mut stack = SimtStack::default();
        stack.reset(0xf);
        stack
    }

    /// Applies an event, and gives the pc and lanes that run next.
    fn step(stack: &mut SimtStack, pc: Pc, flow: Flow, taken: LaneMask) -> Option<(Pc, LaneMask)> {
        stack.apply(Event { pc, flow, taken });
        stack.group(0).map(|group| (group.pc, group.threads.mask))
    }

    fn branch(target: Pc, reconvergence: impl Into<Option<Pc>>) -> Flow {
        Flow::Branch { target, reconvergence: reconvergence.into() }
    }

    #[test]
    fn the_taken_side_runs_first_and_both_join() {
        let mut stack = stack();
        assert_eq!(step(&mut stack, 2, branch(6, 9), 0b0011), Some((6, 0b0011)));
        assert_eq!(stack.parked(), [(3, 0b1100)]);
        assert_eq!(step(&mut stack, 8, Flow::Next, 0b0011), Some((3, 0b1100)));
        assert_eq!(stack.parked(), [(9, 0b0011)]);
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
}
