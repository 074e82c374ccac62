//! Least recently used. The tags have a second form of it within their inner loop.

use crate::policy::{LineUse, Policy, ReplacementPolicy, Setup};

pub struct Lru {
    uses: u64,
}

impl Policy for Lru {
    const NAME: &'static str = "Lru";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self { uses: 0 }
    }
}

impl ReplacementPolicy for Lru {
    fn insert(&mut self, line: &mut LineUse<'_>) {
        self.hit(line);
    }

    fn hit(&mut self, line: &mut LineUse<'_>) {
        self.uses += 1;
        line.ranks[line.way] = self.uses;
    }
}
