//! Simulated time.

/// A point in time, in cycles of the core clock or, inside a DRAM controller, of its own.
pub type Cycle = u64;

/// When a part wakes that has nothing to wait for.
pub(crate) const NEVER: Cycle = Cycle::MAX;
