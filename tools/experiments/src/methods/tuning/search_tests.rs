//! The search, on a model whose best choice is known.

use std::num::NonZeroU32;

use super::evaluator::{Evaluator, Fidelity, TIMED_COST, front};
use super::search::search;
use super::space::{Choice, Part, Setting, Unit};
use crate::methods::score::Score;
use crate::workers::Workers;

/// By site: the share of time saved and the loss, at full strength.
const SITES: [(f64, f64); 7] =
    [(0.2, 0.02), (0.3, 2.0), (0.1, 0.01), (-0.1, 0.0), (0.05, 0.3), (0.15, 0.06), (0.02, 0.001)];

/// Gains grow with the strength and losses with its square.
fn model(choice: &[Part]) -> Score {
    let (mut time, mut loss) = (1.0, 0.0);
    for part in choice {
        let strength = match part.setting {
            Setting::DataHerding { blocks } => f64::from(17 - blocks) / 16.0,
            _ => 0.5,
        };
        for &site in &part.sites {
            time *= 1.0 - SITES[site as usize].0 * strength;
            loss += SITES[site as usize].1 * strength * strength;
        }
    }
    Score { loss, cycles: (time * 1e6) as u64, speedup: 1.0 / time, energy_ratio: time }
}

fn unit() -> Unit {
    let ladder = (1..=16).rev().map(|blocks| Setting::DataHerding { blocks }).collect();
    let sites = (0..7).map(|site| (site, 1)).collect();
    Unit { name: "", sites, unsafe_sites: 0, ladders: vec![ladder] }
}

/// The best choice within the limit, and what the search spent.
fn tuned(units: &[(&Unit, Fidelity)], limit: f64, timed_runs: usize) -> (Choice, usize) {
    let workers = Workers::new(NonZeroU32::new(2)).unwrap();
    let run_choice = |choice: &Choice, _| Ok(Some(model(choice)));
    let mut evaluator = Evaluator::new(&run_choice, &workers, timed_runs);
    search(&mut evaluator, units, limit).unwrap();
    let best = front(&evaluator.trials).into_iter().rfind(|(_, score)| score.loss <= limit);
    let spent = evaluator.trials.iter().map(|trial| evaluator.cost(trial.fidelity)).sum();
    (best.map_or(Vec::new(), |(choice, _)| choice.clone()), spent)
}

#[test]
fn it_comes_near_an_exhaustive_search_within_its_budget() {
    let unit = unit();
    for limit in [0.001, 0.02, 0.05, 0.2, 9.0] {
        let all = (1..128_u32).flat_map(|set| {
            let sites: Vec<_> = (0..7).filter(|site| set >> site & 1 == 1).collect();
            unit.ladders[0]
                .iter()
                .map(move |&setting| model(&[Part { sites: sites.clone(), setting }]))
        });
        let ideal = all.filter(|it| it.loss <= limit).map(|it| it.speedup).fold(1.0, f64::max);
        for probe in [Fidelity::Outputs, Fidelity::Timed] {
            let (choice, spent) = tuned(&[(&unit, probe)], limit, 80);
            assert!(model(&choice).speedup > ideal * 0.99, "{limit} {probe:?} {choice:?}");
            assert!(spent <= 80 * TIMED_COST);
        }
    }
}

#[test]
fn sites_are_grouped_when_the_budget_is_short_of_them() {
    let (choice, spent) = tuned(&[(&unit(), Fidelity::Outputs)], 0.05, 20);
    assert!(model(&choice).speedup > 1.05 && spent <= 20 * TIMED_COST, "{choice:?}");
}

#[test]
fn units_are_combined_where_that_is_faster() {
    let other = Unit { ladders: vec![vec![Setting::BranchHerding { threshold: 0.5 }]], ..unit() };
    let (choice, _) = tuned(&[(&unit(), Fidelity::Timed), (&other, Fidelity::Timed)], 0.05, 200);
    assert_eq!(choice.len(), 2);
}
