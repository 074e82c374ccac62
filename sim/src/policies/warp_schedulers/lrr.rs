//! Loose round robin: the first warp that can issue after the last one.

use crate::policy::{Candidates, Policy, Setup, WarpScheduler};

pub struct Lrr;

impl Policy for Lrr {
    const NAME: &'static str = "Lrr";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self
    }
}

impl WarpScheduler for Lrr {
    fn choose(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        warps.ready.first_from(warps.last + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_goes_round() {
        let (mut warps, ready) = (Candidates::default(), [1, 3, 7].into_iter().collect());
        for (last, next) in [(1, 3), (4, 7), (7, 1)] {
            (warps.ready, warps.last) = (ready, last);
            assert_eq!(Lrr.choose(&warps), Some(next));
        }
    }
}
