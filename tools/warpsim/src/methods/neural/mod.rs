//! Puts networks in place of divergent regions: rank, sample, train, choose, confirm.

mod bench;
pub mod files;
mod ranking;
mod samples;
mod search;

use std::sync::Arc;

use warpsim_isa::safety::Safeguard;
use warpsim_rewrite::neural::Cut;
use warpsim_sim::{Config, Options};
use warpsim_train::{Activation, Model};
use warpsim_workloads::{Loaded, Measurement};

use super::Score;
use crate::failure::Failure;
use crate::workers::Workers;
use bench::Bench;
pub use bench::Flaw;
pub use ranking::Ranked;
use search::Prospect;

/// The share of the limit that a network may use up, which leaves the rest for other inputs.
const MARGIN: f64 = 0.95;
/// A smaller speed-up is not worth a loss.
const LEAST_GAIN: f64 = 1.02;
/// The cuts that get a full search, and the most networks in a workload.
const SEARCHES: usize = 4;
/// The choices that may fail on unseen inputs before the workload is left as it is.
const ATTEMPTS: usize = 4;

/// What the user has fixed. The search decides the rest.
#[derive(Clone, Default)]
pub struct Controls {
    /// A PTX line of the region.
    pub region: Option<u32>,
    /// The widths of the hidden layers.
    pub topology: Option<Vec<usize>>,
    pub activation: Option<Activation>,
    /// The share of the weights to drop.
    pub prune: Option<f64>,
    /// Whether inputs unlike the samples take the exact code.
    pub fallback: bool,
}

/// A trained network for a cut.
pub struct Surrogate {
    pub cut: Cut,
    pub model: Model,
    /// That of the region's own outputs, on held-out samples.
    pub sample_loss: f64,
    /// The samples that were drawn, and the passes through the region that they were drawn from.
    pub samples: (usize, u64),
}

/// Networks that are tried together. The last is the new one, and the others were chosen before.
pub type Choice = Vec<Arc<Surrogate>>;

#[derive(Clone)]
pub struct Candidate {
    pub choice: Choice,
    /// Of the workload's outputs, on the inputs of the search. Infinite if the run failed.
    pub loss: f64,
    /// If it was timed.
    pub score: Option<Score>,
    /// Why a run failed, if one did.
    pub flaw: Option<Flaw>,
}

impl Candidate {
    pub fn newest(&self) -> &Surrogate {
        self.choice.last().expect("a candidate has a network")
    }

    fn speedup(&self) -> f64 {
        self.score.map_or(0.0, |score| score.speedup)
    }
}

/// The candidate that is kept.
pub struct Chosen {
    pub choice: Choice,
    /// The workload with its networks.
    pub workload: Loaded,
    pub safeguards: Vec<Safeguard>,
    /// Its run on the workload's own inputs.
    pub run: Measurement,
    pub score: Score,
    /// Its scores on other seeds, which the search did not use either.
    pub others: Vec<Score>,
}

impl Chosen {
    /// Whether it has the candidate's own network.
    pub fn is(&self, candidate: &Candidate) -> bool {
        self.choice.iter().any(|it| std::ptr::eq(&**it, candidate.newest()))
    }
}

/// All that was found.
pub struct Neuralizing {
    /// The exact run on the workload's own inputs.
    pub baseline: Measurement,
    /// Whether training and search had inputs of their own, by other seeds.
    pub is_reseeded: bool,
    /// From the one that loses most to divergence.
    pub regions: Vec<Ranked>,
    pub candidates: Vec<Candidate>,
    /// How many failed on unseen inputs.
    pub rejected: usize,
    pub chosen: Option<Chosen>,
}

impl Neuralizing {
    /// The loss that a search aims under.
    pub fn target(limit: f64) -> f64 {
        limit * MARGIN
    }

    /// The candidate that came nearest to the exact outputs.
    pub fn most_accurate(&self) -> Option<&Candidate> {
        let ran = self.candidates.iter().filter(|it| it.loss.is_finite());
        ran.min_by(|a, b| a.loss.total_cmp(&b.loss))
    }
}

pub struct Flow<'a> {
    pub workload: &'a Loaded,
    pub config: &'a Config,
    pub options: &'a Options,
    pub workers: &'a Workers,
    pub limit: f64,
    pub controls: Controls,
}

impl Flow<'_> {
    pub fn neuralize(&self) -> Result<Neuralizing, Failure> {
        let bench = Bench::new(self)?;
        let mut regions = ranking::rank(&bench)?;
        let (mut prospects, mut candidates) = search::screen(&bench, &mut regions)?;

        // A later network joins the best choice so far, less any network whose place it takes.
        let mut best: Option<Candidate> = None;
        for _ in 0..SEARCHES {
            let beside = |prospect: &Prospect| -> Choice {
                let chosen = best.iter().flat_map(|it| &it.choice);
                chosen.filter(|it| !it.cut.overlaps(&prospect.cut)).cloned().collect()
            };
            let to_beat = best.as_ref().map_or(LEAST_GAIN, |it| it.speedup() * LEAST_GAIN);
            prospects.retain(|it| it.best_speedup(&bench, &beside(it)) > to_beat);
            let Some(prospect) = prospects.pop() else { break };
            candidates.extend(search::search(&bench, &prospect, beside(&prospect))?);
            best = self.usable(&candidates).first().copied().cloned();
        }

        let (rejected, chosen) = self.confirm(&bench, &candidates)?;
        let is_reseeded = bench.is_reseeded();
        Ok(Neuralizing {
            baseline: bench.into_baseline(),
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
        bench: &Bench,
        candidates: &[Candidate],
    ) -> Result<(usize, Option<Chosen>), Failure> {
        let (mut rejected, mut most_loss) = (0, f64::INFINITY);
        for candidate in self.usable(candidates) {
            if candidate.loss < most_loss && rejected < ATTEMPTS {
                let holds = |score: &Score| score.loss <= self.limit && score.speedup > 1.0;
                let chosen = bench.confirm(&candidate.choice)?;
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
