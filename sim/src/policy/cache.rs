//! The policies of caches: replacement, bypassing and prefetching. Their values last as long as their caches.

use super::observer::CacheAccess;
use crate::base::cause::Cause;
use crate::base::lanes::{LaneMask, WARP_SIZE, set_bits};

/// Which line of a full set makes room. Each cache has a value of its own.
///
/// The policy gives each line a *rank*, from 1 up. The line with the lowest goes first, unless its fill is
/// still on the way. An empty way has rank 0.
pub trait ReplacementPolicy: Send {
    /// A new line takes a way, whose rank is still that of the line that it evicts.
    fn insert(&mut self, line: &mut LineUse<'_>);

    /// A line that is present, or on its way, is used again.
    fn hit(&mut self, line: &mut LineUse<'_>);
}

/// The use of one line of a set.
#[derive(Debug)]
#[non_exhaustive]
pub struct LineUse<'a> {
    /// The ranks of the set's ways, for the policy to change.
    pub ranks: &'a mut [u64],
    /// The way of the line.
    pub way: usize,
    /// The number of the set.
    pub set: usize,
    /// The address of the line; in L2, within its channel.
    pub address: u64,
    /// The instruction that uses it.
    pub cause: Cause,
}

/// Which global loads go past L1D, straight to L2. Each SM has a value of its own.
pub trait Bypass: Send {
    /// Decides for a load as it issues.
    fn bypasses(&mut self, load: &GlobalLoad<'_>) -> bool;

    /// A request has reached L1D, or has gone past it.
    fn observe(&mut self, access: &CacheAccess) {
        let _ = access;
    }
}

/// A load of one warp from global memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GlobalLoad<'a> {
    /// The instruction and its warp.
    pub cause: Cause,
    /// The lanes that load.
    pub lanes: LaneMask,
    /// By lane. Those of other lanes mean nothing.
    pub addresses: &'a [u64; WARP_SIZE],
}

impl<'a> GlobalLoad<'a> {
    /// For the tests of a policy.
    pub fn new(cause: Cause, lanes: LaneMask, addresses: &'a [u64; WARP_SIZE]) -> Self {
        Self { cause, lanes, addresses }
    }

    /// How many lines of so many bytes it touches.
    pub fn lines(&self, line_bytes: u64) -> usize {
        let line = |lane: usize| self.addresses[lane] / line_bytes;
        let is_first =
            |&lane: &usize| set_bits(self.lanes).find(|&it| line(it) == line(lane)) == Some(lane);
        set_bits(self.lanes).filter(is_first).count()
    }
}

/// Which lines L1D fetches before they are asked for. Each SM has a value of its own.
pub trait Prefetcher: Send {
    /// A global load has reached the tags. The policy adds the addresses to fetch. One whose line is present,
    /// or that finds no free MSHR, way or room in the miss queue, is dropped.
    fn prefetch(&mut self, access: &CacheAccess, addresses: &mut Vec<u64>);
}
