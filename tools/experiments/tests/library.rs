//! The experiments, used from Rust without the command.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use warpsim_experiments::methods::tuning::Tuner;
use warpsim_experiments::run::run;
use warpsim_experiments::sweep::{Request, Sweep};
use warpsim_experiments::{Failure, Progress, Stage, Workers};
use warpsim_sim::{Config, Options};
use warpsim_workloads::Loaded;

/// Counts the points that sweeps have ended.
#[derive(Clone, Default)]
struct Points(Arc<AtomicU64>);

impl Progress for Points {
    fn start_points(&self, _: usize) -> Box<dyn Stage> {
        Box::new(self.clone())
    }
}

impl Stage for Points {
    fn advance(&self, steps: u64) {
        self.0.fetch_add(steps, Ordering::Relaxed);
    }
}

fn newton_on_gtx480() -> (Loaded, Config) {
    (Loaded::load("newton").unwrap(), Config::preset("gtx480").unwrap())
}

#[test]
fn a_sweep_agrees_with_a_run_tells_its_progress_and_resumes_in_the_same_process() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sweep.ron");
    std::fs::write(&file, r#"Sweep(workloads: ["newton"], axes: {"sm.count": [8, 15]})"#).unwrap();
    let points = Points::default();
    let workers = Workers::new(None).unwrap().with_progress(points.clone());
    let request = Request { file, ..Request::default() };
    let sweep = Sweep::new(request, folder.path().join("out"), &workers);

    let first = sweep.run(&Options::default()).unwrap();
    assert_eq!((first.before.missing, first.after.ok), (2, 2));
    assert_eq!(sweep.run(&Options::default()).unwrap().before.ok, 2);
    assert_eq!(points.0.load(Ordering::Relaxed), 2);

    let (workload, config) = newton_on_gtx480();
    let alone = run(&workload, &config, &Options::default()).unwrap();
    let cycles = first.table.columns.iter().position(|name| name == "cycles").unwrap();
    assert_eq!(first.table.rows[1].figures[cycles], Some(alone.outcome.total.cycles as f64));
}

#[test]
fn errors_tell_bad_input_from_a_failed_program() {
    let (workload, config) = &newton_on_gtx480();
    let (options, workers) = (&mut Options::default(), &Workers::new(None).unwrap());
    let tuner = Tuner { workload, config, options, workers, limit: 0.05, budget: None };
    assert!(matches!(tuner.tune(), Err(Failure::Input(why)) if why.contains("nothing to tune")));
    options.max_cycles = Some(10);
    assert!(matches!(run(workload, config, options), Err(Failure::Program(_))));
}
