//! The bound on the analysis's time and memory.

use std::cell::Cell;

use crate::limits;

/// The steps that are left. Whatever is worse than linear in the size of the module spends them.
pub(super) struct Budget(Cell<usize>);

/// There were too few.
pub(super) struct Exhausted;

impl Budget {
    pub fn new() -> Self {
        Self(Cell::new(limits::SAFETY_STEPS))
    }

    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        self.0.set(self.0.get().checked_sub(steps).ok_or(Exhausted)?);
        Ok(())
    }
}
