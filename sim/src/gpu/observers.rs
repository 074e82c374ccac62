//! The observers of a GPU, and the one that writes its log.

use super::job::Job;
use crate::base::cycle::Cycle;
use crate::policy::{CacheAccess, Event, LaunchInfo, Level, Observer};
use std::sync::Arc;
use tracing::{debug, enabled, trace};

#[derive(Default)]
pub(super) struct Observers {
    all: Vec<Box<dyn Observer>>,
    /// Those that they have not been told of. The parts of the chip are at different cycles.
    pub events: Vec<Event>,
}

impl Observers {
    /// With the log, if `tracing` wants any of it.
    pub fn new() -> Self {
        macro_rules! wants {
            ($($target:literal)*) => { $(enabled!(target: $target, tracing::Level::TRACE))||* };
        }
        let mut observers = Self::default();
        if enabled!(target: "warpsim::dispatch", tracing::Level::DEBUG)
            || wants!("warpsim::issue" "warpsim::l1d" "warpsim::crossbar" "warpsim::l2" "warpsim::dram")
        {
            observers.add(Box::new(Log));
        }
        observers
    }

    pub fn add(&mut self, observer: Box<dyn Observer>) {
        self.all.push(observer);
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn start_launch(&mut self, job: &Job<'_>) {
        let launch = LaunchInfo {
            number: job.number,
            cycle: job.start_cycle,
            program: Arc::clone(job.timed_program()),
        };
        self.all.iter_mut().for_each(|observer| observer.start_launch(&launch));
    }

    /// Tells them of the events before `end`, in order.
    pub fn tell(&mut self, end: Cycle) {
        self.events.sort_by_key(Event::cycle);
        let count = self.events.partition_point(|event| event.cycle() < end);
        for event in self.events.drain(..count) {
            self.all.iter_mut().for_each(|observer| observer.observe(&event));
        }
    }
}

struct Log;

impl Observer for Log {
    fn observe(&mut self, event: &Event) {
        let now = event.cycle();
        match *event {
            Event::BlockStart(it) => {
                debug!(target: "warpsim::dispatch", now, launch = it.launch, sm = it.sm, block = it.block, "start")
            }
            Event::BlockEnd(it) => {
                debug!(target: "warpsim::dispatch", now, launch = it.launch, sm = it.sm, block = it.block, "end")
            }
            Event::Issue(it) => {
                trace!(target: "warpsim::issue", now, cause = ?it.cause, lanes = format_args!("{:08x}", it.lanes))
            }
            Event::Packet { cause, request_type, address, slice, flits, .. } => {
                trace!(target: "warpsim::crossbar", now, ?cause, ?request_type, address, slice, flits);
            }
            Event::Cache(CacheAccess {
                level: Level::L1d,
                cause,
                request_type,
                address,
                outcome,
                ..
            }) => {
                trace!(target: "warpsim::l1d", now, ?cause, ?request_type, address, ?outcome);
            }
            Event::Cache(CacheAccess {
                level: Level::L2,
                unit: slice,
                cause,
                request_type,
                address,
                outcome,
                ..
            }) => {
                trace!(target: "warpsim::l2", now, slice, ?cause, ?request_type, address, ?outcome);
            }
            Event::Dram(it) => {
                let (channel, bank, row, command) = (it.channel, it.bank, it.row, it.command);
                trace!(target: "warpsim::dram", now, clock = it.clock, channel, bank, row, ?command);
            }
            _ => {}
        }
    }
}
