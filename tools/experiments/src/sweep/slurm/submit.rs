//! Divides points among tasks and arrays, and hands them to Slurm.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};

use super::batch::{Batch, SCRIPT_FILE};
use super::client;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::sweep::folder::Folder;
use crate::sweep::manifest::Point;
use crate::sweep::plan::Plan;
use crate::text::counted;

/// Starting a task takes Slurm longer than most points take, and sites limit a user's jobs. So by
/// default a task has at least this many points, and there are at most this many tasks.
const USUAL_POINTS: usize = 10;
const USUAL_TASKS: usize = 100;

/// How a sweep uses a cluster. The nodes must share its folder, its inputs and the executable.
///
/// Each task runs this executable as `EXECUTABLE sweep-task FOLDER BATCH TASK`. `warpsim::main`
/// answers that, and any other program must answer it by calling [`run_task`](super::run_task).
#[derive(Clone, Default)]
pub struct SlurmOptions {
    /// Whether to return once the job is submitted. Its last task then writes `results.csv`.
    pub no_wait: bool,
    /// The points that each task runs in turn. By default 10, or enough to need only 100 tasks.
    pub points_per_task: Option<NonZeroUsize>,
    /// The partition to submit to.
    pub partition: Option<String>,
    /// The time limit of each task, as `sbatch` takes it.
    pub time: Option<String>,
    /// Any other options for `sbatch`.
    pub sbatch: Vec<OsString>,
    /// The most tasks that run at once.
    pub most_running: Option<NonZeroU32>,
}

/// Submits `points` as one array, or as several if the cluster takes none so large.
pub fn submit(
    plan: &Plan<'_>,
    folder: &Folder,
    points: &[Point],
    options: &SlurmOptions,
    progress: &dyn Progress,
) -> Result<Vec<Batch>, Failure> {
    let most_tasks = client::max_array_tasks();
    if most_tasks == 0 {
        return Err(Failure::Host(
            "this cluster takes no job arrays: MaxArraySize is 0".to_owned(),
        ));
    }
    let usual = points.len().div_ceil(USUAL_TASKS.min(most_tasks)).max(USUAL_POINTS);
    let tasks: Vec<_> = points.chunks(options.points_per_task.map_or(usual, usize::from)).collect();
    let (mut batches, mut previous) = (Vec::new(), None);
    for tasks in tasks.chunks(most_tasks) {
        let batch = Batch::create(folder, plan, tasks)?;
        let id = client::submit(&options.arguments(&batch, previous)).inspect_err(|_| {
            // If it stays, the next sweep merely finds that it is not in the queue.
            let _ = std::fs::remove_dir_all(&batch.path);
        })?;
        let points = counted(tasks.iter().map(|points| points.len() as u64).sum(), "point");
        progress.note(&format!(
            "submitted job {id}: {points} in {}",
            counted(tasks.len() as u64, "task")
        ));
        previous = Some(id);
        batches.push(batch);
    }
    Ok(batches)
}

impl SlurmOptions {
    /// `previous` is the id of the array before this one.
    fn arguments(&self, batch: &Batch, previous: Option<String>) -> Vec<OsString> {
        let throttle = self.most_running.map_or(String::new(), |most| format!("%{most}"));
        // Slurm throttles each array by itself, so throttled ones take turns.
        let previous = previous.filter(|_| self.most_running.is_some());
        let options = [
            self.partition.as_ref().map(|name| format!("--partition={name}")),
            self.time.as_ref().map(|time| format!("--time={time}")),
            previous.map(|id| format!("--dependency=afterany:{id}")),
            Some(format!("--job-name={}", batch.job_name)),
            Some(format!("--array=0-{}{throttle}", batch.tasks.len() - 1)),
            Some(format!("--chdir={}", batch.path.display())),
            Some(format!("--output={}", batch.log_pattern())),
            Some("--open-mode=append".to_owned()),
        ];
        // The last of two equal options wins, and the sweep relies on its own.
        let own = options.into_iter().flatten().map(OsString::from);
        self.sbatch
            .iter()
            .cloned()
            .chain(own)
            .chain([batch.path.join(SCRIPT_FILE).into()])
            .collect()
    }
}
