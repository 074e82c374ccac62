//! Finds the sites and settings that are fastest within a limit on the loss. It knows nothing of
//! how a choice is run.

use std::cmp::Reverse;

use super::bracket::Bracket;
use super::evaluator::{Evaluator, Fidelity, TIMED_COST, Trial, front};
use super::space::{Choice, Part, Setting, Unit};
use crate::failure::Failure;
use crate::methods::score::Score;

/// Calibrations that go side by side. It is fixed, so that the host has no bearing on the result.
const WAVE: usize = 6;
/// Timed runs kept for the end, which draw the trade-off and leave something to fall back on.
const NEIGHBOURS: usize = 4;

/// One site, or several neighbours where there are too many, and what it gave alone.
pub struct Profile {
    /// The sites, with the setting that they were tried with.
    pub part: Part,
    /// `None` if the run failed or was given up.
    pub score: Option<Score>,
}

/// Searches each unit alone, and then their combinations. Returns the profiles of each unit; all
/// trials stay in `evaluator`. A unit comes with the cheapest kind of run that tells its loss.
pub fn search(
    evaluator: &mut Evaluator<'_>,
    units: &[(&Unit, Fidelity)],
    limit: f64,
) -> Result<Vec<Vec<Profile>>, Failure> {
    let busy = units.iter().filter(|(unit, _)| !unit.sites.is_empty()).count();
    let for_combining = if busy > 1 { evaluator.budget() / 6 } else { 0 };
    let (mut profiles, mut spans) = (Vec::new(), Vec::new());
    for &(unit, probe) in units {
        if unit.sites.is_empty() {
            profiles.push(Vec::new());
            continue;
        }
        let (share, first) =
            ((evaluator.budget() - for_combining) / (busy - spans.len()), evaluator.trials.len());
        profiles.push(
            evaluator
                .within(share, |evaluator| Search { unit, probe, limit, first }.run(evaluator))?,
        );
        spans.push(first..evaluator.trials.len());
    }
    let fronts: Vec<_> = spans.into_iter().map(|span| front(&evaluator.trials[span])).collect();
    let combinations = combinations(&fronts, limit);
    evaluator.within(for_combining, |evaluator| evaluator.run(combinations, Fidelity::Timed))?;
    Ok(profiles)
}

/// Choices of several units, the fastest first, on the guess that losses add and speed-ups multiply.
fn combinations(fronts: &[Vec<(&Choice, Score)>], limit: f64) -> Vec<Choice> {
    let mut all = vec![(Choice::new(), 0.0, 1.0)];
    for front in fronts {
        for (choice, loss, speedup) in all.clone() {
            let fitting = front.iter().filter(|(_, score)| loss + score.loss <= limit);
            all.extend(fitting.map(|(more, score)| {
                ([&choice[..], more].concat(), loss + score.loss, speedup * score.speedup)
            }));
        }
    }
    all.sort_by(|a, b| b.2.total_cmp(&a.2));
    all.into_iter().map(|(choice, ..)| choice).filter(|choice| choice.len() > 1).collect()
}

/// The search of one unit.
struct Search<'a> {
    unit: &'a Unit,
    probe: Fidelity,
    limit: f64,
    /// Where its trials start in the evaluator.
    first: usize,
}

impl<'a> Search<'a> {
    fn run(&self, evaluator: &mut Evaluator<'_>) -> Result<Vec<Profile>, Failure> {
        let budget = evaluator.budget().saturating_sub(NEIGHBOURS * TIMED_COST);
        let profiles = evaluator.within(budget, |evaluator| {
            let profiles = self.profile(evaluator)?;
            let ladder = &self.unit.ladders[0];
            let sets =
                promising_sets(&profiles).into_iter().map(|it| Bracket::new(it, ladder, None));
            evaluator.within(evaluator.budget() * 2 / 3, |evaluator| {
                self.calibrate(evaluator, sets.collect())
            })?;
            self.climb(evaluator, &profiles)?;
            Ok::<_, Failure>(profiles)
        })?;
        let fastest = profiles.iter().max_by(|a, b| gain(a).total_cmp(&gain(b)));
        let best = self.best(evaluator).map(|(part, _)| part);
        if let Some(part) = best.or(fastest.map(|it| it.part.clone())) {
            self.survey(evaluator, &part)?;
        }
        Ok(profiles)
    }

    /// Times the other levels of the ladder of `part`. Speed is not quite monotonic along it.
    fn survey(&self, evaluator: &mut Evaluator<'_>, part: &Part) -> Result<(), Failure> {
        let (ladder, level) = self.place(part.setting);
        let first = [level.saturating_sub(1), level / 2, level + 1, ladder.len() - 1];
        let levels = first.into_iter().chain((0..level).rev().take(8)).chain([
            level / 4,
            level + 2,
            level + 4,
        ]);
        let settings = levels.filter_map(|level| ladder.get(level));
        evaluator
            .run(settings.map(|&setting| vec![Part { setting, ..part.clone() }]), Fidelity::Timed)
    }

    /// Tries each site alone: within the limit where that is cheap to find, else at its strongest.
    fn profile(&self, evaluator: &mut Evaluator<'_>) -> Result<Vec<Profile>, Failure> {
        let ladder = &self.unit.ladders[0];
        let is_cheap = self.probe == Fidelity::Outputs;
        let each = if is_cheap { TIMED_COST + 6 * evaluator.untimed_cost } else { TIMED_COST };
        let groups = self.groups((evaluator.budget() / 2 / each).max(1));
        let mut brackets: Vec<_> =
            groups.into_iter().map(|it| Bracket::new(it, ladder, None)).collect();
        if is_cheap {
            self.narrow(evaluator, &mut brackets)?;
        }
        let level = |it: &Bracket<'_>| {
            if is_cheap { it.within.saturating_sub(1) } else { ladder.len() - 1 }
        };
        let choices: Vec<_> = brackets.iter().map(|it| it.choice(level(it))).collect();
        evaluator.run(choices.clone(), Fidelity::Timed)?;
        let profile = |choice: Choice| {
            let score = evaluator.find(&choice, Fidelity::Timed)?.score;
            Some(Profile { part: choice.into_iter().next()?, score })
        };
        Ok(choices.into_iter().filter_map(profile).collect())
    }

    /// The sites as at most `most` groups. The neighbours that have least to do are joined first.
    fn groups(&self, most: usize) -> Vec<Vec<u32>> {
        let mut groups: Vec<_> =
            self.unit.sites.iter().map(|(&site, &work)| (vec![site], work)).collect();
        while groups.len() > most {
            let lightest = (1..groups.len()).min_by_key(|&at| groups[at - 1].1 + groups[at].1);
            let at = lightest.expect("there are at least two");
            let (sites, work) = groups.remove(at);
            groups[at - 1].0.extend(sites);
            groups[at - 1].1 += work;
        }
        groups.sort_by_key(|&(_, work)| Reverse(work));
        groups.into_iter().map(|(sites, _)| sites).collect()
    }

    /// From the best choice so far, changes the ladder or adds or drops a site, while that gains.
    fn climb(&self, evaluator: &mut Evaluator<'_>, profiles: &[Profile]) -> Result<(), Failure> {
        let mut ranked: Vec<_> = profiles.iter().collect();
        ranked.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
        let Some(fastest) = ranked.first() else { return Ok(()) };
        let mut tried = Vec::new();
        loop {
            // While nothing gains within the limit, another ladder may make the fastest site do so.
            let part = self.best(evaluator).map_or(fastest.part.clone(), |(part, _)| part);
            let (ladder, level) = self.place(part.setting);
            let sets = [&part.sites, &fastest.part.sites].into_iter();
            let other_ladders = sets.flat_map(|sites| {
                self.unit.ladders.iter().map(|it| Bracket::new(sites.clone(), it, None))
            });
            let toggles = ranked.iter().map(|it| toggled(&part.sites, &it.part.sites));
            let mut moves = Vec::new();
            for next in other_ladders.chain(toggles.map(|it| Bracket::new(it, ladder, Some(level))))
            {
                let key = (next.sites.clone(), next.ladder);
                if moves.len() < WAVE && !next.sites.is_empty() && !tried.contains(&key) {
                    tried.push(key);
                    moves.push(next);
                }
            }
            if moves.is_empty() || evaluator.budget() < TIMED_COST {
                return Ok(());
            }
            self.calibrate(evaluator, moves)?;
        }
    }

    /// Times each set of sites at its strongest setting within the limit.
    fn calibrate(
        &self,
        evaluator: &mut Evaluator<'_>,
        mut brackets: Vec<Bracket<'_>>,
    ) -> Result<(), Failure> {
        let mut rest = &mut brackets[..];
        while !rest.is_empty() {
            // A wave that the budget cuts short would leave all its members unfinished.
            let affordable = evaluator.budget() / (TIMED_COST + 4 * evaluator.cost(self.probe));
            let wave;
            (wave, rest) = rest.split_at_mut(affordable.clamp(1, WAVE).min(rest.len()));
            self.narrow(evaluator, wave)?;
            let found = wave.iter().filter_map(|it| Some(it.choice(it.within.checked_sub(1)?)));
            evaluator.run(found, Fidelity::Timed)?;
        }
        Ok(())
    }

    /// Takes all brackets a step at a time until they close or the budget ends.
    fn narrow(
        &self,
        evaluator: &mut Evaluator<'_>,
        brackets: &mut [Bracket<'_>],
    ) -> Result<(), Failure> {
        let mut open: Vec<_> = brackets.iter_mut().collect();
        while !open.is_empty() {
            evaluator.run(open.iter().map(|it| it.choice(it.next)), self.probe)?;
            let to_beat = self.best(evaluator).map_or(1.0, |(_, score)| score.speedup);
            open.retain_mut(|bracket| {
                let Some(trial) = evaluator.find(&bracket.choice(bracket.next), self.probe) else {
                    return false;
                };
                let is_within = trial.score.is_some_and(|it| it.loss <= self.limit);
                // What is too lossy and still no faster than the best will not win by being gentler.
                let is_hopeless =
                    !is_within && self.probe == Fidelity::Timed && is_slower(trial, to_beat);
                bracket.step(is_within) && !is_hopeless
            });
        }
        Ok(())
    }

    fn best(&self, evaluator: &Evaluator<'_>) -> Option<(Part, Score)> {
        let front = front(&evaluator.trials[self.first..]);
        let (choice, score) = front.into_iter().rfind(|(_, score)| score.loss <= self.limit)?;
        Some((choice[0].clone(), score))
    }

    /// The first ladder that has `setting`, and its level there.
    fn place(&self, setting: Setting) -> (&'a [Setting], usize) {
        let place = |ladder: &'a Vec<Setting>| {
            Some((&ladder[..], ladder.iter().position(|it| *it == setting)?))
        };
        self.unit.ladders.iter().find_map(place).expect("every setting comes from a ladder")
    }
}

fn is_slower(trial: &Trial, speedup: f64) -> bool {
    trial.score.is_some_and(|score| score.speedup <= speedup)
}

/// The share of the baseline's time that a site saved.
fn gain(profile: &Profile) -> f64 {
    profile.score.map_or(f64::MIN, |score| 1.0 - 1.0 / score.speedup)
}

/// The sites that gain most for their loss, in growing numbers; then all, which may gain together
/// where none does alone; then the fastest ones alone.
fn promising_sets(profiles: &[Profile]) -> Vec<Vec<u32>> {
    let union = |profiles: &[&Profile]| {
        profiles.iter().fold(Vec::new(), |sites, it| toggled(&sites, &it.part.sites))
    };
    let all: Vec<_> = profiles.iter().collect();
    let mut useful: Vec<_> = profiles.iter().filter(|it| gain(it) > 0.0).collect();
    let gain_per_loss = |it: &Profile| gain(it) / it.score.map_or(1.0, |it| it.loss).max(1e-6);
    useful.sort_by(|a, b| gain_per_loss(b).total_cmp(&gain_per_loss(a)));
    let count = useful.len();
    let lengths = [count, count / 2, count * 3 / 4, count / 4];
    let mut sets = lengths.map(|length| union(&useful[..length])).to_vec();
    useful.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    sets.insert(1, union(&useful[..count.min(1)]));
    sets.push(union(&all));
    sets.extend(useful.iter().skip(1).take(2).map(|it| it.part.sites.clone()));
    sets.retain(|sites| !sites.is_empty());
    sets
}

/// `sites` without `group` if they have it, and else with it.
fn toggled(sites: &[u32], group: &[u32]) -> Vec<u32> {
    let kept = sites.iter().filter(|site| !group.contains(site));
    let mut result: Vec<_> =
        kept.chain(group.iter().filter(|it| !sites.contains(it))).copied().collect();
    result.sort_unstable();
    result
}
