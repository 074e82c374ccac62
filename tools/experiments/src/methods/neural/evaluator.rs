//! Runs the workload with networks in it, and keeps apart the inputs that each stage may see.

use std::cell::Cell;

use warpsim_isa::print;
use warpsim_isa::safety::Safeguard;
use warpsim_rewrite::neural::{Neuralizer, Replacement};
use warpsim_workloads::{Measurement, Metric};

use super::profile::Profile;
use super::results::{Choice, Chosen, Flaw};
use super::settings::NeuralSearch;
use crate::failure::Failure;
use crate::methods::common::{MOST_REGISTERS, judged_baseline, other_inputs};
use crate::methods::score::Score;
use crate::subject::{Needs, Rewrite, Shared, Stop, Subject};

/// A run that takes this many times the exact one's cycles is given up.
const MAX_SLOWDOWN: u64 = 4;
/// The same without timing, since a trial's network may be far larger than the one that is kept.
const MAX_UNTIMED_SLOWDOWN: u64 = 16;

/// The reseedings of the workload. Its own inputs are kept for the reported run.
#[derive(Clone, Copy)]
pub enum Draw {
    Search,
    Confirmation,
    Training(u64),
}

fn score(run: &Measurement, exact: &Measurement) -> Score {
    Score::new(&run.outcome.total, &exact.outcome.total, run.outputs.quality(&exact.outputs).loss)
}

impl NeuralSearch<'_> {
    /// `None` if the workload has no random inputs.
    pub(super) fn draw(&self, draw: Draw) -> Option<Shared> {
        let number = match draw {
            Draw::Search => 1,
            Draw::Confirmation => 2,
            Draw::Training(round) => 3 + round,
        };
        self.workload.reseeded(self.options.seed << 8 | number)
    }

    pub(super) fn replacements<'a>(&self, choice: &'a Choice) -> Vec<Replacement<'a>> {
        let falls_back = self.controls.fallback;
        choice
            .iter()
            .map(|it| Replacement {
                cut: &it.cut,
                model: &it.model,
                falls_back,
                is_looped: it.is_looped,
            })
            .collect()
    }
}

pub struct Evaluator<'a> {
    pub settings: &'a NeuralSearch<'a>,
    pub neuralizer: Neuralizer<'a>,
    pub profile: Profile,
    baseline: Measurement,
    /// The inputs of the search with their exact run, unless it must use the workload's own.
    reseeded: Option<(Shared, Measurement)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(settings: &'a NeuralSearch<'a>) -> Result<Self, Failure> {
        let (workload, other) = (settings.workload, settings.draw(Draw::Search));
        let inputs: Vec<_> = [workload].into_iter().chain(other.as_deref()).collect();
        let runs = settings.workers.map("profiling", &inputs, |&it| {
            Ok(judged_baseline(it, settings.config, settings.options))
        })?;
        let mut runs = runs.into_iter();
        let baseline = runs.next().expect("the workload itself ran")?;
        // An input on which even the exact program fails is of no use.
        let reseeded = other.zip(runs.next().and_then(Result::ok));
        let profile =
            Profile::new(settings.code, &reseeded.as_ref().map_or(&baseline, |it| &it.1).outcome);

        let neuralizer = Neuralizer {
            module: &settings.code.module,
            launches: settings.code.launches.clone(),
            surroundings: settings.code.surroundings.clone(),
            ran: profile.lines(|it| it.issues > 0),
            loop_cap: settings.config.approx.loop_cap,
        };
        Ok(Self { settings, neuralizer, profile, baseline, reseeded })
    }

    pub fn is_reseeded(&self) -> bool {
        self.reseeded.is_some()
    }

    pub fn metric(&self) -> Metric {
        self.baseline.outputs.metric()
    }

    pub fn into_baseline(self) -> Measurement {
        self.baseline
    }

    fn search_input(&self) -> (&dyn Subject, &Measurement) {
        self.reseeded
            .as_ref()
            .map_or((self.settings.workload, &self.baseline), |it| (&*it.0, &it.1))
    }

    /// On the inputs of the search, without timing.
    pub fn loss(&self, choice: &Choice) -> Result<f64, Flaw> {
        let (input, exact) = self.search_input();
        Ok(self.run(input, exact, choice, false)?.outputs.quality(&exact.outputs).loss)
    }

    /// On the inputs of the search.
    pub fn score(&self, choice: &Choice) -> Result<Score, Flaw> {
        let (input, exact) = self.search_input();
        Ok(score(&self.run(input, exact, choice, true)?, exact))
    }

    /// Times `choice` on the workload's own inputs and on unseen ones. `None` if a run fails.
    pub fn confirm(&self, choice: &Choice) -> Result<Option<Chosen>, Failure> {
        let settings = self.settings;
        let reseeded = Vec::from_iter(settings.draw(Draw::Confirmation));
        let others = other_inputs(
            settings.workload,
            reseeded,
            (settings.config, settings.options),
            settings.workers,
        )?;
        let inputs = [(&self.baseline, settings.workload)].into_iter();
        let inputs: Vec<_> = inputs.chain(others.iter().map(|it| (&it.1, &*it.0))).collect();
        let runs = settings.workers.map("confirming", &inputs, |&(exact, input)| {
            Ok(self.run(input, exact, choice, true).ok().map(|run| (score(&run, exact), run)))
        })?;
        let chosen = || {
            let mut runs = runs.into_iter().collect::<Option<Vec<_>>>()?.into_iter();
            let ((score, run), (workload, safeguards)) =
                (runs.next()?, self.rewritten(settings.workload, choice).ok()?);
            let others = runs.map(|(score, _)| score).collect();
            Some(Chosen { choice: choice.clone(), workload, safeguards, run, score, others })
        };
        Ok(chosen())
    }

    fn run(
        &self,
        input: &dyn Subject,
        exact: &Measurement,
        choice: &Choice,
        is_timed: bool,
    ) -> Result<Measurement, Flaw> {
        let mut options = self.settings.options.clone();
        options.functional = !is_timed;
        let slowdown = if is_timed { MAX_SLOWDOWN } else { MAX_UNTIMED_SLOWDOWN };
        options.max_cycles = Some(exact.outcome.total.cycles.saturating_mul(slowdown));
        self.rewritten(input, choice)?.0.measure(self.settings.config, &options).map_err(|error| {
            match error {
                Stop::TooSlow(_) => "too slow",
                Stop::Refused(_) => "it is refused",
                _ => "the program fails",
            }
        })
    }

    fn rewritten(
        &self,
        input: &dyn Subject,
        choice: &Choice,
    ) -> Result<(Shared, Vec<Safeguard>), Flaw> {
        let (module, safeguards) = self
            .neuralizer
            .inject(&self.settings.replacements(choice))
            .map_err(|_| "unsafe in this form")?;
        let fits = Cell::new(true);
        let registers = |kernel: &str, count: Option<u32>| {
            let needed =
                self.neuralizer.registers(&module, module.function(kernel)?, count.unwrap_or(0));
            fits.set(fits.get() && needed <= count.unwrap_or(0).max(MOST_REGISTERS));
            count.map(|_| needed)
        };
        let notes =
            choice.iter().map(|it| format!("//   {} to {}\n", it.cut.lines.0, it.cut.lines.1));
        let text = format!(
            "// Neuralized by warpsim, at these lines of the original:\n{}\n{}",
            notes.collect::<String>(),
            print(&module)
        );
        let needs =
            &|kernel: &str, count| Needs { registers: registers(kernel, count), block: None };
        let note = Some("Its PTX is approximated: `warpsim neuralize` rewrote it.");
        let rewritten = input
            .rewritten(self.settings.code, &Rewrite { ptx: &text, note, needs })
            .map_err(|_| "its PTX is refused")?;
        fits.get().then_some((rewritten, safeguards)).ok_or("too many registers")
    }
}
