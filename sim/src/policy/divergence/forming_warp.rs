//! The packing of threads from several warps into one.

use crate::base::lanes::{LaneMask, set_bits};
use crate::base::stats::Counters;
use crate::base::threads::{LanePermutation, Threads};

/// A warp that is being formed from threads of any home warps, each in its home lane.
#[derive(Clone, Copy, Debug, Default)]
pub struct FormingWarp {
    threads: Threads,
    /// The hardware's lanes that they occupy.
    occupied: LaneMask,
}

impl FormingWarp {
    /// One without threads, in which these hardware lanes are taken already.
    pub fn around(occupied: LaneMask) -> Self {
        Self { threads: Threads::default(), occupied }
    }

    /// The threads so far.
    pub fn threads(&self) -> &Threads {
        &self.threads
    }

    /// How many lanes are taken.
    pub fn count(&self) -> u32 {
        self.occupied.count_ones()
    }

    /// Its empty lanes that threads of `left_out` would have filled, were they not bound to theirs.
    pub fn lane_conflicts(&self, left_out: &Threads) -> u64 {
        left_out.count().min(self.occupied.count_zeros()).into()
    }

    /// Moves those threads of `pool` in whose lanes are free, lower warps first.
    pub fn take_from(&mut self, pool: &mut Threads, permutation: LanePermutation) {
        for warp in set_bits(pool.warps()) {
            let fitting = permutation.apply(warp, pool.lanes(warp)) & !self.occupied;
            self.occupied |= fitting;
            let lanes = permutation.apply(warp, fitting);
            pool.set(warp, pool.lanes(warp) & !lanes);
            self.threads.set(warp, self.threads.lanes(warp) | lanes);
        }
    }

    /// The same from another forming warp.
    pub fn take_from_warp(&mut self, other: &mut Self, permutation: LanePermutation) {
        other.occupied &= self.occupied;
        self.take_from(&mut other.threads, permutation);
    }

    /// Fills the `waiting` warps in turn with the threads of one warp, and counts the conflicts.
    /// Those that find no lane start a new one, which is returned.
    pub(crate) fn join<'a>(
        waiting: impl Iterator<Item = &'a mut Self>,
        mut threads: Threads,
        permutation: LanePermutation,
        counters: &mut Counters,
    ) -> Option<Self> {
        for warp in waiting {
            warp.take_from(&mut threads, permutation);
            counters.regroup_lane_conflicts += warp.lane_conflicts(&threads);
        }
        (!threads.is_empty()).then(|| {
            let mut warp = Self::default();
            warp.take_from(&mut threads, permutation);
            warp
        })
    }
}

#[cfg(test)]
mod tests {
    use super::LanePermutation::{Balanced, Identity, OddEven};
    use super::*;

    /// The sizes of the warps that the same lanes of four home warps pack into.
    fn packed(lanes: LaneMask, permutation: LanePermutation) -> Vec<u32> {
        let all = (0..4).fold(Threads::default(), |all, warp| all | Threads::of_warp(warp, lanes));
        let (mut pool, mut sizes, mut seen) = (all, Vec::new(), Threads::default());
        while !pool.is_empty() {
            let mut warp = FormingWarp::default();
            warp.take_from(&mut pool, permutation);
            assert!(!seen.intersects(warp.threads()));
            seen = seen | *warp.threads();
            sizes.push(warp.threads().count());
        }
        assert_eq!(seen, all);
        sizes
    }

    #[test]
    fn a_permutation_lets_the_same_lanes_of_several_warps_share_one() {
        assert_eq!(packed(0x5555_5555, Identity), [16; 4]);
        assert_eq!(packed(0x5555_5555, OddEven), [32; 2]);
        assert_eq!(packed(0xffff, OddEven), [16; 4]);
        assert_eq!(packed(0xffff, Balanced), [32; 2]);
        assert_eq!(packed(0x1111_1111, Balanced), [32]);
    }

    #[test]
    fn a_permutation_moves_each_lane_by_its_key() {
        for (warp, lane) in (0..32).flat_map(|warp| (0..32).map(move |lane| (warp, lane))) {
            assert_eq!(Balanced.apply(warp, 1 << lane), 1 << (lane ^ Balanced.key(warp)));
        }
    }

    #[test]
    fn sets_combine_by_warp_and_forget_empty_warps() {
        let (a, b) =
            (Threads::of_warp(1, 0b11) | Threads::of_warp(31, 1), Threads::of_warp(1, 0b110));
        assert_eq!(a & b, Threads::of_warp(1, 0b10));
        assert_eq!(((a - b).count(), (a - b).warps()), (2, 1 << 31 | 2));
        assert!((a - a).is_empty());
    }
}
