//! Greedy then oldest.

use super::{Candidates, SlotSet};

#[inline(always)]
pub(super) fn choose<const N: usize>(
    Candidates { ready, last, older }: Candidates<'_, N>,
) -> usize {
    let ready = ready.preferring(SlotSet::of(last));
    // The first step to an older block takes no branch, which the host would mispredict.
    let mut slot = ready.preferring(older[ready.first()]).first();
    while !(ready & older[slot]).is_empty() {
        slot = (ready & older[slot]).first();
    }
    slot
}
