//! A beam search over sets of herded branches.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_isa::safety::Place;
use warpsim_rewrite::Rule;
use warpsim_workloads::Measurement;

use super::trials::{Choice, HerdingSearch, Trial};
use crate::failure::Failure;
use crate::methods::Score;

/// The most branches that are herded together.
const DEPTH: usize = 4;
/// How many trials are kept for their speed, and as many for their gain over their loss.
const MOVES: usize = 4;
const BEAM: usize = 2;
/// Any change moves the cycles a little by chance, so a smaller speed-up counts as none.
const LEAST_STEP: f64 = 1.003;

pub struct Search<'a> {
    pub search: &'a HerdingSearch<'a>,
    pub baseline: &'a Measurement,
    /// The most timed runs.
    pub budget: usize,
}

impl Search<'_> {
    /// The choices that help, from the fastest.
    pub fn run(&self, moves: impl Iterator<Item = (Place, Rule)>) -> Result<Vec<Trial>, Failure> {
        let singles: Vec<_> = moves.map(|it| vec![it]).collect();
        let mut trials =
            self.helpful("trying each branch", &singles, (self.budget / 2).min(24), 1.0)?;
        let (moves, mut beam) = (promising(&trials, MOVES), promising(&trials, BEAM));
        for _ in 1..DEPTH {
            let mut choices = BTreeSet::new();
            for (base, added) in
                beam.iter().flat_map(|base| moves.iter().map(move |it| (base, it.choice[0])))
            {
                if base.choice.iter().all(|&(branch, _)| branch != added.0) {
                    let mut choice = [&base.choice[..], &[added]].concat();
                    choice.sort();
                    choices.insert(choice);
                }
            }
            let fastest = beam.iter().map(|it| it.score.speedup).fold(1.0, f64::max);
            let larger = self.helpful(
                "combining branches",
                &Vec::from_iter(choices),
                (self.budget / 8).min(6),
                fastest,
            )?;
            beam = promising(&larger, BEAM);
            trials.extend(larger);
        }
        trials.sort_by(|a, b| {
            a.score.cycles.cmp(&b.score.cycles).then(a.score.loss.total_cmp(&b.score.loss))
        });
        Ok(trials)
    }

    /// Those of `choices` that are faster than `to_beat`. Runs without timing cost far less, so they
    /// rule out those that lose too much, and pick at most `runs` of the rest for a timed one.
    fn helpful(
        &self,
        task: &str,
        choices: &[Choice],
        runs: usize,
        to_beat: f64,
    ) -> Result<Vec<Trial>, Failure> {
        let Self { search, baseline, .. } = *self;
        let probe = |choice: &Choice| {
            let run = search.run(search.workload, baseline, choice, false)?;
            Ok(run.map(|(total, _)| total.warp_instructions))
        };
        let instructions = search.workers.map(task, choices, probe)?;
        // Fewer memory requests can make up for a few more instructions.
        let most = baseline.outcome.total.warp_instructions / 16 * 17;
        let probed = instructions
            .into_iter()
            .zip(choices)
            .filter_map(|(count, choice)| Some((count.filter(|&it| it <= most)?, choice)));
        let mut picked = in_turns(probed.collect());
        picked.truncate(runs);

        let time = |&choice: &&Choice| {
            let score = search.score(search.workload, baseline, choice)?;
            let score = score.filter(|score| score.speedup >= to_beat * LEAST_STEP);
            Ok(score.map(|score| Trial { choice: choice.clone(), score }))
        };
        Ok(search.workers.map(task, &picked, time)?.into_iter().flatten().collect())
    }
}

/// The choice with the fewest instructions for each set of branches, then the second of each, and
/// so on.
fn in_turns(mut probed: Vec<(u64, &Choice)>) -> Vec<&Choice> {
    probed.sort();
    let mut turns = BTreeMap::new();
    let mut ranked = Vec::new();
    for (_, choice) in probed {
        let branches: Vec<_> = choice.iter().map(|&(branch, _)| branch).collect();
        ranked.push((*turns.entry(branches).and_modify(|turn| *turn += 1).or_insert(0), choice));
    }
    ranked.sort_by_key(|&(turn, _)| turn);
    ranked.into_iter().map(|(_, choice)| choice).collect()
}

/// The `count` fastest, and the `count` that gain most for their loss, which leave room for more.
fn promising(trials: &[Trial], count: usize) -> Vec<Trial> {
    let gain_per_loss = |score: Score| (score.speedup - 1.0) / (score.loss + 1e-3);
    let mut rest = trials.to_vec();
    rest.sort_by_key(|trial| trial.score.cycles);
    let mut kept: Vec<_> = rest.drain(..count.min(rest.len())).collect();
    rest.sort_by(|a, b| gain_per_loss(b.score).total_cmp(&gain_per_loss(a.score)));
    kept.extend(rest.into_iter().take(count));
    kept
}
