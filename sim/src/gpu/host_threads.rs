//! How many of the host's threads simulate one GPU, and which of its parts they share.
//!
//! Whether sharing pays depends on the kernel, on how far apart the host's cores are, and on what else
//! the host runs. So each way is timed now and then, and the fastest kept. No result depends on it.

use crate::base::thread_pool::ThreadPool;
use std::time::Instant;

/// The host threads of a timed launch. The results are the same for any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostThreads {
    /// So many from the start, though no more than there are SMs.
    Exactly(usize),
    /// One at first. Once the run has proved long, up to so many and the host's cores, while that is
    /// faster than one.
    UpTo(usize),
}

/// Work is counted in instruction fetches and crossbar packets, which each take about a tenth of a
/// microsecond. Starting threads and trying them costs a small part of this much.
const WORK_BEFORE_START: u64 = 500_000;
/// The work of a trial, before which as much again warms the threads' caches.
const TRIAL_WORK: u64 = 10_000;
/// The work between two series of trials.
const SETTLED_WORK: u64 = 1_500_000;
/// More threads would have too few SMs each to stay evenly loaded.
const SMS_FOR_A_THREAD: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shared {
    All,
    Sms,
    Nothing,
}

const WAYS: [Shared; 3] = [Shared::All, Shared::Sms, Shared::Nothing];

#[derive(Clone, Copy, Debug)]
enum Phase {
    Settled,
    WarmingUp,
    Timed(Instant),
}

pub(crate) struct Sharing {
    wanted: HostThreads,
    sms: usize,
    pool: Option<ThreadPool>,
    /// An index into [`WAYS`].
    way: usize,
    phase: Phase,
    /// Done in this phase, and when that ends.
    work: u64,
    phase_work: u64,
    /// Seconds for a unit of work, in the last trial of each way.
    costs: [f64; WAYS.len()],
}

impl Sharing {
    pub fn new(wanted: HostThreads, sms: usize) -> Self {
        let mut sharing = Self {
            wanted,
            sms,
            pool: None,
            way: 0,
            phase: Phase::Settled,
            work: 0,
            phase_work: WORK_BEFORE_START,
            costs: [f64::INFINITY; WAYS.len()],
        };
        if let HostThreads::Exactly(_) = wanted {
            sharing.next_phase();
        }
        sharing
    }

    /// The pool for the SMs in this window, unless they are better run alone.
    pub fn for_sms(&mut self) -> Option<&mut ThreadPool> {
        self.pool.as_mut().filter(|_| WAYS[self.way] != Shared::Nothing)
    }

    /// The same for the memory partitions.
    pub fn for_memory(&mut self) -> Option<&mut ThreadPool> {
        self.pool.as_mut().filter(|_| WAYS[self.way] == Shared::All)
    }

    /// A launch starts. What the host did since the last must not count against a trial.
    pub fn resume(&mut self) {
        if let Phase::Timed(_) = self.phase {
            (self.phase, self.work) = (Phase::Timed(Instant::now()), 0);
        }
    }

    /// A window with so much work has ended.
    pub fn note_work(&mut self, work: u64) {
        self.work += work;
        if self.work >= self.phase_work {
            self.next_phase();
        }
    }

    fn threads(&self) -> usize {
        match self.wanted {
            HostThreads::Exactly(threads) => threads.min(self.sms),
            HostThreads::UpTo(most) => {
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                most.min(cores).min(self.sms.div_ceil(SMS_FOR_A_THREAD))
            }
        }
    }

    #[cold]
    fn next_phase(&mut self) {
        let work = std::mem::take(&mut self.work);
        if self.pool.is_none() {
            match self.threads() {
                ..=1 => {
                    self.phase_work = u64::MAX;
                    return;
                }
                threads => self.pool = Some(ThreadPool::new(threads)),
            }
        }
        let ways = WAYS.len() - usize::from(matches!(self.wanted, HostThreads::Exactly(_)));
        (self.way, self.phase, self.phase_work) = match self.phase {
            Phase::Settled => (0, Phase::WarmingUp, TRIAL_WORK),
            Phase::WarmingUp => (self.way, Phase::Timed(Instant::now()), TRIAL_WORK),
            Phase::Timed(start) => {
                self.costs[self.way] = start.elapsed().as_secs_f64() / work as f64;
                let by_cost = |&a: &usize, &b: &usize| self.costs[a].total_cmp(&self.costs[b]);
                match self.way + 1 {
                    next if next < ways => (next, Phase::WarmingUp, TRIAL_WORK),
                    _ => ((0..ways).min_by(by_cost).unwrap_or(0), Phase::Settled, SETTLED_WORK),
                }
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_start_only_in_a_long_run_unless_their_number_is_fixed() {
        let mut sharing = Sharing::new(HostThreads::UpTo(4), 15);
        sharing.note_work(WORK_BEFORE_START - 1);
        assert!(sharing.pool.is_none());
        sharing.note_work(1);
        assert_eq!(sharing.pool.is_some(), sharing.threads() > 1);
        let mut sharing = Sharing::new(HostThreads::Exactly(4), 3);
        assert_eq!(sharing.for_memory().map(|pool| pool.threads()), Some(3));
    }

    #[test]
    fn the_cheapest_way_of_a_series_is_kept() {
        let mut sharing = Sharing::new(HostThreads::Exactly(2), 15);
        // However long the second trial takes, it does far more work in its time.
        for work in [TRIAL_WORK, TRIAL_WORK, TRIAL_WORK, u64::MAX] {
            sharing.note_work(work);
        }
        assert!(matches!(sharing.phase, Phase::Settled));
        assert!(sharing.for_sms().is_some() && sharing.for_memory().is_none());
    }
}
