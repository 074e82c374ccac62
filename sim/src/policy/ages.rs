//! The order in which an SM's blocks have started.

use super::slots::WarpSlots;
use crate::base::containers::BitSet as SlotSet;
use crate::base::host::rarely;

/// Enough for the most blocks that a config allows, and for the usual eight.
const BITS: usize = 6;
const USUAL_BITS: usize = 3;

/// Each block has a rank, 0 for the oldest. The lowest is found bit by bit, without a branch that
/// the host would mispredict.
#[derive(Clone, Debug)]
pub(crate) struct Ages<const N: usize> {
    /// For each bit of a rank: the slots of the blocks in whose rank it is clear.
    clear: [SlotSet<N>; BITS],
    /// The slots of each block, oldest first.
    pub blocks: Vec<WarpSlots>,
    has_many: bool,
}

impl<const N: usize> Ages<N> {
    pub fn new() -> Self {
        Self { clear: [SlotSet::NONE; BITS], blocks: Vec::new(), has_many: false }
    }

    /// A block starts in these slots.
    pub fn renew(&mut self, slots: SlotSet<N>) {
        let slots = WarpSlots(slots.to_wide());
        self.blocks.retain(|&block| (block & slots).is_empty());
        self.blocks.push(slots);
        self.has_many = self.blocks.len() > 1 << USUAL_BITS;
        self.clear = [SlotSet::NONE; BITS];
        for (rank, &block) in self.blocks.iter().enumerate() {
            for (bit, clear) in self.clear.iter_mut().enumerate() {
                *clear |= SlotSet::from_wide(block.0).only_if(rank >> bit & 1 == 0);
            }
        }
    }

    /// Those of the `slots` that are of the oldest block among them.
    #[inline(always)]
    pub fn oldest(&self, mut slots: SlotSet<N>) -> SlotSet<N> {
        let prefer = |slots: SlotSet<N>, &clear| slots.preferring(clear);
        if self.has_many {
            rarely();
            slots = self.clear[USUAL_BITS..].iter().rfold(slots, prefer);
        }
        self.clear[..USUAL_BITS].iter().rfold(slots, prefer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_starts_is_the_youngest_of_any_number() {
        let mut ages = Ages::<1>::new();
        let order: Vec<usize> = (0..20).map(|block| block * 7 % 20).collect();
        (0..20)
            .chain(order.clone())
            .for_each(|block| ages.renew(SlotSet::from_bits(3 << (2 * block))));
        let mut slots = SlotSet::from_bits((1 << 40) - 1);
        for block in order {
            assert_eq!(ages.oldest(slots), SlotSet::from_bits(3 << (2 * block)));
            slots -= ages.oldest(slots);
        }
    }
}
