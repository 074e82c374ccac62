//! Every answer to divergence on every workload, alone and together with PWR.

pub mod method;
pub mod papers;
mod results;
mod settings;

use std::fmt::Display;

pub use settings::Study;
use warpsim_sim::config::Mechanism;
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Options};
use warpsim_workloads::Measurement;

use crate::diagnosis::{self, LEAST_GAIN};
use crate::failure::Failure;
use crate::methods;
use crate::methods::common::judged_baseline;
use method::{IDEAL, Kind, METHODS, Method, PWR, Setup};
pub use results::{Column, DIVERGENT, Family, Results, Score, Subject, Summary};

/// One method on one workload.
struct Trial {
    alone: Score,
    /// `None` if it changed nothing, or lost too much together with PWR.
    with_pwr: Option<Score>,
    /// Why it gains nothing alone, if it does not.
    cause: Option<String>,
}

/// Fails unless `config`, which the user calls `name`, is exact and has a post-dominator stack.
pub fn require_baseline(name: impl Display, config: &Config) -> Result<(), Failure> {
    if config.approximates() || config.divergence.mechanism != Mechanism::Pdom {
        return Err(Failure::Input(format!(
            "{name} is no baseline: `study` needs an exact machine with `divergence.mechanism=Pdom`"
        )));
    }
    Ok(())
}

impl Study<'_> {
    /// Tries every method on every workload.
    pub fn run(&self) -> Result<Results, Failure> {
        require_baseline("the config", self.config)?;
        if self.workloads.is_empty() {
            return Err(Failure::Input("a study needs at least one workload".to_owned()));
        }
        let with_values = self.workloads.iter().filter(|it| it.1.has_values());
        with_values.into_iter().try_for_each(|(name, workload)| workload.require_output(name))?;
        let baselines =
            self.workers.map("running the baseline", self.workloads, |(name, it)| {
                let run = match it.has_values() {
                    true => judged_baseline(&**it, self.config, self.options),
                    false => it.measure(self.config, self.options).map_err(Failure::from),
                };
                run.map_err(|it| it.during(name))
            })?;
        // The searches take longest, so they start first.
        let pairs =
            METHODS.iter().rev().flat_map(|it| (0..baselines.len()).map(move |at| (*it, at)));
        let trials =
            self.workers.map("trying the methods", &Vec::from_iter(pairs), |&(method, at)| {
                let (name, workload) = &self.workloads[at];
                self.trial(method, &**workload, &baselines[at])
                    .map_err(|it| it.during(format!("{} on {name}", method.name)))
            })?;
        let by_method = || METHODS.iter().zip(trials.chunks(baselines.len()).rev());

        let alone = by_method().map(|(&method, trials)| Column {
            name: method.name.to_owned(),
            family: Family::of(method),
            scores: trials.iter().map(|trial| trial.alone).collect(),
        });
        let mut columns: Vec<Column> = alone.collect();
        let pwr = columns.iter().find(|it| it.name == PWR.name).expect("a method").scores.clone();
        for (method, trials) in by_method().filter(|(it, _)| !matches!(it.kind, Kind::Mechanism(_)))
        {
            let scores = trials.iter().zip(&pwr).map(|(trial, &pwr)| trial.with_pwr.unwrap_or(pwr));
            let name = format!("{} + {}", PWR.name, method.name);
            columns.push(Column { name, family: Family::Combination, scores: scores.collect() });
        }
        let places = Vec::from_iter(0..baselines.len());
        let ideals = self.workers.map("finding the ideal", &places, |&at| {
            self.trial(IDEAL, &*self.workloads[at].1, &baselines[at])
        })?;
        let subjects =
            self.workloads.iter().zip(&baselines).enumerate().map(|(at, ((name, _), run))| {
                Subject {
                    ideal_speedup: ideals[at].alone.speedup,
                    causes: by_method()
                        .filter_map(|(method, trials)| {
                            Some((method.name, trials[at].cause.clone()?))
                        })
                        .collect(),
                    name: name.clone(),
                    simd_efficiency: run.outcome.total.simd_efficiency(),
                }
            });
        Ok(Results::new(subjects.collect(), columns, self.limit, self.budget))
    }

    fn trial(
        &self,
        method: Method,
        workload: &dyn crate::subject::Subject,
        baseline: &Measurement,
    ) -> Result<Trial, Failure> {
        let Some(Setup { rewritten, config }) = method.apply(self, workload)? else {
            let cause = Some(self.why_unchanged(method, workload, &baseline.outcome.total)?);
            return Ok(Trial {
                alone: Score::unchanged(&baseline.outcome.total),
                with_pwr: None,
                cause,
            });
        };
        let score = |config: &Config| -> Result<(Score, Counters), Failure> {
            // A tuned unit was fitted with the default seed.
            let mut options = self.options.clone();
            options.seed = Options::default().seed;
            let run = rewritten.as_deref().unwrap_or(workload).measure(config, &options)?;
            let quality = || run.outputs.quality(&baseline.outputs);
            let loss = if method.is_exact() { 0.0 } else { quality().loss };
            let methods::Score { cycles, speedup, energy_ratio, loss } =
                methods::Score::new(&run.outcome.total, &baseline.outcome.total, loss);
            Ok((Score { is_applied: true, cycles, speedup, energy_ratio, loss }, run.outcome.total))
        };
        let with_pwr = match method.kind {
            Kind::Mechanism(_) => None,
            _ => match score(&PWR.under(&config)?) {
                // Other warps give other approximations, which a program's own check may not pass.
                Err(Failure::Program(_)) => None,
                score => Some(score?.0).filter(|score| score.loss <= self.limit),
            },
        };
        let (alone, total) = score(&config)?;
        let cause = (alone.speedup < LEAST_GAIN)
            .then(|| diagnosis::cause(&total, &baseline.outcome.total, &config));
        Ok(Trial { alone, with_pwr, cause })
    }

    fn why_unchanged(
        &self,
        method: Method,
        workload: &dyn crate::subject::Subject,
        baseline: &Counters,
    ) -> Result<String, Failure> {
        if !workload.has_values() {
            return Ok("a trace has no values".to_owned());
        }
        let obstacle = match method.watching(self.config)? {
            Some(config) => {
                let run = methods::common::tried(workload.measure(&config, self.options))?;
                run.and_then(|run| diagnosis::obstacle(&run.outcome.total, baseline, &config))
            }
            None if method.is_exact() => diagnosis::obstacle(baseline, baseline, self.config),
            None => None,
        };
        let otherwise = if method.is_exact() {
            "no rewrite is faster"
        } else {
            "nothing within the limit is faster"
        };
        Ok(obstacle.unwrap_or_else(|| otherwise.to_owned()))
    }
}
