//! A memory partition: one DRAM channel with its L2 slices.

use super::crossbar::Sender;
use super::dram::Channel;
use super::l2::Slice;
use super::{AddressMap, Reply};
use crate::config::Config;
use crate::cycle::{Cycle, NEVER};
use crate::stats::Counters;
use std::ops::Range;

/// The DRAM clock against the core's.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClockRatio {
    core_mhz: u64,
    dram_mhz: u64,
    /// Their quotient and remainder.
    whole: u64,
    fraction: u64,
}

impl ClockRatio {
    pub fn new(config: &Config) -> Self {
        let (core_mhz, dram_mhz) = (config.clock_mhz.into(), config.dram.clock_mhz.into());
        Self { core_mhz, dram_mhz, whole: dram_mhz / core_mhz, fraction: dram_mhz % core_mhz }
    }

    /// The first DRAM clock of a core cycle.
    #[inline(always)]
    pub fn dram_clock(self, now: Cycle) -> Cycle {
        now * self.dram_mhz / self.core_mhz
    }
}

/// Follows [`ClockRatio::dram_clock`] from cycle to cycle, without a division.
#[derive(Clone, Copy, Debug, Default)]
struct DramClock {
    cycle: Cycle,
    clock: Cycle,
    remainder: u64,
}

impl DramClock {
    /// The DRAM clocks that fall in a core cycle.
    #[inline(always)]
    fn clocks_of(&mut self, now: Cycle, ratio: ClockRatio) -> Range<Cycle> {
        if now != self.cycle {
            self.clock = ratio.dram_clock(now);
            self.remainder = now * ratio.dram_mhz - self.clock * ratio.core_mhz;
        }
        let (first, sum) = (self.clock, self.remainder + ratio.fraction);
        let carries = sum >= ratio.core_mhz;
        self.remainder = sum - ratio.core_mhz * u64::from(carries);
        (self.cycle, self.clock) = (now + 1, first + ratio.whole + u64::from(carries));
        first..self.clock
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
#[repr(align(128))]
pub(super) struct Partition {
    /// The cycle that it simulates next.
    pub clock: Cycle,
    /// The last cycle in which it had work.
    pub last_busy: Cycle,
    pub slices: Vec<Slice>,
    pub channel: Channel,
    dram_clock: DramClock,
}

impl Partition {
    pub fn new(config: &Config) -> Self {
        let slices = vec![Slice::new(config); config.l2.slices_per_channel as usize];
        Self {
            clock: 0,
            last_busy: 0,
            slices,
            channel: Channel::new(&config.dram),
            dram_clock: DramClock::default(),
        }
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
    pub fn run(&mut self, end: Cycle, around: &mut Surroundings<'_>) {
        let Surroundings { crossbar_clock, map, ratio, tick_idle, .. } = *around;
        let (senders, counters) = (&mut *around.senders, &mut *around.counters);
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
                let clocks = self.dram_clock.clocks_of(now, ratio);
                self.channel.tick(now, clocks, &mut self.slices, map, counters);
            }
            next = NEVER;
            for (slice, sender) in self.slices.iter_mut().zip(&mut *senders) {
                if slice.wake <= due {
                    slice.tick(now, sender, counters);
                    is_crowded |= slice.is_crowded(sender);
                    self.channel.offer(slice.to_dram.due());
                }
                next = next.min(slice.wake);
            }
            next = next.min(self.channel.wake);
            self.clock = now + 1;
        }
    }
}
