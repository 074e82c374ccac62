//! Gives neighbouring blocks to one SM, so that they share its L1D, after Lee et al. (HPCA 2014). It starts
//! one block a cycle, and does not wait for an SM to have room for a whole group.

use crate::policy::{BlockScheduler, Dispatch, Policy, Setup, settings};

settings! {
    /// The block scheduler `Consecutive`.
    pub struct ConsecutiveSettings {
        /// Blocks in a row that go to one SM, while it has room.
        blocks: u32 = 2, in 1..=64;
    }
}

pub struct Consecutive {
    group: u32,
    /// The SM whose turn it is, and the blocks that it has had in this turn.
    sm: usize,
    given: u32,
}

impl Policy for Consecutive {
    const NAME: &'static str = "Consecutive";
    type Settings = ConsecutiveSettings;

    fn new(settings: &ConsecutiveSettings, _: &Setup<'_>) -> Self {
        Self { group: settings.blocks, sm: 0, given: 0 }
    }
}

impl BlockScheduler for Consecutive {
    fn dispatch(&mut self, gpu: &mut Dispatch<'_>) {
        for _ in 0..=gpu.sms() {
            if self.given < self.group && (0..gpu.launches().len()).any(|it| gpu.start(it, self.sm))
            {
                self.given += 1;
                return;
            }
            (self.sm, self.given) = ((self.sm + 1) % gpu.sms(), 0);
        }
    }
}
