//! The host's vector instructions, chosen at run time.
//!
//! An operation is written once, as a [`Body`], and compiled for each [`VectorPath`]. The compiler
//! vectorises its loops over lanes; [`Simd`] holds the few steps that it cannot find by itself.
//!
//! This is the only unsafe code of execution, needed to run instructions that not every host has.
//! The types that use them are private, and [`Code::handler`] hands them out only after a check.
#![allow(unsafe_code)]

use super::warp::{Op, Row, Warp};
use crate::lanes::{LaneMask, WARP_SIZE};

/// A set of host instructions with which warps are executed. All give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VectorPath {
    /// What every host of the build's target has: NEON on Arm, SSE2 on x86-64.
    Portable,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl VectorPath {
    /// The fastest path of this host.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self::Portable)
    }

    /// The paths that this host can run, slowest first.
    pub fn available() -> Vec<Self> {
        let all = [Self::Portable, Self::Avx2, Self::Avx512];
        all.into_iter().filter(|path| path.is_available()).collect()
    }

    /// `portable`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    pub(crate) fn is_available(self) -> bool {
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => x86::has_avx2(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => x86::has_avx512(),
            #[cfg(not(target_arch = "x86_64"))]
            _ => false,
        }
    }
}

/// The steps between lane masks and rows.
pub(super) trait Simd {
    /// `set` in the lanes of `mask`, and `clear` in the others.
    fn select(mask: LaneMask, set: &Row, clear: &Row) -> Row;

    /// Writes the lanes `mask` of `dest`.
    #[inline(always)]
    fn merge(dest: &mut Row, mask: LaneMask, value: &Row) {
        *dest = Self::select(mask, value, dest);
    }

    /// The lanes in which `row`, which holds only zeros and all-ones, is not zero.
    fn mask(row: &Row) -> LaneMask;

    /// `table[index % 32]` in each lane.
    fn permute(table: &Row, indices: &Row) -> Row;
}

/// An operation on a warp. `run` and all that it calls must be `#[inline(always)]`, or they are
/// compiled for the portable path only.
pub(super) trait Body {
    fn run<S: Simd>(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask);
}

type Function = unsafe fn(&mut Warp<'_>, &Op, LaneMask);

/// An operation, compiled for each vector path.
#[derive(Clone, Copy)]
pub(super) struct Code([Function; 3]);

impl Code {
    pub fn vector<B: Body>() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self([B::run::<Portable>, x86::run_avx2::<B>, x86::run_avx512::<B>]);
        #[cfg(not(target_arch = "x86_64"))]
        return Self::scalar(B::run::<Portable>);
    }

    /// For an operation that is rare, or gains nothing from vectors.
    pub fn scalar(function: fn(&mut Warp<'_>, &Op, LaneMask)) -> Self {
        Self([function; 3])
    }

    pub fn handler(self, path: VectorPath) -> Handler {
        Handler(self.0[if path.is_available() { path as usize } else { 0 }])
    }
}

/// An operation, compiled for a path that this host has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Handler(Function);

impl Handler {
    #[inline(always)]
    pub fn call(self, warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
        // SAFETY: `Code::handler` checked that the host has the function's target features.
        unsafe { self.0(warp, op, lanes) }
    }
}

pub(super) struct Portable;

/// Each lane's bit. A test against a table vectorises on hosts without per-lane shifts.
pub(super) const LANE_BITS: Row = {
    let mut bits = [0; WARP_SIZE];
    let mut lane = 0;
    while lane < WARP_SIZE {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    Row(bits)
};

impl Simd for Portable {
    #[inline(always)]
    fn select(mask: LaneMask, set: &Row, clear: &Row) -> Row {
        if mask == LaneMask::MAX {
            return *set;
        }
        row!(|lane| {
            let chosen = if mask & LANE_BITS[lane] != 0 { u32::MAX } else { 0 };
            set[lane] & chosen | clear[lane] & !chosen
        })
    }

    #[inline(always)]
    fn mask(row: &Row) -> LaneMask {
        (0..WARP_SIZE).fold(0, |mask, lane| mask | row[lane] & LANE_BITS[lane])
    }

    #[inline(always)]
    fn permute(table: &Row, indices: &Row) -> Row {
        row!(|lane| table[indices[lane] as usize % WARP_SIZE])
    }
}

// SAFETY, for the whole module: `Avx2` and `Avx512` reach only the bodies that `run_avx2` and
// `run_avx512` call, which run on hosts with those features. Rows and vectors are plain integers
// of equal total size, so every bit pattern is valid as either.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{Body, LANE_BITS, LaneMask, Op, Row, Simd, Warp};
    use std::arch::x86_64::*;
    use std::mem::transmute;

    pub fn has_avx2() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
    }

    pub fn has_avx512() -> bool {
        has_avx2()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
    }

    #[target_feature(enable = "avx2,fma,bmi1,popcnt")]
    pub fn run_avx2<B: Body>(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
        B::run::<Avx2>(warp, op, lanes);
    }

    #[target_feature(enable = "avx2,fma,bmi1,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
    pub fn run_avx512<B: Body>(warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
        B::run::<Avx512>(warp, op, lanes);
    }

    /// Keeps the compiler from turning a blend into a masked store, which is several times slower
    /// on AMD's processors.
    #[inline(always)]
    fn opaque_copy<Vector: Copy, const PARTS: usize>(row: &Row) -> Row {
        let mut copy = Row::ZERO;
        const { assert!(PARTS * size_of::<Vector>() == size_of::<Row>()) };
        for part in 0..PARTS {
            unsafe {
                let vector = (&raw const *row).cast::<Vector>().add(part).read_volatile();
                (&raw mut copy).cast::<Vector>().add(part).write(vector);
            }
        }
        copy
    }

    struct Avx2;

    #[inline(always)]
    fn quarters(row: &Row) -> [__m256i; 4] {
        unsafe { transmute(*row) }
    }

    /// `set` where the top bit of `top` is set.
    #[inline(always)]
    unsafe fn blend(top: __m256i, set: __m256i, clear: __m256i) -> __m256i {
        unsafe {
            let (set, clear) = (_mm256_castsi256_ps(set), _mm256_castsi256_ps(clear));
            _mm256_castps_si256(_mm256_blendv_ps(clear, set, _mm256_castsi256_ps(top)))
        }
    }

    impl Simd for Avx2 {
        #[inline(always)]
        fn merge(dest: &mut Row, mask: LaneMask, value: &Row) {
            *dest = Self::select(mask, value, &opaque_copy::<__m256i, 4>(dest));
        }

        #[inline(always)]
        fn select(mask: LaneMask, set: &Row, clear: &Row) -> Row {
            let (set, bits, mut result) = (quarters(set), quarters(&LANE_BITS), quarters(clear));
            unsafe {
                let mask = _mm256_set1_epi32(mask as i32);
                for part in 0..4 {
                    let chosen = _mm256_cmpeq_epi32(_mm256_and_si256(mask, bits[part]), bits[part]);
                    result[part] = blend(chosen, set[part], result[part]);
                }
                transmute(result)
            }
        }

        #[inline(always)]
        fn mask(row: &Row) -> LaneMask {
            let mut mask = 0;
            for part in quarters(row).into_iter().rev() {
                mask = mask << 8 | unsafe { _mm256_movemask_ps(_mm256_castsi256_ps(part)) } as u32;
            }
            mask
        }

        #[inline(always)]
        fn permute(table: &Row, indices: &Row) -> Row {
            let (table, mut result) = (quarters(table), quarters(indices));
            unsafe {
                for index in &mut result {
                    let mut found = table;
                    for quarter in &mut found {
                        *quarter = _mm256_permutevar8x32_epi32(*quarter, *index);
                    }
                    let odd = _mm256_slli_epi32::<28>(*index);
                    let (low, high) =
                        (blend(odd, found[1], found[0]), blend(odd, found[3], found[2]));
                    *index = blend(_mm256_slli_epi32::<27>(*index), high, low);
                }
                transmute(result)
            }
        }
    }

    struct Avx512;

    #[inline(always)]
    fn halves(row: &Row) -> [__m512i; 2] {
        unsafe { transmute(*row) }
    }

    impl Simd for Avx512 {
        #[inline(always)]
        fn merge(dest: &mut Row, mask: LaneMask, value: &Row) {
            *dest = Self::select(mask, value, &opaque_copy::<__m512i, 2>(dest));
        }

        #[inline(always)]
        fn select(mask: LaneMask, set: &Row, clear: &Row) -> Row {
            let (set, clear) = (halves(set), halves(clear));
            unsafe {
                transmute([
                    _mm512_mask_blend_epi32(mask as u16, clear[0], set[0]),
                    _mm512_mask_blend_epi32((mask >> 16) as u16, clear[1], set[1]),
                ])
            }
        }

        #[inline(always)]
        fn mask(row: &Row) -> LaneMask {
            let [low, high] = halves(row);
            unsafe {
                u32::from(_mm512_movepi32_mask(low)) | u32::from(_mm512_movepi32_mask(high)) << 16
            }
        }

        #[inline(always)]
        fn permute(table: &Row, indices: &Row) -> Row {
            let ([low, high], indices) = (halves(table), halves(indices));
            unsafe {
                transmute([
                    _mm512_permutex2var_epi32(low, indices[0], high),
                    _mm512_permutex2var_epi32(low, indices[1], high),
                ])
            }
        }
    }
}
