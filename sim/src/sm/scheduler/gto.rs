//! Greedy then oldest.

use super::{Candidates, Scheduler};
use std::hint::select_unpredictable;

pub(super) struct Gto;

impl Scheduler for Gto {
    fn choose(
        &mut self,
        &Candidates { ready, last, blocks, .. }: &Candidates<'_>,
    ) -> Option<usize> {
        // From the youngest to the greedy one, each overrules the choice so far. That takes no
        // branch, which the host would mispredict.
        let prefer =
            |choice, slots| select_unpredictable(ready & slots != 0, ready & slots, choice);
        let oldest = blocks.iter().copied().rfold(0, prefer);
        Some(prefer(oldest, 1 << last).trailing_zeros() as usize)
    }
}
