//! Sets of threads that span a block, and their packing into warps.

use crate::lanes::{LaneMask, set_bits};
use crate::stats::Counters;
use serde::{Deserialize, Serialize};
use std::ops::{BitAnd, BitOr, Sub};

/// A set of a block's home warps: bit `i` stands for warp `i`.
pub type WarpMask = u32;

const MAX_WARPS: usize = WarpMask::BITS as usize;

/// Any threads of one block. They combine with `|`, `&` and `-`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Threads {
    /// The warps whose entry of `lanes` is not zero.
    warps: WarpMask,
    lanes: [LaneMask; MAX_WARPS],
}

impl Threads {
    /// The lanes `lanes` of home warp `warp`.
    #[inline]
    pub fn of_warp(warp: usize, lanes: LaneMask) -> Self {
        let mut threads = Self::default();
        threads.set(warp, lanes);
        threads
    }

    /// Whether it has no thread.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.warps == 0
    }

    /// How many threads it has.
    pub fn count(&self) -> u32 {
        self.by_warp().map(|(_, lanes)| lanes.count_ones()).sum()
    }

    /// The home warps that have a thread in it.
    #[inline]
    pub fn warps(&self) -> WarpMask {
        self.warps
    }

    /// Its lanes of one home warp.
    #[inline]
    pub fn lanes(&self, warp: usize) -> LaneMask {
        self.lanes[warp % MAX_WARPS]
    }

    /// Replaces its lanes of one home warp.
    #[inline]
    pub fn set(&mut self, warp: usize, lanes: LaneMask) {
        let warp = warp % MAX_WARPS;
        self.lanes[warp] = lanes;
        self.warps = self.warps & !(1 << warp) | WarpMask::from(lanes != 0) << warp;
    }

    /// Each home warp that has threads in it, with their lanes.
    #[inline]
    pub fn by_warp(&self) -> impl Iterator<Item = (usize, LaneMask)> {
        set_bits(self.warps).map(|warp| (warp, self.lanes(warp)))
    }

    /// Whether the two have a thread in common.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        set_bits(self.warps & other.warps).any(|warp| self.lanes(warp) & other.lanes(warp) != 0)
    }

    #[inline]
    fn without(self, other: &Self) -> Self {
        self.combine(other, self.warps & other.warps, |a, b| a & !b)
    }

    /// Changes the lanes of `warps` to what `combine` makes of them and those of `other`.
    #[inline]
    fn combine(
        mut self,
        other: &Self,
        warps: WarpMask,
        combine: impl Fn(LaneMask, LaneMask) -> LaneMask,
    ) -> Self {
        for warp in set_bits(warps) {
            self.set(warp, combine(self.lanes(warp), other.lanes(warp)));
        }
        self
    }
}

impl BitOr for Threads {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.combine(&other, other.warps, |a, b| a | b)
    }
}

impl BitAnd for Threads {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.combine(&other, self.warps, |a, b| a & b)
    }
}

impl Sub for Threads {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.without(&other)
    }
}

impl std::fmt::Debug for Threads {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = self.by_warp().map(|(warp, lanes)| (warp, format!("{lanes:08x}")));
        f.debug_map().entries(parts).finish()
    }
}

/// Which lane of the hardware is home to each thread of a warp.
///
/// Programs often send the same lanes of every warp the same way, and such threads could never
/// share a warp. A different order in each warp lets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LanePermutation {
    /// Thread `i` of a warp is in lane `i`.
    Identity,
    /// Odd warps swap each even lane with the next (Fung et al., 2007).
    OddEven,
    /// Each warp xors its lanes with a number of its own; that of an odd warp is the complement of
    /// the one before (Rhu and Erez, 2013).
    Balanced,
}

impl LanePermutation {
    /// The number that a warp's lanes are xor-ed with.
    #[inline]
    pub(crate) fn key(self, warp: usize) -> usize {
        match self {
            Self::Identity => 0,
            Self::OddEven => warp % 2,
            Self::Balanced => (warp / 2) ^ (warp % 2 * 31),
        }
    }

    /// The hardware's lanes that `threads` are in.
    #[inline]
    pub(crate) fn occupied(self, threads: &Threads) -> LaneMask {
        threads.by_warp().fold(0, |all, (warp, lanes)| all | self.apply(warp, lanes))
    }

    /// The hardware's lanes for these lanes of a warp, and also the reverse.
    #[inline]
    pub fn apply(self, warp: usize, mut lanes: LaneMask) -> LaneMask {
        const LOWER: [LaneMask; 5] = [0x5555_5555, 0x3333_3333, 0x0f0f_0f0f, 0x00ff_00ff, 0xffff];
        let key = self.key(warp);
        for (bit, lower) in LOWER.into_iter().enumerate() {
            let swapped = (lanes & lower) << (1 << bit) | (lanes >> (1 << bit)) & lower;
            lanes = std::hint::select_unpredictable(key >> bit & 1 != 0, swapped, lanes);
        }
        lanes
    }
}

/// A warp that is being formed from threads of any home warps, each in its home lane.
#[derive(Clone, Copy, Debug, Default)]
pub struct FormingWarp {
    threads: Threads,
    /// The hardware's lanes that they occupy.
    occupied: LaneMask,
}

impl FormingWarp {
    /// The threads so far.
    pub fn threads(&self) -> &Threads {
        &self.threads
    }

    /// How many they are.
    pub fn count(&self) -> u32 {
        self.occupied.count_ones()
    }

    /// Its empty lanes that threads of `left_out` would have filled, were they not bound to theirs.
    pub fn lane_conflicts(&self, left_out: &Threads) -> u64 {
        left_out.count().min(self.occupied.count_zeros()).into()
    }

    /// Moves those threads of `pool` in whose lanes are free, lower warps first.
    pub fn take_from(&mut self, pool: &mut Threads, permutation: LanePermutation) {
        for warp in set_bits(pool.warps) {
            let fitting = permutation.apply(warp, pool.lanes(warp)) & !self.occupied;
            self.occupied |= fitting;
            let lanes = permutation.apply(warp, fitting);
            pool.set(warp, pool.lanes(warp) & !lanes);
            self.threads.set(warp, self.threads.lanes(warp) | lanes);
        }
    }

    /// Fills the `waiting` warps in turn with the threads of one warp, and counts the conflicts.
    /// Those that find no lane start a new one, which is returned.
    pub(super) fn join<'a>(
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
