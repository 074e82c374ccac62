//! Every workload on every machine, measured against the first machine.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;
use warpsim_sim::config::Mechanism;
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Options};
use warpsim_workloads::Quality;

use crate::diagnosis::{self, LEAST_GAIN};
use crate::failure::Failure;
use crate::ratios::{factor, geometric_mean};
use crate::run::{StoredPicture, run};
use crate::subject::{Shared, Subject};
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
    workloads: Vec<(String, Shared)>,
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
    /// Its gain over that of the baseline under the `Ideal` mechanism, if it has an answer to divergence
    /// and the ideal gains 1%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share_of_ideal: Option<f64>,
    /// Why that answer gains under 1%, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The speed-up of the baseline under the `Ideal` mechanism, if any machine has an answer to divergence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ideal_speedup: Option<f64>,
    /// Its outputs against those of an exact run, if the machine approximates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quality: Option<Quality>,
    /// The pictures of that comparison.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<StoredPicture>,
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
        workloads: Vec<(String, Shared)>,
        machines: Vec<Machine>,
        workers: &Workers,
    ) -> Result<Self, Failure> {
        if machines.is_empty() {
            return Err(Failure::Input("a comparison needs at least one machine".to_owned()));
        }
        let comparison = Self { workloads, machines };
        let warnings = comparison
            .for_each_pair("checking", workers, |workload, config| workload.check(config))?;
        BTreeSet::from_iter(warnings.iter().flatten())
            .into_iter()
            .for_each(|it| workers.progress().warn(it));
        Ok(comparison)
    }

    /// Simulates every pair.
    pub fn run(&self, options: &Options, workers: &Workers) -> Result<Results<'_>, Failure> {
        let measured = self.for_each_pair("simulating", workers, |workload, config| {
            let run = run(workload, config, options)?;
            Ok((run.outcome.total, run.seconds, run.quality, run.pictures))
        })?;
        let (ideal, mut runs) = (self.ideal_seconds(options, workers)?, Vec::new());
        for (((workload, loaded), row), ideal) in
            self.workloads.iter().zip(measured.chunks(self.machines.len())).zip(ideal)
        {
            let (baseline, baseline_seconds, ..) = &row[0];
            let ideal_speedup = ideal.map(|seconds| factor(*baseline_seconds, seconds));
            for (machine, (total, seconds, quality, pictures)) in self.machines.iter().zip(row) {
                let (speedup, has_method) =
                    (factor(*baseline_seconds, *seconds), self.has_method(machine));
                let headroom = ideal_speedup.filter(|&it| has_method && it >= LEAST_GAIN);
                runs.push(Run {
                    workload,
                    config: &machine.name,
                    notes: loaded.notes(),
                    speedup,
                    energy_ratio: factor(total.energy_joules(), baseline.energy_joules()),
                    share_of_ideal: headroom.map(|ideal| (speedup - 1.0) / (ideal - 1.0)),
                    cause: (has_method && speedup < LEAST_GAIN)
                        .then(|| diagnosis::cause(total, baseline, &machine.config)),
                    ideal_speedup,
                    quality: quality.clone(),
                    pictures: StoredPicture::all(pictures),
                    total: total.clone(),
                });
            }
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

    fn has_method(&self, machine: &Machine) -> bool {
        diagnosis::has_method(&machine.config, &self.machines[0].config)
    }

    /// By workload, the time of the baseline under the `Ideal` mechanism, if that is of interest and can run.
    fn ideal_seconds(
        &self,
        options: &Options,
        workers: &Workers,
    ) -> Result<Vec<Option<f64>>, Failure> {
        if !self.machines.iter().any(|it| self.has_method(it)) {
            return Ok(vec![None; self.workloads.len()]);
        }
        let mut config = self.machines[0].config.exact();
        config.divergence.mechanism = Mechanism::Ideal;
        workers.map("finding the ideal", &self.workloads, |(_, it)| {
            Ok(run(&**it, &config, options).ok().map(|run| run.seconds))
        })
    }

    /// The results by workload, then by machine. The pairs that look longest start first.
    fn for_each_pair<R: Send>(
        &self,
        task: &str,
        workers: &Workers,
        work: impl Fn(&dyn Subject, &Config) -> Result<R, Failure> + Sync,
    ) -> Result<Vec<R>, Failure> {
        let pairs =
            self.workloads.iter().flat_map(|it| self.machines.iter().map(move |on| (it, on)));
        let mut pairs: Vec<_> = pairs.enumerate().collect();
        pairs.sort_by_cached_key(|(_, ((_, workload), machine))| {
            let is_plain = machine.config.divergence.mechanism == Mechanism::Pdom;
            (Reverse(workload.size()), is_plain)
        });
        let mut results = workers.map(task, &pairs, |&(index, ((name, workload), machine))| {
            let result = work(&**workload, &machine.config);
            Ok((index, result.map_err(|it| it.during(format!("{name} on {}", machine.name)))?))
        })?;
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
