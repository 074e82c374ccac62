//! Sends loads that touch many lines past L1D: each would fetch whole lines for a few of their bytes.

use crate::policy::{Bypass, GlobalLoad, Policy, Setup, settings};

settings! {
    /// The bypass policy `Scattered`.
    pub struct ScatteredSettings {
        /// A load that touches more lines of 128 bytes than this goes past L1D.
        lines: u32 = 4, in 0..=31;
    }
}

pub struct Scattered {
    lines: usize,
}

impl Policy for Scattered {
    const NAME: &'static str = "Scattered";
    type Settings = ScatteredSettings;

    fn new(settings: &ScatteredSettings, _: &Setup<'_>) -> Self {
        Self { lines: settings.lines as usize }
    }
}

impl Bypass for Scattered {
    fn bypasses(&mut self, load: &GlobalLoad<'_>) -> bool {
        load.lines(128) > self.lines
    }
}
