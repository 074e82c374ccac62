//! Sets of threads that span a block.

use crate::base::lanes::{LaneMask, set_bits};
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
