//! What runs on a node of the cluster.

use std::num::NonZeroU32;
use std::path::Path;

use warpsim_sim::Options;
use warpsim_sim::ron_file::RonFile;

use super::batch::Batch;
use crate::failure::Failure;
use crate::files::key::Key;
use crate::progress::Progress;
use crate::sweep::folder::Folder;
use crate::sweep::plan::Plan;
use crate::sweep::results::Results;
use crate::sweep::runner::Runner;
use crate::workers::Workers;

/// Runs the points of one task of a batch, one after another.
pub fn run_task(
    folder: &Path,
    batch: u64,
    task: usize,
    progress: &dyn Progress,
) -> Result<(), Failure> {
    let folder = &Folder(folder.to_owned());
    let unknown = || {
        let folder = folder.slurm_path();
        Failure::Input(format!("{} has no batch {batch} with a task {task}", folder.display()))
    };
    let batch = Batch::read(folder, batch)?.ok_or_else(unknown)?;
    let points = batch.tasks.get(task).ok_or_else(unknown)?;
    if batch.build != Key::of_build()? {
        return Err(Failure::Input("warpsim was rebuilt after this job was submitted".to_owned()));
    }
    let file = RonFile::new(batch.request.file.display().to_string(), batch.sweep.clone());
    let workers = Workers::new(Some(NonZeroU32::MIN))?;
    let (plan, options) =
        (Plan::part(&file, &batch.request, points, &workers)?, Options::default());
    let runner = Runner::new(&plan, &options);
    workers.map_quietly(points, |point| match folder.load(&point.key) {
        Some(_) => Ok(()),
        None => folder.save(&point.key, &runner.run(point)?),
    })?;
    progress.note(&format!("all {} points of this task are saved", points.len()));
    collect_if_last(folder, &batch.build)
}

/// The task that ends last writes `results.csv`, unless a sweep is waiting to do so.
fn collect_if_last(folder: &Folder, build: &Key) -> Result<(), Failure> {
    let Some(manifest) = folder.manifest()?.filter(|it| it.build == *build) else { return Ok(()) };
    let listing = folder.listing();
    if manifest.points.iter().all(|point| listing.contains(point.key.as_str()))
        && let Some(_lock) = folder.try_lock()?
        && folder.manifest()?.as_ref() == Some(&manifest)
    {
        Results::read(folder, manifest).write()?;
    }
    Ok(())
}
