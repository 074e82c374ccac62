//! Greedy then oldest.

use super::{Candidates, Scheduler, SlotSet};

pub(super) struct Gto;

impl<const N: usize> Scheduler<N> for Gto {
    fn choose(
        &mut self,
        &Candidates { ready, last, blocks, .. }: &Candidates<'_, N>,
    ) -> Option<usize> {
        // From the youngest to the greedy one, each overrules the choice so far. That takes no
        // branch, which the host would mispredict.
        let oldest = blocks.iter().rfold(ready, |choice, &block| (ready & block).or_else(choice));
        Some((ready & SlotSet::of(last)).or_else(oldest).first())
    }
}
