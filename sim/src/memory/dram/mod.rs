//! A memory channel: the way from its L2 slices to the DRAM controller and back.
//!
//! That way takes `dram.latency`, so the controller can run so far ahead of what the channel has
//! admitted. It leaves the slices their fills, each with its cycle.

mod bank;
mod clock;
mod controller;
pub(super) mod request;
mod timing;

use super::AddressMap;
use super::l2::Slice;
use crate::base::containers::{Timed, Wrapping};
use crate::base::cycle::{Cycle, NEVER};
use crate::base::stats::{Counters, Intervals};
use crate::memory::config::MemorySpec;
use crate::policy::Event;
use crate::policy::observer::Events;
use crate::policy::registry::Policies;
pub(super) use clock::ClockRatio;
use controller::Controller;
use request::{Addressed, DramRequest};

/// No fewer slices than a config allows a channel.
const MAX_SLICES: usize = 8;

/// Its times are DRAM clocks, unless they are called cycles.
pub(super) struct Channel {
    /// Its bursts over time.
    pub bursts: Intervals,
    ratio: ClockRatio,
    controller: Controller,
    /// The clock that the controller simulates next, once it has taken in the request of the last.
    controller_clock: Cycle,
    /// The first clock in which another request may be admitted.
    admission_clock: Cycle,
    /// Requests between L2 and the controller.
    on_the_way: Timed<Addressed>,
    latency_cycles: u64,
    /// By their number, as far back as they matter: when requests have been handed back.
    returns: Wrapping<Cycle>,
    returned: usize,
    in_flight: usize,
    return_queue: usize,
    merge_sectors: bool,
    /// For each slice: one more than the number of its last request on the way.
    last_requests: [usize; MAX_SLICES],
    last_slice: usize,
}

impl Channel {
    pub fn new(config: &MemorySpec, policies: &Policies, index: usize) -> Self {
        let dram = &config.dram;
        Self {
            bursts: Intervals::default(),
            ratio: ClockRatio::new(config),
            controller: Controller::new(dram, policies, index),
            controller_clock: 0,
            admission_clock: 0,
            on_the_way: Timed::default(),
            latency_cycles: dram.latency.into(),
            returns: Wrapping::new(0, dram.in_flight.max(dram.return_queue) as usize),
            returned: 0,
            in_flight: dram.in_flight as usize,
            return_queue: dram.return_queue as usize,
            merge_sectors: dram.merge_sectors,
            last_requests: [0; MAX_SLICES],
            last_slice: 0,
        }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.on_the_way.pushed() == self.returned
    }

    pub fn events(&mut self) -> &mut Events {
        &mut self.controller.events
    }

    /// The commands since the last call, as those of the channel with this number.
    pub fn take_events(&mut self, channel: usize) -> impl Iterator<Item = Event> {
        let ratio = &self.ratio;
        self.controller.events.take().map(move |mut event| {
            if let Event::Dram(command) = &mut event {
                (command.cycle, command.channel) = (ratio.cycle(command.clock), channel);
            }
            event
        })
    }

    /// Forgets how far it has looked past its last request.
    pub fn rewind(&mut self) {
        debug_assert!(self.controller.is_idle());
        (self.admission_clock, self.controller_clock) = (0, 0);
    }

    /// Passes cycles in which it is idle.
    #[inline]
    pub fn skip_to(&mut self, cycle: Cycle) {
        self.admission_clock = self.admission_clock.max(self.ratio.first_clock(cycle));
        self.controller_clock = self.controller_clock.max(self.admission_clock);
    }

    /// The cycle in which it handed back its last request.
    pub fn last_busy(&self) -> Cycle {
        self.returned.checked_sub(1).map_or(0, |last| self.ratio.cycle(self.returns[last]))
    }

    /// The slices have all their fills before this cycle.
    #[inline]
    pub fn filled_until(&self) -> Cycle {
        self.ratio.cycle(self.controller_clock)
    }

    /// It has admitted all that it will before this cycle.
    #[inline]
    pub fn admitted_until(&self) -> Cycle {
        self.ratio.cycle(self.admission_clock)
    }

    /// The first clock in which the controller might take in a request that is not yet as it will be.
    #[inline(always)]
    fn settled_until(&self) -> Cycle {
        let mut end = self.ratio.first_clock(self.admitted_until() + self.latency_cycles);
        if self.merge_sectors {
            for place in self.last_requests.into_iter().filter_map(|last| self.place_of(last)) {
                end = end.min(self.on_the_way.due_at(place).max(self.admission_clock));
            }
        }
        end
    }

    /// Where one of `last_requests` is, if it is still on the way.
    #[inline]
    fn place_of(&self, last: usize) -> Option<usize> {
        last.checked_sub(self.on_the_way.popped() + 1)
    }

    /// Runs the controller as far as it can.
    #[inline(always)]
    pub fn serve(&mut self, slices: &mut [Slice], map: &AddressMap, counters: &mut Counters) {
        let (last, mut next) = (self.settled_until(), self.controller_clock);
        loop {
            let arrival = if self.controller.is_full() { NEVER } else { self.on_the_way.due() };
            let now = self.controller.next_event().min(arrival.saturating_add(1)).max(next);
            if now > last {
                self.controller_clock = next.max(last + 1);
                return;
            }
            if arrival < now {
                let Addressed { address, request } = self.on_the_way.pop();
                self.controller.push(now, map.bank(address), map.row(address), request);
            }
            if let Some(bank) = self.controller.tick(now, counters) {
                self.bursts.add(self.ratio.cycle(now), 1);
                if let Some((request, moved)) = self.controller.move_burst(now, bank, counters) {
                    self.hand_back(request, moved, slices, counters);
                }
            }
            next = now + 1;
        }
    }

    /// Reserves the return of a request whose data has `moved`. They go back in order, one a clock.
    #[inline(always)]
    fn hand_back(
        &mut self,
        request: DramRequest,
        moved: Cycle,
        slices: &mut [Slice],
        counters: &mut Counters,
    ) {
        let mut clock = moved.max(self.returns[self.returned.wrapping_sub(1)] + 1);
        if !request.is_write() {
            let (slice, mut cycle) = (&mut slices[request.slice()], self.ratio.cycle(clock));
            if !slice.can_fill(cycle) {
                clock = self.ratio.first_clock(slice.fill_room_from());
                cycle = self.ratio.cycle(clock);
            }
            slice.fill(cycle, request);
            counters.dram_read_sectors += u64::from(request.sectors().count_ones());
        }
        self.returns[self.returned] = clock;
        self.returned += 1;
        self.controller.returns_free = self.returns[self.returned.wrapping_sub(self.return_queue)];
    }

    /// From when one more request may be in flight, as far as the controller has been simulated.
    #[inline(always)]
    fn credit_from(&self) -> Cycle {
        let admitted = self.on_the_way.pushed();
        if admitted < self.returned + self.in_flight {
            self.returns[admitted.wrapping_sub(self.in_flight)]
        } else {
            NEVER
        }
    }

    /// Takes requests from the slices, one a clock and in rotation, as far as it is known what they
    /// offer and whether the controller has room. Returns whether it came any further.
    #[inline(always)]
    pub fn admit(&mut self, slices: &mut [Slice]) -> bool {
        let start = self.admission_clock;
        let (mut offers, mask) = ([NEVER; MAX_SLICES], slices.len() - 1);
        let offers = &mut offers[..slices.len()];
        offers.iter_mut().zip(&*slices).for_each(|(offer, slice)| *offer = slice.next_offer());
        let mut offered = offers.iter().copied().fold(NEVER, Cycle::min);
        loop {
            let earliest = self.ratio.first_clock(offered).max(self.credit_from());
            let earliest = earliest.max(self.admission_clock).min(self.controller_clock);
            self.admission_clock = self.controller.room_from(earliest).min(self.controller_clock);
            if self.admission_clock == self.controller_clock {
                break;
            }
            let (cycle, mut index) = (self.admitted_until(), (self.last_slice + 1) & mask);
            while offers[index] > cycle {
                index = (index + 1) & mask;
            }
            let Some(mut request) = slices[index].take_for_dram(cycle) else { break };
            offers[index] = slices[index].next_offer();
            offered = offers[index];
            let mut other = (index + 1) & mask;
            while other != index {
                (offered, other) = (offered.min(offers[other]), (other + 1) & mask);
            }
            (self.last_slice, request.request) = (index, request.request.of_slice(index));
            self.admission_clock += 1;
            if !(self.merge_sectors && self.merge(request)) {
                self.on_the_way.push(self.ratio.first_clock(cycle + self.latency_cycles), request);
                self.last_requests[index % MAX_SLICES] = self.on_the_way.pushed();
            }
        }
        self.admission_clock != start
    }

    /// Adds a read to the last request of its slice, if one burst serves both.
    #[inline(never)]
    fn merge(&mut self, Addressed { address, request: read }: Addressed) -> bool {
        let Some(place) = self.place_of(self.last_requests[read.slice()]) else {
            return false;
        };
        let earlier = self.on_the_way.at_mut(place);
        let merges = !(read.is_write() || earlier.request.is_write())
            && earlier.request.line() == read.line()
            && self.controller.same_burst(earlier.address, address);
        earlier.request = earlier.request.with_sectors(if merges { read.sectors() } else { 0 });
        merges
    }
}
