//! First in, first out.

use crate::policy::{LineUse, Policy, ReplacementPolicy, Setup};

pub struct Fifo {
    lines: u64,
}

impl Policy for Fifo {
    const NAME: &'static str = "Fifo";
    type Settings = ();

    fn new(_: &(), _: &Setup<'_>) -> Self {
        Self { lines: 0 }
    }
}

impl ReplacementPolicy for Fifo {
    fn insert(&mut self, line: &mut LineUse<'_>) {
        self.lines += 1;
        line.ranks[line.way] = self.lines;
    }

    fn hit(&mut self, _: &mut LineUse<'_>) {}
}
