//! Loose round robin.

use super::{Candidates, Scheduler};
use crate::lanes::first_from;

pub(super) struct Lrr;

impl Scheduler for Lrr {
    fn choose(&mut self, candidates: &Candidates<'_>) -> Option<usize> {
        Some(first_from(candidates.ready, candidates.last + 1))
    }
}
