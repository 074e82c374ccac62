//! What an SM does in a cycle. `clock` drives `fetch`, `issue` and `accesses`; `compute` asks the source what
//! an instruction did, and `control` asks the divergence mechanism where its threads go on.

/// Runs a piece of an SM's work as a [stage](crate::base::host::stage) of this name. That leaves the host's
/// registers to the loop that calls it.
macro_rules! apart {
    ($name:ident, $sm:expr, $other:expr, |$first:ident, $second:pat_param| $work:expr) => {
        crate::base::host::stage!($name, $sm.host, &mut *$sm, &mut *$other, |$first, $second| $work)
    };
}

mod accesses;
mod backoff;
mod blocks;
mod clock;
mod compute;
mod control;
mod fetch;
mod guests;
mod handover;
mod hazards;
mod herding;
mod ideal;
mod issue;
mod lowered;
mod stalls;
mod warming;
mod watch;
