//! One value of all the samples of a mini-batch, with arithmetic that the host can vectorise.

use std::ops::{Deref, DerefMut};

/// The samples of a mini-batch.
pub const BATCH: usize = 128;

/// A sum over a row is made of this many partial sums, whatever the width of the host's vectors.
pub(crate) const LANES: usize = 16;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [f32; BATCH]);

impl Deref for Row {
    type Target = [f32; BATCH];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Row {
    pub const ZERO: Self = Self([0.0; BATCH]);
    pub(crate) const ONE: Self = Self([1.0; BATCH]);

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> f32) -> Self {
        let mut row = Self::ZERO;
        for sample in 0..BATCH {
            row[sample] = value(sample);
        }
        row
    }

    #[inline(always)]
    pub(crate) fn add_scaled(&mut self, factor: f32, other: &Self) {
        for sample in 0..BATCH {
            self[sample] = factor.mul_add(other[sample], self[sample]);
        }
    }

    #[inline(always)]
    pub(crate) fn partial_dot(&self, other: &Self) -> [f32; LANES] {
        let mut sums = [0.0; LANES];
        for (a, b) in self.as_chunks::<LANES>().0.iter().zip(other.as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                sums[lane] = a[lane].mul_add(b[lane], sums[lane]);
            }
        }
        sums
    }

    #[inline(always)]
    pub fn dot(&self, other: &Self) -> f32 {
        total(&self.partial_dot(other))
    }

    #[inline(always)]
    pub fn sum(&self) -> f32 {
        self.dot(&Self::ONE)
    }
}

#[inline(always)]
pub(crate) fn total(sums: &[f32; LANES]) -> f32 {
    let half: [f32; 8] = std::array::from_fn(|lane| sums[lane] + sums[lane + 8]);
    let quarter: [f32; 4] = std::array::from_fn(|lane| half[lane] + half[lane + 4]);
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3])
}
