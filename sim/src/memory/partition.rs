//! A memory partition: one DRAM channel with its L2 slices.

use super::crossbar::Sender;
use super::dram::Channel;
use super::l2::Slice;
use super::{AddressMap, Reply};
use crate::config::Config;
use crate::cycle::{Cycle, NEVER};
use crate::stats::Counters;

/// The DRAM clock against the core's.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClockRatio {
    pub core_mhz: u64,
    pub dram_mhz: u64,
}

impl ClockRatio {
    /// The first DRAM clock of a core cycle.
    #[inline(always)]
    pub fn dram_clock(self, now: Cycle) -> Cycle {
        now * self.dram_mhz / self.core_mhz
    }
}

/// What a partition works with while it runs, and does not own.
pub(super) struct Surroundings<'a> {
    /// Its slices' ports of the reply crossbar, and the cycle which that simulates next.
    pub senders: &'a mut [Sender<Reply>],
    pub crossbar_clock: Cycle,
    pub map: &'a AddressMap,
    pub ratio: ClockRatio,
    pub tick_idle: bool,
    pub counters: &'a mut Counters,
}

#[derive(Clone, Debug)]
pub(super) struct Partition {
    /// The cycle that it simulates next.
    pub clock: Cycle,
    /// The last cycle in which it had work.
    pub last_busy: Cycle,
    pub slices: Vec<Slice>,
    pub channel: Channel,
}

impl Partition {
    pub fn new(config: &Config) -> Self {
        let slices = vec![Slice::new(config); config.l2.slices_per_channel as usize];
        Self { clock: 0, last_busy: 0, slices, channel: Channel::new(&config.dram) }
    }

    #[inline(always)]
    pub fn next_event(&self) -> Cycle {
        let mut next = self.channel.wake;
        for slice in &self.slices {
            next = next.min(slice.wake);
        }
        next
    }

    /// Runs up to `end`, or until it needs to know what the reply crossbar has done.
    #[inline(always)]
    pub fn run(&mut self, end: Cycle, around: Surroundings<'_>) {
        let Surroundings { senders, crossbar_clock, map, ratio, tick_idle, counters } = around;
        let (mut next, mut is_crowded) = (self.next_event(), false);
        for (slice, sender) in self.slices.iter().zip(&*senders) {
            is_crowded |= slice.is_crowded(sender);
        }
        loop {
            let now = if tick_idle { self.clock } else { next.max(self.clock) };
            if now >= end || is_crowded && now > crossbar_clock {
                self.clock = now.min(end);
                return;
            }
            self.last_busy = if next <= now { now } else { self.last_busy };
            let due = if tick_idle { NEVER } else { now };
            if self.channel.wake <= due {
                let clocks = ratio.dram_clock(now)..ratio.dram_clock(now + 1);
                self.channel.tick(now, clocks, &mut self.slices, map, counters);
            }
            next = NEVER;
            for (slice, sender) in self.slices.iter_mut().zip(&mut *senders) {
                if slice.wake <= due {
                    slice.tick(now, sender, counters);
                    is_crowded |= slice.is_crowded(sender);
                    if let Some(&(ready, _)) = slice.next_for_dram() {
                        self.channel.wake = self.channel.wake.min(ready);
                    }
                }
                next = next.min(slice.wake);
            }
            next = next.min(self.channel.wake);
            self.clock = now + 1;
        }
    }
}
