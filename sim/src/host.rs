//! Compiles the timing model's loops a second time, for hosts with newer instructions.
//!
//! They work on bit masks and rows of addresses, for which baseline x86-64 has no instructions.
//! The call into that code is unsafe because it may only be made on a host that has them.
#![allow(unsafe_code)]

use crate::exec::VectorPath;

/// Which of the two to run. They give the same results.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Host {
    #[cfg(target_arch = "x86_64")]
    is_modern: bool,
}

#[cfg(target_arch = "x86_64")]
impl Host {
    pub fn new(path: VectorPath) -> Self {
        let has_features = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        Self { is_modern: has_features && path != VectorPath::Portable }
    }

    /// Only what is inlined into `work` gains, so mark it and its callees `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        #[inline(never)]
        fn modern<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        #[inline(never)]
        fn baseline<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        // SAFETY: `new` found each of those features on this host.
        if self.is_modern { unsafe { modern(work) } } else { baseline(work) }
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Host {
    pub fn new(_: VectorPath) -> Self {
        Self {}
    }

    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}
