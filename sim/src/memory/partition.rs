//! A memory partition: one DRAM channel with its L2 slices.
//!
//! They are not simulated cycle by cycle together. The controller, each slice and the channel's
//! admission take turns, and each goes as far as it knows what the others do.

use super::crossbar::Sender;
use super::dram::Channel;
use super::l2::{Horizon, Slice};
use super::{AddressMap, Reply};
use crate::base::cycle::{Cycle, NEVER};
use crate::base::host::{Host, stage};
use crate::base::stats::Counters;
use crate::memory::config::MemorySpec;
use crate::policy::Event;
use crate::policy::registry::Policies;

/// What a partition works with while it runs, and does not own.
pub(super) struct Surroundings<'a> {
    /// Its slices' ports of the reply crossbar, and the cycle which that simulates next.
    pub senders: &'a mut [Sender<Reply>],
    pub crossbar_clock: Cycle,
    pub map: &'a AddressMap,
    pub host: Host,
    pub counters: &'a mut Counters,
}

#[repr(align(128))]
pub(super) struct Partition {
    /// All its slices have come to this cycle.
    pub clock: Cycle,
    pub slices: Vec<Slice>,
    pub channel: Channel,
}

impl Partition {
    pub fn new(config: &MemorySpec, policies: &Policies, index: usize) -> Self {
        let count = config.l2.slices_per_channel as usize;
        let slices = (index * count..).take(count).map(|slice| Slice::new(config, policies, slice));
        Self { clock: 0, slices: slices.collect(), channel: Channel::new(config, policies, index) }
    }

    pub fn turn_events_on(&mut self) {
        self.channel.events().turn_on();
        self.slices.iter_mut().for_each(|slice| slice.events.turn_on());
    }

    /// Moves the events of the partition with this number to `all`.
    pub fn take_events(&mut self, index: usize, map: &AddressMap, all: &mut Vec<Event>) {
        for (unit, slice) in (index * self.slices.len()..).zip(&mut self.slices) {
            all.extend(slice.events.take().map(|mut event| {
                if let Event::Cache(access) = &mut event {
                    (access.unit, access.address) =
                        (unit, map.device_address(index, access.address));
                }
                event
            }));
        }
        all.extend(self.channel.take_events(index));
    }

    /// Goes on at `now`, which is after all that has happened. See [`Slice::is_prompt`].
    pub fn start(&mut self, now: Cycle, is_prompt: bool) {
        self.slices.iter_mut().for_each(|slice| slice.is_prompt = is_prompt);
        self.channel.rewind();
        self.skip_to(now);
    }

    /// Passes cycles before its next event.
    #[inline]
    pub fn skip_to(&mut self, now: Cycle) {
        self.clock = now;
        self.slices.iter_mut().for_each(|slice| slice.clock = now);
        self.channel.skip_to(now);
    }

    /// It has nothing to do before this.
    #[inline]
    pub fn next_event(&self) -> Cycle {
        let mut next = if self.channel.is_idle() { NEVER } else { 0 };
        for slice in &self.slices {
            next = next.min(slice.next_event());
        }
        next
    }

    /// The last cycle in which it had work.
    pub fn last_busy(&self) -> Cycle {
        self.slices.iter().map(Slice::last_busy).fold(self.channel.last_busy(), Cycle::max)
    }

    /// Runs up to `end`, or until it needs to know what the reply crossbar has done.
    pub fn run(&mut self, end: Cycle, around: &mut Surroundings<'_>) {
        let Surroundings { crossbar_clock: crossbar, map, host, .. } = *around;
        let (channel, slices) = (&mut self.channel, &mut self.slices[..]);
        loop {
            let (start, admitted) = (self.clock, channel.admitted_until());
            let served = &mut *slices;
            stage!(dram_controller, host, channel, around.counters, |channel, counters| channel
                .serve(served, map, counters));
            let known =
                Horizon { end: end.min(channel.filled_until()), channel: admitted, crossbar };
            self.clock = end;
            for (slice, port) in slices.iter_mut().zip(&mut *around.senders) {
                let counters = &mut *around.counters;
                stage!(l2_slice, host, slice, port, |slice, port| slice.run(known, port, counters));
                self.clock = self.clock.min(slice.clock);
            }
            let has_admitted =
                stage!(dram_admission, host, channel, slices, |channel, slices| channel
                    .admit(slices));

            if self.clock == end || self.clock == start && !has_admitted {
                return;
            }
        }
    }
}
