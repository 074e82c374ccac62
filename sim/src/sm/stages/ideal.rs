//! Issue under the `Ideal` mechanism, where an instruction pays only for its active lanes.
//!
//! The lanes that an instruction leaves idle are a credit for its pipeline. A later instruction that
//! fits the credit takes no issue slot, no fetch and no unit, but still has its latency.

use crate::base::cycle::Cycle;
use crate::base::lanes::WARP_SIZE;
use crate::base::stats::{Stall, Tally};
use crate::sm::op::Op;
use crate::sm::state::Sm;

impl<const N: usize> Sm<N> {
    /// Issues an arithmetic instruction on credit, if there is enough.
    #[cold]
    #[inline(never)]
    pub(super) fn issue_on_credit(
        &mut self,
        slot: usize,
        op: &Op,
        now: Cycle,
        tally: &mut Tally,
    ) -> bool {
        let lanes = self.slot(slot).lanes.count_ones() as u8;
        let credit = &mut self.lane_credit[usize::from(op.needs.pipe)];
        let Some(rest) = credit.checked_sub(lanes) else {
            *credit += WARP_SIZE as u8 - lanes;
            return false;
        };
        (*credit, self.last_issue_was_free) = (rest, true);
        tally.counters.free_issues += 1;
        self.slot_mut(slot).buffered += 1;
        // One cycle leads to a collector, and one from the second latch to a unit.
        let before = if op.collecting == 0 { 0 } else { 2 + op.collecting };
        let written = now + u64::from(before) + u64::from(op.delay);
        self.write_results_at::<true>(slot, op, written, Stall::DataHazard);
        self.pipelines.table.cover(now, written);
        self.pipelines.others_reserved_until = self.pipelines.others_reserved_until.max(written);
        true
    }
}
