//! The values of a register in all lanes of a warp.

use crate::base::lanes::WARP_SIZE;
use std::ops::{Index, IndexMut};

/// A 32-bit word for each lane. A 64-bit register is two rows, its low and its high words, so a
/// lane keeps its place whatever a row is reused for. Above a narrower value a word holds anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub(super) struct Row(pub [u32; WARP_SIZE]);

impl Row {
    pub const ZERO: Self = Self::splat(0);

    #[inline(always)]
    pub const fn splat(word: u32) -> Self {
        Self([word; WARP_SIZE])
    }
}

impl Index<usize> for Row {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane]
    }
}

/// A 64-bit value as it is kept. Working on the words spares the shuffles that join them.
#[derive(Clone, Copy)]
pub(super) struct Words {
    pub low: u32,
    pub high: u32,
}
