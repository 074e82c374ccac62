//! Which of a sweep's missing points Slurm still has in hand.

use std::collections::{BTreeSet, HashSet};

use super::batch::Batch;
use super::client::{self, QueuedTask};
use crate::failure::Failure;
use crate::files::key::Key;
use crate::sweep::manifest::Point;
use crate::sweep::results::Results;

#[derive(Default)]
pub struct Queue {
    tasks: Vec<QueuedTask>,
    waiting: HashSet<Key>,
    running: HashSet<Key>,
}

impl Queue {
    pub fn of(results: &Results<'_>) -> Result<Self, Failure> {
        Self::ask(&Batch::read_all(results.folder)?, results)
    }

    /// Slurm is asked only if one of `batches` has a missing point.
    pub(super) fn ask(batches: &[Batch], results: &Results<'_>) -> Result<Self, Failure> {
        let missing: HashSet<Key> = results.missing().into_iter().map(|it| it.key).collect();
        let is_needed = |points: &Vec<Point>| points.iter().any(|it| missing.contains(&it.key));
        let batches: Vec<_> = batches.iter().filter(|it| it.tasks.iter().any(is_needed)).collect();
        let mut queue = Self::default();
        if batches.is_empty() {
            return Ok(queue);
        }
        for task in client::queue(&batches.iter().map(|it| &*it.job_name).collect::<Vec<_>>())? {
            let batch = batches.iter().find(|batch| batch.job_name == task.job_name);
            let points = batch.and_then(|batch| batch.tasks.get(task.index));
            let Some(points) = points.filter(|points| is_needed(points)) else { continue };
            let keys = if task.reason.is_some() { &mut queue.waiting } else { &mut queue.running };
            keys.extend(points.iter().map(|point| point.key.clone()));
            queue.tasks.push(task);
        }
        Ok(queue)
    }

    pub fn holds(&self, point: &Point) -> bool {
        self.waiting.contains(&point.key) || self.is_running(point)
    }

    pub fn is_running(&self, point: &Point) -> bool {
        self.running.contains(&point.key)
    }

    pub fn job_ids(&self) -> BTreeSet<&str> {
        self.tasks.iter().map(|task| &*task.job_id).collect()
    }

    /// A line for each task that waits for something other than its turn, and so perhaps for ever.
    pub fn obstacles(&self) -> impl Iterator<Item = String> {
        const USUAL: [&str; 5] =
            ["None", "Priority", "Resources", "Dependency", "JobArrayTaskLimit"];
        self.tasks.iter().filter_map(|task| {
            let reason = task.reason.as_deref().filter(|reason| !USUAL.contains(reason))?;
            Some(format!("job {} is waiting; Slurm gives the reason {reason}", task.job_id))
        })
    }
}
