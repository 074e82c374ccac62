//! One slice of the sectored L2.

use super::crossbar::{Receiver, Sender};
use super::dram::DramRequest;
use super::{AddressMap, Mshrs, Purpose, Reply, Request, SECTOR_BYTES, SEGMENT_SECTORS, Tags};
use crate::config::Config;
use crate::containers::{Ring, Timed, Wrapping};
use crate::cycle::{Cycle, NEVER};
use crate::lanes::set_bits;
use crate::stats::Counters;

/// Cycles besides `l2.latency` on the way to the tags: the port's boundary buffer, and the queue.
const INTAKE: Cycle = 2;

/// One sector of a request, on its way to the tags.
#[derive(Clone, Copy, Debug, Default)]
struct SectorAccess {
    /// Within the channel.
    address: u64,
    set: u32,
    bytes: u32,
    reply: Reply,
}

/// The masks have a bit for each sector, by its place in its segment.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct Line {
    readable: u8,
    pending: u8,
    dirty: u8,
    mshrs: [u16; SEGMENT_SECTORS],
    /// The bytes written so far. A sector that is written whole needs no fetch.
    written: [u32; SEGMENT_SECTORS],
}

#[derive(Clone, Debug)]
#[repr(align(128))]
pub(crate) struct Slice {
    /// The next cycle in which it has something to do, unless a neighbour wakes it.
    pub wake: Cycle,
    tags: Tags,
    lines: Wrapping<Line>,
    mshrs: Mshrs<Reply>,
    latency: u64,
    capacity: usize,
    /// Sectors in the latency pipeline and, once they are ready, in the queue before the tags.
    input: Timed<SectorAccess>,
    /// The first cycle that has not been used to take a request, or to refuse one.
    intake_free: Cycle,
    last_ready: Cycle,
    last_served: Cycle,
    /// Spans in which that queue was too full to take a request. The slice runs ahead of the
    /// crossbar that feeds it, which asks later.
    /// Each is due at its first cycle, and holds its last.
    refusals: Timed<Cycle>,
    data_port_free: Cycle,
    pub to_dram: Timed<DramRequest>,
    /// Line and sector.
    fills: Ring<(u32, u8)>,
    /// Of a reply without data, and of one with.
    reply_flits: [u32; 2],
    /// The queue of replies is the backlog of the slice's port, up to so many flits.
    reply_capacity: u32,
}

impl Slice {
    pub fn new(config: &Config) -> Self {
        let reply_flits = [0, SECTOR_BYTES].map(|bytes| super::flits(&config.crossbar, bytes));
        let config = &config.l2;
        let tags = Tags::new(&config.cache);
        Self {
            wake: NEVER,
            lines: Wrapping::new(Line::default(), tags.len()),
            tags,
            mshrs: Mshrs::new(&config.cache),
            latency: config.latency.into(),
            capacity: config.queue as usize,
            input: Timed::default(),
            intake_free: 0,
            last_ready: 0,
            last_served: 0,
            refusals: Timed::default(),
            data_port_free: 0,
            to_dram: Timed::default(),
            fills: Ring::default(),
            reply_flits,
            reply_capacity: config.queue * reply_flits[1],
        }
    }

    /// Since when the queue before the tags has had no room for a whole request.
    #[inline(always)]
    fn full_since(&self) -> Cycle {
        self.input.due_at(self.capacity - SEGMENT_SECTORS).max(self.last_served + 1)
    }

    /// Takes the requests that it can before `end`, at most one a cycle, and returns the first cycle
    /// in which it might take another. It has been simulated up to `known`.
    #[inline(always)]
    pub fn take_from(
        &mut self,
        port: &mut Receiver<Request>,
        end: Cycle,
        known: Cycle,
        map: &AddressMap,
    ) -> Cycle {
        loop {
            let now = self.intake_free.max(port.next_arrival());
            if now >= end {
                return now;
            }
            self.forget_refusals_before(now);
            self.intake_free = if self.refusals.due() <= now {
                self.refusals.head() + 1
            } else if self.refusals.due() == NEVER && self.full_since() <= now {
                known
            } else {
                self.accept(now, port.head(), map);
                port.pop();
                now + 1
            };
        }
    }

    #[inline(always)]
    pub fn forget_refusals_before(&mut self, now: Cycle) {
        while self.refusals.due() != NEVER && *self.refusals.head() < now {
            self.refusals.pop();
        }
    }

    #[inline(always)]
    fn accept(&mut self, now: Cycle, Request { footprint, reply }: &Request, map: &AddressMap) {
        let within_slice = map.within_slice(footprint.segment);
        let mut ready = (self.last_ready + 1).max(now + self.latency + INTAKE);
        self.wake = self.wake.min(ready);
        for sector in set_bits(footprint.sectors) {
            let offset = sector as u64 * u64::from(SECTOR_BYTES);
            self.input.push(
                ready,
                SectorAccess {
                    address: footprint.segment + offset,
                    set: self.tags.line_of(within_slice + offset) as u32,
                    bytes: footprint.bytes[sector % SEGMENT_SECTORS],
                    reply: *reply,
                },
            );
            ready += 1;
        }
        self.last_ready = ready - 1;
    }

    /// Gives up the first of `to_dram`.
    #[inline(always)]
    pub fn pop_for_dram(&mut self, now: Cycle) -> DramRequest {
        if self.to_dram.len() >= self.capacity {
            self.wake = self.wake.min(now);
        }
        self.to_dram.pop()
    }

    #[inline(always)]
    pub fn can_fill(&self) -> bool {
        self.fills.len() < self.capacity
    }

    /// Takes the data of a read that it sent.
    #[inline(always)]
    pub fn fill(&mut self, now: Cycle, read: &DramRequest) {
        for sector in set_bits(read.sectors) {
            self.fills.push((read.line, sector as u8));
        }
        self.wake = self.wake.min(now);
    }

    /// Whether it may matter to the next tick how many replies the crossbar has taken.
    #[inline(always)]
    pub fn is_crowded(&self, port: &Sender<Reply>) -> bool {
        !port.has_credit_with_backlog(2 * self.reply_flits[1], self.reply_capacity)
    }

    #[inline(always)]
    fn can_reply(&self, now: Cycle, port: &Sender<Reply>) -> bool {
        port.backlog_is_below(now + 1, self.reply_capacity)
    }

    #[inline(always)]
    fn reply(&self, now: Cycle, reply: Reply, port: &mut Sender<Reply>) {
        port.send(
            now + 1,
            reply.sm.into(),
            self.reply_flits[usize::from(reply.purpose != Purpose::Store)],
            reply,
        );
    }

    #[inline(always)]
    pub fn tick(&mut self, now: Cycle, port: &mut Sender<Reply>, counters: &mut Counters) {
        if self.mshrs.can_serve()
            && self.can_reply(now, port)
            && let Some(reply) = self.mshrs.serve()
        {
            self.reply(now, reply, port);
        }
        if let Some((line, sector)) = self.fills.pop() {
            let line = &mut self.lines[line as usize];
            line.pending &= !(1 << sector);
            line.readable |= 1 << sector;
            self.mshrs.fill_sector(line.mshrs[usize::from(sector) % SEGMENT_SECTORS]);
        }
        let next_access = self.serve_head(now, port, counters);
        let busy = self.mshrs.can_serve() | !self.fills.is_empty();
        self.wake = if busy { now + 1 } else { next_access };
    }

    /// Returns when to try the head of the input again. What blocks it wakes the slice by itself.
    #[inline(always)]
    fn serve_head(
        &mut self,
        now: Cycle,
        port: &mut Sender<Reply>,
        counters: &mut Counters,
    ) -> Cycle {
        let (access, ready) = (*self.input.head(), self.input.due().max(self.data_port_free));
        if ready > now {
            return ready;
        }
        if !self.can_reply(now, port) {
            return now + 1;
        }
        if self.to_dram.len() >= self.capacity {
            return NEVER;
        }
        let Some(is_answered) = self.access(now, &access, counters) else { return NEVER };
        if is_answered {
            self.reply(now, access.reply, port);
        }
        crate::log::trace!(target: "warpsim::l2", now, address = access.address, ?access.reply);
        let full_since = self.full_since();
        if full_since <= now {
            self.refusals.push(full_since, now);
        }
        self.input.pop();
        self.last_served = now;
        self.input.due().max(now + 1)
    }

    /// Whether the access is answered at once. Gives `None`, and changes nothing, if it has to wait
    /// for a way or an MSHR.
    #[inline(always)]
    fn access(
        &mut self,
        now: Cycle,
        access: &SectorAccess,
        counters: &mut Counters,
    ) -> Option<bool> {
        let purpose = access.reply.purpose;
        let sector = (access.address / u64::from(SECTOR_BYTES)) as usize % SEGMENT_SECTORS;
        let number = self.tags.line_of(access.address);
        let index = match self.tags.find(number, |_| access.set.into()) {
            Ok(index) => index,
            Err(_) if !purpose.is_write() && self.mshrs.is_full() => return None,
            Err(set) => {
                let index = self.tags.victim(set, |index| self.lines[index].pending != 0)?;
                self.evict(now, index, counters);
                self.tags.install(index, number);
                index
            }
        };
        let (line, bit) = (&mut self.lines[index], 1 << sector);
        let is_answered =
            if purpose.is_write() { purpose == Purpose::Store } else { line.readable & bit != 0 };
        if purpose.is_write() {
            line.dirty |= bit;
            line.written[sector] |= access.bytes;
            line.readable |= u8::from(line.written[sector] == u32::MAX) << sector;

            counters.l2_write_sectors += 1;
        } else {
            if is_answered {
                // A hit.
            } else if line.pending & bit != 0 {
                self.mshrs.merge(line.mshrs[sector], access.reply).then_some(())?;
            } else if self.mshrs.is_full() {
                return None;
            } else {
                line.pending |= bit;
                line.mshrs[sector] = self.mshrs.allocate(1, access.reply);
                self.to_dram.push(now + 1, DramRequest::read(access.address, bit, index as u32));
                counters.l2_read_misses += 1;
            }
            line.dirty |= u8::from(purpose == Purpose::Atomic) << sector;
            counters.l2_read_sectors += 1;
            let global =
                matches!(purpose, Purpose::GlobalFill | Purpose::UncachedLoad | Purpose::Atomic);
            counters.l2_global_read_sectors += u64::from(global);
        }
        self.tags.touch(index);
        Some(is_answered)
    }

    #[inline(always)]
    fn evict(&mut self, now: Cycle, index: usize, counters: &mut Counters) {
        let dirty = std::mem::take(&mut self.lines[index]).dirty;
        if dirty != 0 {
            self.to_dram.push(now + 1, DramRequest::write(self.tags.address(index), dirty));
            self.data_port_free = now + u64::from(dirty.count_ones());
            counters.l2_write_backs += 1;
        }
    }
}
