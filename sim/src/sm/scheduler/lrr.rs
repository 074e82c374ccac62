//! Loose round robin.

use super::{Candidates, Scheduler};

pub(super) struct Lrr;

impl<const N: usize> Scheduler<N> for Lrr {
    fn choose(&mut self, candidates: &Candidates<'_, N>) -> Option<usize> {
        Some(candidates.ready.first_from(candidates.last + 1))
    }
}
