//! The host's vector instructions, chosen at run time.
//!
//! An operation is written once, as a [`Body`], and compiled for each [`VectorPath`]. The compiler
//! vectorises its loops over lanes; [`Simd`] holds the few steps that it cannot find by itself.
//!
//! With the call of a [`Handler`], this is the only unsafe code of execution, needed to run instructions that not every host has.
//! The types that use them are private, and [`Code::handler`] hands them out only after a check.
#![allow(unsafe_code)]

pub(super) mod steps;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::warp::{Op, Warp};
use crate::base::lanes::LaneMask;
pub use crate::base::vector_path::VectorPath;
use crate::exec::row::Row;
use crate::exec::simd::steps::Portable;
use crate::exec::warp::{Body, Function, Handler};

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
        // SAFETY: the host has the path, or else it is the portable one.
        unsafe { Handler::new(self.0[if path.is_available() { path as usize } else { 0 }]) }
    }
}
