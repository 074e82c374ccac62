//! Chooses the branches to herd in software: profile, search, confirm.

mod search;
mod trials;

use trials::HerdingSearch;
pub use trials::{Branch, Choice, Confirmation, Herding, Trial};
use warpsim_isa::safety::Place;
use warpsim_rewrite::{Refusal, Rule};
use warpsim_sim::{Config, Options};
use warpsim_workloads::Outcome;

use super::common::{confirming_inputs, default_budget, judged_baseline, require_exact};
use super::modules::{ByModule, by_module};
use crate::failure::Failure;
use crate::subject::{Code, Subject};
use crate::workers::Workers;
use search::Search;

/// The branches that are tried, from the one that diverged most often.
const BRANCHES: usize = 20;
/// How many choices may fail on other inputs before the workload is left as it is.
const ATTEMPTS: usize = 6;

/// Herds each module of `subject` within the `limit` on its loss. The machine must be exact. A `budget` is
/// the timed runs for each module, and with `is_plain` only a plain majority is tried.
pub fn herd(
    subject: &dyn Subject,
    (config, options): (&Config, &Options),
    workers: &Workers,
    limit: f64,
    budget: Option<usize>,
    is_plain: bool,
) -> Result<ByModule<Herding>, Failure> {
    let search = |workload: &dyn Subject, code: &Code| {
        let herder = &code.herder(config);
        HerdingSearch { workload, code, herder, config, options, workers, limit, budget, is_plain }
            .herd()
    };
    by_module(subject, (config, options), search, |it| it.workload.clone())
}

impl HerdingSearch<'_> {
    /// Finds the fastest choice of branches that stays within the limit, on other inputs too.
    fn herd(&self) -> Result<Herding, Failure> {
        require_exact("the config", self.config, "herd")?;
        let baseline = judged_baseline(self.workload, self.config, self.options)?;
        let branches = self.branches(&baseline.outcome);
        let usable = branches.iter().filter_map(|it| Some((it.place, it.rules.as_ref().ok()?)));
        let moves =
            usable.take(BRANCHES).flat_map(|(at, rules)| rules.iter().map(move |&rule| (at, rule)));
        let budget = self
            .budget
            .unwrap_or_else(|| default_budget(self.workload, self.config, &baseline.outcome.total));
        let trials = Search { search: self, baseline: &baseline, budget }.run(moves)?;
        let confirmation = self.confirm(&trials)?;
        let chosen = confirmation.chosen.as_ref();
        let workload = chosen.map(|it| self.rewritten(self.workload, &it.0.choice)).transpose()?;
        Ok(Herding { baseline, branches, trials, confirmation, workload })
    }

    fn branches(&self, baseline: &Outcome) -> Vec<Branch> {
        let lines = || self.code.kernels(baseline).flat_map(|(_, kernel)| &kernel.lines);
        let diverged: Vec<_> = lines().filter(|stats| stats.divergent_branches > 0).collect();
        let branch = |place: Place| {
            let here = diverged.iter().filter(|stats| stats.line == place.line);
            let divergences = here.map(|stats| stats.divergent_branches).sum();
            (divergences > 0).then(|| Branch { place, divergences, rules: self.rules(place) })
        };
        let mut branches: Vec<_> = self.herder.branches().filter_map(branch).collect();
        branches.sort_by_key(|branch| std::cmp::Reverse(branch.divergences));
        branches
    }

    fn rules(&self, branch: Place) -> Result<Vec<Rule>, Refusal> {
        let mut rules = vec![Rule::Majority];
        if !self.is_plain {
            rules.extend([2, 3, 7, 15].map(Rule::StrongMajority));
            rules.extend([1, 2, 3, 4, 5, 6, 8, 10, 12, 16].map(Rule::Stragglers));
        }
        rules.retain(|&rule| self.herder.safeguards(branch, rule).is_ok());
        if rules.is_empty() {
            self.herder.safeguards(branch, Rule::Majority)?;
        }
        Ok(rules)
    }

    /// Finds the fastest trial that also holds on other inputs.
    fn confirm(&self, trials: &[Trial]) -> Result<Confirmation, Failure> {
        let others = match trials.is_empty() {
            true => Vec::new(),
            false => confirming_inputs(self.workload, (self.config, self.options), self.workers)?,
        };
        let (mut rejected, mut most_loss) = (0, f64::INFINITY);
        for trial in trials {
            if trial.score.loss >= most_loss || rejected == ATTEMPTS {
                continue;
            }
            let scores = self.workers.map("confirming", &others, |(input, baseline)| {
                self.score(&**input, baseline, &trial.choice)
            })?;
            if let Some(scores) = scores.into_iter().collect() {
                return Ok(Confirmation { rejected, chosen: Some((trial.clone(), scores)) });
            }
            (rejected, most_loss) = (rejected + 1, trial.score.loss);
        }
        Ok(Confirmation { rejected, chosen: None })
    }
}
