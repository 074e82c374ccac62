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
        let warps = Candidates { ready: [1, 3, 7].into_iter().collect(), ..Candidates::default() };
        assert_eq!(
            [1, 4, 7].map(|last| Lrr.choose(&Candidates { last, ..warps })),
            [3, 7, 1].map(Some)
        );
    }
}
