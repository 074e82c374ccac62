//! Looks for the cheapest network within the limit: a short trial of every cut, and then for the
//! best cuts ever larger topologies, of which the first that suffice are pruned.

use std::sync::Arc;

use warpsim_rewrite::neural::Cut;
use warpsim_train::{Activation, Network, Schedule};

use super::Ranked;
use super::evaluator::Evaluator;
use super::results::{Candidate, Choice, Surrogate};
use super::samples::{self, Samples};
use crate::failure::Failure;

/// The most regions, and the most cuts of them all, that get a trial.
const TRIED: (usize, usize) = (6, 24);
/// The hidden layers that are searched.
const TOPOLOGIES: [&[usize]; 10] =
    [&[2], &[4], &[4, 4], &[8], &[16], &[8, 8], &[12, 12], &[16, 16], &[24, 24], &[32, 32]];
/// The activations that are searched. They are all cheap, unlike a sigmoid, which takes two
/// instructions of the special function unit.
const ACTIVATIONS: [Activation; 3] = [Activation::Relu, Activation::Relu2, Activation::Clamp];
const TRIAL_TOPOLOGY: &[usize] = &[16, 16];
/// Mini-batches for a trial, for a topology, for a step of pruning, and for a last effort.
const TRIAL_STEPS: usize = 4000;
const STEPS: usize = 8000;
const PRUNING_STEPS: usize = 5000;
const LONG_STEPS: usize = 40_000;
/// How many times the target a trial may lose, and a network that is to get a last effort.
const HOPELESS: f64 = 3.5;
const NEAR: f64 = 1.6;
/// The topologies that are pruned, from the first that suffices.
const PRUNED: usize = 4;
/// The share of its weights that a step of pruning leaves a network.
const KEPT: f64 = 0.86;
/// Pruning can make a network this many times cheaper.
const SHRINKAGE: f64 = 3.0;

/// A cut that has had its trial.
pub struct ScreenedCut {
    pub cut: Cut,
    samples: Samples,
    /// The issue slots of the code that it replaces.
    slots: f64,
    /// A guess at the instructions of a network that suffices.
    needs: f64,
}

impl ScreenedCut {
    fn warps(&self) -> f64 {
        self.samples.passes_in_a_run as f64 / 32.0
    }

    /// The instructions that a network may have and still gain.
    fn budget(&self) -> f64 {
        self.slots / self.warps()
    }

    fn promise(&self) -> f64 {
        self.slots - self.needs * self.warps()
    }

    /// A bound on the speed-up with a network for it `beside` others.
    pub fn best_speedup(&self, evaluator: &Evaluator, beside: &Choice) -> f64 {
        let cost = |it: &Arc<Surrogate>| {
            evaluator.profile.cost(&it.cut.replaced_lines(evaluator.neuralizer.module))
        };
        let saved = self.slots + beside.iter().map(cost).sum::<f64>();
        evaluator.profile.slots / (evaluator.profile.slots - saved).max(1.0)
    }
}

/// The cuts that are worth a search, the best last, and the best trial of each region. Regions
/// without a trial get the reason.
pub fn screen(
    evaluator: &Evaluator,
    regions: &mut [Ranked],
) -> Result<(Vec<ScreenedCut>, Vec<Candidate>), Failure> {
    let (mut cuts, mut tried) = (Vec::new(), 0);
    for (index, region) in regions.iter_mut().enumerate().filter(|(_, it)| it.declined.is_none()) {
        if tried == TRIED.0 || cuts.len() >= TRIED.1 {
            region.declined = Some("others lose more".to_owned());
            continue;
        }
        match evaluator.neuralizer.cuts(&region.span) {
            Ok(found) => cuts.extend(found.into_iter().map(|cut| (index, cut))),
            Err(obstacle) => region.declined = Some(obstacle.to_string()),
        }
        tried += usize::from(region.declined.is_none());
    }
    let trials =
        evaluator.settings.workers.map("sampling", &cuts, |(_, cut)| Ok(trial(evaluator, cut)))?;
    let mut trials = cuts.iter().map(|cut| cut.0).zip(trials).peekable();

    let (mut screened_cuts, mut candidates) = (Vec::new(), Vec::new());
    while let Some(&(index, _)) = trials.peek() {
        let (mut ran, mut reason) = (Vec::new(), None);
        while let Some((_, trial)) = trials.next_if(|it| it.0 == index) {
            match trial {
                Ok(trial) => ran.push(trial),
                Err(why) => reason = reason.or(Some(why)),
            }
        }
        regions[index].declined = reason.filter(|_| ran.is_empty());
        candidates
            .extend(ran.iter().map(|it| &it.1).min_by(|a, b| a.loss.total_cmp(&b.loss)).cloned());
        ran.retain(|(_, trial)| {
            trial.loss <= HOPELESS * evaluator.settings.target()
                || evaluator.settings.controls.topology.is_some()
        });
        ran.sort_by(|a, b| b.0.promise().total_cmp(&a.0.promise()));
        screened_cuts.extend(ran.into_iter().map(|it| it.0).take(2));
    }
    screened_cuts.sort_by(|a, b| a.promise().total_cmp(&b.promise()));
    // A trial is no candidate where the user wants another network, unless nothing else is tried.
    let controls = &evaluator.settings.controls;
    if !screened_cuts.is_empty() && (controls.topology.is_some() || controls.prune.is_some()) {
        candidates.clear();
    }
    Ok((screened_cuts, candidates))
}

fn trial(evaluator: &Evaluator, cut: &Cut) -> Result<(ScreenedCut, Candidate), String> {
    let slots = evaluator.profile.cost(&cut.replaced_lines(evaluator.neuralizer.module));
    let mut screened = ScreenedCut {
        cut: cut.clone(),
        samples: samples::collect(evaluator, cut)?,
        slots,
        needs: 0.0,
    };
    let (search, controls) = (
        Search { evaluator, screened: &screened, beside: Vec::new() },
        &evaluator.settings.controls,
    );
    let widths = controls.topology.as_deref().unwrap_or(TRIAL_TOPOLOGY);
    let trained =
        search.train(widths, controls.activation.unwrap_or(Activation::Relu), TRIAL_STEPS);
    let candidate = search.judge(&trained);
    // The loss falls about as fast as a network grows.
    screened.needs = trained.network.instructions() as f64 * candidate.loss
        / evaluator.settings.target().max(1e-9);
    Ok((screened, candidate))
}

/// The networks that were tried for a cut, each `beside` those chosen for others.
pub fn search(
    evaluator: &Evaluator,
    screened: &ScreenedCut,
    beside: Choice,
) -> Result<Vec<Candidate>, Failure> {
    let (search, settings) = (Search { evaluator, screened, beside }, evaluator.settings);
    let mut rungs = search.climb()?;
    let is_within = |candidate: &Candidate| candidate.loss <= settings.target();
    if !rungs.iter().any(|rung| is_within(&rung.1)) {
        let nearest = rungs.iter_mut().min_by(|a, b| a.1.loss.total_cmp(&b.1.loss));
        if let Some((trained, candidate)) =
            nearest.filter(|it| it.1.loss <= NEAR * settings.target())
        {
            *trained = search.refine(trained.network.clone(), None, 2 * LONG_STEPS);
            *candidate = search.judge(trained);
        }
    }
    let prunes = settings.controls.prune.is_none() && settings.controls.topology.is_none();
    let sufficient: Vec<_> =
        rungs.iter().rev().filter(|rung| prunes && is_within(&rung.1)).collect();
    let pruned = settings.workers.map("pruning", &sufficient, |(trained, candidate)| {
        Ok(search.shrink(trained, candidate))
    })?;

    let rungs = rungs.into_iter().map(|rung| rung.1);
    let mut candidates: Vec<_> = rungs.chain(pruned.into_iter().flatten()).collect();
    // A network far larger than one that meets the limit cannot win, and is slow to simulate.
    let cost = |it: &Candidate| it.newest().model.network.instructions();
    let cheapest = candidates.iter().filter(|it| is_within(it)).map(cost).min();
    let most = cheapest.map_or(screened.budget() as usize, |cheapest| 2 * cheapest + 16);
    let cached = settings.config.cached_instructions() as usize;
    let overflowing =
        candidates.iter().filter(|it| is_within(it) && (cached + 1..=most).contains(&cost(it)));
    candidates.extend(overflowing.map(Candidate::looped).collect::<Vec<_>>());
    settings.workers.map("timing", &candidates, |candidate| {
        let is_timed = cost(candidate) <= most || cheapest == Some(cost(candidate));
        let score = is_timed.then(|| evaluator.score(&candidate.choice)).transpose();
        let flaw = candidate.flaw.or(score.err());
        Ok(Candidate { score: score.unwrap_or(None), flaw, ..candidate.clone() })
    })
}

#[derive(Clone)]
struct Trained {
    network: Network,
    /// On the held-out samples.
    loss: f64,
}

struct Search<'a> {
    evaluator: &'a Evaluator<'a>,
    screened: &'a ScreenedCut,
    beside: Choice,
}

impl Search<'_> {
    /// The best activation for each topology, from the cheapest until enough suffice.
    fn climb(&self) -> Result<Vec<(Trained, Candidate)>, Failure> {
        let (settings, problem) = (self.evaluator.settings, &self.screened.samples.problem);
        let controls = &settings.controls;
        let mut topologies =
            controls.topology.as_deref().map_or(TOPOLOGIES.to_vec(), |it| vec![it]);
        let cost = |widths: &[usize]| problem.network(widths, Activation::Relu, 0).instructions();
        topologies.sort_by_key(|widths| cost(widths));
        let affordable =
            topologies.partition_point(|it| cost(it) as f64 <= SHRINKAGE * self.screened.budget());
        topologies.truncate(affordable.max(1));
        let activations = controls.activation.map_or(ACTIVATIONS.to_vec(), |it| vec![it]);
        let wanted = if controls.prune.is_some() { 1 } else { PRUNED };

        let mut rungs: Vec<(Trained, Candidate)> = Vec::new();
        for pair in topologies.chunks(2) {
            let jobs: Vec<_> = pair
                .iter()
                .flat_map(|&widths| activations.iter().map(move |&it| (widths, it)))
                .collect();
            let trained = settings.workers.map("training", &jobs, |&(widths, activation)| {
                Ok(self.prune_as_told(self.train(widths, activation, STEPS)))
            })?;
            let best = trained
                .chunks(activations.len())
                .filter_map(|it| it.iter().min_by(|a, b| a.loss.total_cmp(&b.loss)));
            let best: Vec<_> = best.collect();
            rungs.extend(
                settings.workers.map("checking", &best, |&it| Ok((it.clone(), self.judge(it))))?,
            );
            if rungs.iter().filter(|rung| rung.1.loss <= settings.target()).count() + 1
                >= wanted.max(2)
            {
                break;
            }
        }
        Ok(rungs)
    }

    fn train(&self, widths: &[usize], activation: Activation, steps: usize) -> Trained {
        let (problem, seed) =
            (&self.screened.samples.problem, self.evaluator.settings.options.seed);
        let mut network = problem.network(widths, activation, seed);
        problem.fit(&mut network, Schedule::fresh(steps), seed);
        Trained { loss: problem.loss(&network), network }
    }

    /// Prunes `network` to so many weights, if any are given, and trains it further.
    fn refine(&self, mut network: Network, weights: Option<usize>, steps: usize) -> Trained {
        let problem = &self.screened.samples.problem;
        weights.into_iter().for_each(|weights| problem.prune(&mut network, weights));
        let seed = self.evaluator.settings.options.seed.wrapping_add(network.weights() as u64);
        problem.fit(&mut network, Schedule::further(steps), seed);
        Trained { loss: problem.loss(&network), network }
    }

    /// One step of pruning, to no fewer than `least` weights.
    fn prune(&self, trained: &Trained, least: usize) -> Trained {
        let weights = (trained.network.weights() as f64 * KEPT) as usize;
        self.refine(trained.network.clone(), Some(weights.max(least)), PRUNING_STEPS)
    }

    fn prune_as_told(&self, mut trained: Trained) -> Trained {
        let share = self.evaluator.settings.controls.prune.unwrap_or(0.0);
        let least = (trained.network.weights() as f64 * (1.0 - share)) as usize;
        while trained.network.weights() > least {
            trained = self.prune(&trained, least);
        }
        trained
    }

    /// Prunes a network that suffices for as long as it does.
    fn shrink(&self, trained: &Trained, judged: &Candidate) -> Option<Candidate> {
        /// How far past the target pruning goes, since more training wins some of that back.
        const OVERSHOOT: f64 = 1.08;
        let target = self.evaluator.settings.target();
        // The samples' loss stands in for the workload's, by their ratio when last compared.
        let (mut chain, mut ratio) = (vec![trained.clone()], judged.loss / trained.loss.max(1e-9));
        while let Some(last) = chain.last().filter(|it| it.network.weights() > 1) {
            let next = self.prune(last, 1);
            if next.loss * ratio > target * OVERSHOOT || chain.len() % 8 == 0 {
                let loss = self.judge(&next).loss;
                if loss > target * OVERSHOOT {
                    break;
                }
                ratio = loss / next.loss.max(1e-9);
            }
            chain.push(next);
        }
        chain.drain(1..).rev().find_map(|trained| {
            let is_within = |it: &Candidate| it.loss <= target;
            let retrained = || self.judge(&self.refine(trained.network.clone(), None, LONG_STEPS));
            Some(self.judge(&trained))
                .filter(is_within)
                .or_else(|| Some(retrained()).filter(is_within))
        })
    }

    /// Runs the workload with it.
    fn judge(&self, trained: &Trained) -> Candidate {
        let ScreenedCut { cut, samples, .. } = self.screened;
        let surrogate = Surrogate {
            cut: cut.clone(),
            model: samples.problem.model(&trained.network),
            is_looped: false,
            sample_loss: trained.loss,
            samples: (samples.count, samples.passes),
        };
        let choice = self.beside.iter().cloned().chain([Arc::new(surrogate)]).collect();
        let loss = if trained.loss.is_finite() {
            self.evaluator.loss(&choice)
        } else {
            Err("training failed")
        };
        Candidate { choice, loss: loss.unwrap_or(f64::INFINITY), score: None, flaw: loss.err() }
    }
}
