//! Finds out whether a sequence of hashes has become periodic, in constant space.

/// Mixes a word into a hash.
#[inline]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (product ^ product >> 29).wrapping_add(1)
}

/// As in Brent's cycle detection, one item is the anchor, and is replaced after ever longer times. A
/// round goes from one occurrence of the anchor to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Period {
    anchor: u64,
    /// The hashes and lengths of this round so far, and of the last.
    round: (u64, u32),
    last_round: (u64, u32),
    /// How long a round may get before the anchor is replaced.
    limit: u32,
    /// The rounds in a row that have equalled the one before.
    repeats: u32,
    /// The items since it was last periodic.
    pub doubt: u32,
}

impl Period {
    pub fn is_periodic(&self) -> bool {
        self.repeats >= 2 && self.round.1 < self.last_round.1
    }

    /// Returns whether the item ends a round.
    pub fn push(&mut self, item: u64) -> bool {
        self.round = (mix(self.round.0, item), self.round.1 + 1);
        let ends_round = item == self.anchor;
        if ends_round {
            let is_same = self.round == self.last_round;
            self.repeats = if is_same { self.repeats.saturating_add(1) } else { 0 };
            self.last_round = std::mem::take(&mut self.round);
        } else if self.round.1 > self.limit {
            let limit = 2 * self.round.1;
            *self = Self { anchor: item, limit, doubt: self.doubt, ..Self::default() };
        }
        self.doubt = if self.is_periodic() { 0 } else { self.doubt + 1 };
        ends_round
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(items: impl Iterator<Item = u64>) -> Period {
        let mut period = Period::default();
        items.for_each(|item| _ = period.push(mix(7, item)));
        period
    }

    #[test]
    fn a_cycle_is_found_after_any_start_and_a_count_never() {
        for length in 1..40 {
            let cycle = (0..length).cycle().take(12 * length as usize + 100);
            assert!(after((100..130).chain(cycle.clone())).is_periodic(), "{length}");
            let counting = cycle.enumerate().flat_map(|(count, item)| [item, 1000 + count as u64]);
            assert!(!after(counting).is_periodic(), "{length}");
        }
    }
}
