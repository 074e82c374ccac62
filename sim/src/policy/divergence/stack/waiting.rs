//! What the stack does when its top path cannot go on until other lanes have run.
//!
//! That is so at a collective that lacks members, and in a loop that polls memory. The lanes that run
//! instead may be taken from a reconvergence point. Paths that come to the same instruction by the
//! same calls become one again.

use super::{SimtStack, StackEntry, State, ThreadSet, Turns};
use crate::base::lanes::LaneMask;
use crate::base::program::{GivesWayTo, Pc, Poll};

impl<T: ThreadSet> SimtStack<T> {
    /// The threads `waiting` of the top path will issue `pc` again, once lanes among `awaited` have run.
    #[cold]
    pub(super) fn wait(&mut self, pc: Pc, waiting: &T, awaited: LaneMask) {
        let Some(top) = self.entries.last_mut() else { return };
        if top.threads == *waiting {
            (top.pc, top.state) = (pc, State::Waiting);
        } else {
            self.push_waiting(*waiting, pc);
        }
        let others = || self.positions().skip(1);
        let Some((entry, here)) = others().find(|(_, here)| here.all_lanes() & awaited != 0) else {
            // Without a name to go by, all that does not wait for this path goes above it.
            return self.entries.sort_by_key(|entry| !entry.threads.meets(waiting));
        };
        // Lanes at a reconvergence point stay there while those that they wait for can still run.
        let can_come = |(path, lanes): &(&StackEntry<T>, T)| {
            *lanes == path.threads && path.state != State::Waiting && lanes.meets(&entry.threads)
        };
        let (path, threads) = others().find(can_come).unwrap_or((entry, here));
        self.raise(&threads, path.stop);
    }

    /// The top path has passed the collective at `pc`, and takes along the `lanes` that wait there.
    /// They first issue it again, for their results.
    #[cold]
    pub(super) fn join(&mut self, pc: Pc, lanes: LaneMask) {
        let joining = self.adopt(|path| {
            path.pc == pc && path.state == State::Waiting && path.threads.all_lanes() & lanes != 0
        });
        if !joining.is_none() {
            self.push_waiting(joining, pc);
        }
    }

    /// The top path has issued the poll at `pc`, and yields if it has kept others waiting for long.
    #[cold]
    pub(super) fn poll(&mut self, pc: Pc, poll: Poll) {
        if self.turns.has_yielded {
            self.adopt(|path| path.pc == pc + 1 && path.state != State::Waiting);
        }
        let Some(&StackEntry { threads, .. }) = self.top() else { return };
        if poll.to == GivesWayTo::LockHolders {
            self.turns.contenders = self.turns.contenders | threads;
        }
        // An entry counts for as long as it lasts, so the count ends when a loop sheds lanes.
        let all = self.threads();
        let mut rounds = 0;
        for entry in self.entries.iter_mut().filter(|it| it.threads.meets(&threads)) {
            entry.polls += u32::from(entry.threads != all);
            rounds = rounds.max(entry.polls);
        }
        let is_wary = self.turns.has_yielded && poll.patience == Poll::PATIENT;
        if rounds >= if is_wary { Poll::SPINNING } else { poll.patience } {
            self.entries.iter_mut().for_each(|entry| entry.polls = 0);
            self.yield_to_others(poll.to);
        }
    }

    fn yield_to_others(&mut self, to: GivesWayTo) {
        self.settle();
        let Turns { next_lane, contenders, .. } = self.turns;
        let after_loop = self.top().map(|top| top.stop).filter(|_| to == GivesWayTo::LockHolders);
        // Those that have left the loop hold the lock, and no other path can take their place.
        let holders = self.positions().skip(1).find_map(|(entry, here)| {
            let holders = here & contenders;
            (Some(entry.pc) == after_loop && !holders.is_none()).then_some((holders, entry.stop))
        });
        let can_run = |(entry, here): &(&StackEntry<T>, T)| {
            to == GivesWayTo::AllLanes || *here == entry.threads
        };
        let able = self.positions().skip(1).filter(can_run).map(|(entry, here)| (here, entry.stop));
        let distance = |threads: &T| threads.all_lanes().rotate_right(next_lane).trailing_zeros();
        let next = holders.or_else(|| able.min_by_key(|it| distance(&it.0)));
        if let Some((threads, stop)) = next {
            self.turns.next_lane = (next_lane + distance(&threads) + 1) % LaneMask::BITS;
            (self.turns.has_yielded, self.turns.yields) = (true, self.turns.yields + 1);
            self.turns.contenders = contenders.without(&holders.map_or(T::default(), |it| it.0));
            self.raise(&threads, stop);
        }
    }

    /// How often a path has yielded since the last call.
    pub(crate) fn take_yields(&mut self) -> u64 {
        std::mem::take(&mut self.turns.yields).into()
    }

    /// Moves the paths that pass `test`, and are within the same calls as the top one, into all the
    /// entries of that. Returns their threads.
    fn adopt(&mut self, test: impl Fn(&StackEntry<T>) -> bool) -> T {
        let Some(&StackEntry { threads, .. }) = self.top() else { return T::default() };
        let below = &self.entries[..self.entries.len() - 1];
        let calls = |entries, threads| return_addresses::<T>(entries, threads);
        let (mut adopted, mut later) = (T::default(), threads);
        for (index, path) in below.iter().enumerate().rev().filter(|(_, it)| !it.is_over()) {
            if !path.threads.meets(&later)
                && test(path)
                && calls(&below[..index], path.threads).eq(calls(below, threads))
            {
                adopted = adopted | path.threads;
            }
            later = later | path.threads;
        }
        for entry in &mut self.entries {
            let is_holder = entry.threads.meets(&threads);
            entry.threads =
                if is_holder { entry.threads | adopted } else { entry.threads.without(&adopted) };
        }
        self.entries.retain(|entry| !entry.threads.is_none());
        adopted
    }

    fn push_waiting(&mut self, threads: T, pc: Pc) {
        self.entries.push(StackEntry {
            pc,
            stop: pc + 1,
            threads,
            polls: 0,
            state: State::Waiting,
        });
    }
}

fn return_addresses<T: ThreadSet>(
    entries: &[StackEntry<T>],
    threads: T,
) -> impl Iterator<Item = Pc> {
    let callers = entries.iter().filter(|entry| entry.state == State::Calling);
    callers.filter(move |entry| entry.threads.meets(&threads)).map(|entry| entry.pc)
}

#[cfg(test)]
mod tests {
    use super::super::tests::{branch, stack, step};
    use super::*;
    use crate::base::program::Flow;

    #[test]
    fn paths_that_meet_at_a_collective_go_on_as_one() {
        let mut stack = stack();
        assert_eq!(step(&mut stack, 0, branch(3, None), 0b0011), Some((3, 0b0011)));
        assert_eq!(step(&mut stack, 3, Flow::Wait { awaited: 0b1100 }, 0b0011), Some((1, 0b1100)));
        assert_eq!(step(&mut stack, 2, Flow::Exit, 0b1000), Some((3, 0b0100)));
        assert_eq!(step(&mut stack, 3, Flow::Join { lanes: 0b0011 }, 0b0100), Some((3, 0b0011)));
        assert_eq!(step(&mut stack, 3, Flow::Rendezvous, 0b0011), Some((4, 0b0111)));
        assert_eq!(stack.entries.len(), 1);
    }

    #[test]
    fn paths_that_came_by_different_calls_stay_apart() {
        let (mut stack, call) = (stack(), Flow::Call { target: 10 });
        step(&mut stack, 0, branch(3, 5), 0b0011);
        step(&mut stack, 3, call, 0b0011);
        assert_eq!(step(&mut stack, 10, Flow::Wait { awaited: 0b1100 }, 0b0011), Some((1, 0b1100)));
        step(&mut stack, 1, call, 0b1100);
        assert_eq!(step(&mut stack, 10, Flow::Join { lanes: 0b0011 }, 0b1100), Some((11, 0b1100)));
        assert_eq!(step(&mut stack, 11, Flow::Return, 0b1100), Some((2, 0b1100)));
    }

    #[test]
    fn a_poll_yields_only_to_the_lanes_that_its_target_lets_run() {
        use GivesWayTo::*;
        for (to, next) in [(AllLanes, (3, 0b1001)), (LockHolders, (3, 1)), (OtherPaths, (2, 0b110))]
        {
            // Lane 3 passes the lock by, and lane 0 gets it.
            let (mut stack, poll) = (stack(), Flow::Poll(Poll { patience: 2, to }));
            step(&mut stack, 0, branch(3, 3), 0b1000);
            step(&mut stack, 1, poll, 0b0111);
            step(&mut stack, 2, branch(1, 3), 0b0110);
            assert_eq!(step(&mut stack, 1, poll, 0b0110), Some((2, 0b0110)));
            step(&mut stack, 2, branch(1, 3), 0b0110);
            assert_eq!(step(&mut stack, 1, poll, 0b0110), Some(next));
        }
    }
}
