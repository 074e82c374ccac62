//! The scheduler of the guide, "Extending warpsim".

use warpsim_sim::policy::{Candidates, Count, Counter, Policy, Setup, WarpScheduler, settings};

settings! {
    /// The scheduler `Youngest`.
    pub struct YoungestSettings {
        /// Issues for which it stays with one warp.
        burst: u32 = 4, in 1..=1000;
    }
}

/// It stays with one warp for a while, and then takes the youngest.
pub struct Youngest {
    burst: u32,
    streak: u32,
    bursts: Count,
}

impl Policy for Youngest {
    const NAME: &'static str = "Youngest";
    type Settings = YoungestSettings;
    const COUNTERS: &'static [Counter] =
        &[Counter::new("youngest_bursts", "bursts", "Times that it looked for the youngest warp.")];

    fn new(settings: &YoungestSettings, setup: &Setup<'_>) -> Self {
        let [bursts] = setup.counters();
        Self { burst: settings.burst, streak: 0, bursts }
    }
}

impl WarpScheduler for Youngest {
    fn choose(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        self.streak += 1;
        if self.streak < self.burst && warps.ready.contains(warps.last) {
            return Some(warps.last);
        }
        self.streak = 0;
        self.bursts.add(1);
        warps.blocks.iter().rev().find_map(|&block| (block & warps.ready).iter().last())
    }
}

#[test]
fn it_takes_the_last_warp_of_the_newest_block() {
    let (mut warps, blocks) = (Candidates::default(), [(4..8).collect(), (0..4).collect()]);
    (warps.blocks, warps.ready) = (&blocks, [1, 2, 6].into_iter().collect());
    let mut scheduler = Youngest::new(&YoungestSettings::default(), &Setup::default());
    assert_eq!(scheduler.choose(&warps), Some(2));
}
