//! A memory channel: the way from its L2 slices to the DRAM controller and back.

mod controller;
mod policy;
mod timing;

use super::AddressMap;
use super::l2::Slice;
use crate::config::DramConfig;
use crate::containers::Timed;
use crate::cycle::{Cycle, NEVER};
use crate::stats::{Counters, Intervals};
use controller::Controller;
pub use policy::DramPolicy;

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DramRequest {
    /// Within the channel.
    pub address: u64,
    /// Which sectors of that segment.
    pub sectors: u8,
    pub is_write: bool,
    /// Who gets the data of a read: the slice, counted within the channel, and its line.
    pub slice: u8,
    pub line: u32,
}

impl DramRequest {
    pub fn read(address: u64, sectors: u8, line: u32) -> Self {
        Self { address, sectors, is_write: false, slice: 0, line }
    }

    pub fn write(address: u64, sectors: u8) -> Self {
        Self { address, sectors, is_write: true, slice: 0, line: 0 }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Channel {
    /// The next core cycle in which it has something to do, unless a slice wakes it.
    pub wake: Cycle,
    /// Its bursts over time.
    pub bursts: Intervals,
    controller: Controller,
    /// Requests between L2 and the controller, with the core cycle of their arrival.
    on_the_way: Timed<DramRequest>,
    /// From when one of the slices has a request for it.
    offered: Cycle,
    latency: u64,
    /// How many more requests may be in flight.
    credits: u32,
    merge_sectors: bool,
    last_slice: usize,
}

impl Channel {
    pub fn new(config: &DramConfig) -> Self {
        Self {
            wake: NEVER,
            bursts: Intervals::default(),
            controller: Controller::new(config),
            on_the_way: Timed::default(),
            offered: NEVER,
            latency: config.latency.into(),
            credits: config.in_flight,
            merge_sectors: config.merge_sectors,
            last_slice: 0,
        }
    }

    /// A slice has a request for it from this cycle on.
    #[inline(always)]
    pub fn offer(&mut self, ready: Cycle) {
        self.offered = self.offered.min(ready);
        self.wake = self.wake.min(ready);
    }

    /// Runs `clocks`, the DRAM clocks that fall in core cycle `now`.
    #[inline(always)]
    pub fn tick(
        &mut self,
        now: Cycle,
        clocks: Range<Cycle>,
        slices: &mut [Slice],
        map: &AddressMap,
        counters: &mut Counters,
    ) {
        for clock in clocks {
            self.hand_back(now, clock, slices, counters);
            if self.controller.tick(clock, counters) {
                self.bursts.add(now, 1);
            }
            if self.controller.is_full() {
                continue;
            }
            if self.offered <= now && self.credits > 0 {
                self.admit(now, slices);
            }
            if self.on_the_way.due() <= now {
                let request = self.on_the_way.pop();
                self.controller.push(map.bank(request.address), map.row(request.address), request);
            }
        }
        let next = self.offered.min(self.on_the_way.due());
        self.wake =
            std::hint::select_unpredictable(self.controller.is_idle(), next, 0).max(now + 1);
    }

    #[inline(always)]
    fn hand_back(
        &mut self,
        now: Cycle,
        clock: Cycle,
        slices: &mut [Slice],
        counters: &mut Counters,
    ) {
        let Some(request) = self.controller.finished(clock) else { return };
        if !request.is_write {
            let slice = &mut slices[usize::from(request.slice)];
            if !slice.can_fill() {
                return;
            }
            slice.fill(now, request);
            counters.dram_read_sectors += u64::from(request.sectors.count_ones());
        }
        self.controller.pop_finished();
        self.credits += 1;
    }

    /// Takes one request from the slices, in rotation.
    #[inline(always)]
    fn admit(&mut self, now: Cycle, slices: &mut [Slice]) {
        let mask = slices.len() - 1;
        let mut index = (self.last_slice + 1) & mask;
        while slices[index].to_dram.due() > now {
            index = (index + 1) & mask;
        }
        let request = DramRequest { slice: index as u8, ..slices[index].pop_for_dram(now) };
        self.last_slice = index;
        self.offered = NEVER;
        slices.iter().for_each(|slice| self.offered = self.offered.min(slice.to_dram.due()));
        if !(self.merge_sectors && self.merge(&request)) {
            self.on_the_way.push(now + self.latency, request);
            self.credits -= 1;
        }
    }

    /// Adds a read to the last request of its slice, if one burst serves both.
    fn merge(&mut self, read: &DramRequest) -> bool {
        for place in (0..self.on_the_way.len()).rev() {
            let earlier = self.on_the_way.at_mut(place);
            if earlier.slice == read.slice {
                let merges = !(read.is_write || earlier.is_write)
                    && earlier.line == read.line
                    && self.controller.same_burst(earlier.address, read.address);
                earlier.sectors |= if merges { read.sectors } else { 0 };
                return merges;
            }
        }
        false
    }
}
