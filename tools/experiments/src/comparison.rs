//! Every workload on every machine, measured against the first machine.

use std::cmp::Reverse;

use serde::Serialize;
use warpsim_sim::config::Mechanism;
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Gpu, Options};
use warpsim_workloads::{Loaded, Quality, Step};

use crate::failure::Failure;
use crate::ratios::{factor, geometric_mean};
use crate::run::run;
use crate::workers::Workers;

/// A config, with the name that the user gave.
#[derive(Serialize)]
pub struct Machine {
    /// What results and messages call it.
    pub name: String,
    /// Its fields.
    pub config: Config,
}

/// Workloads and machines of which every pair has been found to fit.
pub struct Comparison {
    workloads: Vec<(String, Loaded)>,
    /// The first is the baseline.
    pub machines: Vec<Machine>,
}

/// One workload on one machine.
#[derive(Serialize)]
pub struct Run<'a> {
    /// The name of the workload.
    pub workload: &'a str,
    /// The name of the machine.
    pub config: &'a str,
    /// Those of the workload.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub notes: &'a [String],
    /// The baseline's time over its own.
    pub speedup: f64,
    /// Its energy over the baseline's.
    pub energy_ratio: f64,
    /// Its outputs against those of an exact run, if the machine approximates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quality: Option<Quality>,
    /// Its counters over all launches.
    pub total: Counters,
}

/// One machine over all workloads, by geometric means.
#[derive(Serialize)]
pub struct Mean<'a> {
    /// The name of the machine.
    pub config: &'a str,
    /// The baseline's time over its own.
    pub speedup: f64,
    /// Its energy over the baseline's.
    pub energy_ratio: f64,
    /// The share of lanes that were active.
    pub simd_efficiency: f64,
    /// The largest loss of quality, if the machine approximates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_loss: Option<f64>,
}

/// What a [`Comparison`] measured.
#[derive(Serialize)]
pub struct Results<'a> {
    /// By workload, then by machine.
    pub runs: Vec<Run<'a>>,
    /// By machine.
    pub means: Vec<Mean<'a>>,
}

impl Comparison {
    /// Checks that each named workload can start on each machine.
    pub fn new(
        workloads: Vec<(String, Loaded)>,
        machines: Vec<Machine>,
        workers: &Workers,
    ) -> Result<Self, Failure> {
        if machines.is_empty() {
            return Err(Failure::Input("a comparison needs at least one machine".to_owned()));
        }
        let comparison = Self { workloads, machines };
        comparison.for_each_pair("checking", workers, |workload, config| {
            workload.prepare(&mut Gpu::new(config.clone())?)?;
            Ok(())
        })?;
        Ok(comparison)
    }

    /// Simulates every pair.
    pub fn run(&self, options: &Options, workers: &Workers) -> Result<Results<'_>, Failure> {
        let measured = self.for_each_pair("simulating", workers, |workload, config| {
            let run = run(workload, config, options)?;
            Ok((run.outcome.total, run.seconds, run.quality))
        })?;
        let mut runs = Vec::new();
        for ((workload, loaded), row) in
            self.workloads.iter().zip(measured.chunks(self.machines.len()))
        {
            let (baseline, baseline_seconds, _) = &row[0];
            runs.extend(self.machines.iter().zip(row).map(
                |(machine, (total, seconds, quality))| Run {
                    workload,
                    config: &machine.name,
                    notes: &loaded.workload().notes,
                    speedup: factor(*baseline_seconds, *seconds),
                    energy_ratio: factor(total.energy_joules(), baseline.energy_joules()),
                    quality: quality.clone(),
                    total: total.clone(),
                },
            ));
        }
        let means = self.machines.iter().enumerate().map(|(index, machine)| {
            let runs = || runs.iter().skip(index).step_by(self.machines.len());
            Mean {
                config: &machine.name,
                speedup: geometric_mean(runs().map(|run| run.speedup)),
                energy_ratio: geometric_mean(runs().map(|run| run.energy_ratio)),
                simd_efficiency: geometric_mean(runs().map(|run| run.total.simd_efficiency())),
                worst_loss: runs()
                    .filter_map(|run| Some(run.quality.as_ref()?.loss))
                    .reduce(f64::max),
            }
        });
        Ok(Results { means: means.collect(), runs })
    }

    /// The results by workload, then by machine. The pairs that look longest start first.
    fn for_each_pair<R: Send>(
        &self,
        task: &str,
        workers: &Workers,
        work: impl Fn(&Loaded, &Config) -> Result<R, Failure> + Sync,
    ) -> Result<Vec<R>, Failure> {
        let pairs =
            self.workloads.iter().flat_map(|it| self.machines.iter().map(move |on| (it, on)));
        let mut pairs: Vec<_> = pairs.enumerate().collect();
        pairs.sort_by_cached_key(|(_, ((_, workload), machine))| {
            let is_plain = machine.config.divergence.mechanism == Mechanism::Pdom;
            (Reverse(size(workload, &workload.workload().steps)), is_plain)
        });
        let mut results = workers.map(task, &pairs, |&(index, ((name, workload), machine))| {
            let result = work(workload, &machine.config);
            Ok((index, result.map_err(|it| it.during(format!("{name} on {}", machine.name)))?))
        })?;
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// A guess at the work of `steps`: each thread runs each instruction of its kernel once.
fn size(workload: &Loaded, steps: &[Step]) -> u64 {
    const LIKELY_ROUNDS: u32 = 8;
    let repeated = |steps, times: u32| size(workload, steps).saturating_mul(times.into());
    let sizes = steps.iter().map(|step| match step {
        Step::Launch { kernel, grid, block, .. } => {
            let code = workload.ptx().module().kernels().find(|it| it.name == *kernel);
            let instructions = code.map_or(0, |code| code.body.len() as u64);
            grid.iter().chain(block).fold(instructions, |size, &it| size.saturating_mul(it.into()))
        }
        Step::Repeat { times, steps, .. } => repeated(steps, *times),
        Step::RepeatUntilClear { max_times, steps, .. } => {
            repeated(steps, LIKELY_ROUNDS.min(*max_times))
        }
        _ => 0,
    });
    sizes.fold(0, u64::saturating_add)
}
