//! The way from the crossbar to the tags of a slice: a latency, and then a queue.

use crate::base::cause::Cause;
use crate::base::containers::{Ring, Timed};
use crate::base::cycle::{Cycle, NEVER};
use crate::memory::config::MemorySpec;
use crate::memory::crossbar::Receiver;
use crate::memory::{AddressMap, Reply, Request, SECTOR_BYTES, SEGMENT_SECTORS};
use crate::policy::RequestType;

/// Cycles besides `l2.latency` on the way to the tags: the port's boundary buffer, and the queue.
const INTAKE: Cycle = 2;

/// The sectors of a request that lie in one line. They reach the tags one a cycle.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct L2Access {
    /// Of each sector, those that a write covers.
    pub bytes: [u32; SEGMENT_SECTORS],
    /// Within the channel.
    pub segment: u64,
    pub reply: Reply,
    pub cause: Cause,
    pub set: u32,
    /// Those that have not been served.
    pub sectors: u8,
}

#[derive(Clone, Debug)]
pub(super) struct Intake {
    /// Each is due when its first sector is ready.
    pub accesses: Timed<L2Access>,
    /// When each sector of those is ready, which is when it enters the queue.
    sectors: Ring<Cycle>,
    latency: u64,
    /// The most sectors in the queue that leave room for a whole request.
    slack: usize,
    line_shift: u32,
    /// Whether a request takes one place in the queue, or else one for each sector.
    is_whole: bool,
    /// Of a reply without data, and of one with.
    reply_flits: [u8; 2],
    /// The first cycle that has not been used to take a request, or to refuse one.
    free: Cycle,
    last_ready: Cycle,
    last_served: Cycle,
    /// Spans in which the queue was too full to take a request, by their first and last cycles. The
    /// slice runs ahead of the crossbar that feeds it, which asks later.
    refusals: Ring<(Cycle, Cycle)>,
}

impl Intake {
    pub fn new(config: &MemorySpec) -> Self {
        Self {
            accesses: Timed::default(),
            sectors: Ring::default(),
            latency: u64::from(config.l2.latency) + INTAKE,
            slack: config.l2.queue as usize - SEGMENT_SECTORS,
            is_whole: config.l2.whole_requests,
            line_shift: config.l2.cache.line_bytes.ilog2(),
            reply_flits: [0, SECTOR_BYTES].map(|bytes| config.crossbar.flits(bytes) as u8),
            free: 0,
            last_ready: 0,
            last_served: 0,
            refusals: Ring::default(),
        }
    }

    pub fn last_served(&self) -> Cycle {
        self.last_served
    }

    /// Whether the queue has no room for a whole request in a cycle after the last was served.
    #[inline]
    fn is_full(&self, now: Cycle) -> bool {
        (self.sectors.len() > self.slack) & (*self.sectors.at(self.slack) <= now)
    }

    /// The first sector leaves the queue.
    #[inline(always)]
    pub fn serve_sector(&mut self, now: Cycle) {
        if self.is_full(now) {
            let first = (*self.sectors.at(self.slack)).max(self.last_served + 1);
            match self.refusals.last_mut() {
                Some((_, last)) if *last + 1 == first => *last = now,
                _ => self.refusals.push((first, now)),
            }
        }
        self.sectors.take(0);
        self.last_served = now;
    }

    /// So many do, one a cycle.
    #[inline(always)]
    pub fn serve_sectors(&mut self, now: Cycle, count: u64) {
        if self.is_full(now) {
            return (now..now + count).for_each(|cycle| self.serve_sector(cycle));
        }
        // Sectors enter the queue no faster than these leave.
        self.sectors.pop_before(self.sectors.popped() + count as usize);
        self.last_served = now + count - 1;
    }

    /// Takes the requests that it can before `end`, at most one a cycle, and returns the first cycle
    /// in which it might take another. The slice has been simulated up to `known`.
    #[inline(always)]
    pub fn take_from(
        &mut self,
        port: &mut Receiver<Request>,
        end: Cycle,
        known: Cycle,
        map: &AddressMap,
    ) -> Cycle {
        loop {
            let now = self.free.max(port.next_arrival());
            if now >= end {
                return now;
            }
            self.forget_refusals_before(now);
            self.free = match self.refusals.first() {
                Some(&(first, last)) if first <= now => last + 1,
                None if self.is_full(now) & (self.last_served < now) => known,
                _ => {
                    self.accept(now, port.head(), map);
                    port.pop();
                    now + 1
                }
            };
        }
    }

    #[inline]
    pub fn forget_refusals_before(&mut self, now: Cycle) {
        while self.refusals.first().map_or(NEVER, |&(_, last)| last) < now {
            self.refusals.pop();
        }
    }

    #[inline(always)]
    fn accept(&mut self, now: Cycle, request: &Request, map: &AddressMap) {
        let (sector_mask, segment) = (&request.sector_mask, request.sector_mask.segment());
        let flits =
            self.reply_flits[usize::from(request.reply.request_type() != RequestType::Store)];
        let (reply, within_slice) = (request.reply.with_flits(flits), map.within_slice(segment));
        let (mut rest, mut ready) =
            (sector_mask.sectors(), (self.last_ready + 1).max(now + self.latency));
        let (first, places) = (ready, if self.is_whole { 1 } else { sector_mask.sector_count() });
        self.sectors.push_some(
            std::array::from_fn::<_, SEGMENT_SECTORS, _>(|sector| ready + sector as u64),
            places as usize,
        );
        let bytes = std::array::from_fn(|sector| {
            (sector_mask.byte_mask() >> (sector as u32 * SECTOR_BYTES)) as u32
        });
        while rest != 0 {
            let line = (rest.trailing_zeros() * SECTOR_BYTES) >> self.line_shift;
            let sectors = rest & !(u8::MAX << (((line + 1) << self.line_shift) / SECTOR_BYTES));
            let set = (within_slice >> self.line_shift) as u32 + line;
            self.accesses.push(
                ready,
                L2Access { bytes, segment, reply, cause: request.cause, set, sectors },
            );
            (rest, ready) = (rest - sectors, ready + u64::from(sectors.count_ones()));
        }
        self.last_ready = first + u64::from(places) - 1;
    }
}
