//! `Uniform`: seeded random arrays that are the same on every host.

use multiversion::multiversion;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::number::{DType, Number};

/// A checked `Uniform(seed, low, high)` for one element type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Uniform {
    dtype: DType,
    seed: u64,
    low: f64,
    width: f64,
}

impl Uniform {
    pub fn new(dtype: DType, seed: u64, low: Number, high: Number) -> Result<Self, String> {
        let (from, to) = (low.to_f64(), high.to_f64());
        let width = match (low, high) {
            (Number::Integer(low), Number::Integer(high)) => high.saturating_sub(low) as f64,
            _ => to - from,
        };
        if !(width >= 0.0 && width.is_finite()) {
            return Err(format!("expected finite bounds with low <= high, not {low} and {high}"));
        }
        let (fits, limits) = match dtype.integer_range() {
            Some((min, max)) => (
                from >= min as f64 && from.floor() <= max as f64 && to <= (max + 1) as f64,
                format!("from {min} to {}", max + 1),
            ),
            None => (dtype.encode(low).and(dtype.encode(high)).is_ok(), "that it holds".to_owned()),
        };
        if !fits {
            return Err(format!("{dtype:?} needs bounds {limits}, not {low} and {high}"));
        }
        Ok(Self { dtype, seed, low: from, width })
    }

    pub fn fill(self, bytes: &mut [u8]) {
        fill(self, bytes);
    }

    // Inlined into `fill`, so that it is compiled for each set of vector instructions.
    #[inline(always)]
    fn generate<const N: usize>(self, bytes: &mut [u8], element: impl Fn(f64) -> [u8; N]) {
        let mut random = SplitMix64::seed_from_u64(self.seed);
        for place in bytes.as_chunks_mut().0 {
            let unit = (random.next_u64() >> 11) as i64 as f64 / (1_u64 << 53) as f64;
            *place = element(self.low + unit * self.width);
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512bw+avx512vl", "x86_64+avx2"))]
fn fill(uniform: Uniform, bytes: &mut [u8]) {
    // Rounding can carry a value up to `high`, which the type need not hold.
    let max = uniform.dtype.integer_range().map_or(f64::MAX, |(_, max)| max as f64);
    // Adding 1.5 * 2^52 leaves a small integer in the low bits. Unlike `as`, that vectorises.
    let floored = |value: f64| (value.floor().min(max) + (3_u64 << 51) as f64).to_bits();
    match uniform.dtype {
        DType::U8 | DType::I8 => uniform.generate(bytes, |it| (floored(it) as u8).to_le_bytes()),
        DType::U16 | DType::I16 => uniform.generate(bytes, |it| (floored(it) as u16).to_le_bytes()),
        DType::U32 | DType::I32 => uniform.generate(bytes, |it| (floored(it) as u32).to_le_bytes()),
        DType::U64 => uniform.generate(bytes, |it| (it as u64).to_le_bytes()),
        DType::I64 => uniform.generate(bytes, |it| (it.floor() as i64).to_le_bytes()),
        DType::F32 => uniform.generate(bytes, |it| (it as f32).to_le_bytes()),
        DType::F64 => uniform.generate(bytes, f64::to_le_bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Number::{Integer, Real};

    fn values(dtype: DType, seed: u64, low: Number, high: Number, len: usize) -> Vec<f64> {
        let mut bytes = vec![0; len * dtype.bytes()];
        Uniform::new(dtype, seed, low, high).unwrap().fill(&mut bytes);
        dtype.decode(&bytes).collect()
    }

    #[test]
    fn the_generator_is_splitmix64() {
        let known = [0xE220_A839_7B1D_CDAF_u64, 0x6E78_9E6A_A1B9_65F4, 0x06C4_5D18_8009_454F];
        let top_bits = known.map(|output| (output >> 11) as f64);
        assert_eq!(values(DType::U64, 0, Integer(0), Integer(1 << 53), 3), top_bits);
    }

    #[test]
    fn each_type_rounds_the_same_reals() {
        use DType::*;
        for dtype in [U8, I8, U16, I16, U32, I32, U64, I64] {
            let (min, max) = dtype.integer_range().unwrap();
            let (low, high) = (Integer(min), Integer(max + 1));
            let floored: Vec<_> =
                values(F64, 9, low, high, 1001).iter().map(|it| it.floor()).collect();
            assert_eq!(values(dtype, 9, low, high, 1001), floored, "{dtype:?}");
        }
        let reals = values(F64, u64::MAX, Real(-0.3), Integer(7), 1001);
        let rounded: Vec<_> = reals.iter().map(|&it| f64::from(it as f32)).collect();
        assert_eq!(values(F32, u64::MAX, Real(-0.3), Integer(7), 1001), rounded);
    }

    #[test]
    fn bounds_must_be_ordered_and_fit() {
        for (dtype, low, high) in [
            (DType::U8, 0.0, 257.0),
            (DType::U8, -0.5, 1.0),
            (DType::U8, 256.0, 256.0),
            (DType::F32, 1.0, 0.0),
            (DType::F32, 0.0, 1e39),
            (DType::F64, 0.0, f64::NAN),
            (DType::F64, f64::MIN, f64::MAX),
        ] {
            assert!(Uniform::new(dtype, 0, Real(low), Real(high)).is_err(), "{low} {high}");
        }
    }
}
