//! Keeps warps that poll from starving the warp that they wait for.
//!
//! A scheduler that prefers old or active warps can give every turn to those that spin. So while a
//! warp has been passed over for long, each warp that polls is held. A kernel without a polling loop
//! never comes here.

use crate::base::cycle::{Cycle, NEVER};
use crate::base::program::Poll;
use crate::sm::state::Sm;
use crate::sm::warps::SlotSet;

/// A warp starves if it is ready and not fetched for so many cycles, times the patience of the poll.
const STARVATION: Cycle = 256;
/// Cycles between two looks at whether the held warps may go on.
const HOLD: Cycle = 32;

impl<const N: usize> Sm<N> {
    /// A slot has issued a poll.
    pub(super) fn back_off(&mut self, slot: usize, poll: Poll, now: Cycle) {
        if now >= self.warps.backoff.since + STARVATION * Cycle::from(poll.patience) {
            self.warps.backoff.starved = self.passed_over(self.warps.backoff.suspects);
            (self.warps.backoff.suspects, self.warps.backoff.since) =
                (self.warps.ready - self.warps.held, now);
        }
        self.warps.backoff.starved = self.passed_over(self.warps.backoff.starved);
        if !self.warps.backoff.starved.is_empty() {
            self.warps.backoff.held.insert(slot);
            self.warps.backoff.timer = self.warps.backoff.timer.min(now + HOLD);
            self.warps.update_held();
            self.look_again();
        }
    }

    #[cold]
    pub(super) fn end_backoff(&mut self, now: Cycle) {
        self.warps.backoff.starved = self.passed_over(self.warps.backoff.starved);
        self.warps.backoff.timer = now + HOLD;
        if self.warps.backoff.starved.is_empty() {
            (self.warps.backoff.held, self.warps.backoff.timer) = (SlotSet::NONE, NEVER);
            self.warps.update_held();
        }
    }

    /// Those of the `slots` that could issue, and still have the instructions that they had at `since`.
    fn passed_over(&self, slots: SlotSet<N>) -> SlotSet<N> {
        let is_old = |&slot: &usize| {
            self.warps.decoded[slot / 64 % N][slot % 64] <= self.warps.backoff.since
        };
        (slots & (self.warps.ready - self.warps.held)).iter().filter(is_old).collect()
    }
}
