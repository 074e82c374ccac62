//! Data herding (Sartori and Kumar): the coalescer serves a load from its most popular blocks.

use crate::lanes::{LaneMask, WARP_SIZE, set_bits};
use std::cmp::Reverse;
use std::ops::Range;

const BLOCK_BYTES: u64 = 128;

/// Moves each of `lanes` that is outside the `kept` most popular blocks to the nearest of them, at
/// its own offset. A lane stays if that would take it out of its `allocation`, which gives the valid
/// addresses of the access around one. Returns the lanes that moved.
pub(super) fn herd(
    addresses: &mut [u64; WARP_SIZE],
    lanes: LaneMask,
    kept: usize,
    mut allocation: impl FnMut(u64) -> Range<u64>,
) -> LaneMask {
    let (mut blocks, mut count) = ([(0, 0 as LaneMask); WARP_SIZE], 0);
    for lane in set_bits(lanes) {
        let start = addresses[lane] / BLOCK_BYTES * BLOCK_BYTES;
        let index = blocks[..count].iter().rposition(|block| block.0 == start).unwrap_or(count);
        count = count.max(index + 1);
        blocks[index] = (start, blocks[index].1 | 1 << lane);
    }
    if count <= kept {
        return 0;
    }
    // Among equals, the block of the lowest lane stays first.
    blocks[..count].sort_by_key(|block| Reverse(block.1.count_ones()));
    let (popular, others) = blocks[..count].split_at(kept);
    let (mut moved, mut own) = (0, 0..0);
    for lane in set_bits(others.iter().fold(0, |lanes, block| lanes | block.1)) {
        let address = addresses[lane];
        if !own.contains(&address) {
            own = allocation(address);
        }
        let places = popular.iter().map(|block| block.0 + address % BLOCK_BYTES);
        let nearest = places.filter(|it| own.contains(it)).min_by_key(|it| it.abs_diff(address));
        if let Some(place) = nearest {
            addresses[lane] = place;
            moved |= 1 << lane;
        }
    }
    moved
}
