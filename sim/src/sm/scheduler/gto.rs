//! Greedy then oldest.

use super::{Candidates, SlotSet};

#[inline(always)]
pub(super) fn choose<const N: usize>(Candidates { ready, last, ages }: Candidates<'_, N>) -> usize {
    ages.oldest(ready.preferring(SlotSet::of(last))).first()
}
