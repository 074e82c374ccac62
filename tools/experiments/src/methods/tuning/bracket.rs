//! Bisection along a ladder of settings.

use super::space::{Choice, Part, Setting};

/// Closes in on the strongest level of a ladder that keeps some sites within the limit.
pub struct Bracket<'a> {
    pub sites: Vec<u32>,
    pub ladder: &'a [Setting],
    /// Levels below `within` keep the limit, and those from `over` on do not.
    pub within: usize,
    over: usize,
    pub next: usize,
    /// The longest next step. It starts short where the answer is likely to be near.
    stride: usize,
}

impl<'a> Bracket<'a> {
    pub fn new(sites: Vec<u32>, ladder: &'a [Setting], likely: Option<usize>) -> Self {
        let over = ladder.len();
        let (next, stride) = likely.map_or((over - 1, over), |level| (level, 1));
        Self { sites, ladder, within: 0, over, next, stride }
    }

    pub fn choice(&self, level: usize) -> Choice {
        vec![Part { sites: self.sites.clone(), setting: self.ladder[level] }]
    }

    /// Takes in how the level `next` did, and says whether there is another to try.
    pub fn step(&mut self, is_within: bool) -> bool {
        if is_within {
            self.within = self.next + 1;
        } else {
            self.over = self.next;
        }
        let middle = self.within.midpoint(self.over);
        self.next = middle.clamp(self.next.saturating_sub(self.stride), self.next + self.stride);
        self.stride *= 2;
        self.within < self.over
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_last_rung_within_from_any_start() {
        let ladder = [Setting::DataHerding { blocks: 1 }; 16];
        for (within, start) in (0..=16).flat_map(|it| (0..=16).map(move |start| (it, start))) {
            let mut bracket = Bracket::new(Vec::new(), &ladder, (start < 16).then_some(start));
            let steps = (1..).find(|_| !bracket.step(bracket.next < within)).unwrap();
            assert!(bracket.within == within && steps <= 8, "{within} from {start}");
        }
    }
}
