//! What a memory instruction will ask of the caches and of shared memory, worked out as it issues.

use super::coalescer::{Rule, Sharing, coalesce};
use super::shared;
use crate::config::{Config, SharedMemoryConfig};
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::memory::{Footprint, MAX_REQUEST_BYTES, SECTOR_BYTES};
use crate::program::{AccessKind, Caching, MemoryOp};
use crate::source::{Access, Spread};

/// Where local memory lies as the caches see it: above all that a program can allocate.
const LOCAL_BASE: u64 = 1 << 44;
const WORD_BYTES: u64 = 4;

/// The way that a request takes out of the unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Route {
    #[default]
    Constant,
    Global,
    Local,
    Texture,
    /// Past L1D.
    Uncached,
}

/// Whether the global accesses of an instruction go straight to L2.
#[inline(always)]
pub(in crate::sm) fn goes_past_l1d(op: MemoryOp, volatile_bypasses: bool) -> bool {
    match op.caching {
        _ if op.kind == AccessKind::Atomic => true,
        Caching::GlobalLevel => true,
        Caching::Volatile => volatile_bypasses,
        Caching::Normal | Caching::Texture => false,
    }
}

/// Local memory is interleaved by word over all threads that the chip can hold.
#[derive(Clone, Copy, Debug)]
pub(in crate::sm) struct LocalLayout<'a> {
    pub chip_threads: u64,
    /// The number, among those, of the block's first thread.
    pub first_thread: u64,
    pub threads: LaneThreads<'a>,
}

/// Which thread of its block each lane of an access belongs to.
#[derive(Clone, Copy, Debug)]
pub(in crate::sm) enum LaneThreads<'a> {
    Warp(u8),
    Regrouped(&'a [u16; WARP_SIZE]),
}

#[derive(Clone, Debug)]
pub(super) struct Planner {
    shared: SharedMemoryConfig,
    constant_line_bytes: u32,
    l1d_line_bytes: u32,
    texture_line_bytes: u32,
    volatile_bypasses: bool,
    /// Those of the instruction that was planned last.
    pub requests: Vec<Footprint>,
}

impl Planner {
    pub fn new(config: &Config) -> Self {
        Self {
            shared: config.shared_memory.clone(),
            constant_line_bytes: config.constant_cache.line_bytes,
            l1d_line_bytes: config.l1d.cache.line_bytes,
            texture_line_bytes: config.texture.cache.line_bytes,
            volatile_bypasses: config.l1d.volatile_bypasses,
            requests: Vec::new(),
        }
    }

    /// Passes over the banks, of an access with lanes in shared memory.
    #[inline(always)]
    pub fn shared_passes(&self, op: MemoryOp, access: &Access) -> u32 {
        let is_split = self.shared.split_wide_accesses && u64::from(op.bytes) > WORD_BYTES;
        let is_serial = self.shared.serial_atomics && op.kind == AccessKind::Atomic;
        let fits_banks = access.spread != Spread::Unknown && self.shared.banks >= WARP_SIZE as u32;
        if (access.uniform | fits_banks & (u64::from(op.bytes) >= WORD_BYTES))
            && !is_split
            && !is_serial
        {
            return 1;
        }
        self.count_shared_passes(op, access)
    }

    #[inline(always)]
    fn count_shared_passes(&self, op: MemoryOp, access: &Access) -> u32 {
        let addresses =
            if access.uniform { &[access.addresses[0]; WARP_SIZE] } else { &access.addresses };
        shared::passes(&self.shared, op, access.shared, addresses)
    }

    /// Makes the requests for the caches and for L2. Returns how many go each way, in their order.
    #[inline(always)]
    pub fn plan_requests<'a>(
        &mut self,
        op: MemoryOp,
        access: &Access,
        local: impl FnOnce() -> LocalLayout<'a>,
    ) -> [(Route, u32); 3] {
        self.requests.clear();
        if access.constant != 0 {
            self.constant_requests(op, access);
        }
        let constant = self.requests.len() as u32;
        let route = match op.caching {
            _ if goes_past_l1d(op, self.volatile_bypasses) => Route::Uncached,
            Caching::Texture => Route::Texture,
            _ => Route::Global,
        };
        if access.global != 0 {
            self.coalesce(self.rule(op.kind, op.bytes.into(), route), access.global, access);
        }
        let global = self.requests.len() as u32;
        if access.local != 0 {
            self.local_requests(op, access, local());
        }
        [
            (Route::Constant, constant),
            (route, global - constant),
            (Route::Local, self.requests.len() as u32 - global),
        ]
    }

    fn constant_requests(&mut self, op: MemoryOp, access: &Access) {
        let rule = Rule {
            segment_bytes: self.constant_line_bytes,
            lane_bytes: op.bytes.into(),
            sharing: Sharing::WholeSegment,
        };
        self.coalesce(rule, access.constant, access);
    }

    #[inline(always)]
    fn coalesce(&mut self, rule: Rule, lanes: LaneMask, access: &Access) {
        if access.uniform && rule.sharing == Sharing::WholeSegment {
            return self.requests.push(Footprint::line(access.addresses[0], rule.segment_bytes));
        }
        if access.spread != Spread::Unknown
            && rule.sharing == Sharing::WholeSegment
            && rule.segment_bytes == MAX_REQUEST_BYTES
        {
            let first = access.addresses[lanes.trailing_zeros() as usize % WARP_SIZE];
            if access.spread == Spread::TwoLines {
                let second = first + u64::from(MAX_REQUEST_BYTES);
                self.requests.push(Footprint::line(second, MAX_REQUEST_BYTES));
            }
            return self.requests.push(Footprint::line(first, MAX_REQUEST_BYTES));
        }
        let addresses =
            if access.uniform { &[access.addresses[0]; WARP_SIZE] } else { &access.addresses };
        self.coalesce_addresses(rule, lanes, addresses);
    }

    #[inline(always)]
    fn coalesce_addresses(&mut self, rule: Rule, lanes: LaneMask, addresses: &[u64; WARP_SIZE]) {
        let start = self.requests.len();
        coalesce(rule, lanes, addresses, &mut self.requests);
        // The unit takes them from the last lane's down.
        self.requests[start..].reverse();
    }

    fn local_requests(&mut self, op: MemoryOp, access: &Access, local: LocalLayout<'_>) {
        let bytes = u64::from(op.bytes);
        let rule = self.rule(op.kind, bytes.min(WORD_BYTES) as u32, Route::Local);
        for word in 0..bytes.div_ceil(WORD_BYTES) {
            let addresses = std::array::from_fn(|lane| {
                // Lanes that are not local hold anything, so nothing here may overflow.
                let offset =
                    u64::from(access.addresses[if access.uniform { 0 } else { lane }] as u32);
                let thread = local.first_thread
                    + match local.threads {
                        LaneThreads::Warp(warp) => (usize::from(warp) * WARP_SIZE + lane) as u64,
                        LaneThreads::Regrouped(threads) => threads[lane].into(),
                    };
                LOCAL_BASE
                    + WORD_BYTES * ((offset / WORD_BYTES + word) * local.chip_threads + thread)
                    + offset % WORD_BYTES
            });
            self.coalesce_addresses(rule, access.local, &addresses);
        }
    }

    #[inline(always)]
    fn rule(&self, kind: AccessKind, lane_bytes: u32, route: Route) -> Rule {
        let segment_bytes = match route {
            Route::Uncached => SECTOR_BYTES,
            Route::Texture => self.texture_line_bytes,
            _ => (lane_bytes * WARP_SIZE as u32).min(self.l1d_line_bytes),
        };
        let sharing = match kind {
            AccessKind::Load => Sharing::WholeSegment,
            AccessKind::Store => Sharing::Shrink,
            AccessKind::Atomic => Sharing::Exclusive,
        };
        Rule { segment_bytes, lane_bytes, sharing }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(op: MemoryOp, access: &Access) -> Vec<(Route, u64)> {
        let mut planner = Planner::new(&Config::gtx480());
        let local =
            LocalLayout { chip_threads: 1024, first_thread: 64, threads: LaneThreads::Warp(1) };
        let routes = planner.plan_requests(op, access, || local);
        let routes = routes
            .into_iter()
            .flat_map(|(route, count)| std::iter::repeat_n(route, count as usize));
        routes.zip(planner.requests.iter().map(Footprint::address)).collect()
    }

    fn load(bytes: u8) -> MemoryOp {
        MemoryOp { kind: AccessKind::Load, bytes, caching: Caching::Normal }
    }

    #[test]
    fn narrow_and_uncached_accesses_have_smaller_segments() {
        let addresses = std::array::from_fn(|lane| lane as u64 * 4);
        let access = Access { global: LaneMask::MAX, addresses, ..Access::default() };
        assert_eq!([4, 2, 1].map(|bytes| plan(load(bytes), &access).len()), [1, 2, 4]);
        let uncached = plan(MemoryOp { caching: Caching::GlobalLevel, ..load(4) }, &access);
        assert_eq!(uncached, [96, 64, 32, 0].map(|address| (Route::Uncached, address)));
    }

    #[test]
    fn each_word_of_a_local_access_is_one_line_for_the_warp() {
        let access =
            Access { local: LaneMask::MAX, addresses: [8; WARP_SIZE], ..Access::default() };
        let expected = [2, 3].map(|word| (Route::Local, LOCAL_BASE + 4 * (word * 1024 + 64 + 32)));
        assert_eq!(plan(load(8), &access), expected);
    }
}
