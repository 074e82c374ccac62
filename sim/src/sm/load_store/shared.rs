//! The banks of shared memory.

use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::base::program::{AccessKind, MemoryOp};
use crate::sm::config::SharedMemoryConfig;

const WORD_BYTES: u32 = 4;
const MAX_BANKS: usize = 64;

/// The passes over the banks that an access needs.
#[inline(always)]
pub fn passes(
    config: &SharedMemoryConfig,
    op: MemoryOp,
    lanes: LaneMask,
    addresses: &[u64; WARP_SIZE],
) -> u32 {
    let mut words = [0; WARP_SIZE];
    for lane in 0..WARP_SIZE {
        words[lane] = addresses[lane] as u32 / WORD_BYTES;
    }
    if op.kind == AccessKind::Atomic && config.serial_atomics {
        return 2 * busiest_bank(config.banks, set_bits(lanes).map(|lane| words[lane % WARP_SIZE]));
    }
    if !config.split_wide_accesses {
        return conflict_passes(config.banks, lanes, &words);
    }
    let mut part_size = WARP_SIZE / u32::from(op.bytes).div_ceil(WORD_BYTES) as usize;
    let are_paired = |distance: usize| {
        set_bits(lanes).all(|lane| {
            lanes >> (lane ^ distance) & 1 == 0
                || words[lane % WARP_SIZE] == words[(lane ^ distance) % WARP_SIZE]
        })
    };
    if config.pairs_lanes
        && part_size < WARP_SIZE
        && op.kind == AccessKind::Load
        && (are_paired(1) || are_paired(2))
    {
        part_size *= 2;
    }
    let first_part = LaneMask::MAX >> (WARP_SIZE - part_size);
    let parts = (0..WARP_SIZE).step_by(part_size).map(|first| lanes & first_part << first);
    parts.filter(|&part| part != 0).map(|part| conflict_passes(config.banks, part, &words)).sum()
}

/// One for each distinct word in the busiest bank.
#[inline(always)]
fn conflict_passes(banks: u32, lanes: LaneMask, words: &[u32; WARP_SIZE]) -> u32 {
    // Words that lie closer together than the banks repeat cannot conflict. That is the usual
    // case, and with idle lanes made to look like the first it is found by vector instructions.
    let first = words[lanes.trailing_zeros() as usize % WARP_SIZE];
    let (mut used, mut lowest, mut highest) = ([0; WARP_SIZE], u32::MAX, 0);
    for lane in 0..WARP_SIZE {
        let is_active = ((lanes >> lane) & 1).wrapping_neg();
        used[lane] = words[lane] & is_active | first & !is_active;
        (lowest, highest) = (lowest.min(used[lane]), highest.max(used[lane]));
    }
    match (highest - lowest) >> banks.trailing_zeros() {
        0 => 1,
        1..u32::BITS => tiled_passes(banks, lowest, &used),
        _ => scattered_passes(banks, &used),
    }
}

/// For words within 32 rows of the banks from `lowest` on: a bank's rows then fit a mask.
#[inline(always)]
fn tiled_passes(banks: u32, lowest: u32, words: &[u32; WARP_SIZE]) -> u32 {
    let (mut bank_of, mut row_of) = ([0; WARP_SIZE], [0; WARP_SIZE]);
    for lane in 0..WARP_SIZE {
        bank_of[lane] = words[lane] & (banks - 1);
        row_of[lane] = 1u32.wrapping_shl((words[lane] - lowest) >> banks.trailing_zeros());
    }
    let mut rows = [0u32; MAX_BANKS];
    for lane in 0..WARP_SIZE {
        rows[bank_of[lane] as usize % MAX_BANKS] |= row_of[lane];
    }
    let mut passes = 0;
    loop {
        passes += 1;
        rows.iter_mut().for_each(|rows| *rows &= rows.wrapping_sub(1));
        if rows.iter().fold(0, |any, rows| any | rows) == 0 {
            return passes;
        }
    }
}

fn scattered_passes(banks: u32, words: &[u32; WARP_SIZE]) -> u32 {
    let bank = |word: u32| (word & (banks - 1)) as usize % MAX_BANKS;
    let mut last_in_bank = [0; MAX_BANKS];
    words.iter().for_each(|&word| last_in_bank[bank(word)] = word);
    // Each bank in use takes a pass for its last word; the lanes with other words are few.
    let (mut others, mut count) = ([0; WARP_SIZE], 0);
    for &word in words {
        others[count % WARP_SIZE] = word;
        count += usize::from(last_in_bank[bank(word)] != word);
    }
    let distinct = (0..count).filter(|&index| !others[..index].contains(&others[index]));
    if count == 0 { 1 } else { 1 + busiest_bank(banks, distinct.map(|index| others[index])) }
}

fn busiest_bank(banks: u32, words: impl Iterator<Item = u32>) -> u32 {
    let mut in_bank = [0u8; MAX_BANKS];
    words.for_each(|word| in_bank[(word & (banks - 1)) as usize % MAX_BANKS] += 1);
    in_bank.into_iter().fold(0, u8::max).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    fn strided(card: bool, kind: AccessKind, bytes: u8, stride: u64) -> u32 {
        let mut config = Config::gtx480().shared_memory;
        (config.split_wide_accesses, config.serial_atomics) = (card, card);
        let addresses = std::array::from_fn(|lane| lane as u64 * stride);
        passes(
            &config,
            MemoryOp { kind, bytes, caching: crate::base::program::Caching::Normal },
            LaneMask::MAX,
            &addresses,
        )
    }

    #[test]
    fn strides_conflict_as_the_programming_guide_says() {
        let passes =
            [0, 4, 8, 12, 32, 128, 132].map(|stride| strided(false, AccessKind::Load, 4, stride));
        assert_eq!(passes, [1, 1, 2, 1, 8, 32, 1]);
    }

    #[test]
    fn the_card_splits_wide_accesses_and_serialises_atomics() {
        let both =
            |kind, bytes, stride| [false, true].map(|card| strided(card, kind, bytes, stride));
        assert_eq!(both(AccessKind::Load, 16, 0), [1, 4]);
        assert_eq!(both(AccessKind::Load, 16, 16), [4, 4]);
        assert_eq!(both(AccessKind::Load, 8, 0), [1, 2]);
        assert_eq!(both(AccessKind::Atomic, 4, 0), [1, 64]);
        assert_eq!(both(AccessKind::Atomic, 4, 4), [1, 2]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn the_fast_paths_agree_with_counting(
            words in prop_oneof![1u32..200, 900u32..3000].prop_flat_map(|range| prop::array::uniform32(0..range)),
            lanes in (1u32.., 1u32..).prop_map(|(a, b)| (a & b).max(1)),
        ) {
            let distinct: BTreeSet<u32> = set_bits(lanes).map(|lane| words[lane]).collect();
            let in_bank = |bank| distinct.iter().filter(|&word| word % 32 == bank).count() as u32;
            prop_assert_eq!(Some(conflict_passes(32, lanes, &words)), (0..32).map(in_bank).max());
        }
    }
}
