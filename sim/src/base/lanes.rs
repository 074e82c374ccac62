//! Warps and their lanes.

/// Threads in a warp.
pub const WARP_SIZE: usize = 32;

/// A set of lanes: bit `i` stands for lane `i`.
pub type LaneMask = u32;

/// The indices of the set bits of `mask`, lowest first.
#[inline(always)]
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

/// The set bits of `mask`, as in `0-3, 7`.
pub(crate) fn ranges(mask: u64) -> String {
    let (firsts, lasts) = (set_bits(mask & !(mask << 1)), set_bits(mask & !(mask >> 1)));
    let range =
        |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
    firsts.zip(lasts).map(range).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_join_neighbours() {
        assert_eq!(super::ranges(0b1000_1111 | 3 << 62), "0-3, 7, 62-63");
    }
}
