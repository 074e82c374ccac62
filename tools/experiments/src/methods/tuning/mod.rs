//! Tunes the approximating units for a workload: profile, search, confirm.

mod bracket;
mod evaluator;
mod search;
#[cfg(test)]
mod search_tests;
mod space;

use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Gpu, Options};
use warpsim_workloads::{Measurement, Outputs, Picture};

use super::common::{
    confirming_inputs, default_budget, judged_baseline, pictures, require_approximation, tried,
};
use super::score::Score;
use crate::failure::Failure;
use crate::ratios::factor;
use crate::run::exact_outputs;
use crate::subject::Subject;
use crate::workers::Workers;
use evaluator::{Evaluator, TIMED_COST};
pub use evaluator::{Fidelity, Trial, front};
pub use search::Profile;
use search::search;
pub use space::{Choice, Part, Setting, Site, Unit};
use space::{Space, configure};

/// How many choices may fail on other seeds before the workload is left as it is.
const ATTEMPTS: usize = 4;

/// All that was found.
pub struct Tuning {
    /// The counters of the exact run.
    pub baseline: Counters,
    /// What the parts of a choice refer to.
    pub sites: Vec<Site>,
    /// Each unit that is on, with what its sites gave alone.
    pub units: Vec<(Unit, Vec<Profile>)>,
    /// Every run of the search.
    pub trials: Vec<Trial>,
    /// The choices that were checked on other seeds, from the fastest.
    pub checks: Vec<Check>,
    /// Whether the checks had other inputs: random ones drawn anew, or those that the user gave.
    pub has_other_inputs: bool,
    /// The fastest choice that passed its check, if any did.
    pub chosen: Option<(Choice, Score)>,
    /// The machine with that choice, or else with no approximation.
    pub config: Config,
    /// The outputs of the exact run.
    pub exact: Outputs,
}

/// A choice on seeds that the search did not see.
pub struct Check {
    /// The sites and settings.
    pub choice: Choice,
    /// The worst over them, or `None` if a run failed.
    pub loss_and_speedup: Option<(f64, f64)>,
    /// How many runs it had.
    pub runs: usize,
    /// Whether it held in all of them.
    pub passed: bool,
}

/// One input of the workload, with its exact results.
struct Input<'a> {
    workload: &'a dyn Subject,
    options: Options,
    baseline: Measurement,
    exact: Outputs,
}

impl<'a> Input<'a> {
    fn new(
        workload: &'a dyn Subject,
        baseline: Measurement,
        config: &Config,
        options: Options,
    ) -> Result<Self, Failure> {
        Ok(Self { workload, exact: exact_outputs(workload, config, &options)?, baseline, options })
    }

    fn score(
        &self,
        config: &Config,
        fidelity: Fidelity,
        seed: u64,
    ) -> Result<Option<Score>, Failure> {
        let baseline = &self.baseline.outcome.total;
        let mut options = self.options.clone();
        (options.functional, options.seed) = (fidelity == Fidelity::Outputs, seed);
        // This bounds the host's time too, where a herded loop runs on and on.
        options.max_cycles = Some(baseline.cycles + baseline.cycles / 4);
        let Some(run) = tried(self.workload.measure(config, &options))? else { return Ok(None) };
        Ok(Some(Score::new(&run.outcome.total, baseline, run.outputs.quality(&self.exact).loss)))
    }
}

/// The search for the fastest sites and settings of the approximating units.
pub struct Tuner<'a> {
    /// The workload to make faster.
    pub workload: &'a dyn Subject,
    /// The machine. The units that it enables are tuned, up to the settings that it gives them.
    pub config: &'a Config,
    /// How each run is simulated.
    pub options: &'a Options,
    /// The threads that share the runs.
    pub workers: &'a Workers,
    /// The most quality that may be lost, from 0 to 1.
    pub limit: f64,
    /// The timed runs that the search may take. Without it they follow from the workload's size.
    pub budget: Option<usize>,
}

impl Tuner<'_> {
    /// Finds the fastest choice that stays within the limit, on other seeds too.
    pub fn tune(&self) -> Result<Tuning, Failure> {
        require_approximation("the config", self.config)?;
        let stage = self.workers.progress().start("running the baseline", 1);
        let baseline = judged_baseline(self.workload, self.config, self.options)?;
        let input = Input::new(self.workload, baseline, self.config, self.options.clone())?;
        drop(stage);
        let baseline = &input.baseline.outcome;
        let Space { sites, units } =
            Space::new(self.config, &self.workload.code(self.config, self.options)?, baseline);
        let probed: Vec<_> = units.iter().map(|unit| (unit, self.cheapest_probe(unit))).collect();

        // The default seed, so that running the result needs no option to give the same figures.
        let seed = Options::default().seed;
        let run_choice = |choice: &Choice, fidelity| {
            input.score(&configure(self.config, &sites, choice), fidelity, seed)
        };
        let budget = self
            .budget
            .unwrap_or_else(|| default_budget(self.workload, self.config, &baseline.total));
        let mut evaluator = Evaluator::new(&run_choice, self.workers, budget);
        if self.workload.overhead() > 0 {
            // What the host does takes as long without timing.
            evaluator.untimed_cost = TIMED_COST / 4;
        }
        let profiles = search(&mut evaluator, &probed, self.limit)?;
        let trials = evaluator.into_trials();

        let mut candidates = front(&trials);
        candidates.retain(|(_, score)| score.loss <= self.limit);
        let others = match candidates.is_empty() {
            true => Vec::new(),
            false => confirming_inputs(self.workload, (self.config, self.options), self.workers)?,
        };
        let others = self.workers.map_quietly(&Vec::from_iter(&others), |&(other, baseline)| {
            Input::new(&**other, baseline.clone(), self.config, self.options.clone())
        })?;
        let (mut checks, mut chosen) = (Vec::new(), None);
        while let Some((choice, score)) = candidates.pop().filter(|_| checks.len() < ATTEMPTS) {
            let check = self.check(choice, &sites, &input, &others)?;
            // The next must leave room for as much more loss as this one showed.
            let excess = check.loss_and_speedup.map_or(1.0, |(loss, _)| factor(loss, score.loss));
            candidates.retain(|(_, score)| score.loss * excess <= self.limit);
            chosen = check.passed.then(|| (choice.clone(), score));
            checks.push(check);
            if chosen.is_some() {
                break;
            }
        }
        Ok(Tuning {
            baseline: baseline.total.clone(),
            units: units.into_iter().zip(profiles).collect(),
            config: configure(
                self.config,
                &sites,
                chosen.as_ref().map_or(&[], |(choice, _)| choice),
            ),
            has_other_inputs: !others.is_empty(),
            exact: input.exact,
            sites,
            trials,
            checks,
            chosen,
        })
    }

    /// The images of the workload before and after, and their difference.
    pub fn pictures(&self, tuning: &Tuning) -> Result<Vec<Picture>, Failure> {
        let mut options = self.options.clone();
        options.seed = Options::default().seed;
        pictures(self.workload, &tuning.config, &options, &tuning.exact)
    }

    /// Some units cannot run without timing.
    fn cheapest_probe(&self, unit: &Unit) -> Fidelity {
        let part = Part { sites: Vec::new(), setting: unit.ladders[0][0] };
        let mut options = self.options.clone();
        options.functional = true;
        let gpu = Gpu::with_options(configure(self.config, &[], &[part]), options);
        if gpu.is_ok_and(|gpu| gpu.check_mode().is_ok()) {
            Fidelity::Outputs
        } else {
            Fidelity::Timed
        }
    }

    /// Runs `choice` on the other inputs, and on its own with other seeds if it draws at random.
    fn check(
        &self,
        choice: &Choice,
        sites: &[Site],
        own: &Input<'_>,
        others: &[Input<'_>],
    ) -> Result<Check, Failure> {
        let repeats = if choice.iter().any(|part| part.setting.is_random()) { 2 } else { 0 };
        let inputs = std::iter::repeat_n(own, repeats).chain(others);
        let runs: Vec<_> =
            inputs.zip(0..).map(|(it, n)| (it, self.options.seed.wrapping_add(n))).collect();
        let config = configure(self.config, sites, choice);
        let score =
            |&(input, seed): &(&Input<'_>, u64)| input.score(&config, Fidelity::Timed, seed);
        let scores = self.workers.map("confirming", &runs, score)?;
        let worst = scores.iter().try_fold((0.0, f64::MAX), |(loss, speedup), score| {
            score.map(|it| (it.loss.max(loss), it.speedup.min(speedup)))
        });
        let passed = worst.is_some_and(|(loss, speedup)| loss <= self.limit && speedup >= 1.0);
        Ok(Check { choice: choice.clone(), loss_and_speedup: worst, runs: runs.len(), passed })
    }
}
