//! What the search for networks finds.

use std::sync::Arc;

use warpsim_isa::safety::Safeguard;
use warpsim_rewrite::neural::{Cut, Span};
use warpsim_train::Model;
use warpsim_workloads::Measurement;

use crate::methods::score::Score;
use crate::subject::Shared;

/// The share of the limit that a network may use up, which leaves the rest for other inputs.
const MARGIN: f64 = 0.95;

/// A trained network for a cut.
#[derive(Clone)]
pub struct Surrogate {
    /// The code that it replaces.
    pub cut: Cut,
    /// The network, with the coding of its inputs and outputs.
    pub model: Model,
    /// Whether its largest layer is a loop.
    pub is_looped: bool,
    /// That of the region's own outputs, on held-out samples.
    pub sample_loss: f64,
    /// The samples that were drawn, and the passes through the region that they were drawn from.
    pub samples: (usize, u64),
}

/// Networks that are tried together. The last is the new one, and the others were chosen before.
pub type Choice = Vec<Arc<Surrogate>>;

/// A choice of networks that was tried.
#[derive(Clone)]
pub struct Candidate {
    /// Its networks.
    pub choice: Choice,
    /// Of the workload's outputs, on the inputs of the search. Infinite if the run failed.
    pub loss: f64,
    /// If it was timed.
    pub score: Option<Score>,
    /// Why a run failed, if one did.
    pub flaw: Option<Flaw>,
}

impl Candidate {
    /// The network that it adds to an earlier choice.
    pub fn newest(&self) -> &Surrogate {
        self.choice.last().expect("a candidate has a network")
    }

    /// With the looped form of its newest network, which computes the same.
    pub(super) fn looped(&self) -> Self {
        let mut looped = self.clone();
        looped.choice.pop();
        looped.choice.push(Arc::new(Surrogate { is_looped: true, ..self.newest().clone() }));
        looped
    }

    pub(super) fn speedup(&self) -> f64 {
        self.score.map_or(0.0, |score| score.speedup)
    }
}

/// The candidate that is kept.
pub struct Chosen {
    /// Its networks.
    pub choice: Choice,
    /// The workload with its networks.
    pub workload: Shared,
    /// What keeps their results from causing a fault or a hang.
    pub safeguards: Vec<Safeguard>,
    /// Its run on the workload's own inputs.
    pub run: Measurement,
    /// Its run against the baseline.
    pub score: Score,
    /// Its scores on other inputs, which the search did not use either.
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
    /// All that were tried.
    pub candidates: Vec<Candidate>,
    /// How many failed on unseen inputs.
    pub rejected: usize,
    /// `None` if no candidate helps.
    pub chosen: Option<Chosen>,
}

impl Neuralizing {
    /// The loss that a search aims under.
    pub fn target(limit: f64) -> f64 {
        limit * MARGIN
    }

    /// The workload with its networks, unless nothing helps.
    pub fn workload(&self) -> Option<Shared> {
        self.chosen.as_ref().map(|it| Arc::clone(&it.workload))
    }

    /// The candidate that came nearest to the exact outputs.
    pub fn most_accurate(&self) -> Option<&Candidate> {
        let ran = self.candidates.iter().filter(|it| it.loss.is_finite());
        ran.min_by(|a, b| a.loss.total_cmp(&b.loss))
    }
}

/// Why a run with networks gave no result.
pub type Flaw = &'static str;

/// One or more regions in a row, of which one diverged.
pub struct Ranked {
    pub(super) span: Span,
    /// Its first and last PTX line.
    pub lines: (u32, u32),
    /// Its share of all issue slots.
    pub share: f64,
    /// The share of all issue slots that it loses to divergence.
    pub waste: f64,
    /// Why no network was trained for it.
    pub declined: Option<String>,
}
