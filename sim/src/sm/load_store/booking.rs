//! An instruction enters the load/store unit.
//!
//! While nothing ahead of it waits for a cache, the cycles of its steps are known, and they are
//! booked at once. Only the others are queued, and taken step by step.

use super::requests::Route;
use super::{Instruction, Load, LoadStore, LocalLayout, Transfer};
use crate::cycle::Cycle;
use crate::program::{AccessKind, Caching, MemoryOp};
use crate::source::Access;
use crate::stats::Counters;

/// A memory instruction as it issues.
pub(in crate::sm) struct Issued<'a> {
    pub block: usize,
    pub op: MemoryOp,
    pub access: &'a Access,

    /// The cycle in which it enters the unit, unless it is held up. Its first step is in the next.
    pub start: Cycle,
}

/// How an instruction will end.
#[derive(Clone, Copy, Debug)]
pub(in crate::sm) enum Ending {
    /// It is over, and has written its results, in this cycle. A shared load has the unit's
    /// write-back in the cycle before.
    At { cycle: Cycle, has_write_back: bool },
    /// It will return under this number.
    Load(u32),
    /// It is a store, for which its block waits.
    Acknowledged,
}

impl LoadStore {
    /// Returns the count of its requests and passes over shared memory too.
    #[inline(always)]
    pub fn issue<'a>(
        &mut self,
        issued: Issued<'_>,
        local: impl FnOnce() -> LocalLayout<'a>,
        counters: &mut Counters,
    ) -> (Ending, u32) {
        let Issued { block, op, access, start } = issued;
        let is_clear = self.instructions.len() == 0;
        if is_clear
            && access.constant != 0
            && access.uniform
            && self.constant.hits(access.addresses[0])
        {
            counters.constant_reads += 1;
            self.booked_until = start + 1;
            return (Ending::At { cycle: start + 1, has_write_back: false }, 1);
        }

        // Threads may wait for each other through these, so their warps must be seen to wait.
        let polls = op.kind == AccessKind::Atomic || op.caching == Caching::Volatile;
        let is_store = op.kind == AccessKind::Store;
        let mut shared_passes = 0;
        if access.shared != 0 {
            shared_passes = self.planner.shared_passes(op, access);
            counters.shared_accesses += 1;
            counters.shared_bank_conflicts += u64::from(shared_passes - 1);
        }
        if is_clear && access.global | access.local | access.constant == 0 && !polls {
            self.booked_until = start + u64::from(shared_passes.max(1));
            let has_write_back = !is_store & (shared_passes > 0);
            let cycle = self.booked_until + u64::from(has_write_back) * (self.shared_latency + 1);
            return (Ending::At { cycle, has_write_back }, shared_passes);
        }

        let routes = self.planner.plan_requests(op, access, local);
        let requests = self.planner.requests.len() as u32;
        let steps = requests + shared_passes;
        self.booked_until = start + u64::from(steps.max(1));
        let (owner, ending) = if is_store {
            (block as u32, Ending::Acknowledged)
        } else {
            let parts = (requests + u32::from(shared_passes > 0)).max(1);
            let number = self.add_load(Load { block: block as u32, parts });
            (number, Ending::Load(number))
        };
        // Each sector of a store is acknowledged.
        let sectors = || self.planner.requests.iter().map(|request| request.sector_count()).sum();
        self.outstanding[block] += if is_store { sectors() } else { 1 };
        self.busy_blocks |= 1 << block;

        let only_route = routes.into_iter().find(|&(_, count)| count == steps && count > 0);
        if let Some((route @ (Route::Global | Route::Local), _)) = only_route
            && is_clear
            && self.l1d.has_room(requests)
        {
            let is_local = route == Route::Local;
            for (cycle, &footprint) in (start + 1..).zip(&self.planner.requests) {
                self.l1d.push(cycle, Transfer { footprint, owner, is_store, is_local });
            }
            self.wake = self.wake.min(self.l1d.next_at_tags());
        } else {
            let mut footprints = self.planner.requests.iter();
            for (route, count) in routes {
                for &footprint in footprints.by_ref().take(count as usize) {
                    self.requests.push((route, footprint));
                }
            }
            let (earliest, is_empty) = (start + 1, steps == 0);
            let is_atomic = op.kind == AccessKind::Atomic;
            self.instructions.push(
                earliest,
                Instruction { is_store, is_atomic, owner, shared_passes, requests, is_empty },
            );
            // The block waits for a store to leave the unit too.
            self.outstanding[block] += u32::from(is_store);
            self.wake = self.wake.min(earliest);
        }
        (ending, steps)
    }

    #[inline(always)]
    fn add_load(&mut self, load: Load) -> u32 {
        if let Some(index) = self.free_loads.pop() {
            self.loads[index as usize] = load;
            return index;
        }
        self.loads.push(load);
        self.loads.len() as u32 - 1
    }
}
