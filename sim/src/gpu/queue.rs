//! The launches that have not ended: those that wait on their streams, and those that run.

use super::any_source::AnySource;
use super::job::Job;
use crate::base::cycle::{Cycle, NEVER};
use crate::base::program::Pc;
use crate::sm::{KernelContext, LaunchSource};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// The sources of one SM, by running launch. Each is made as the SM gets its first block of that launch.
pub(super) type Sources<'a> = Vec<Option<LaunchSource<AnySource<'a>>>>;

pub(super) struct Running<'a> {
    pub job: Job<'a>,
    pub kernel: Arc<KernelContext>,
    /// How many of its blocks have started.
    pub next_block: u64,
    /// From when they can.
    pub ready: Cycle,
}

impl Running<'_> {
    /// Its place among the running launches, which the SMs know it by.
    pub fn index(&self) -> usize {
        self.kernel.shape.index
    }
}

#[derive(Default)]
pub(super) struct Queue<'a> {
    /// By stream. None is empty.
    waiting: BTreeMap<usize, VecDeque<Job<'a>>>,
    /// In the order in which they started.
    pub running: Vec<Running<'a>>,
    /// By SM.
    pub sources: Vec<Sources<'a>>,
}

impl<'a> Queue<'a> {
    pub fn push(&mut self, job: Job<'a>) {
        self.waiting.entry(job.stream).or_default().push_back(job);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty()
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// Takes the oldest launch that can start beside the running ones.
    pub fn take_next(&mut self) -> Option<Job<'a>> {
        let is_free = |job: &&Job<'a>| {
            !self.running.iter().any(|it| it.job.stream == job.stream || it.job.excludes(job))
        };
        let heads = self.waiting.values().filter_map(VecDeque::front);
        let stream = heads.filter(is_free).min_by_key(|job| job.number)?.stream;
        let jobs = self.waiting.get_mut(&stream)?;
        let job = jobs.pop_front();
        if jobs.is_empty() {
            self.waiting.remove(&stream);
        }
        job
    }

    /// The lowest place that no running launch has, and the lowest pc from which so many are free.
    pub fn find_place(&self, pcs: usize) -> (usize, Pc) {
        let taken = self.running.iter().fold(0u64, |taken, it| taken | 1 << it.index());
        let ranges = || self.running.iter().map(|it| it.kernel.pcs());
        let is_free =
            |&start: &usize| ranges().all(|it| it.end <= start || start + pcs <= it.start);
        let base = ranges().map(|it| it.end).chain([0]).filter(is_free).min().unwrap_or(0);
        (taken.trailing_ones() as usize, base as Pc)
    }

    /// A bit for each running launch that has blocks left which can start in cycle `now`.
    pub fn with_blocks_left(&self, now: Cycle) -> u64 {
        let can_start = |it: &&Running<'_>| it.next_block < it.job.blocks() && it.ready <= now;
        self.running.iter().filter(can_start).fold(0, |all, it| all | 1 << it.index())
    }

    /// The first cycle after `now` in which the latency of a launch is over.
    pub fn next_ready(&self, now: Cycle) -> Cycle {
        self.running.iter().map(|it| it.ready).filter(|&it| it > now).fold(NEVER, Cycle::min)
    }
}
