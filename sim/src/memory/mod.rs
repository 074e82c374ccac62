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
mod partition;
mod port;
mod tags;
#[cfg(test)]
mod tests;

use crate::config::Config;
use crate::cycle::{Cycle, NEVER};
use crate::host::Host;
use crate::stats::{Counters, Intervals};
pub(crate) use address_map::{AddressMap, BitField};
use crossbar::Crossbar;

pub use dram::DramPolicy;
pub(crate) use mshrs::Mshrs;
pub(crate) use packet::*;
use partition::{ClockRatio, Partition, Surroundings};
use port::PacketSizes;
pub(crate) use port::{Port, flits};
pub use tags::Replacement;
pub(crate) use tags::{Place, Tags};

pub(crate) struct MemorySystem {
    map: AddressMap,
    sizes: PacketSizes,
    requests: Crossbar<Request>,
    replies: Crossbar<Reply>,
    partitions: Vec<Partition>,
    l2_latency: u64,
    ratio: ClockRatio,
    /// The cycle that the request crossbar simulates next.
    request_clock: Cycle,
    /// The cycle that L2, DRAM and the reply crossbar simulate next. It is never the lower one.
    reply_clock: Cycle,
    host: Host,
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
            partitions: vec![Partition::new(config); channels],
            l2_latency: config.l2.latency.into(),
            ratio: ClockRatio {
                core_mhz: config.clock_mhz.into(),
                dram_mhz: config.dram.clock_mhz.into(),
            },
            request_clock: 0,
            reply_clock: 0,
            host: Host::default(),
            tick_idle: false,
        }
    }

    /// Goes on at `now`, which is after all that has happened.
    pub fn start(&mut self, now: Cycle, tick_idle: bool, host: Host) {
        self.host = host;
        self.partitions.iter_mut().for_each(|partition| partition.clock = now);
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
        let end = limit.min(self.reply_clock + length);
        for slice in self.partitions.iter_mut().flat_map(|partition| &mut partition.slices) {
            slice.forget_refusals_before(self.reply_clock);
        }
        self.host.run(
            #[inline(always)]
            || {
                while self.reply_clock < end {
                    let reached = self.run_partitions(end, counters);
                    self.replies.run(self.reply_clock, reached);
                    self.reply_clock = reached;
                }
            },
        );
        end
    }

    /// Lets each partition run as far towards `end` as it can. Returns the cycle that all have reached.
    #[inline(always)]
    fn run_partitions(&mut self, end: Cycle, counters: &mut Counters) -> Cycle {
        let (mut reached, mut ports) = (end, &mut self.replies.senders[..]);
        for partition in &mut self.partitions {
            let senders;
            (senders, ports) = ports.split_at_mut(partition.slices.len());
            if partition.clock < end {
                let (crossbar_clock, ratio, tick_idle) =
                    (self.reply_clock, self.ratio, self.tick_idle);
                partition.run(
                    end,
                    Surroundings {
                        senders,
                        crossbar_clock,
                        map: &self.map,
                        ratio,
                        tick_idle,
                        counters,
                    },
                );
                reached = reached.min(partition.clock);
            }
        }
        reached
    }

    /// Simulates the request crossbar up to `end`, which every SM has reached.
    pub fn run_requests(&mut self, end: Cycle) {
        self.host.run(
            #[inline(always)]
            || {
                while self.request_clock < end {
                    // As for replies: arbitration need not wait for the slices while they have room anyway.
                    let now = self.request_clock;
                    self.deliver_requests(now + 1);
                    let room =
                        u64::from(self.requests.least_room() / self.sizes.0[SEGMENT_SECTORS]);
                    let first = self.requests.next_ready().max(now);
                    self.request_clock = end.min(first.saturating_add(room).max(now + 1));
                    self.requests.run(now, self.request_clock);
                }
                self.deliver_requests(end);
            },
        );
    }

    /// Hands the slices the requests that they take before `end`, each at most one a cycle.
    #[inline(always)]
    fn deliver_requests(&mut self, end: Cycle) {
        let mut ports = self.requests.receivers.iter_mut();
        for partition in &mut self.partitions {
            for (slice, port) in partition.slices.iter_mut().zip(&mut ports) {
                while port.next_arrival() < end
                    && let Some(request) = port.front()
                    && slice.take(port.next_arrival(), end, request, &self.map)
                {
                    port.pop();
                }
            }
        }
    }

    fn next_request_event(&self) -> Cycle {
        let arrivals = self.requests.receivers.iter().map(|receiver| receiver.next_arrival());
        arrivals.fold(self.requests.next_ready(), Cycle::min)
    }

    /// The DRAM bursts of all launches, over time.
    pub fn bursts(&self) -> Intervals {
        let mut bursts = Intervals::default();
        self.partitions.iter().for_each(|partition| bursts += &partition.channel.bursts);
        bursts
    }

    /// Whether no request or reply is anywhere.
    pub fn is_idle(&self) -> bool {
        self.next_request_event() == NEVER
            && self.partitions.iter().all(|partition| partition.next_event() == NEVER)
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
        let next_start =
            self.partitions.iter().map(|partition| partition.last_busy + 1).fold(end, Cycle::max);

        let requests = std::mem::take(&mut self.requests.traffic);
        let replies = std::mem::take(&mut self.replies.traffic);
        counters.crossbar_request_flits = requests.flits;
        counters.crossbar_reply_flits = replies.flits;
        counters.crossbar_packets = requests.packets + replies.packets;
        counters.crossbar_packet_cycles = requests.packet_cycles + replies.packet_cycles;
        counters.dram_clocks = (self.ratio.dram_clock(next_start) - self.ratio.dram_clock(start))
            * self.partitions.len() as u64;
        next_start
    }
}
