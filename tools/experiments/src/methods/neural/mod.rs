//! Puts networks in place of divergent regions: rank, sample, train, choose, confirm.

mod evaluator;
pub mod files;
mod profile;
mod ranking;
mod results;
mod samples;
mod search;
mod settings;

pub use results::{Candidate, Choice, Chosen, Flaw, Neuralizing, Ranked, Surrogate};
pub use settings::{Controls, NeuralSearch};

use super::common::require_exact;
use super::score::Score;
use crate::failure::Failure;
use evaluator::Evaluator;
use search::ScreenedCut;

/// A smaller speed-up is not worth a loss.
const LEAST_GAIN: f64 = 1.02;
/// The cuts that get a full search, and the most networks in a workload.
const SEARCHES: usize = 4;
/// The choices that may fail on unseen inputs before the workload is left as it is.
const ATTEMPTS: usize = 4;

impl NeuralSearch<'_> {
    /// Finds the fastest networks that stay within the limit, on unseen inputs too.
    pub fn neuralize(&self) -> Result<Neuralizing, Failure> {
        require_exact("the config", self.config, "neuralize")?;
        let evaluator = Evaluator::new(self)?;
        let mut regions = ranking::rank(&evaluator)?;
        let (mut screened_cuts, mut candidates) = search::screen(&evaluator, &mut regions)?;

        // A later network joins the best choice so far, less any network whose place it takes.
        let mut best: Option<Candidate> = None;
        for _ in 0..SEARCHES {
            let beside = |screened: &ScreenedCut| -> Choice {
                let chosen = best.iter().flat_map(|it| &it.choice);
                chosen.filter(|it| !it.cut.overlaps(&screened.cut)).cloned().collect()
            };
            let to_beat = best.as_ref().map_or(LEAST_GAIN, |it| it.speedup() * LEAST_GAIN);
            screened_cuts.retain(|it| it.best_speedup(&evaluator, &beside(it)) > to_beat);
            let Some(screened) = screened_cuts.pop() else { break };
            candidates.extend(search::search(&evaluator, &screened, beside(&screened))?);
            best = self.usable(&candidates).first().copied().cloned();
        }

        let (rejected, chosen) = self.confirm(&evaluator, &candidates)?;
        let is_reseeded = evaluator.is_reseeded();
        Ok(Neuralizing {
            baseline: evaluator.into_baseline(),
            is_reseeded,
            regions,
            candidates,
            rejected,
            chosen,
        })
    }

    fn target(&self) -> f64 {
        Neuralizing::target(self.limit)
    }

    /// From the fastest.
    fn usable<'a>(&self, candidates: &'a [Candidate]) -> Vec<&'a Candidate> {
        let is_usable = |it: &&Candidate| it.loss <= self.target() && it.speedup() >= LEAST_GAIN;
        let mut usable: Vec<_> = candidates.iter().filter(is_usable).collect();
        usable.sort_by(|a, b| b.speedup().total_cmp(&a.speedup()));
        usable
    }

    /// The fastest candidate that also holds on unseen inputs, and how many did not.
    fn confirm(
        &self,
        evaluator: &Evaluator,
        candidates: &[Candidate],
    ) -> Result<(usize, Option<Chosen>), Failure> {
        let (mut rejected, mut most_loss) = (0, f64::INFINITY);
        for candidate in self.usable(candidates) {
            if candidate.loss < most_loss && rejected < ATTEMPTS {
                let holds = |score: &Score| score.loss <= self.limit && score.speedup > 1.0;
                let chosen = evaluator.confirm(&candidate.choice)?;
                if chosen.as_ref().is_some_and(|it| it.others.iter().chain([&it.score]).all(holds))
                {
                    return Ok((rejected, chosen));
                }
                (rejected, most_loss) = (rejected + 1, candidate.loss);
            }
        }
        Ok((rejected, None))
    }
}
