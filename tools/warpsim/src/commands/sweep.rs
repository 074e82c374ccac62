//! `warpsim sweep`.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use warpsim_sim::ron_file::RonFile;

use crate::destination::{print, warn};
use crate::failure::Failure;
use crate::guard::claim_input;
use crate::options::SimulationOptions;
use crate::show::sweep::{status, summary};
use crate::show::text::{counted, grouped};
use crate::sweep::folder::Folder;
use crate::sweep::plan::Plan;
use crate::sweep::results::{Results, Tally};
use crate::sweep::slurm::{self, Queue, SlurmOptions};
use crate::sweep::table::Table;
use crate::sweep::{Request, recorded, runner};
use crate::workers::Workers;

/// Run workloads on a grid or sample of machines, here or on a Slurm cluster
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("max_cycles", |it| it.help("Fail each point that takes more than N cycles")))]
pub struct Sweep {
    /// The file that lists the workloads and the axes
    #[arg(value_name = "SWEEP.ron")]
    file: PathBuf,
    /// The folder for results.csv. Points that it already has are not run again
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The most points that run at once [default: --threads; with --slurm, no limit]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Run N designs, drawn from the grid by --seed, in place of the file's `sample`
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroU64>,
    /// A preset or a RON file, in place of the file's `config`
    #[arg(long, value_name = "NAME|FILE")]
    config: Option<PathBuf>,
    /// Override one field of every point with a RON value, as in sm.count=8; repeatable
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Only count the points that are done, queued and missing
    #[arg(long, conflicts_with = "collect")]
    status: bool,
    /// Only write results.csv from the points that are done, whichever build ran them, and print the best
    #[arg(long)]
    collect: bool,
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    cluster: SlurmOptions,
}

const AFTER_HELP: &str = r#"Example:
  echo 'Sweep(workloads: ["mandelbrot"], axes: {"sm.count": [8, 15]})' > sweep.ron
  warpsim sweep sweep.ron --out results
  warpsim sweep sweep.ron --out results --slurm --partition short --time 30"#;

impl Sweep {
    pub fn execute(mut self) -> Result<(), Failure> {
        self.simulation.limit_threads(self.jobs);
        self.cluster.most_running = self.jobs;
        let options = self.simulation.options();
        let request = Request {
            file: self.file,
            config: self.config,
            set: self.set,
            sample: self.sample.map(u64::from),
            seed: options.seed,
            max_cycles: options.max_cycles,
        };
        claim_input(&request.file)?;
        let (workers, folder) = (self.simulation.start_workers()?, Folder(self.out));
        if self.status || self.collect {
            let (mut results, is_planned) = meant_sweep(&request, &folder, &workers)?;
            return match self.status {
                true => print_status(results),
                false => collect(&mut results, is_planned),
            };
        }
        let file = RonFile::read(&request.file)?;
        let plan = Plan::whole(&file, &request, &workers)?;
        plan.check(&folder.listing(), &workers)?.iter().for_each(warn);

        let lock = folder.lock()?;
        let mut results = Results::read(&folder, plan.manifest());
        results.adopt(&lock)?;
        let before = results.tally();
        let ran = match self.cluster.slurm {
            true => slurm::run(&plan, &mut results, &self.cluster),
            false => runner::run(&plan, &mut results, &options, &workers),
        };
        ran.and(results.write())?;
        if self.cluster.no_wait && results.tally().missing > 0 {
            drop(lock);
            return print_status(results);
        }
        conclude(&folder, before, results.tally())
    }
}

/// What the folder has of the sweep that `--status` or `--collect` is about, and whether that is the
/// one that the command describes. After a rebuild, without the first run's options, or once its
/// inputs are gone, it is the one that the folder recorded.
fn meant_sweep<'a>(
    request: &Request,
    folder: &'a Folder,
    workers: &Workers,
) -> Result<(Results<'a>, bool), Failure> {
    let plan = || -> Result<_, Failure> {
        let file = RonFile::read(&request.file)?;
        Ok(Results::recorded(folder, Plan::whole(&file, request, workers)?.manifest()))
    };
    let (manifest, why) = match (folder.manifest()?, plan()) {
        (None, planned) => return Ok((planned?, true)),
        (Some(it), Ok(planned)) if recorded::is_meant(&planned, &it) => return Ok((planned, true)),
        (Some(it), Ok(planned)) if planned.manifest.build != it.build => {
            (it, "another build of warpsim ran it".to_owned())
        }
        (Some(it), Ok(_)) => (it, "this command gives other points".to_owned()),
        (Some(it), Err(failure)) => (it, failure.message().lines().take(1).collect()),
    };
    let line = format!("The sweep that the folder recorded is {} ({why})\n", manifest.title());
    match print(&line) {
        Ok(()) | Err(Failure::ClosedPipe) => Ok((Results::recorded(folder, manifest), false)),
        Err(failure) => Err(failure),
    }
}

/// Writes `results.csv` from the points that are done, but never in place of more rows.
fn collect(results: &mut Results<'_>, is_planned: bool) -> Result<(), Failure> {
    let folder = results.folder;
    let seen = folder.manifest()?;
    let lock = folder.lock()?;
    if folder.manifest()? != seen {
        let message = "another sweep took over the folder meanwhile; run the command again";
        return Err(Failure::Host(message.to_owned()));
    }
    results.refresh();
    let tally = results.tally();
    if tally.missing > 0 && tally.ok + tally.failed < recorded::row_count(folder) {
        return Err(Failure::Input(format!(
            "{} is left as it is, since it has rows that are not among the folder's points; is {} \
             missing or damaged?",
            folder.results_path().display(),
            folder.manifest_path().display(),
        )));
    }
    if is_planned {
        results.adopt(&lock)?;
    }
    results.write()?;
    conclude(folder, tally, tally)
}

fn print_status(mut results: Results<'_>) -> Result<(), Failure> {
    let queue = Queue::of(&results)?;
    results.refresh();
    print(&status(&results, &queue))
}

/// Prints the best points, and fails unless every point is there and ok.
fn conclude(folder: &Folder, before: Tally, after: Tally) -> Result<(), Failure> {
    let table = Table::read(&folder.0)?;
    let (all, path) = (counted(table.planned as u64, "point"), folder.results_path());
    let (new, old) = (grouped(before.missing - after.missing), grouped(before.ok + before.failed));
    let (name, path) = (&table.sweep, path.display());
    let last_line = format!("{name}: {all}, {new} simulated, {old} already done; see {path}\n");
    let printed = print(&(summary(&table) + &last_line));
    let problem = match after {
        Tally { missing: 0, failed: 0, .. } => return printed,
        Tally { missing: 0, failed, .. } => {
            format!("{} of {all} failed; {path} has each cause", grouped(failed))
        }
        Tally { missing, .. } => {
            format!("{} of {all} did not end; the next sweep runs only those", grouped(missing))
        }
    };
    Err(Failure::Host(problem))
}

/// Run one task of a job array; the script of `sweep --slurm` calls this
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpsim sweep-task results 1 0")]
pub struct SweepTask {
    /// The sweep's folder
    folder: PathBuf,
    /// The number of a folder under its slurm/
    batch: u64,
    /// The index in the array
    task: usize,
}

impl SweepTask {
    pub fn execute(self) -> Result<(), Failure> {
        slurm::run_task(&Folder(self.folder), self.batch, self.task)
    }
}
