//! A whole request at the tags of a slice, and its reply.

use super::intake::L2Access;
use super::whole::{TICKS, Whole};
use super::{Line, Slice};
use crate::base::cycle::Cycle;
use crate::base::lanes::set_bits;
use crate::base::stats::Counters;
use crate::memory::crossbar::Sender;
use crate::memory::dram::request::{Addressed, DramRequest};
use crate::memory::{Packet, Reply, SECTOR_BYTES, SEGMENT_SECTORS, Set};
use crate::policy::{CacheAccess, Event, Level, Outcome, RequestType};

impl Slice {
    #[inline(always)]
    fn whole(&mut self) -> &mut Whole {
        self.whole.as_mut().expect("it serves whole requests")
    }

    /// Sends a reply that has come from the other partition, or else answers a request that waited for DRAM.
    #[inline(always)]
    pub(super) fn answer_whole_waiter(&mut self, now: Cycle, port: &mut Sender<Reply>) {
        if self.whole().next_far_reply() <= now {
            self.answers_free = now + 1;
            return port.send(now + 1, self.whole().far_replies.pop());
        }
        let is_upper = self.fills.oldest().1.line as usize >= self.tags.len() / 2;
        let (reply, whole) = (self.next_waiter(now), self.whole());
        whole.send(now, reply, usize::from(is_upper) & (whole.partitions - 1), port);
    }

    /// Lets the first request at the tags. Returns false if it has to wait for a way or an MSHR.
    #[inline(always)]
    pub(super) fn access_whole(
        &mut self,
        now: Cycle,
        port: &mut Sender<Reply>,
        counters: &mut Counters,
    ) -> bool {
        let access = *self.intake.accesses.head();
        let L2Access { reply, sectors, segment, cause, .. } = access;
        let (request_type, whole) = (reply.request_type(), self.whole());
        let (home, parts) = (whole.home(access.set), whole.partitions);
        let (near, number) = (reply.receiver() & (parts - 1), self.tags.line_of(segment));
        // Writes and atomics go to the home. They leave a copy valid, as it is kept up to date.
        let copies = (near != home && !request_type.has_data())
            .then(|| self.tags.set_in_part(access.set.into(), near, parts));
        let copy = copies.and_then(|set| self.tags.find(set, number));
        let home_set = self.tags.set_in_part(access.set.into(), home, parts);
        if self.fills.due() <= now {
            self.take_fills(now);
        }
        let found = self.tags.find(home_set, number);
        let is_on_its_way = found.is_some_and(|index| self.lines[index].pending & sectors != 0);
        let outcome = if let Some(index) =
            copy.filter(|&it| sectors & !self.lines[it].readable == 0 && !is_on_its_way)
        {
            self.tags.touch(index, cause);
            port.send(now + 1, self.whole().reply(reply, sectors));
            Outcome::Hit
        } else {
            let Some(outcome) =
                self.access_home(now, &access, found.ok_or(home_set), (home, port), counters)
            else {
                return false;
            };
            if let Some(set) = copies {
                counters.l2_far_sectors += u64::from(sectors.count_ones());
                let index = self.line_for(now, copy.ok_or(set), &access, counters);
                index.into_iter().for_each(|index| self.lines[index].readable |= sectors);
            }
            outcome
        };

        let count = u64::from(sectors.count_ones());
        counters.l2_write_sectors += count * u64::from(request_type.is_write());
        counters.l2_read_sectors += count * u64::from(!request_type.is_write());
        counters.l2_global_read_sectors += count * u64::from(request_type.is_global_read());
        self.events.add(move || {
            let (level, address) =
                (Level::L2, segment + u64::from(sectors.trailing_zeros() * SECTOR_BYTES));
            Event::Cache(CacheAccess {
                cycle: now,
                cause,
                level,
                unit: 0,
                request_type,
                address,
                outcome,
                evicted: None,
            })
        });
        let whole = self.whole();
        let ticks = match request_type {
            RequestType::Atomic => whole.atomic_ticks,
            _ if request_type.is_write() => count * whole.write_ticks,
            _ => count * whole.read_ticks,
        };
        whole.data_free = whole.data_free.max(now * TICKS) + ticks;
        self.tags_free = (whole.data_free / TICKS).max(now + 1);
        self.intake.serve_sector(now);
        self.end_access();
        true
    }

    /// `None` if the request has to wait, in which case nothing has changed.
    #[inline(always)]
    fn access_home(
        &mut self,
        now: Cycle,
        access: &L2Access,
        place: Result<usize, Set>,
        (home, port): (usize, &mut Sender<Reply>),
        counters: &mut Counters,
    ) -> Option<Outcome> {
        let &L2Access { reply, sectors, cause, .. } = access;
        let (request_type, line) =
            (reply.request_type(), place.map_or(Line::default(), |it| self.lines[it]));
        let lacking = if request_type.is_write() { 0 } else { sectors & !line.readable };
        let (missing, awaited) = (lacking & !line.pending, lacking & line.pending);
        // The request is answered with the last of its sectors, which DRAM mostly gives in order.
        let joined = place.ok().filter(|_| missing == 0 && awaited != 0);
        let (reply, mut outcome) = (self.whole().reply(reply, sectors), Outcome::Hit);
        if let Some(index) = joined {
            let mshr = self.sectors[index].mshrs[awaited.ilog2() as usize % SEGMENT_SECTORS];
            outcome = self.mshrs.merge(mshr, reply).then_some(Outcome::Merged)?;
        } else if missing != 0 && self.mshrs.is_full() {
            return None;
        }
        let index = self.line_for(now, place, access, counters)?;
        let line = &mut self.lines[index];
        line.dirty |= if request_type.has_data() { sectors } else { 0 };
        if request_type.is_write() {
            for sector in set_bits(sectors).map(|sector| sector % SEGMENT_SECTORS) {
                line.write(&mut self.sectors[index], sector, access.bytes[sector]);
            }
            outcome = if place.is_ok() { Outcome::Hit } else { Outcome::Miss };
        } else if missing != 0 {
            line.pending |= missing;
            let mshr = self.mshrs.allocate(1, reply);
            set_bits(missing)
                .for_each(|sector| self.sectors[index].mshrs[sector % SEGMENT_SECTORS] = mshr);
            let request = DramRequest::read(missing, index as u32, cause);
            self.to_dram.push(now + 1, Addressed { address: access.segment, request });
            counters.l2_read_misses += u64::from(missing.count_ones());
            outcome = Outcome::Miss;
        }
        if lacking == 0 && request_type != RequestType::WriteBack {
            self.whole().send(now, reply, home, port);
        }
        Some(outcome)
    }

    /// Finds or makes a line, unless every way waits for a fill.
    #[inline(always)]
    fn line_for(
        &mut self,
        now: Cycle,
        place: Result<usize, Set>,
        access: &L2Access,
        counters: &mut Counters,
    ) -> Option<usize> {
        let set = match place {
            Ok(index) => {
                self.tags.touch(index, access.cause);
                return Some(index);
            }
            Err(set) => set,
        };
        let index = self.tags.victim(set, |index| self.lines[index].pending != 0)?;
        self.evict(now, index, access.cause, counters);
        self.tags.install(index, self.tags.line_of(access.segment), access.cause);
        Some(index)
    }
}
