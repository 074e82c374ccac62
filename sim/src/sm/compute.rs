//! Draws what issued instructions do from the SM's source.

use super::decode::Pipe;
use super::{Outcome, Outside, Sm};
use crate::cycle::Cycle;
use crate::divergence::Threads;
use crate::lanes::{LaneMask, WARP_SIZE, set_bits};
use crate::program::Pc;
use crate::source::{Access, Run, Source};
use crate::stats::Tally;
use std::ops::RangeInclusive;

/// What the instruction that was computed last did.
#[derive(Clone, Debug, Default)]
pub(super) struct Computed {
    pub access: Access,
    /// Of a regrouped warp only: the threads whose guard held, and the number within its block of
    /// the thread in each lane of `access`.
    pub taken: Threads,
    pub lane_threads: [u16; WARP_SIZE],
    /// The access of one of its home warps.
    part: Access,
}

impl<S: Source, const N: usize> Sm<'_, S, N> {
    /// Computes the instruction at `pc` and the silent ones before it. Returns the slot's lanes
    /// whose guard held.
    #[inline(always)]
    pub(super) fn compute(
        &mut self,
        slot: usize,
        pc: Pc,
        now: Cycle,
        outside: &mut Outside<'_, S::Device>,
    ) -> Outcome<S, LaneMask> {
        let state = self.slot_mut(slot);
        let (first, lanes) = (std::mem::replace(&mut state.uncomputed, pc + 1), state.lanes);
        let mut enabled = match state.home {
            Some(warp) => {
                let run = Run {
                    block_slot: state.block.into(),
                    warp: warp.into(),
                    lanes,
                    pcs: first..=pc,
                    clock: now,
                };
                self.source.advance(outside.device, run, &mut self.computed.access)?
            }
            None => {
                let device = outside.device;
                apart!(self, &mut (), |sm, _| sm.compute_regrouped(slot, first..=pc, now, device))?
            }
        };
        if self.herder.is_some() {
            enabled = self.herd(slot, pc, enabled, outside)?;
        }
        outside.tally.run(first, pc, lanes, enabled);
        // The issue stage could not know whose guard would fail.
        self.issued -= u64::from((lanes & !enabled).count_ones());
        Ok(enabled)
    }

    /// Counts the silent instructions that had issued when a launch failed.
    pub(super) fn count_uncomputed(&self, tally: &mut Tally) {
        for state in self.live.iter().map(|slot| self.slot(slot)) {
            if state.uncomputed < state.pc {
                tally.run(state.uncomputed, state.pc - 1, state.lanes, state.lanes);
            }
        }
    }

    /// Runs one home warp after another, and puts their results together in the hardware's lanes.
    #[inline(always)]
    fn compute_regrouped(
        &mut self,
        slot: usize,
        pcs: RangeInclusive<Pc>,
        now: Cycle,
        device: &S::Device,
    ) -> Outcome<S, LaneMask> {
        let (block_slot, permutation) =
            (self.slot(slot).block.into(), self.plan.job.config.divergence.lane_permutation);
        let is_memory = self.ops[*pcs.end() as usize].needs.pipe == Pipe::LoadStore;
        let Computed { access, taken, lane_threads, part } = &mut self.computed;
        access.clear();
        *taken = Threads::default();
        let mut enabled = 0;
        for (warp, lanes) in self.threads[slot].by_warp() {
            part.clear();
            let held = self.source.advance(
                device,
                Run { block_slot, warp, lanes, pcs: pcs.clone(), clock: now },
                part,
            )?;
            taken.set(warp, held);
            enabled |= permutation.apply(warp, held);
            if !is_memory {
                access.arrival = part.arrival;
                continue;
            }
            for lane in set_bits(part.global | part.shared | part.local | part.constant) {
                let place = (lane ^ permutation.key(warp)) % WARP_SIZE;
                access.addresses[place] = part.addresses[if part.uniform { 0 } else { lane }];
                lane_threads[place] = (warp * WARP_SIZE + lane) as u16;
                access.global |= (part.global >> lane & 1) << place;
                access.shared |= (part.shared >> lane & 1) << place;
                access.local |= (part.local >> lane & 1) << place;
                access.constant |= (part.constant >> lane & 1) << place;
            }
        }
        Ok(enabled)
    }
}
