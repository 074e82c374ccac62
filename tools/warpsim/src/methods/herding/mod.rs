//! Chooses the branches to herd in software: profile, search, confirm.

mod search;

use warpsim_isa::print;
use warpsim_isa::safety::Place;
use warpsim_rewrite::{Herder, Refusal, Rule, added_registers};
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, FaultKind, Options};
use warpsim_workloads::{Loaded, Measurement, Outcome, RunError};

use super::{MOST_REGISTERS, Score, default_budget, other_inputs};
use crate::failure::Failure;
use crate::workers::Workers;
use search::Search;

/// The branches that are tried, from the one that diverged most often.
const BRANCHES: usize = 20;
/// The choices that are put to that test before the workload is left as it is.
const ATTEMPTS: usize = 6;

/// Branches in their order, each with its rule.
pub type Choice = Vec<(Place, Rule)>;

/// A choice that stayed within the limit and beat the baseline.
#[derive(Clone)]
pub struct Trial {
    pub choice: Choice,
    pub score: Score,
}

/// A branch that diverged in the baseline.
pub struct Branch {
    pub place: Place,
    pub divergences: u64,
    /// The rules that it may follow, or why there are none.
    pub rules: Result<Vec<Rule>, Refusal>,
}

/// All that was found.
pub struct Herding {
    pub baseline: Measurement,
    pub branches: Vec<Branch>,
    /// From the fastest.
    pub trials: Vec<Trial>,
    pub confirmation: Confirmation,
}

/// How the trials fared on other inputs.
pub struct Confirmation {
    /// How many failed there.
    pub rejected: usize,
    /// The first that did not, with its score on each of those inputs.
    pub chosen: Option<(Trial, Vec<Score>)>,
}

/// The rewriter for a workload's PTX.
pub fn herder<'a>(workload: &'a Loaded, config: &Config) -> Herder<'a> {
    let bytes = |index: u64| {
        let buffer = &workload.workload().buffers[index as usize];
        buffer.len * buffer.dtype.bytes() as u64
    };
    Herder::new(workload.ptx().module(), &workload.bindings(), bytes, config.approx.loop_cap)
}

pub struct Shepherd<'a> {
    pub workload: &'a Loaded,
    pub herder: &'a Herder<'a>,
    pub config: &'a Config,
    pub options: &'a Options,
    pub workers: &'a Workers,
    pub limit: f64,
    /// The timed runs that the search may take. Without it they follow from the workload's size.
    pub budget: Option<usize>,
    /// Whether to try [`Rule::Majority`] alone.
    pub is_plain: bool,
}

impl Shepherd<'_> {
    pub fn herd(&self) -> Result<Herding, Failure> {
        let baseline = self.workload.measure(self.config, self.options)?;
        let branches = self.branches(&baseline.outcome);
        let usable = branches.iter().filter_map(|it| Some((it.place, it.rules.as_ref().ok()?)));
        let moves =
            usable.take(BRANCHES).flat_map(|(at, rules)| rules.iter().map(move |&rule| (at, rule)));
        let budget =
            self.budget.unwrap_or_else(|| default_budget(self.config, &baseline.outcome.total));
        let trials = Search { shepherd: self, baseline: &baseline, budget }.run(moves)?;
        let confirmation = self.confirm(&trials)?;
        Ok(Herding { baseline, branches, trials, confirmation })
    }

    fn branches(&self, baseline: &Outcome) -> Vec<Branch> {
        let lines = || baseline.kernels.iter().flat_map(|kernel| &kernel.lines);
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

    /// `input`, which has the PTX of the workload, with `choice` herded.
    pub fn rewritten(&self, input: &Loaded, choice: &Choice) -> Result<Loaded, Failure> {
        let before = input.ptx().module();
        let after = self.herder.rewrite(choice).map_err(|why| Failure::Input(why.to_string()))?;
        let registers = |kernel: &str, count: Option<u32>| {
            let (count, added) =
                (count?, added_registers(before, &after, before.function(kernel)?));
            Some(count.saturating_add(added).min(count.max(MOST_REGISTERS)))
        };
        let notes =
            choice.iter().map(|(place, rule)| format!("//   line {}: {rule}\n", place.line));
        let text = format!(
            "// Herded by warpsim, at these branches of the original:\n{}\n{}",
            notes.collect::<String>(),
            print(&after)
        );
        Ok(input.with_ptx(&text, registers)?)
    }

    /// The counters and the loss of a run with `choice`. `None` if it loses too much, or takes
    /// longer than the baseline.
    fn run(
        &self,
        input: &Loaded,
        baseline: &Measurement,
        choice: &Choice,
        is_timed: bool,
    ) -> Result<Option<(Counters, f64)>, Failure> {
        let mut options = self.options.clone();
        (options.functional, options.max_cycles) = (!is_timed, Some(baseline.outcome.total.cycles));
        match self.rewritten(input, choice)?.measure(self.config, &options) {
            Ok(run) => {
                let loss = run.outputs.quality(&baseline.outputs).loss;
                Ok((loss <= self.limit).then_some((run.outcome.total, loss)))
            }
            // With more registers a block may no longer fit, and wrong values may keep a flag set.
            Err(RunError::Input(_) | RunError::LoopLimit(_)) => Ok(None),
            Err(RunError::Fault { fault, .. }) if fault.kind == FaultKind::CycleLimit => Ok(None),
            Err(error) => Err(Failure::from(error).during("with branches herded")),
        }
    }

    /// `None` if it loses too much or gains nothing.
    fn score(
        &self,
        input: &Loaded,
        baseline: &Measurement,
        choice: &Choice,
    ) -> Result<Option<Score>, Failure> {
        let exact = &baseline.outcome.total;
        let run = self.run(input, baseline, choice, true)?;
        let score = run.map(|(total, loss)| Score::new(&total, exact, loss));
        Ok(score.filter(|score| score.cycles < exact.cycles))
    }

    /// Finds the fastest trial that also holds on other inputs.
    fn confirm(&self, trials: &[Trial]) -> Result<Confirmation, Failure> {
        let inputs = if trials.is_empty() {
            Vec::new()
        } else {
            other_inputs(self.workload, self.options.seed)
        };
        let baselines = self.workers.map("running other inputs", &inputs, |input| {
            Ok(input.measure(self.config, self.options).ok())
        })?;
        // An input on which even the exact program fails says nothing.
        let others: Vec<_> =
            inputs.iter().zip(baselines).filter_map(|(input, run)| Some((input, run?))).collect();

        let (mut rejected, mut most_loss) = (0, f64::INFINITY);
        for trial in trials {
            if trial.score.loss >= most_loss || rejected == ATTEMPTS {
                continue;
            }
            let scores = self.workers.map("confirming", &others, |(input, baseline)| {
                self.score(input, baseline, &trial.choice)
            })?;
            if let Some(scores) = scores.into_iter().collect() {
                return Ok(Confirmation { rejected, chosen: Some((trial.clone(), scores)) });
            }
            (rejected, most_loss) = (rejected + 1, trial.score.loss);
        }
        Ok(Confirmation { rejected, chosen: None })
    }
}
