//! Host threads that take a job each, many thousand times a second.
//!
//! A job takes some tens of microseconds, which is what waking a sleeping thread would cost, or moving
//! the job's data to another core. So the threads spin between jobs, and each keeps its own. A pool such
//! as rayon's does neither. The unsafe code lends them what a job borrows, as a scoped thread would.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::thread::{self, JoinHandle};

/// Looks at a worker until a thread gives up its core between looks, and until a helper sleeps.
const SPINS: u32 = 1 << 12;
const LOOKS: u32 = SPINS + (1 << 11);
/// Looks until the caller does a job that its helper has not begun.
const PATIENCE: u32 = 1 << 8;

// The states of a worker.
const IDLE: u8 = 0;
const POSTED: u8 = 1;
const BEGUN: u8 = 2;
const PANICKED: u8 = 3;
const DISMISSED: u8 = 4;

/// Does the job of this number.
type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// Where one helper finds its jobs. It has lines of the host's cache to itself.
#[derive(Default)]
#[repr(align(128))]
struct Worker {
    state: AtomicU8,
    /// A [`Work`], which is valid while the job is posted or begun.
    work: AtomicPtr<()>,
}

impl Worker {
    /// Does the job if it is posted and nobody else begins it.
    fn try_job(&self, number: usize) -> bool {
        let is_mine = self.state.load(Relaxed) == POSTED
            && self.state.compare_exchange(POSTED, BEGUN, Acquire, Relaxed).is_ok();
        if is_mine {
            // SAFETY: the job was posted after its work was stored, and `ThreadPool::run` keeps that alive
            // until the state changes again.
            let work = unsafe { *self.work.load(Relaxed).cast::<Work<'_>>() };
            let result = catch_unwind(AssertUnwindSafe(|| work(number)));
            self.state.store(if result.is_ok() { IDLE } else { PANICKED }, Release);
        }
        is_mine
    }

    fn serve(&self, number: usize) {
        let mut looks = 0;
        while self.state.load(Relaxed) != DISMISSED {
            if self.try_job(number) {
                looks = 0;
            } else if looks < LOOKS {
                pause(&mut looks);
            } else {
                thread::park();
                looks = 0;
            }
        }
    }

    /// Returns once its job, if it has one, is done, and whether that ended well.
    fn wait(&self, number: usize) -> bool {
        let mut looks = 0;
        loop {
            match self.state.load(Acquire) {
                POSTED if looks >= PATIENCE => drop(self.try_job(number)),
                POSTED | BEGUN => pause(&mut looks),
                state => return state == IDLE,
            }
        }
    }
}

fn pause(looks: &mut u32) {
    if *looks < SPINS {
        std::hint::spin_loop()
    } else {
        thread::yield_now()
    }
    *looks = looks.saturating_add(1);
}

/// The caller's thread and some helpers. The caller does a job itself if its helper is late, so a
/// busy host slows it down little.
pub(crate) struct ThreadPool {
    /// The host may have refused the thread.
    helpers: Vec<(Arc<Worker>, Option<JoinHandle<()>>)>,
}

/// The start of a slice whose elements are handed to different threads.
struct Elements<T>(*mut T);

// SAFETY: each element is used by one thread, as if it had been sent there.
unsafe impl<T: Send> Sync for Elements<T> {}

impl<T> Elements<T> {
    fn at(&self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}

impl ThreadPool {
    pub fn new(threads: usize) -> Self {
        let start = |number| {
            let worker = Arc::new(Worker::default());
            let own = Arc::clone(&worker);
            (worker, thread::Builder::new().spawn(move || own.serve(number)).ok())
        };
        Self { helpers: (1..threads).map(start).collect() }
    }

    pub fn threads(&self) -> usize {
        self.helpers.len() + 1
    }

    /// Does each job that is there, on the thread of its number. The caller's is 0.
    pub fn run<T: Send>(&mut self, jobs: &mut [Option<T>], work: impl Fn(&mut T) + Sync) {
        assert!(!jobs.is_empty() && jobs.len() <= self.threads());
        let wanted: Vec<usize> = (1..jobs.len()).filter(|&number| jobs[number].is_some()).collect();
        let jobs = Elements(jobs.as_mut_ptr());
        let work: Work<'_> = &move |number| {
            // SAFETY: the number is in bounds, and only one thread begins its job.
            unsafe { &mut *jobs.at(number) }.iter_mut().for_each(&work);
        };
        for &number in &wanted {
            let (worker, helper) = &self.helpers[number - 1];
            worker.work.store(std::ptr::from_ref(&work).cast_mut().cast(), Relaxed);
            worker.state.store(POSTED, Release);
            helper.iter().for_each(|helper| helper.thread().unpark());
        }
        let mut is_well = catch_unwind(AssertUnwindSafe(|| work(0))).is_ok();
        for &number in &wanted {
            is_well &= self.helpers[number - 1].0.wait(number);
        }
        assert!(is_well, "a thread of the simulator panicked");
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        for (worker, helper) in self.helpers.drain(..) {
            worker.state.store(DISMISSED, Relaxed);
            if let Some(helper) = helper {
                helper.thread().unpark();
                // It catches its panics, and `run` has reported them.
                let _ = helper.join();
            }
        }
    }
}

/// Cuts `parts` into a run for each of so many threads, at the same places each time. The first is
/// never the longer, since the caller has other work too.
pub(crate) fn shares<T>(
    mut parts: &mut [T],
    unit: usize,
    threads: usize,
) -> impl Iterator<Item = &mut [T]> {
    (1..=threads).rev().map(move |left| {
        let share;
        let len = parts.len() / unit / left * unit;
        (share, parts) = std::mem::take(&mut parts).split_at_mut(len);
        share
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_job_that_is_there_is_done_once() {
        let (mut pool, mut done) = (ThreadPool::new(3), [0; 3]);
        for round in 0..2000 {
            let jobs =
                done.iter_mut().enumerate().map(|(at, it)| (round >> at & 1 == 1).then_some(it));
            pool.run(&mut Vec::from_iter(jobs), |count| **count += 1);
        }
        assert_eq!(done, [1000; 3]);
    }

    #[test]
    fn a_helper_runs_while_the_caller_does() {
        let meeting = std::sync::Barrier::new(2);
        let mut threads = [Some(None); 2];
        ThreadPool::new(2).run(&mut threads, |id| {
            meeting.wait();
            *id = Some(thread::current().id());
        });
        assert_ne!(threads[0], threads[1]);
    }

    #[test]
    fn shares_are_whole_units_and_nearly_even() {
        let lens = |len, unit, threads| {
            Vec::from_iter(shares(&mut vec![(); len], unit, threads).map(|share| share.len()))
        };
        assert_eq!(
            (lens(15, 1, 2), lens(12, 2, 4), lens(2, 1, 3)),
            (vec![7, 8], vec![2, 2, 4, 4], vec![0, 1, 1])
        );
    }
}
