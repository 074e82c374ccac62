//! An SM's connection to the memory system.

use super::crossbar::{Receiver, Sender};
use super::{AddressMap, Footprint, Purpose, Reply, Request, SECTOR_BYTES, SEGMENT_SECTORS};
use crate::config::CrossbarConfig;
use crate::cycle::Cycle;

/// Cycles from the crossbar into an SM: the port's boundary buffer, and two queues of the SM.
const EJECTION: Cycle = 3;

/// The flits of a packet with so many bytes of data.
pub(crate) fn flits(config: &CrossbarConfig, data_bytes: u32) -> u32 {
    (config.header_bytes + data_bytes).div_ceil(config.flit_bytes)
}

/// The flits of a packet, by the sectors of data that it carries.
#[derive(Clone, Copy, Debug)]
pub(super) struct PacketSizes(pub [u32; SEGMENT_SECTORS + 1]);

impl PacketSizes {
    pub fn new(config: &CrossbarConfig) -> Self {
        Self(std::array::from_fn(|sectors| flits(config, sectors as u32 * SECTOR_BYTES)))
    }
}

/// No two SMs share anything that can change through their ports.
pub(crate) struct Port<'a> {
    pub(super) sm: u16,
    pub(super) sender: &'a mut Sender<Request>,
    pub(super) map: &'a AddressMap,
    pub(super) sizes: PacketSizes,
    /// The cycle that the request crossbar simulates next.
    pub(super) crossbar_clock: Cycle,
    pub(super) replies: &'a mut Receiver<Reply>,
}

impl Port<'_> {
    /// Whether it is known which sends will succeed in cycle `now`. An SM runs ahead of the
    /// crossbar only while its sends have room whatever the crossbar has done meanwhile.
    #[inline(always)]
    pub fn can_run(&self, now: Cycle) -> bool {
        // Two fills of read-only caches, one request from L1D and one past it.
        let most_in_a_cycle = 2 * self.sizes.0[0] + 2 * self.sizes.0[SEGMENT_SECTORS];
        self.sender.has_credit(most_in_a_cycle) || now <= self.crossbar_clock
    }

    /// The next reply and from when it can be taken, as far as the memory system has been simulated.
    #[inline(always)]
    pub fn next_reply(&self) -> Option<(Cycle, Reply)> {
        self.replies.front().map(|&reply| (self.replies.next_arrival() + EJECTION, reply))
    }

    #[inline(always)]
    pub fn take_reply(&mut self) {
        self.replies.pop();
    }

    /// Sends a request, unless the injection queue is too full for it.
    #[inline(always)]
    pub fn send(&mut self, now: Cycle, purpose: Purpose, tag: u32, footprint: &Footprint) -> bool {
        let has_data = purpose.is_write() || purpose == Purpose::Atomic;
        let flits = self.sizes.0[if has_data { footprint.sector_count() as usize } else { 0 }];
        if !self.sender.can_send(now, flits) {
            return false;
        }
        let (slice, segment) = self.map.route(footprint.segment);
        crate::log::trace!(target: "warpsim::crossbar", now, self.sm, slice, flits, ?purpose, address = footprint.address());
        let reply = Reply { sm: self.sm, purpose, tag };
        self.sender.send(
            now,
            slice,
            flits,
            Request { footprint: Footprint { segment, ..*footprint }, reply },
        );
        true
    }
}
