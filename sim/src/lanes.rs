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
}
