//! Keeps warps that poll from starving the warp that they wait for.
//!
//! A scheduler that prefers old or active warps can give every turn to those that spin. So while a
//! warp has been passed over for long, each warp that polls is held. A kernel without a polling loop
//! never comes here.

use super::{SlotSet, Sm};
use crate::cycle::{Cycle, NEVER};
use crate::program::Poll;
use crate::source::Source;

/// A warp starves if it is ready and not fetched for so many cycles, times the patience of the poll.
const STARVATION: Cycle = 256;
/// Cycles between two looks at whether the held warps may go on.
const HOLD: Cycle = 32;

#[derive(Clone, Debug)]
pub(super) struct Backoff<const N: usize> {
    pub held: SlotSet<N>,
    /// When to look at those next.
    pub timer: Cycle,
    /// The slots that were ready in the cycle `since`, and those that had been so for long already.
    suspects: SlotSet<N>,
    starved: SlotSet<N>,
    since: Cycle,
}

impl<const N: usize> Backoff<N> {
    pub fn new() -> Self {
        let none = SlotSet::NONE;
        Self { held: none, timer: NEVER, suspects: none, starved: none, since: 0 }
    }
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// A slot has issued a poll.
    pub(super) fn back_off(&mut self, slot: usize, poll: Poll, now: Cycle) {
        if now >= self.backoff.since + STARVATION * Cycle::from(poll.patience) {
            self.backoff.starved = self.passed_over(self.backoff.suspects);
            (self.backoff.suspects, self.backoff.since) = (self.ready - self.held, now);
        }
        self.backoff.starved = self.passed_over(self.backoff.starved);
        if !self.backoff.starved.is_empty() {
            self.backoff.held.insert(slot);
            self.backoff.timer = self.backoff.timer.min(now + HOLD);
            self.update_held();
            self.look_again();
        }
    }

    #[cold]
    pub(super) fn end_backoff(&mut self, now: Cycle) {
        self.backoff.starved = self.passed_over(self.backoff.starved);
        self.backoff.timer = now + HOLD;
        if self.backoff.starved.is_empty() {
            (self.backoff.held, self.backoff.timer) = (SlotSet::NONE, NEVER);
            self.update_held();
        }
    }

    /// Those of the `slots` that could issue, and still have the instructions that they had at `since`.
    fn passed_over(&self, slots: SlotSet<N>) -> SlotSet<N> {
        let is_old = |&slot: &usize| self.decoded[slot / 64 % N][slot % 64] <= self.backoff.since;
        (slots & (self.ready - self.held)).iter().filter(is_old).collect()
    }
}
