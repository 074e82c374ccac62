//! Compiles the timing model's loops a second time, for hosts with newer instructions.
//!
//! They work on bit masks and rows of addresses, for which baseline x86-64 has no instructions.
//! The call into that code is unsafe because it may only be made on a host that has them.
#![allow(unsafe_code)]

use crate::exec::VectorPath;

/// Tells the compiler that the branch which calls it is seldom taken.
#[cold]
#[inline]
pub(crate) fn rarely() {}

/// Starts to bring an address into the host's cache.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it faults on no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// The same for all of a value.
#[inline(always)]
pub(crate) fn prefetch_all<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of_val(value)).step_by(64) {
        prefetch(start.wrapping_add(offset));
    }
}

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

    /// Calls `work(first, second)` as a function of its own. Only what is inlined into `work` gains,
    /// so mark it and its callees `#[inline(always)]`. What it changes most should be passed, not
    /// captured: only then does the compiler know that nothing else points to it.
    #[inline(always)]
    pub fn run<A, B: ?Sized, R>(
        self,
        first: &mut A,
        second: &mut B,
        work: impl FnOnce(&mut A, &mut B) -> R,
    ) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        #[inline(never)]
        fn modern<A, B: ?Sized, R>(
            first: &mut A,
            second: &mut B,
            work: impl FnOnce(&mut A, &mut B) -> R,
        ) -> R {
            work(first, second)
        }

        #[cold]
        #[inline(never)]
        fn baseline<A, B: ?Sized, R>(
            first: &mut A,
            second: &mut B,
            work: impl FnOnce(&mut A, &mut B) -> R,
        ) -> R {
            work(first, second)
        }

        if self.is_modern {
            // SAFETY: `new` found each of those features on this host.
            unsafe { modern(first, second, work) }
        } else {
            baseline(first, second, work)
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Host {
    pub fn new(_: VectorPath) -> Self {
        Self {}
    }

    #[inline(always)]
    pub fn run<A, B: ?Sized, R>(
        self,
        first: &mut A,
        second: &mut B,
        work: impl FnOnce(&mut A, &mut B) -> R,
    ) -> R {
        work(first, second)
    }
}
