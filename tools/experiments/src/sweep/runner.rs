//! Simulates points on this host.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use warpsim_sim::{Config, Gpu, Options};
use warpsim_workloads::Outputs;

use super::input::Source;
use super::manifest::Point;
use super::plan::Plan;
use super::record::Record;
use super::results::Results;
use super::space::Design;
use crate::failure::Failure;
use crate::run::{exact_outputs, replay};
use crate::workers::Workers;

/// Runs the missing points, and saves each as it ends.
pub fn run(
    plan: &Plan<'_>,
    results: &mut Results<'_>,
    options: &Options,
    workers: &Workers,
) -> Result<(), Failure> {
    let (runner, missing, folder) = (Runner::new(plan, options), results.missing(), results.folder);
    let stage = workers.progress().start_points(missing.len());
    let results = Mutex::new(results);
    workers.map_quietly(&missing, |point| {
        let record = runner.run(point)?;
        folder.save(&point.key, &record)?;
        stage.advance(1);
        let mut results = results.lock().expect("no holder panics");
        results.insert(&point.key, record);
        results.write_now_and_then()
    })?;
    Ok(())
}

pub struct Runner<'a> {
    plan: &'a Plan<'a>,
    options: &'a Options,
    exact_runs: Mutex<HashMap<(usize, Residency), ExactRun>>,
}

/// Made by the first point that needs it. A failure is kept as its message.
type ExactRun = Arc<OnceLock<Result<Outputs, String>>>;

/// What decides how the blocks of a functional run interleave, and so the outputs of a program
/// with races or floating-point atomics.
type Residency = [u32; 7];

fn residency(config: &Config) -> Residency {
    let sm = &config.sm;
    let shared = config.shared_memory.bytes;
    [sm.count, sm.warps, sm.blocks, sm.registers, sm.register_granule, sm.schedulers, shared]
}

impl<'a> Runner<'a> {
    pub fn new(plan: &'a Plan<'a>, options: &'a Options) -> Self {
        Self { plan, options, exact_runs: Mutex::default() }
    }

    /// A point that fails has a record too. An error is one that should end the sweep.
    pub fn run(&self, point: &Point) -> Result<Record, Failure> {
        let design = self.plan.space.design(&point.values)?;
        let record = match self.simulate(point, &design) {
            Err(Failure::Input(cause) | Failure::Program(cause)) => {
                Record::failed(&self.as_in_the_file(point, &cause))
            }
            other => other?,
        };
        self.plan.inputs[&point.workload].ensure_unchanged()?;
        Ok(record)
    }

    /// `cause` without the sweep file's folder, whose name depends on where the sweep was started.
    fn as_in_the_file(&self, point: &Point, cause: &str) -> String {
        let name = Path::new(&self.plan.space.sweep.workloads[point.workload].label);
        let folder = self.plan.request.file.with_file_name("");
        let rest = cause.strip_prefix(&*folder.to_string_lossy()).filter(|_| name.is_relative());
        rest.unwrap_or(cause).to_owned()
    }

    fn simulate(&self, point: &Point, design: &Design) -> Result<Record, Failure> {
        let (config, mut options) = (&design.config, self.options.clone());
        options.seed = design.seed;
        options.max_cycles = self.plan.request.max_cycles;
        let workload = match &self.plan.inputs[&point.workload].source {
            Source::Workload(workload) => workload,
            Source::Trace(trace) => {
                let (outcome, contents) =
                    replay(trace, &mut Gpu::with_options(config.clone(), options)?, &mut |_| {});
                contents?;
                return Ok(Record::ok(config, &outcome.total, None));
            }
        };
        let run = workload.measure(config, &options)?;
        if !config.approximates() {
            return Ok(Record::ok(config, &run.outcome.total, None));
        }
        let exact = self.exact_run(point.workload, config);
        let exact = exact.get_or_init(|| {
            exact_outputs(workload, config, &options).map_err(|it| it.message().to_owned())
        });
        let exact = exact.as_ref().map_err(|cause| Failure::Program(cause.clone()))?;
        Ok(Record::ok(config, &run.outcome.total, Some(&run.outputs.quality(exact))))
    }

    fn exact_run(&self, workload: usize, config: &Config) -> ExactRun {
        // Outputs can be large. Points start in order, so earlier workloads need theirs no more.
        const MOST_KEPT: usize = 64;
        let mut runs = self.exact_runs.lock().expect("no holder panics");
        let is_full = runs.len() > MOST_KEPT;
        runs.retain(|&(other, _), _| other >= workload && !is_full);
        runs.entry((workload, residency(config))).or_default().clone()
    }
}
