//! The host's vector instructions, chosen at run time.
//!
//! An operation is written once, as a [`Body`], and compiled for each [`VectorPath`]. The compiler
//! vectorises its loops over lanes; [`Simd`] holds the few steps that it cannot find by itself.
//!
//! This is the only unsafe code of execution, needed to run instructions that not every host has.
//! The types that use them are private, and [`Code::handler`] hands them out only after a check.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod x86;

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

    /// The little-endian `words[index]` in each lane, or `None` if an index is out of range.
    #[inline(always)]
    fn gather(words: &[[u8; 4]], indices: &Row) -> Option<Row> {
        Some(row!(|lane| u32::from_le_bytes(*words.get(indices[lane] as usize)?)))
    }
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
    /// Of an instruction that computes nothing, such as a branch.
    pub const IDLE: Self = Self(idle);

    /// True only of [`Self::IDLE`].
    #[inline(always)]
    pub fn is_idle(self) -> bool {
        std::ptr::fn_addr_eq(self.0, Self::IDLE.0)
    }

    #[inline(always)]
    pub fn call(self, warp: &mut Warp<'_>, op: &Op, lanes: LaneMask) {
        // SAFETY: `Code::handler` checked that the host has the function's target features.
        unsafe { self.0(warp, op, lanes) }
    }
}

#[inline(never)]
fn idle(_: &mut Warp<'_>, _: &Op, _: LaneMask) {}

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
