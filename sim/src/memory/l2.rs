//! One slice of the sectored L2.

use super::dram::DramRequest;
use super::{AddressMap, Mshrs, Purpose, Reply, Request, SECTOR_BYTES, SEGMENT_SECTORS, Tags};
use crate::config::L2Config;
use crate::cycle::{Cycle, NEVER};
use crate::lanes::set_bits;
use crate::stats::Counters;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// Cycles besides `l2.latency` on the way to the tags: the port's boundary buffer, and the queue.
const INTAKE: Cycle = 2;

/// One sector of a request, on its way to the tags.
#[derive(Clone, Copy, Debug)]
struct SectorAccess {
    ready: Cycle,
    /// Within the channel.
    address: u64,
    set: u32,
    bytes: u32,
    reply: Reply,
}

/// The masks have a bit for each sector, by its place in its segment.
#[derive(Clone, Copy, Debug, Default)]
struct Line {
    readable: u8,
    pending: u8,
    dirty: u8,
    mshrs: [u16; SEGMENT_SECTORS],
    /// The bytes written so far. A sector that is written whole needs no fetch.
    written: [u32; SEGMENT_SECTORS],
}

#[derive(Clone, Debug)]
pub(crate) struct Slice {
    /// The next cycle in which it has something to do, unless a neighbour wakes it.
    pub wake: Cycle,
    tags: Tags,
    lines: Vec<Line>,
    mshrs: Mshrs<Reply>,
    latency: u64,
    capacity: usize,
    /// Sectors in the latency pipeline and, once they are ready, in the queue before the tags.
    input: VecDeque<SectorAccess>,
    last_ready: Cycle,
    last_served: Cycle,
    /// Spans in which that queue was too full to take a request. The slice runs ahead of the
    /// crossbar that feeds it, which asks later.
    refusals: VecDeque<RangeInclusive<Cycle>>,
    data_port_free: Cycle,
    to_dram: VecDeque<(Cycle, DramRequest)>,
    /// Line and sector.
    fills: VecDeque<(u32, u8)>,
    pub replies: VecDeque<Reply>,
}

impl Slice {
    pub fn new(config: &L2Config) -> Self {
        let tags = Tags::new(&config.cache);
        Self {
            wake: NEVER,
            lines: vec![Line::default(); tags.len()],
            tags,
            mshrs: Mshrs::new(&config.cache),
            latency: config.latency.into(),
            capacity: config.queue as usize,
            input: VecDeque::new(),
            last_ready: 0,
            last_served: 0,
            refusals: VecDeque::new(),
            data_port_free: 0,
            to_dram: VecDeque::new(),
            fills: VecDeque::new(),
            replies: VecDeque::new(),
        }
    }

    pub fn last_served(&self) -> Cycle {
        self.last_served
    }

    /// Since when the queue before the tags has had no room for a whole request.
    #[inline]
    fn full_since(&self) -> Cycle {
        let last_that_fits = self.input.get(self.capacity - SEGMENT_SECTORS);
        last_that_fits.map_or(NEVER, |access| access.ready.max(self.last_served + 1))
    }

    /// Whether it took requests in cycle `now`. Must be asked in order of time.
    #[inline]
    pub fn accepts(&mut self, now: Cycle) -> bool {
        self.forget_refusals_before(now);
        now < self.refusals.front().map_or(self.full_since(), |span| *span.start())
    }

    #[inline]
    pub fn forget_refusals_before(&mut self, now: Cycle) {
        while self.refusals.front().is_some_and(|span| *span.end() < now) {
            self.refusals.pop_front();
        }
    }

    /// Takes a request whose segment is an address within the channel.
    #[inline]
    pub fn accept(&mut self, now: Cycle, Request { footprint, reply }: &Request, map: &AddressMap) {
        let (within_slice, line_shift) =
            (map.within_slice(footprint.segment), self.tags.line_bytes().ilog2());
        for sector in set_bits(footprint.sectors) {
            let offset = sector as u64 * u64::from(SECTOR_BYTES);
            self.last_ready = (self.last_ready + 1).max(now + self.latency + INTAKE);
            self.wake = self.wake.min(self.last_ready);
            self.input.push_back(SectorAccess {
                ready: self.last_ready,
                address: footprint.segment + offset,
                set: ((within_slice + offset) >> line_shift) as u32,
                bytes: footprint.bytes[sector % SEGMENT_SECTORS],
                reply: *reply,
            });
        }
    }

    /// The request that is next for DRAM, and from when.
    #[inline]
    pub fn next_for_dram(&self) -> Option<&(Cycle, DramRequest)> {
        self.to_dram.front()
    }

    #[inline]
    pub fn pop_for_dram(&mut self, now: Cycle) {
        if self.to_dram.len() >= self.capacity {
            self.wake = self.wake.min(now);
        }
        self.to_dram.pop_front();
    }

    #[inline]
    pub fn can_fill(&self) -> bool {
        self.fills.len() < self.capacity
    }

    /// Takes the data of a read that it sent.
    #[inline]
    pub fn fill(&mut self, now: Cycle, read: &DramRequest) {
        for sector in set_bits(read.sectors) {
            self.fills.push_back((read.line, sector as u8));
        }
        self.wake = self.wake.min(now);
    }

    #[inline]
    pub fn tick(&mut self, now: Cycle, counters: &mut Counters) {
        if self.replies.len() < self.capacity
            && let Some(reply) = self.mshrs.serve()
        {
            self.replies.push_back(reply);
        }
        if let Some((line, sector)) = self.fills.pop_front() {
            let line = &mut self.lines[line as usize];
            line.pending &= !(1 << sector);
            line.readable |= 1 << sector;
            self.mshrs.fill_sector(line.mshrs[usize::from(sector) % SEGMENT_SECTORS]);
        }
        let next_access = self.serve_head(now, counters);
        let busy = self.mshrs.can_serve() | !self.fills.is_empty() | !self.replies.is_empty();
        self.wake = if busy { now + 1 } else { next_access };
    }

    /// Returns when to try the head of the input again. What blocks it wakes the slice by itself.
    #[inline]
    fn serve_head(&mut self, now: Cycle, counters: &mut Counters) -> Cycle {
        let Some(&access) = self.input.front() else { return NEVER };
        let ready = access.ready.max(self.data_port_free);
        if ready > now {
            return ready;
        }
        if self.to_dram.len() >= self.capacity
            || self.replies.len() >= self.capacity
            || self.access(now, &access, counters).is_none()
        {
            return NEVER;
        }
        tracing::trace!(target: "warpsim::l2", now, address = access.address, ?access.reply);
        let full_since = self.full_since();
        if full_since <= now {
            self.refusals.push_back(full_since..=now);
        }
        self.input.pop_front();
        self.last_served = now;
        self.input.front().map_or(NEVER, |next| next.ready.max(now + 1))
    }

    /// Gives `None`, and changes nothing, if the access has to wait for a way or an MSHR.
    #[inline]
    fn access(&mut self, now: Cycle, access: &SectorAccess, counters: &mut Counters) -> Option<()> {
        let purpose = access.reply.purpose;
        let sector = (access.address / u64::from(SECTOR_BYTES)) as usize % SEGMENT_SECTORS;
        let place = self.tags.place_in_set(access.address, access.set.into());
        let index = match self.tags.find(place) {
            Some(index) => index,
            None if !purpose.is_write() && self.mshrs.is_full() => return None,
            None => {
                let index = self.tags.victim(place, |index| self.lines[index].pending != 0)?;
                self.evict(now, index, counters);
                self.tags.install(index, place);
                index
            }
        };
        let (line, bit) = (&mut self.lines[index], 1 << sector);
        if purpose.is_write() {
            line.dirty |= bit;
            line.written[sector] |= access.bytes;
            line.readable |= u8::from(line.written[sector] == u32::MAX) << sector;
            if purpose == Purpose::Store {
                self.replies.push_back(access.reply);
            }
            counters.l2_write_sectors += 1;
        } else {
            if line.readable & bit != 0 {
                self.replies.push_back(access.reply);
            } else if line.pending & bit != 0 {
                self.mshrs.merge(line.mshrs[sector], access.reply).then_some(())?;
            } else if self.mshrs.is_full() {
                return None;
            } else {
                line.pending |= bit;
                line.mshrs[sector] = self.mshrs.allocate(1, access.reply);
                self.to_dram
                    .push_back((now + 1, DramRequest::read(access.address, bit, index as u32)));
                counters.l2_read_misses += 1;
            }
            line.dirty |= u8::from(purpose == Purpose::Atomic) << sector;
            counters.l2_read_sectors += 1;
            let global =
                matches!(purpose, Purpose::GlobalFill | Purpose::UncachedLoad | Purpose::Atomic);
            counters.l2_global_read_sectors += u64::from(global);
        }
        self.tags.touch(index);
        Some(())
    }

    #[inline]
    fn evict(&mut self, now: Cycle, index: usize, counters: &mut Counters) {
        let dirty = std::mem::take(&mut self.lines[index]).dirty;
        if dirty != 0 {
            self.to_dram.push_back((now + 1, DramRequest::write(self.tags.address(index), dirty)));
            self.data_port_free = now + u64::from(dirty.count_ones());
            counters.l2_write_backs += 1;
        }
    }
}
