//! One round of the SMs, in which each runs as far as it can alone.

use crate::crew::{Crew, shares};
use crate::cycle::Cycle;
use crate::memory::{MemorySystem, Ports};
use crate::sm::{Outside, Sm, Status};
use crate::source::Source;
use crate::stats::Tally;

/// So many SMs stay in the cache of a core from one window to the next.
const CACHED_SMS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Round {
    /// Every SM has come to `now`, and the replies are known up to `window_end`.
    pub now: Cycle,
    pub window_end: Cycle,
    /// Whether blocks are left to hand out.
    pub refill: bool,
    /// Whether SMs with long queues sit it out. Each run brings an SM into the host's cache, so one
    /// long run is quicker than many short ones.
    pub is_patient: bool,
}

/// The SMs of a launch.
pub(crate) struct Sms<'a, S, const N: usize> {
    pub all: Vec<Sm<'a, S, N>>,
    /// Between rounds the chip looks only at these, and leaves the SMs in their threads' caches.
    pub statuses: Vec<Status>,
}

impl<S: Source, const N: usize> Sms<'_, S, N> {
    /// The cycle that each simulates next.
    pub fn clocks(&self) -> impl Iterator<Item = Cycle> {
        self.statuses.iter().map(|sm| sm.clock)
    }

    /// A measure of the host's work on them so far. It wraps.
    pub fn work(&self) -> u32 {
        self.statuses.iter().fold(0, |sum, sm| sum.wrapping_add(sm.fetches))
    }

    /// Makes what they have written to device memory take effect, in their order.
    pub fn commit(&mut self, device: &mut S::Device) {
        for (sm, status) in self.all.iter_mut().zip(&mut self.statuses) {
            if status.has_writes {
                sm.commit(device);
                status.has_writes = false;
            }
        }
    }
}

/// The part of a round that one thread does.
struct Share<'a, 'b, S: Source, const N: usize> {
    round: Round,
    sms: &'b mut [Sm<'a, S, N>],
    statuses: &'b mut [Status],
    ports: Ports<'b>,
    device: &'b S::Device,
    tally: &'b mut Tally,
    fault: Option<Box<S::Fault>>,
}

impl<S: Source, const N: usize> Share<'_, '_, S, N> {
    /// All SMs run even if one fails, as they would on several threads.
    fn run(&mut self) {
        for index in 0..self.sms.len() {
            if let Some(until) = self.until(index) {
                if self.sms.len() > CACHED_SMS {
                    self.prefetch_after(index);
                }
                let (sm, status) = (&mut self.sms[index], &mut self.statuses[index]);
                let mut outside = Outside {
                    port: self.ports.port(index),
                    device: self.device,
                    tally: self.tally,
                };
                if let Err(fault) = sm.run(until, self.round.refill, &mut outside) {
                    self.fault.get_or_insert(fault);
                }
                *status = sm.status();
            }
        }
    }

    #[inline]
    fn until(&self, index: usize) -> Option<Cycle> {
        self.round.until(self.statuses.get(index)?, &self.ports, index)
    }

    fn prefetch_after(&self, index: usize) {
        if self.until(index + 2).is_some() {
            self.sms[index + 2].prefetch_fields();
        }
        if self.until(index + 1).is_some() {
            self.sms[index + 1].prefetch_tables();
        }
    }
}

impl Round {
    /// How far an SM may run, if it runs. One with room gets a block each cycle, in competition with
    /// all others.
    #[inline]
    fn until(self, status: &Status, ports: &Ports<'_>, index: usize) -> Option<Cycle> {
        let Self { now, window_end, refill, is_patient } = self;
        if refill && status.has_room {
            return (status.clock == now).then_some(now + 1);
        }
        let waits = || ports.is_congested(index, status.clock, window_end, is_patient);
        (status.clock < window_end && !waits()).then_some(window_end)
    }

    /// Returns the fault of the first SM that has one.
    pub fn run<S: Source, const N: usize>(
        self,
        Sms { all: sms, statuses }: &mut Sms<'_, S, N>,
        memory: &mut MemorySystem,
        device: &S::Device,
        tally: &mut Tally,
    ) -> Option<Box<S::Fault>> {
        let ports = memory.ports();
        let mut share = Share { round: self, sms, statuses, ports, device, tally, fault: None };
        share.run();
        share.fault
    }

    /// The same on the threads of a crew, with a tally for each.
    pub fn run_shared<'t, S: Source, const N: usize>(
        self,
        crew: &mut Crew,
        Sms { all, statuses }: &mut Sms<'_, S, N>,
        memory: &mut MemorySystem,
        device: &S::Device,
        tallies: impl Iterator<Item = &'t mut Tally>,
    ) -> Option<Box<S::Fault>> {
        let (threads, mut ports) = (crew.threads(), memory.ports());
        let parts = shares(all, 1, threads).zip(shares(statuses, 1, threads)).zip(tallies);
        let mut jobs = Vec::with_capacity(threads);
        for ((sms, statuses), tally) in parts {
            let ports = ports.split_off_first(sms.len());
            let has_work = (0..sms.len()).any(|sm| self.until(&statuses[sm], &ports, sm).is_some());
            let share = Share { round: self, sms, statuses, ports, device, tally, fault: None };
            jobs.push(has_work.then_some(share));
        }
        crew.run(&mut jobs, Share::run);
        jobs.into_iter().flatten().find_map(|share| share.fault)
    }
}
