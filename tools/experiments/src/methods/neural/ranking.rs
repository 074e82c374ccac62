//! Ranks regions by what they lose to divergence.

use std::collections::BTreeSet;

use warpsim_rewrite::neural::{Span, Surroundings};

use super::evaluator::Evaluator;
use super::results::Ranked;
use crate::failure::Failure;

/// The share of all issue slots under which a region cannot pay.
const LEAST_SHARE: f64 = 0.05;

pub fn rank(evaluator: &Evaluator) -> Result<Vec<Ranked>, Failure> {
    let (profile, module, wanted) =
        (&evaluator.profile, evaluator.neuralizer.module, evaluator.settings.controls.region);
    let ranked = |span: Span| {
        let (own, all) = (span.lines(module), span.lines_with_calls(module));
        let (share, waste) =
            (profile.cost(&all) / profile.slots, profile.waste(&all) / profile.slots);
        let is_small = share < LEAST_SHARE && wanted.is_none();
        let too_small = is_small.then(|| "it takes too little time to pay".to_owned());
        let declined = span.obstacle.map(|it| it.to_string()).or(too_small);
        Some(Ranked { lines: (*own.first()?, *own.last()?), span, share, waste, declined })
    };
    let spans = evaluator
        .neuralizer
        .spans(&profile.lines(|it| it.divergent_branches > 0), wanted.is_some());
    let mut regions: Vec<_> = spans.into_iter().filter_map(ranked).collect();
    regions.sort_by(|a, b| b.waste.total_cmp(&a.waste).then(b.share.total_cmp(&a.share)));
    let Some(line) = wanted else {
        regions.retain(|it| it.waste > 0.0 || it.share >= LEAST_SHARE);
        return Ok(regions);
    };

    let starts = BTreeSet::from_iter(regions.iter().map(|it| it.lines.0));
    regions.retain(|it| match starts.contains(&line) {
        true => it.lines.0 == line,
        false => (it.lines.0..=it.lines.1).contains(&line),
    });
    // The line may be meant for another module of a program.
    let is_only = !matches!(&evaluator.neuralizer.surroundings, Surroundings::Program(others) if !others.is_empty());
    if regions.is_empty() && is_only {
        let listed: Vec<_> = starts.iter().take(12).map(u32::to_string).collect();
        let hint = match listed.is_empty() {
            true => "the workload has none".to_owned(),
            false => format!("some start at line {}", listed.join(", ")),
        };
        let file = &evaluator.settings.code.name;
        return Err(Failure::Input(format!(
            "--region: no region that runs holds {file}:{line}; {hint}"
        )));
    }
    Ok(regions)
}
