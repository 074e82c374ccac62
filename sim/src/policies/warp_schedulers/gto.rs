//! Greedy then oldest: the same warp while it can issue, and then the oldest.
//!
//! As it is the default, the SM has a second form of it within its inner loop.

use crate::policy::{Candidates, Policy, Setup, WarpScheduler};

pub struct Gto;

impl Policy for Gto {
    const NAME: &'static str = "Gto";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self
    }
}

impl WarpScheduler for Gto {
    fn choose(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        if warps.ready.contains(warps.last) { Some(warps.last) } else { warps.oldest(warps.ready) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_with_a_warp_and_then_takes_the_oldest() {
        let blocks = &[(4..8).collect(), (0..4).collect()];
        let warps =
            Candidates { ready: [1, 5, 6].into_iter().collect(), blocks, ..Candidates::default() };
        assert_eq!(
            [1, 2].map(|last| Gto.choose(&Candidates { last, ..warps })),
            [Some(1), Some(5)]
        );
    }
}
