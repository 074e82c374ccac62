//! A memory channel: the way from its L2 slices to the DRAM controller and back.

mod controller;
mod policy;
mod timing;

use super::AddressMap;
use super::l2::Slice;
use crate::config::DramConfig;
use crate::cycle::{Cycle, NEVER};
use crate::stats::{Counters, Intervals};
use controller::Controller;
pub use policy::DramPolicy;
use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    on_the_way: VecDeque<(Cycle, DramRequest)>,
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
            on_the_way: VecDeque::new(),
            latency: config.latency.into(),
            credits: config.in_flight,
            merge_sectors: config.merge_sectors,
            last_slice: 0,
        }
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
            self.admit(now, slices);
            if let Some(&(arrival, request)) = self.on_the_way.front()
                && arrival <= now
            {
                self.on_the_way.pop_front();
                self.controller.push(map.bank(request.address), map.row(request.address), request);
            }
        }
        self.wake = now + 1;
        if self.controller.is_idle() {
            let heads = slices.iter().map(Slice::next_for_dram).chain([self.on_the_way.front()]);
            self.wake =
                heads.flatten().map(|&(ready, _)| ready).fold(NEVER, Cycle::min).max(now + 1);
        }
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
        if self.credits == 0 {
            return;
        }
        for offset in 1..=slices.len() {
            let index = (self.last_slice + offset) & (slices.len() - 1);
            if let Some(&(ready, request)) = slices[index].next_for_dram()
                && ready <= now
            {
                slices[index].pop_for_dram(now);
                self.last_slice = index;
                let request = DramRequest { slice: index as u8, ..request };
                if !(self.merge_sectors && self.merge(&request)) {
                    self.on_the_way.push_back((now + self.latency, request));
                    self.credits -= 1;
                }
                return;
            }
        }
    }

    /// Adds a read to the last request of its slice, if one burst serves both.
    fn merge(&mut self, read: &DramRequest) -> bool {
        match self.on_the_way.iter_mut().rev().find(|(_, earlier)| earlier.slice == read.slice) {
            Some((_, earlier))
                if !(read.is_write || earlier.is_write)
                    && earlier.line == read.line
                    && self.controller.same_burst(earlier.address, read.address) =>
            {
                earlier.sectors |= read.sectors;
                true
            }
            _ => false,
        }
    }
}
