//! Loose round robin.

use super::Candidates;

#[inline(always)]
pub(super) fn choose<const N: usize>(candidates: Candidates<'_, N>) -> usize {
    candidates.ready.first_from(candidates.last + 1)
}
