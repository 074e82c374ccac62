//! Warps, lanes, and the groups of threads that issue together.

/// Threads in a warp.
pub const WARP_SIZE: usize = 32;

/// A set of lanes: bit `i` stands for lane `i`.
pub type LaneMask = u32;

/// The indices of the set bits of `mask`, lowest first.
#[inline]
pub(crate) fn set_bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut rest = mask.into();
    std::iter::from_fn(move || {
        (rest != 0).then(|| {
            let index = rest.trailing_zeros() as usize;
            rest &= rest - 1;
            index
        })
    })
}

/// The first set bit of `mask` at or after `start`, going round. There must be one.
#[inline]
pub(crate) fn first_from(mask: u64, start: usize) -> usize {
    (start + mask.rotate_right(start as u32).trailing_zeros() as usize) % 64
}

/// Threads of one block that issue together. A thread never leaves its home lane, so a group
/// holds at most one thread for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Threads {
    /// The lanes that hold a thread.
    pub mask: LaneMask,
    pub homes: Homes,
}

/// The home warp of each lane's thread, counted within the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Homes {
    /// All threads come from one warp: the fast path.
    Whole(u8),
    /// A regrouped warp. Entries of lanes outside the mask mean nothing.
    Mixed([u8; WARP_SIZE]),
}

impl Threads {
    /// The lanes `mask` of home warp `warp`.
    pub fn of_warp(warp: usize, mask: LaneMask) -> Self {
        Self { mask, homes: Homes::Whole(warp as u8) }
    }

    /// The home warp of the thread in `lane`.
    #[inline]
    pub fn home(&self, lane: usize) -> usize {
        match &self.homes {
            Homes::Whole(warp) => usize::from(*warp),
            Homes::Mixed(warps) => usize::from(warps[lane]),
        }
    }

    /// Each home warp that has threads here, with their lanes.
    #[inline]
    pub fn by_home(&self) -> impl Iterator<Item = (usize, LaneMask)> {
        let mut rest = self.mask;
        std::iter::from_fn(move || {
            let warp = self.home(set_bits(rest).next()?);
            let lanes = rest & self.lanes_from(warp);
            rest &= !lanes;
            Some((warp, lanes))
        })
    }

    /// The lanes that hold threads of home warp `warp`.
    #[inline]
    pub fn lanes_from(&self, warp: usize) -> LaneMask {
        match &self.homes {
            Homes::Whole(home) if usize::from(*home) == warp => self.mask,
            Homes::Whole(_) => 0,
            Homes::Mixed(homes) => {
                let from_warp = homes.map(|home| LaneMask::from(usize::from(home) == warp));
                self.mask & (0..WARP_SIZE).fold(0, |lanes, lane| lanes | from_warp[lane] << lane)
            }
        }
    }
}
