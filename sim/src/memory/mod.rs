//! Everything beyond the SMs: two crossbars, the L2 slices and the DRAM channels.
//!
//! A request waits `l2.latency` cycles before the tags, so what L2, DRAM and the reply crossbar do
//! in the next so many cycles is settled by requests that have arrived already. They run that window
//! first; the SMs and the request crossbar follow.

mod address_map;
mod crossbar;
mod dram;
mod l2;
#[cfg(test)]
pub(crate) mod mock;
mod mshrs;
mod packet;
mod port;
mod tags;
#[cfg(test)]
mod tests;

use crate::config::Config;
use crate::cycle::{Cycle, NEVER};
use crate::stats::Counters;
pub(crate) use address_map::{AddressMap, BitField};
use crossbar::Crossbar;
use dram::Channel;
pub use dram::DramPolicy;
use l2::Slice;
pub(crate) use mshrs::Mshrs;
pub(crate) use packet::*;
pub(crate) use port::Port;
use port::{PacketSizes, flits};
pub use tags::Replacement;
pub(crate) use tags::{Place, Tags};

pub(crate) struct MemorySystem {
    map: AddressMap,
    sizes: PacketSizes,
    requests: Crossbar<Request>,
    replies: Crossbar<Reply>,
    slices: Vec<Slice>,
    channels: Vec<Channel>,
    l2_latency: u64,
    core_mhz: u64,
    dram_mhz: u64,
    /// The cycle that the request crossbar simulates next.
    request_clock: Cycle,
    /// The cycle that L2, DRAM and the reply crossbar simulate next. It is never the lower one.
    reply_clock: Cycle,
    /// The last cycle in which any of those had work.
    last_busy: Cycle,
    tick_idle: bool,
}

impl MemorySystem {
    pub fn new(config: &Config) -> Self {
        let (sms, channels) = (config.sm.count as usize, config.dram.channels as usize);
        let slices = channels * config.l2.slices_per_channel as usize;
        Self {
            map: AddressMap::new(config),
            sizes: PacketSizes::new(&config.crossbar),
            requests: Crossbar::new(&config.crossbar, sms, slices),
            replies: Crossbar::new(&config.crossbar, slices, sms),
            slices: vec![Slice::new(&config.l2); slices],
            channels: vec![Channel::new(&config.dram); channels],
            l2_latency: config.l2.latency.into(),
            core_mhz: config.clock_mhz.into(),
            dram_mhz: config.dram.clock_mhz.into(),
            request_clock: 0,
            reply_clock: 0,
            last_busy: 0,
            tick_idle: false,
        }
    }

    /// Goes on at `now`, which is after all that has happened.
    pub fn start(&mut self, now: Cycle, tick_idle: bool) {
        (self.request_clock, self.reply_clock, self.tick_idle) = (now, now, tick_idle);
    }

    #[inline]
    pub fn port(&mut self, sm: usize) -> Port<'_> {
        Port {
            sm: sm as u16,
            sender: &mut self.requests.senders[sm],
            map: &self.map,
            sizes: self.sizes,
            crossbar_clock: self.request_clock,
            replies: &mut self.replies.receivers[sm],
        }
    }

    /// Simulates the replies of the next window, which ends at `limit` or sooner, and returns its
    /// end. The SMs and [`Self::run_requests`] must have come to the end of the last one.
    pub fn run_replies(&mut self, limit: Cycle, counters: &mut Counters) -> Cycle {
        // Nor may the window be so long that an SM which took no replies would push back.
        let room = u64::from(self.replies.least_room() / self.sizes.0[1]);
        let length = if self.tick_idle { 1 } else { room.clamp(1, self.l2_latency) };
        let (mut now, end) = (self.reply_clock, limit.min(self.reply_clock + length));
        self.slices.iter_mut().for_each(|slice| slice.forget_refusals_before(now));
        while now < end {
            now = self.tick_partitions(now, counters);
        }
        self.reply_clock = end;
        end
    }

    /// One cycle of L2, DRAM and the reply crossbar. Returns the next in which one of them is due.
    #[inline]
    fn tick_partitions(&mut self, now: Cycle, counters: &mut Counters) -> Cycle {
        let clocks = self.dram_clock(now)..self.dram_clock(now + 1);
        let due = if self.tick_idle { NEVER } else { now };
        let per_channel = self.slices.len() / self.channels.len();
        let slices = self.slices.chunks_exact_mut(per_channel);
        let senders = self.replies.senders.chunks_exact_mut(per_channel);
        let (mut next, mut busy) = (NEVER, false);
        for ((channel, slices), senders) in self.channels.iter_mut().zip(slices).zip(senders) {
            busy |= channel.wake <= now;
            if channel.wake <= due {
                channel.tick(now, clocks.clone(), slices, &self.map, counters);
            }
            for (slice, sender) in slices.iter_mut().zip(senders) {
                if slice.wake <= due {
                    if let Some(&reply) = slice.replies.front() {
                        let flits = self.sizes.0[usize::from(reply.purpose != Purpose::Store)];
                        if sender.can_send(now, flits) {
                            sender.send(now, reply.sm.into(), flits, reply);
                            slice.replies.pop_front();
                        }
                    }
                    slice.tick(now, counters);
                    if let Some(&(ready, _)) = slice.next_for_dram() {
                        channel.wake = channel.wake.min(ready);
                    }
                }
                next = next.min(slice.wake);
            }
            next = next.min(channel.wake);
        }
        if busy {
            self.last_busy = now;
        }
        if self.replies.tick(now) {
            now + 1
        } else {
            next.min(self.replies.next_ready()).max(now + 1)
        }
    }

    /// The first DRAM clock of a core cycle.
    #[inline]
    fn dram_clock(&self, now: Cycle) -> Cycle {
        now * self.dram_mhz / self.core_mhz
    }

    /// Simulates the request crossbar up to `end`, which every SM has reached.
    pub fn run_requests(&mut self, end: Cycle) {
        let mut now = self.request_clock;
        while now < end {
            for (receiver, slice) in self.requests.receivers.iter_mut().zip(&mut self.slices) {
                if let Some(request) = receiver.peek(now)
                    && slice.accepts(now)
                {
                    slice.accept(now, &request, &self.map);
                    receiver.pop();
                }
            }
            now = if self.requests.tick(now) {
                now + 1
            } else {
                self.next_request_event().max(now + 1)
            };
        }
        self.request_clock = end;
    }

    fn next_request_event(&self) -> Cycle {
        let arrivals = self.requests.receivers.iter().map(|receiver| receiver.next_arrival());
        arrivals.fold(self.requests.next_ready(), Cycle::min)
    }

    /// Whether no request or reply is anywhere.
    pub fn is_idle(&self) -> bool {
        self.next_request_event() == NEVER
            && self.slices.iter().all(|slice| slice.wake == NEVER)
            && self.channels.iter().all(|channel| channel.wake == NEVER)
            && self.replies.next_ready() == NEVER
            && self.replies.receivers.iter().all(|receiver| receiver.next_arrival() == NEVER)
    }

    /// Ends a launch that ran from `start` to `end`: lets the last write-backs reach DRAM, which
    /// they do while the host prepares the next launch. Returns when that one can start.
    pub fn drain(&mut self, start: Cycle, end: Cycle, counters: &mut Counters) -> Cycle {
        self.run_requests(self.reply_clock);
        while !self.is_idle() {
            let window_end = self.run_replies(NEVER, counters);
            self.run_requests(window_end);
        }
        let last_l2 = self.slices.iter().map(Slice::last_served).fold(0, Cycle::max);
        let next_start = end.max(self.last_busy.max(last_l2) + 1);

        let requests = std::mem::take(&mut self.requests.traffic);
        let replies = std::mem::take(&mut self.replies.traffic);
        counters.crossbar_request_flits = requests.flits;
        counters.crossbar_reply_flits = replies.flits;
        counters.crossbar_packets = requests.packets + replies.packets;
        counters.crossbar_packet_cycles = requests.packet_cycles + replies.packet_cycles;
        counters.dram_clocks =
            (self.dram_clock(next_start) - self.dram_clock(start)) * self.channels.len() as u64;
        next_start
    }
}
