//! Runs the missing points of a sweep as Slurm job arrays, on a folder that the nodes share.

mod batch;
mod client;
mod queue;
mod submit;
mod task;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::plan::Plan;
use super::results::Results;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::text::clipped;
use batch::Batch;
pub(super) use queue::Queue;
pub use submit::SlurmOptions;
pub use task::run_task;

/// A busy controller fails to answer now and then, which should not end hours of waiting.
const MOST_UNANSWERED: u32 = 5;

/// Submits what is neither done nor queued, and then waits, unless `options` say not to. Each point
/// is submitted at most once, since a task that ran out of time or memory would do so again.
pub(super) fn run(
    plan: &Plan<'_>,
    results: &mut Results<'_>,
    options: &SlurmOptions,
    progress: &dyn Progress,
) -> Result<(), Failure> {
    let mut batches = Batch::read_all(results.folder)?;
    let earlier = batches.len();
    let (start, mut missing) = (Instant::now(), results.missing().len());
    let stage = progress.start_points(missing);
    let (mut submitted, mut explained, mut unanswered) = (HashSet::new(), HashSet::new(), None);
    while !results.missing().is_empty() {
        // The queue is asked first, so that a task which ends in between is seen in the folder.
        let queue = match (Queue::ask(&batches, results), unanswered) {
            (Ok(queue), _) => queue,
            (Err(_), Some(times @ ..MOST_UNANSWERED)) => {
                unanswered = Some(times + 1);
                pause(start);
                continue;
            }
            (Err(failure), _) => return Err(failure),
        };
        unanswered = Some(0);
        results.refresh();
        let mut points = results.missing();
        stage.advance((missing - points.len()) as u64);
        missing = points.len();
        let is_queued = points.iter().any(|point| queue.holds(point));
        points.retain(|point| !queue.holds(point) && submitted.insert(point.key.clone()));
        if !points.is_empty() {
            batches.extend(submit::submit(plan, results.folder, &points, options, progress)?);
        } else if !is_queued {
            note_unfinished(&batches[earlier..], results, progress);
            break;
        }
        if options.no_wait {
            break;
        }
        for obstacle in queue.obstacles().filter(|it| explained.insert(it.clone())) {
            progress.note(&obstacle);
        }
        pause(start);
        results.refresh();
        results.write_now_and_then()?;
    }
    results.refresh();
    Ok(())
}

/// Short sweeps end promptly, and long ones spare the controller.
fn pause(start: Instant) {
    let (shortest, longest) = (Duration::from_millis(500), Duration::from_secs(30));
    std::thread::sleep((start.elapsed() / 20).clamp(shortest, longest));
}

/// Quotes the log of the first task that ended without all its points.
fn note_unfinished(batches: &[Batch], results: &Results<'_>, progress: &dyn Progress) {
    let log = batches.iter().find_map(|batch| {
        let unfinished = batch.tasks.iter().position(|it| !it.iter().all(|it| results.has(it)));
        Some(batch.log_path(unfinished?))
    });
    let Some(log) = log else { return };
    match std::fs::read_to_string(&log).unwrap_or_default().lines().next() {
        Some(line) => progress.note(&format!("{} says: {}", log.display(), clipped(line, 300))),
        None => progress.note(&format!(
            "a task left nothing in {}: it was cancelled, or its node does not share the folder",
            log.display()
        )),
    }
}
