//! Warps that hold threads of several blocks.
//!
//! Such a warp issues from a slot of one block, its host. The threads of each other block are a guest: they
//! keep a slot of their own block, which stays idle, and their mechanism hears of their events as of any.

use crate::base::cycle::Cycle;
use crate::base::lanes::{LaneMask, set_bits};
use crate::base::program::{Flow, Pc};
use crate::base::stats::Tally;
use crate::base::threads::Threads;
use crate::policy::divergence::{Assignment, Event};
use crate::sm::block::Write;
use crate::sm::op::Path;
use crate::sm::pipeline::BankMap;
use crate::sm::state::Sm;
use crate::sm::warps::Guest;

impl<const N: usize> Sm<N> {
    /// Offers the free lanes of a slot that has just got its threads to the other blocks of its kernel.
    #[inline(never)]
    pub(super) fn invite_guests(&mut self, slot: usize, now: Cycle, tally: &mut Tally) {
        let (host, permutation) = (*self.slot(slot), self.config.lane_permutation);
        let kernel = &self.blocks.slots[usize::from(host.block)].kernel;
        let pc = host.pc - host.base;
        // Exits and calls change the state of one block, so the guests leave before them.
        let mut ops = kernel.program.ops[pc as usize..].iter().zip(host.pc..);
        let stop = match ops.find(|(op, _)| op.flow != Flow::Next) {
            Some((op, end)) if !matches!(op.flow, Flow::Branch { .. }) => end,
            _ => host.stop,
        };
        if stop == host.pc || kernel.shape.approximates {
            return;
        }
        let mut lanes = permutation.occupied(&self.warps.threads[slot]);
        let own_assignments = std::mem::take(&mut self.assignments);
        for block in set_bits(self.blocks.resident & !self.blocks.exited & !(1 << host.block)) {
            if lanes == LaneMask::MAX
                || self.blocks.slots[block].kernel.shape.index != usize::from(host.kernel)
            {
                continue;
            }
            self.consult(block, now, tally, |mechanism, block, _| mechanism.join(pc, lanes, block));
            let Some(joined) = self.assignments.pop() else { continue };
            let joined_lanes = permutation.occupied(&joined.threads);
            assert!(
                self.assignments.is_empty() && joined.pc == pc && joined_lanes & lanes == 0,
                "{joined:?} cannot join the lanes {lanes:08x} at pc {pc}"
            );
            lanes |= joined_lanes;
            self.seat_guest(slot, block, &joined, lanes);
            let state = self.slot_mut(slot);
            state.stop = earlier_stop(pc + host.base, state.stop, stop);
            state.stop =
                earlier_stop(pc + host.base, state.stop, joined.stop.wrapping_add(host.base));
            tally.counters.regroup_guest_paths += 1;
        }
        self.assignments = own_assignments;
    }

    fn seat_guest(&mut self, slot: usize, block: usize, joined: &Assignment, lanes: LaneMask) {
        let (first_slot, place) =
            (self.blocks.slots[block].first_slot, self.blocks.slots[block].place);
        let banks = BankMap::new(first_slot, joined.threads.warps(), self.config.sm.register_banks);
        let has_lane_decoders = self.config.lane_decoders;
        let state = self.slot_mut(slot);
        (state.home, state.path, state.lanes) = (None, Path::General, lanes);
        if !has_lane_decoders {
            state.banks = state.banks.union(banks);
        }
        self.take_over(slot, block, &joined.threads);
        // The host's threads do not wait for the guest's loads once they have left the slot.
        let host = usize::from(self.slot(slot).block);
        for index in 0..self.blocks.slots[block].handover.pending.len() {
            if let (load @ Write::Load(_), _) = self.blocks.slots[block].handover.pending[index] {
                self.blocks.slots[host].handover.add(load, &Threads::default());
            }
        }
        let (index, threads, taken) = (joined.slot, joined.threads, Threads::default());
        self.warps.guests[slot].push(Guest { block, place, index, threads, taken });
    }

    /// A slot has issued a load for its guests too.
    #[cold]
    pub(super) fn share_load(&mut self, slot: usize, number: u32) {
        for guest in &self.warps.guests[slot] {
            self.blocks.slots[guest.block].handover.add(Write::Load(number), &guest.threads);
        }
    }

    /// Gives the guests of a slot back to their mechanisms, with the event at `pc`.
    #[inline(never)]
    pub(super) fn dismiss_guests(
        &mut self,
        slot: usize,
        (pc, flow): (Pc, Flow),
        now: Cycle,
        tally: &mut Tally,
    ) {
        let host = *self.slot(slot);
        while let Some(Guest { block, index, threads, taken, .. }) = self.warps.guests[slot].pop() {
            self.hand_over_reserved(host.row, block, &threads, now);
            self.blocks.slots[block].free_slots |= 1 << index;
            let event = Event { pc: pc - host.base, flow, threads: &threads, taken: &taken };
            self.consult(block, now, tally, |mechanism, block, _| {
                mechanism.resolve(index, &event, block)
            });
            self.place_assignments(block, now, tally);
        }
    }
}

/// Of two stops, the one that straight code from `pc` comes to first.
fn earlier_stop(pc: Pc, one: Pc, other: Pc) -> Pc {
    std::cmp::min_by_key(one, other, |stop| stop.wrapping_sub(pc + 1))
}
