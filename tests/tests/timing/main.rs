//! The timing of an SM as a user sees it: cycles that can be derived, and fields that matter.

mod fields;
mod latency;
mod over_time;
mod pinned;
mod stalls;
mod threads;
