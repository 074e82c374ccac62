//! Tries choices within a budget, and remembers what came of each.

use super::space::Choice;
use crate::failure::Failure;
use crate::methods::score::Score;
use crate::progress::Stage;
use crate::workers::Workers;

/// What a timed run takes of the budget.
pub const TIMED_COST: usize = 16;

/// How a choice is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fidelity {
    /// A run without timing, which tells only the loss.
    Outputs,
    /// A run with timing, which tells the speed too.
    Timed,
}

/// One run of the search.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The sites and settings that it had.
    pub choice: Choice,
    /// How it was run.
    pub fidelity: Fidelity,
    /// `None` if the run failed, or was given up as far slower than the baseline.
    pub score: Option<Score>,
}

/// Runs a choice. An error ends the search, whereas `None` only rules the choice out.
pub type RunChoice<'a> = dyn Fn(&Choice, Fidelity) -> Result<Option<Score>, Failure> + Sync + 'a;

pub struct Evaluator<'a> {
    run_choice: &'a RunChoice<'a>,
    workers: &'a Workers,
    stage: Box<dyn Stage>,
    budget: usize,
    /// The part of the budget that is kept for later stages.
    reserve: usize,
    /// What a run without timing takes of it.
    pub untimed_cost: usize,
    pub trials: Vec<Trial>,
}

impl<'a> Evaluator<'a> {
    pub fn new(run_choice: &'a RunChoice<'a>, workers: &'a Workers, timed_runs: usize) -> Self {
        let budget = timed_runs * TIMED_COST;
        let stage = workers.progress().start("searching", budget);
        Self { run_choice, workers, stage, budget, reserve: 0, untimed_cost: 1, trials: Vec::new() }
    }

    /// Ends the search, and with it its stage of the progress.
    pub fn into_trials(self) -> Vec<Trial> {
        self.trials
    }

    pub fn cost(&self, fidelity: Fidelity) -> usize {
        if fidelity == Fidelity::Timed { TIMED_COST } else { self.untimed_cost }
    }

    /// What may still be spent.
    pub fn budget(&self) -> usize {
        self.budget.saturating_sub(self.reserve)
    }

    /// Runs `stage` with at most `budget`.
    pub fn within<T>(&mut self, budget: usize, stage: impl FnOnce(&mut Self) -> T) -> T {
        let reserve = self.reserve;
        self.reserve = self.budget - budget.min(self.budget());
        let result = stage(self);
        self.reserve = reserve;
        result
    }

    /// What is known of `choice`. A timed run answers for its outputs too.
    pub fn find(&self, choice: &Choice, fidelity: Fidelity) -> Option<&Trial> {
        let answers = |it: &&Trial| it.fidelity == Fidelity::Timed || fidelity == it.fidelity;
        self.trials.iter().rev().filter(answers).find(|trial| trial.choice == *choice)
    }

    /// Runs in parallel those of `choices` that are new, as far as the budget goes.
    pub fn run(
        &mut self,
        choices: impl IntoIterator<Item = Choice>,
        fidelity: Fidelity,
    ) -> Result<(), Failure> {
        let mut new = Vec::new();
        for choice in choices {
            let is_new = self.find(&choice, fidelity).is_none() && !new.contains(&choice);
            if is_new && self.budget() >= self.cost(fidelity) {
                self.budget -= self.cost(fidelity);
                new.push(choice);
            }
        }
        let scores = self.workers.map_quietly(&new, |choice| {
            let score = (self.run_choice)(choice, fidelity);
            self.stage.advance(self.cost(fidelity) as u64);
            score
        })?;
        let trials = new.into_iter().zip(scores);
        self.trials.extend(trials.map(|(choice, score)| Trial { choice, fidelity, score }));
        Ok(())
    }
}

/// The timed trials that beat the baseline and that no other beats in both speed and loss, from the
/// gentlest to the fastest.
pub fn front<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<(&'a Choice, Score)> {
    /// Any change moves the cycles a little by chance, so a smaller gain is not worth more loss.
    const LEAST_STEP: f64 = 1.003;
    let timed = trials.into_iter().filter(|trial| trial.fidelity == Fidelity::Timed);
    let mut front: Vec<_> = timed.filter_map(|it| Some((&it.choice, it.score?))).collect();
    front.sort_by(|(_, a), (_, b)| a.loss.total_cmp(&b.loss).then(a.cycles.cmp(&b.cycles)));
    let mut fastest = LEAST_STEP;
    front.retain(|(_, score)| {
        let is_faster = score.speedup > fastest * LEAST_STEP;
        fastest = if is_faster { score.speedup } else { fastest };
        is_faster
    });
    front
}
