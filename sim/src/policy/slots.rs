//! Sets of the warp slots of an SM.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

/// A set of an SM's warp slots. It combines with `|`, `&` and `-`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct WarpSlots(pub(crate) u128);

impl WarpSlots {
    /// Every slot of any SM is below this.
    pub const CAPACITY: usize = 128;

    /// The set of one slot.
    pub fn of(slot: usize) -> Self {
        Self(1 << slot)
    }

    /// Whether it has no slot.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many slots it has.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether it has this one.
    pub fn contains(self, slot: usize) -> bool {
        self.0 >> slot & 1 != 0
    }

    /// Its lowest slot.
    pub fn first(self) -> Option<usize> {
        (self.0 != 0).then_some(self.0.trailing_zeros() as usize)
    }

    /// Its first slot at or after `start`, going round.
    pub fn first_from(self, start: usize) -> Option<usize> {
        Self(self.0.rotate_right(start as u32)).first().map(|it| (start + it) % Self::CAPACITY)
    }

    /// Its slots, lowest first.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl FromIterator<usize> for WarpSlots {
    fn from_iter<I: IntoIterator<Item = usize>>(slots: I) -> Self {
        slots.into_iter().fold(Self::default(), |set, slot| set | Self::of(slot))
    }
}

impl BitOr for WarpSlots {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for WarpSlots {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for WarpSlots {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for WarpSlots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
