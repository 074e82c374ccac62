//! The settings and results of software herding, and the run of one choice of branches.

use warpsim_isa::print;
use warpsim_isa::safety::Place;
use warpsim_rewrite::{Herder, Refusal, Rule, added_registers};
use warpsim_sim::stats::Counters;
use warpsim_sim::{Config, Options};
use warpsim_workloads::Measurement;

use crate::failure::Failure;
use crate::methods::common::{MOST_REGISTERS, tried};
use crate::methods::score::Score;
use crate::subject::{Code, Needs, Rewrite, Shared, Subject};
use crate::workers::Workers;

/// Branches in their order, each with its rule.
pub type Choice = Vec<(Place, Rule)>;

/// A choice that stayed within the limit and beat the baseline.
#[derive(Clone)]
pub struct Trial {
    /// The branches that were herded.
    pub choice: Choice,
    /// Its run against the baseline.
    pub score: Score,
}

/// A branch that diverged in the baseline.
pub struct Branch {
    /// Where it is in the PTX.
    pub place: Place,
    /// How often a warp diverged there.
    pub divergences: u64,
    /// The rules that it may follow, or why there are none.
    pub rules: Result<Vec<Rule>, Refusal>,
}

/// All that was found.
pub struct Herding {
    /// The run of the unchanged workload.
    pub baseline: Measurement,
    /// From the one that diverged most often.
    pub branches: Vec<Branch>,
    /// From the fastest.
    pub trials: Vec<Trial>,
    /// Which trial was chosen.
    pub confirmation: Confirmation,
    /// The rewritten workload, unless nothing helps.
    pub workload: Option<Shared>,
}

/// How the trials fared on other inputs.
pub struct Confirmation {
    /// How many failed there.
    pub rejected: usize,
    /// The first that did not, with its score on each of those inputs.
    pub chosen: Option<(Trial, Vec<Score>)>,
}

/// The search for branches to herd in software. The machine must be exact.
pub struct HerdingSearch<'a> {
    /// The workload to make faster.
    pub workload: &'a dyn Subject,
    /// The module of it that is searched.
    pub code: &'a Code,
    /// What [`Code::herder`] gives for this machine.
    pub herder: &'a Herder<'a>,
    /// The machine.
    pub config: &'a Config,
    /// How each run is simulated.
    pub options: &'a Options,
    /// The threads that share the runs.
    pub workers: &'a Workers,
    /// The most quality that may be lost, from 0 to 1.
    pub limit: f64,
    /// The timed runs that the search may take. Without it they follow from the workload's size.
    pub budget: Option<usize>,
    /// Whether to try [`Rule::Majority`] alone.
    pub is_plain: bool,
}

impl HerdingSearch<'_> {
    /// `input`, which has the PTX of the workload, with `choice` herded.
    pub(super) fn rewritten(
        &self,
        input: &dyn Subject,
        choice: &Choice,
    ) -> Result<Shared, Failure> {
        let before = &*self.code.module;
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
        let needs =
            &|kernel: &str, count| Needs { registers: registers(kernel, count), block: None };
        let note = Some("Its PTX is approximated: `warpsim herd` rewrote it.");
        Ok(input.rewritten(self.code, &Rewrite { ptx: &text, note, needs })?)
    }

    /// The counters and the loss of a run with `choice`. `None` if it fails, loses too much, or takes
    /// longer than the baseline.
    pub(super) fn run(
        &self,
        input: &dyn Subject,
        baseline: &Measurement,
        choice: &Choice,
        is_timed: bool,
    ) -> Result<Option<(Counters, f64)>, Failure> {
        let mut options = self.options.clone();
        (options.functional, options.max_cycles) = (!is_timed, Some(baseline.outcome.total.cycles));
        let run = tried(self.rewritten(input, choice)?.measure(self.config, &options))?;
        let judged =
            run.map(|run| (run.outcome.total, run.outputs.quality(&baseline.outputs).loss));
        Ok(judged.filter(|&(_, loss)| loss <= self.limit))
    }

    /// `None` if it loses too much or gains nothing.
    pub(super) fn score(
        &self,
        input: &dyn Subject,
        baseline: &Measurement,
        choice: &Choice,
    ) -> Result<Option<Score>, Failure> {
        let exact = &baseline.outcome.total;
        let run = self.run(input, baseline, choice, true)?;
        let score = run.map(|(total, loss)| Score::new(&total, exact, loss));
        Ok(score.filter(|score| score.cycles < exact.cycles))
    }
}
