//! Logging from the simulator's inner loops.

/// As `tracing::trace!`, but all that stays in the caller is the test of the level.
macro_rules! trace {
    ($($event:tt)*) => {
        if $crate::log::is_tracing() {
            $crate::log::out_of_line(move || tracing::trace!($($event)*));
        }
    };
}
pub(crate) use trace;

#[inline(always)]
pub(crate) fn is_tracing() -> bool {
    tracing::level_enabled!(tracing::Level::TRACE)
}

#[cold]
#[inline(never)]
pub(crate) fn out_of_line(log: impl FnOnce()) {
    log();
}
