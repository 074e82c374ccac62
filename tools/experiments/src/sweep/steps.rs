//! What can be done with a sweep: check it, run it, count its points, and collect them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use warpsim_sim::Options;
use warpsim_sim::ron_file::RonFile;

use super::folder::Folder;
use super::plan::Plan;
use super::request::Request;
use super::results::{Results, Tally, is_meant};
use super::slurm::{self, Queue, SlurmOptions};
use super::table::Table;
use super::{recorded, runner};
use crate::failure::Failure;
use crate::workers::Workers;

/// Does all that a sweep does before its first point, and gives the number of its points.
pub fn check(request: &Request, workers: &Workers) -> Result<usize, Failure> {
    let file = RonFile::read(&request.file)?;
    let plan = Plan::whole(&file, request, workers)?;
    plan.check(&HashSet::new(), workers)?.iter().for_each(|it| workers.progress().warn(it));
    Ok(plan.points.len())
}

/// The files in which a sweep's `folder` holds its results.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    Folder(folder.to_owned()).files()
}

/// A sweep, and the folder for its results.
pub struct Sweep<'a> {
    request: Request,
    folder: Folder,
    workers: &'a Workers,
}

/// The state of a sweep's folder after a run. A point that failed is a row, and not an error.
pub struct Summary {
    /// The points as they were found.
    pub before: Tally,
    /// The points now.
    pub after: Tally,
    /// The path of `results.csv`.
    pub path: PathBuf,
    /// Its contents.
    pub table: Table,
}

/// What a folder already has of a sweep.
pub struct Stored<'a> {
    results: Results<'a>,
    workers: &'a Workers,
    /// If this is not the requested sweep, its title and why it differs.
    pub other: Option<(String, String)>,
}

/// How far a sweep has come.
pub struct Status {
    /// Its points. Those that Slurm has count as missing.
    pub tally: Tally,
    /// The missing points whose task is running.
    pub running: u64,
    /// The missing points whose task is waiting to start.
    pub pending: u64,
    /// The ids of the Slurm jobs that have these tasks.
    pub jobs: Vec<String>,
    /// Why tasks cannot start.
    pub obstacles: BTreeSet<String>,
}

impl<'a> Sweep<'a> {
    /// Reads and writes nothing yet.
    pub fn new(request: Request, folder: impl Into<PathBuf>, workers: &'a Workers) -> Self {
        Self { request, folder: Folder(folder.into()), workers }
    }

    /// Simulates on this host the points that the folder lacks. The request's seed and cycle limit
    /// replace those of `options`.
    pub fn run(&self, options: &Options) -> Result<Summary, Failure> {
        self.run_by(|plan, results| runner::run(plan, results, options, self.workers))
    }

    /// Submits to Slurm the points that are neither done nor queued.
    pub fn run_on_slurm(&self, options: &SlurmOptions) -> Result<Summary, Failure> {
        self.run_by(|plan, results| slurm::run(plan, results, options, self.workers.progress()))
    }

    fn run_by(
        &self,
        run: impl FnOnce(&Plan<'_>, &mut Results<'_>) -> Result<(), Failure>,
    ) -> Result<Summary, Failure> {
        let Self { request, folder, workers } = self;
        let file = RonFile::read(&request.file)?;
        let plan = Plan::whole(&file, request, workers)?;
        plan.check(&folder.listing(), workers)?.iter().for_each(|it| workers.progress().warn(it));

        let lock = folder.lock(workers.progress())?;
        let mut results = Results::read(folder, plan.manifest());
        results.adopt(&lock, workers.progress())?;
        let before = results.tally();
        run(&plan, &mut results).and(results.write())?;
        summary(&results, before)
    }

    /// What the folder has of the requested sweep. After a rebuild, without the first run's options,
    /// or once its inputs are gone, it is instead the sweep that the folder recorded.
    pub fn stored(&self) -> Result<Stored<'_>, Failure> {
        let Self { request, folder, workers } = self;
        let plan = || -> Result<_, Failure> {
            let file = RonFile::read(&request.file)?;
            Ok(Results::recorded(folder, Plan::whole(&file, request, workers)?.manifest()))
        };
        let requested = |results| Stored { results, workers, other: None };
        let (manifest, why) = match (folder.manifest()?, plan()) {
            (None, planned) => return planned.map(requested),
            (Some(it), Ok(planned)) if is_meant(&planned, &it) => return Ok(requested(planned)),
            (Some(it), Ok(planned)) if planned.manifest.build != it.build => {
                (it, "another build of warpsim ran it".to_owned())
            }
            (Some(it), Ok(_)) => (it, "this command gives other points".to_owned()),
            (Some(it), Err(failure)) => (it, failure.message().lines().take(1).collect()),
        };
        let other = Some((manifest.title(), why));
        Ok(Stored { results: Results::recorded(folder, manifest), workers, other })
    }
}

impl Stored<'_> {
    /// Counts the points, and changes nothing. If any were submitted to Slurm, it asks the cluster.
    pub fn status(mut self) -> Result<Status, Failure> {
        let queue = Queue::of(&self.results)?;
        self.results.refresh();
        let results = &self.results;
        let missing = || results.manifest.points.iter().filter(|point| !results.has(point));
        let held = missing().filter(|point| queue.holds(point)).count() as u64;
        let running = missing().filter(|point| queue.is_running(point)).count() as u64;
        Ok(Status {
            tally: results.tally(),
            running,
            pending: held - running,
            jobs: queue.job_ids().into_iter().map(String::from).collect(),
            obstacles: queue.obstacles().collect(),
        })
    }

    /// Writes `results.csv` from the points that are done, but never in place of more rows.
    pub fn collect(self) -> Result<Summary, Failure> {
        let (mut results, progress) = (self.results, self.workers.progress());
        let folder = results.folder;
        let seen = folder.manifest()?;
        let lock = folder.lock(progress)?;
        if folder.manifest()? != seen {
            let message = "another sweep took over the folder meanwhile; run the command again";
            return Err(Failure::Host(message.to_owned()));
        }
        results.refresh();
        let tally = results.tally();
        if tally.missing > 0 && tally.ok + tally.failed < recorded::row_count(folder) {
            return Err(Failure::Input(format!(
                "{} is left as it is, since it has rows that are not among the folder's points; is \
                 {} missing or damaged?",
                folder.results_path().display(),
                folder.manifest_path().display(),
            )));
        }
        if self.other.is_none() {
            results.adopt(&lock, progress)?;
        }
        results.write()?;
        summary(&results, tally)
    }
}

fn summary(results: &Results<'_>, before: Tally) -> Result<Summary, Failure> {
    let (path, table) = (results.folder.results_path(), Table::read(&results.folder.0)?);
    Ok(Summary { before, after: results.tally(), path, table })
}
