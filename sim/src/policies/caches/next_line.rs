//! Fetches the lines after one that missed.

use crate::policy::{CacheAccess, Outcome, Policy, Prefetcher, Setup, settings};

settings! {
    /// The prefetcher `NextLine`.
    pub struct NextLineSettings {
        /// Lines of 128 bytes that it fetches after a miss.
        lines: u32 = 1, in 1..=8;
    }
}

pub struct NextLine {
    lines: u64,
}

impl Policy for NextLine {
    const NAME: &'static str = "NextLine";
    type Settings = NextLineSettings;

    fn new(settings: &NextLineSettings, _: &Setup<'_>) -> Self {
        Self { lines: settings.lines.into() }
    }
}

impl Prefetcher for NextLine {
    fn prefetch(&mut self, access: &CacheAccess, addresses: &mut Vec<u64>) {
        if access.outcome == Outcome::Miss {
            addresses.extend((1..=self.lines).map(|line| access.address + 128 * line));
        }
    }
}
