//! The two-level scheduler of Gebhart et al. (ISCA 2011): round robin within a small active set, which a
//! warp leaves to wait for memory or a barrier.

use crate::policy::{Candidates, Policy, Setup, WarpScheduler, WarpSlots, settings};

settings! {
    /// Its one setting is `sm.two_level_active`.
    pub struct TwoLevelSettings {
        /// Warps in the active set.
        two_level_active: u32 = 6, in 1..=64;
    }
}

pub struct TwoLevel {
    capacity: usize,
    active: WarpSlots,
    /// Waiting warps join the active set in rotation, from here.
    next_to_join: usize,
}

impl Policy for TwoLevel {
    const NAME: &'static str = "TwoLevel";
    type Settings = TwoLevelSettings;
    const SECTION: Option<&'static str> = Some("sm");

    fn new(settings: &TwoLevelSettings, _: &Setup<'_>) -> Self {
        Self {
            capacity: settings.two_level_active as usize,
            active: WarpSlots::default(),
            next_to_join: 0,
        }
    }
}

impl WarpScheduler for TwoLevel {
    fn choose(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        self.active = self.active & warps.unblocked;
        while self.active.len() < self.capacity
            && let Some(joining) = (warps.unblocked - self.active).first_from(self.next_to_join)
        {
            self.active = self.active | WarpSlots::of(joining);
            self.next_to_join = joining + 1;
        }
        (warps.ready & self.active).first_from(warps.last + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_active_warp_is_replaced_only_when_it_blocks() {
        let mut scheduler =
            TwoLevel::new(&TwoLevelSettings { two_level_active: 2 }, &Setup::default());
        let mut warps = Candidates { last: 63, ..Candidates::default() };
        let cycles =
            [(0xff, 0xff), (0xff, 0xff), (0xff, 0xff), (0xfc, 0xff), (0xfd, 0xfd), (0xff, 0xff)];
        let choices = cycles.map(|(ready, unblocked)| {
            (warps.ready, warps.unblocked) = (WarpSlots(ready), WarpSlots(unblocked));
            scheduler.choose(&warps).inspect(|&slot| warps.last = slot)
        });
        assert_eq!(choices, [Some(0), Some(1), Some(0), None, Some(2), Some(0)]);
    }
}
