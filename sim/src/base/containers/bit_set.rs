//! Sets of small numbers, as bit masks.

use crate::base::lanes::first_from;
use std::array::from_fn;
use std::hint::select_unpredictable;
use std::ops::{BitAnd, BitOr, BitOrAssign, BitXorAssign, Sub, SubAssign};

/// A set of numbers below `64 * N`; it combines with `|`, `&` and `-`. One word is much faster than
/// several, so its users are compiled for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BitSet<const N: usize>([u64; N]);

impl<const N: usize> BitSet<N> {
    pub const CAPACITY: usize = 64 * N;
    pub const NONE: Self = Self([0; N]);

    /// Member `i` for each bit `i`.
    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self(from_fn(|word| if word == 0 { bits } else { 0 }))
    }

    /// Every so many members, from `first` on.
    pub fn every(step: usize, first: usize) -> Self {
        (first..Self::CAPACITY).step_by(step).collect()
    }

    /// As [`Self::from_bits`] for up to 128 members, and the reverse.
    #[inline]
    pub fn from_wide(bits: u128) -> Self {
        Self(from_fn(|word| bits.checked_shr(64 * word as u32).unwrap_or(0) as u64))
    }

    #[inline]
    pub fn to_wide(self) -> u128 {
        self.0.iter().rfold(0, |bits, &word| bits << 64 | u128::from(word))
    }

    #[inline]
    pub fn of(member: usize) -> Self {
        Self::of_if(member, true)
    }

    #[inline]
    fn of_if(member: usize, wanted: bool) -> Self {
        Self(from_fn(|word| u64::from(wanted & (member / 64 % N == word)) << (member % 64)))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline]
    pub fn contains(self, member: usize) -> bool {
        self.0[member / 64 % N] >> (member % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, member: usize) {
        *self |= Self::of(member);
    }

    #[inline]
    pub fn remove(&mut self, member: usize) {
        *self -= Self::of(member);
    }

    #[inline]
    pub fn set(&mut self, member: usize, present: bool) {
        *self = (*self - Self::of(member)) | Self::of_if(member, present);
    }

    /// The set itself or, unless `condition` holds, none. It takes no branch.
    #[inline]
    pub fn only_if(self, condition: bool) -> Self {
        Self(self.0.map(|word| select_unpredictable(condition, word, 0)))
    }

    /// Those of its members that are `preferred` or, if none is, all.
    #[inline]
    pub fn preferring(self, preferred: Self) -> Self {
        (self & preferred).or_else(self)
    }

    /// The set itself or, if it is empty, `other`. It takes no branch.
    #[inline(always)]
    fn or_else(self, other: Self) -> Self {
        Self(from_fn(|word| select_unpredictable(self.is_empty(), other.0[word], self.0[word])))
    }

    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// Its lowest member. There must be one.
    #[inline]
    pub fn first(self) -> usize {
        let word = self.0.iter().position(|&word| word != 0).unwrap_or(0);
        (64 * word + self.0[word].trailing_zeros() as usize) % Self::CAPACITY
    }

    /// Its first member at or after `start`, going round. There must be one.
    #[inline(always)]
    pub fn first_from(self, start: usize) -> usize {
        if N == 1 {
            return first_from(self.0[0], start);
        }
        let from_start =
            |word: usize| u64::MAX.checked_shl(start.saturating_sub(64 * word) as u32).unwrap_or(0);
        self.preferring(Self(from_fn(from_start))).first()
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut rest = self;
        std::iter::from_fn(move || {
            let word = rest.0.iter().position(|&word| word != 0)?;
            let bit = rest.0[word].trailing_zeros() as usize;
            rest.0[word] &= rest.0[word] - 1;
            Some(64 * word + bit)
        })
    }
}

impl<const N: usize> Default for BitSet<N> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<const N: usize> FromIterator<usize> for BitSet<N> {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        members.into_iter().fold(Self::NONE, |set, member| set | Self::of(member))
    }
}

impl<const N: usize> BitOr for BitSet<N> {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl<const N: usize> BitAnd for BitSet<N> {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl<const N: usize> Sub for BitSet<N> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl<const N: usize> BitOrAssign for BitSet<N> {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<const N: usize> BitXorAssign for BitSet<N> {
    #[inline]
    fn bitxor_assign(&mut self, other: Self) {
        self.0 = from_fn(|word| self.0[word] ^ other.0[word]);
    }
}

impl<const N: usize> SubAssign for BitSet<N> {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotation_goes_round_both_widths() {
        let wide: BitSet<2> = [3, 63, 64, 100].into_iter().collect();
        assert_eq!(
            [0, 4, 64, 65, 101, 128].map(|start| wide.first_from(start)),
            [3, 63, 64, 100, 3, 3]
        );
        assert_eq!((wide - BitSet::of(64)).iter().collect::<Vec<_>>(), [3, 63, 100]);
        let narrow = BitSet::<1>::from_bits(1 << 3 | 1 << 63);
        assert_eq!([0, 4, 64].map(|start| narrow.first_from(start)), [3, 63, 3]);
    }
}
