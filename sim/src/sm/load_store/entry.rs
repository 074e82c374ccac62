//! An instruction enters the load/store unit.
//!
//! While nothing ahead of it waits for a cache, the cycles of its steps are known, and they are
//! reserved at once. Only the others are queued, and taken step by step.

use super::l1d::Transfer;
use super::requests::{AccessOp, LocalLayout, Route};
use super::unit::{Instruction, Load, LoadStore};
use crate::base::cause::Cause;
use crate::base::cycle::Cycle;
use crate::base::program::AccessKind;
use crate::base::source::Access;
use crate::base::stats::Counters;
use crate::policy::{Level, Outcome, RequestType};

/// A memory instruction as it issues.
#[derive(Clone, Copy)]
pub struct Issued<'a> {
    pub block: usize,
    pub cause: Cause,
    pub op: &'a AccessOp,
    pub access: &'a Access,
    /// The cycle in which it enters the unit, unless it is held up. Its first step is in the next.
    pub start: Cycle,
}

/// How an instruction will end.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    /// It is over, and has written its results, in this cycle. A shared load has the unit's
    /// write-back in the cycle before.
    At { cycle: Cycle, has_write_back: bool },
    /// It will return under this number.
    Load(u32),
    /// It is a store, for which its block waits.
    Acknowledged,
}

/// The functions that issue return the count of requests and passes over shared memory too.
impl LoadStore {
    /// Takes the most common instructions that need no cache but the constant one: a broadcast that
    /// hits, and shared accesses that are known to have no conflict. It seldom needs the cause, so it gets that apart.
    #[inline(always)]
    pub fn issue_brief<const GENERAL: bool>(
        &mut self,
        issued: Issued<'_>,
        cause: impl Fn() -> Cause,
        counters: &mut Counters,
    ) -> Option<Ending> {
        let Issued { op, access, start, .. } = issued;
        if self.instructions.len() > 0 || access.global | access.local != 0 {
            return None;
        }
        if access.constant != 0 {
            if !(access.uniform && self.constant.hits(access.addresses[0], &cause)) {
                return None;
            }
            counters.constant_reads += 1;
            if GENERAL {
                let what = (Level::Constant, RequestType::Constant);
                self.tell(start + 1, cause(), what, access.addresses[0], Outcome::Hit);
            }
            self.reserved_until = start + 1;
            return Some(Ending::At { cycle: start + 1, has_write_back: false });
        }
        if op.polls | (access.shared == 0) | !op.takes_one_pass(access) {
            return None;
        }
        counters.shared_accesses += 1;
        Some(self.reserve_shared(issued, 1))
    }

    #[inline]
    fn reserve_shared(&mut self, Issued { op, start, .. }: Issued<'_>, passes: u32) -> Ending {
        self.reserved_until = start + u64::from(passes.max(1));
        let has_write_back = (op.memory.kind != AccessKind::Store) & (passes > 0);
        let cycle = self.reserved_until + u64::from(has_write_back) * (self.shared_latency + 1);
        Ending::At { cycle, has_write_back }
    }

    /// Whether [`Self::issue_global`] can take it.
    #[inline]
    pub fn is_plain_global(&self, op: &AccessOp, access: &Access) -> bool {
        (access.shared | access.local | access.constant == 0)
            & (access.global != 0)
            & op.is_for_l1d()
    }

    /// Takes an instruction that goes to L1D alone.
    #[inline(always)]
    pub fn issue_global(&mut self, issued: Issued<'_>) -> (Ending, u32) {
        self.coalescer.plan_global(issued.op, issued.access);
        let requests = self.coalescer.requests.len() as u32;
        let (owner, ending) = self.open(issued, 0);
        if self.instructions.len() == 0 && self.l1d.has_room(requests) {
            self.reserve_transfers(issued, owner, false);
        } else {
            self.queue(issued, owner, &[(Route::Global, requests)], 0);
        }
        (ending, requests)
    }

    /// Takes any instruction that [`Self::issue_brief`] has not.
    #[inline(always)]
    pub fn issue<'a>(
        &mut self,
        issued: Issued<'_>,
        local: impl FnOnce() -> LocalLayout<'a>,
        counters: &mut Counters,
    ) -> (Ending, u32) {
        let (Issued { op, access, .. }, is_clear) = (issued, self.instructions.len() == 0);
        let mut shared_passes = 0;
        if access.shared != 0 {
            shared_passes = self.coalescer.shared_passes(op, access);
            counters.shared_accesses += 1;
            counters.shared_bank_conflicts += u64::from(shared_passes - 1);
        }
        if is_clear && access.global | access.local | access.constant == 0 && !op.polls {
            return (self.reserve_shared(issued, shared_passes), shared_passes);
        }

        let routes = self.coalescer.plan_requests(op, access, local);
        let steps = self.coalescer.requests.len() as u32 + shared_passes;
        let (owner, ending) = self.open(issued, shared_passes);
        let only_route = routes.into_iter().find(|&(_, count)| count == steps && count > 0);
        match only_route {
            Some((route @ (Route::Global | Route::Local), _))
                if is_clear && self.l1d.has_room(steps) =>
            {
                self.reserve_transfers(issued, owner, route == Route::Local);
            }
            _ => self.queue(issued, owner, &routes, shared_passes),
        }
        (ending, steps)
    }

    /// Makes its block wait for the instruction that was planned last. Returns its
    /// [owner](Instruction::owner) too.
    #[inline(always)]
    fn open(&mut self, Issued { block, op, start, .. }: Issued<'_>, passes: u32) -> (u32, Ending) {
        let requests = self.coalescer.requests.len() as u32;
        self.reserved_until = start + u64::from((requests + passes).max(1));
        self.busy_blocks |= 1 << block;
        if op.memory.kind == AccessKind::Store {
            // Each sector of a store is acknowledged.
            for request in &self.coalescer.requests {
                self.outstanding[block] += request.sector_count();
            }
            return (block as u32, Ending::Acknowledged);
        }
        self.outstanding[block] += 1;
        let parts = (requests + u32::from(passes > 0)).max(1);
        let number = self.add_load(Load { block: block as u32, parts });
        (number, Ending::Load(number))
    }

    #[inline(always)]
    fn reserve_transfers(
        &mut self,
        Issued { op, start, block, cause, .. }: Issued<'_>,
        owner: u32,
        is_local: bool,
    ) {
        let is_store = op.memory.kind == AccessKind::Store;
        for (cycle, &sector_mask) in (start + 1..).zip(&self.coalescer.requests) {
            self.l1d.push(
                cycle,
                Transfer {
                    sector_mask,
                    cause,
                    owner,
                    block: block as u8,
                    is_store,
                    is_local,
                    skips_tags: op.skips_tags,
                },
            );
        }
        self.wake = self.wake.min(self.l1d.next_at_tags());
    }

    #[inline(never)]
    fn queue(&mut self, issued: Issued<'_>, owner: u32, routes: &[(Route, u32)], passes: u32) {
        let mut sector_masks = self.coalescer.requests.iter();
        for &(route, count) in routes {
            for &sector_mask in sector_masks.by_ref().take(count as usize) {
                self.requests.push((route, sector_mask));
            }
        }
        let (kind, requests) = (issued.op.memory.kind, self.coalescer.requests.len() as u32);
        let instruction = Instruction {
            is_store: kind == AccessKind::Store,
            is_atomic: kind == AccessKind::Atomic,
            skips_tags: issued.op.skips_tags,
            owner,
            block: issued.block as u8,
            cause: issued.cause,
            shared_passes: passes,
            requests,
            is_empty: requests + passes == 0,
        };
        self.instructions.push(issued.start + 1, instruction);
        // The block waits for a store to leave the unit too.
        self.outstanding[issued.block] += u32::from(instruction.is_store);
        self.wake = self.wake.min(issued.start + 1);
    }

    #[inline(always)]
    pub fn add_load(&mut self, load: Load) -> u32 {
        let number = self.first_free_load;
        self.first_free_load = match self.loads.get_mut(number as usize) {
            Some(place) => std::mem::replace(place, load).block,
            None => {
                self.loads.push(load);
                number + 1
            }
        };
        number
    }
}
