//! Runs many simulations on the host's threads, with results that do not depend on their number.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::iter::{ParallelBridge, ParallelIterator};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::failure::Failure;
use crate::progress::Progress;

/// More threads than the host has cores would only hold each other up.
pub fn within_cores(threads: NonZeroU32) -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(threads.get() as usize)
}

/// The host threads that share the runs of an experiment, and who is told of their progress.
pub struct Workers {
    pool: Arc<ThreadPool>,
    progress: Arc<dyn Progress>,
}

impl Workers {
    /// Without `threads`, rayon's default holds: `RAYON_NUM_THREADS`, or else the host's cores.
    pub fn new(threads: Option<NonZeroU32>) -> Result<Self, Failure> {
        let threads = threads.map_or(0, within_cores);
        let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
        let pool = pool.map_err(|error| Failure::Host(format!("cannot start threads: {error}")))?;
        Ok(Self { pool: pool.into(), progress: Arc::new(()) })
    }

    /// The same threads, which tell `progress` how far they have come.
    pub fn with_progress(&self, progress: impl Progress + 'static) -> Self {
        Self { pool: Arc::clone(&self.pool), progress: Arc::new(progress) }
    }

    pub(crate) fn progress(&self) -> &dyn Progress {
        &*self.progress
    }

    /// [`Self::map_quietly`] as a stage of the progress.
    pub fn map<T: Sync, R: Send>(
        &self,
        task: &str,
        items: &[T],
        run: impl Fn(&T) -> Result<R, Failure> + Sync,
    ) -> Result<Vec<R>, Failure> {
        let stage = self.progress.start(task, items.len());
        self.map_quietly(items, |item| run(item).inspect(|_| stage.advance(1)))
    }

    /// The result of `run` for each item. Items start in order, so the longest are best put first.
    /// After a failure no more start, and the earliest item that failed is the one reported.
    pub fn map_quietly<T: Sync, R: Send>(
        &self,
        items: &[T],
        run: impl Fn(&T) -> Result<R, Failure> + Sync,
    ) -> Result<Vec<R>, Failure> {
        let first_failure = AtomicUsize::new(usize::MAX);
        let attempt = |(index, item)| {
            (index < first_failure.load(Ordering::Relaxed)).then(|| {
                let result = run(item);
                if result.is_err() {
                    first_failure.fetch_min(index, Ordering::Relaxed);
                }
                (index, result)
            })
        };
        let mut results: Vec<_> = self
            .pool
            .install(|| items.iter().enumerate().par_bridge().filter_map(attempt).collect());
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_earliest_failure_wins() {
        let workers = Workers::new(NonZeroU32::new(4)).unwrap();
        let items: Vec<u32> = (0..1000).collect();
        assert_eq!(workers.map("", &items, |&item| Ok(item)).unwrap(), items);
        let fail_late = |&item: &u32| match item {
            ..500 => Ok(()),
            _ => Err(Failure::Program(item.to_string())),
        };
        let failure = workers.map("", &items, fail_late).unwrap_err();
        assert!(matches!(failure, Failure::Program(item) if item == "500"));
    }
}
