//! Static re-reference interval prediction (Jaleel et al., ISCA 2010). A line has to be used again to stay
//! long, so a stream does not push out what is in use.

use crate::policy::{LineUse, Policy, ReplacementPolicy, Setup, settings};

settings! {
    /// The replacement policy `Srrip`.
    pub struct SrripSettings {
        /// Bits of a line's prediction.
        bits: u32 = 2, in 2..=8;
    }
}

/// The ranks of lines that are expected in the distant future, and a little sooner.
const DISTANT: u64 = 1;
const LONG: u64 = 2;

pub struct Srrip {
    /// The rank of a line that is expected soon.
    near: u64,
}

impl Policy for Srrip {
    const NAME: &'static str = "Srrip";
    type Settings = SrripSettings;

    fn new(settings: &SrripSettings, _: &Setup<'_>) -> Self {
        Self { near: 1 << settings.bits }
    }
}

impl ReplacementPolicy for Srrip {
    fn insert(&mut self, line: &mut LineUse<'_>) {
        // All lines age until the victim is distant.
        let age = line.ranks[line.way].saturating_sub(DISTANT);
        for rank in line.ranks.iter_mut().filter(|rank| **rank > 0) {
            *rank = rank.saturating_sub(age).max(DISTANT);
        }
        line.ranks[line.way] = LONG;
    }

    fn hit(&mut self, line: &mut LineUse<'_>) {
        line.ranks[line.way] = self.near;
    }
}
