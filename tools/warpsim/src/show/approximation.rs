//! What the approximating units did, for the summary of a run.

use warpsim_experiments::diagnosis;
use warpsim_experiments::text::counted;
use warpsim_sim::approx::{TargetOutcome, TerminationTarget};

use warpsim_sim::config::Mechanism;

use super::report::Report;
use super::text::*;

pub fn lines(report: &Report<'_>) -> Vec<String> {
    let (total, approx) = (&report.outcome.total, &report.gpu.config().approx);
    let lanes =
        |lanes, events, noun| format!("{} in {}", counted(lanes, "lane"), counted(events, noun));
    let herded = [
        (approx.branch_herding.enabled)
            .then(|| lanes(total.herded_branch_lanes, total.herded_branches, "branch")),
        (approx.data_herding.enabled)
            .then(|| lanes(total.herded_load_lanes, total.herded_loads, "load")),
    ];
    let herded: Vec<_> = herded.into_iter().flatten().collect();
    let lines = [
        (!herded.is_empty()).then(|| format!("  herded {}", herded.join(" and "))),
        (approx.termination.enabled).then(|| {
            format!(
                "  terminated {}{}",
                counted(total.terminated_threads, "thread"),
                target(report)
            )
        }),
        (total.clamped_lanes + total.dropped_lanes + total.capped_threads > 0).then(|| {
            format!(
                "  safeguards clamped {}, dropped {} and took {} out of loops",
                counted(total.clamped_lanes, "lane"),
                counted(total.dropped_lanes, "write"),
                counted(total.capped_threads, "thread"),
            )
        }),
        diagnosis::refusals(total).or_else(|| idle(report)).map(|it| format!("  {it}")),
    ];
    lines.into_iter().flatten().collect()
}

/// Why a mechanism or unit has hardly changed the run, if it has not.
fn idle(report: &Report<'_>) -> Option<String> {
    let (total, config) = (&report.outcome.total, report.gpu.config());
    let regroups =
        [Mechanism::Pwr, Mechanism::Dwf, Mechanism::Tbc].contains(&config.divergence.mechanism);
    let acts = total.herded_branches + total.herded_loads + total.terminated_threads;
    let has_acted = acts > 0 || !config.approx.units.is_empty();
    // Without a baseline, lanes that regrouping has filled look like a program that does not diverge.
    let has_filled =
        regroups && total.divergent_branches > 0 && total.simd_efficiency() >= diagnosis::CONVERGED;
    diagnosis::obstacle(total, total, config)
        .filter(|_| !has_acted && !has_filled && (regroups || config.approximates()))
}

/// How the controller fared, in the launches in which it fared worst.
fn target(report: &Report<'_>) -> String {
    let target = match report.gpu.config().approx.termination.target {
        TerminationTarget::SimdEfficiency(share) => format!("SIMD efficiency {}", percent(share)),
        TerminationTarget::Budget(each) => format!("of {each} a thread"),
        _ => return String::new(),
    };
    let launches = &report.outcome.launches;
    let outcomes = || launches.iter().filter_map(|launch| launch.termination.as_ref()?.outcome);
    let verdicts = [
        (TargetOutcome::OutOfReach, "cannot be reached"),
        (TargetOutcome::Unsettled, "was not reached"),
        (TargetOutcome::Met, "was met"),
    ];
    let worst = verdicts.into_iter().find_map(|(outcome, verdict)| {
        let (count, all) = (outcomes().filter(|&it| it == outcome).count(), launches.len());
        let part =
            if count < all { format!(" in {count} of {all} launches") } else { String::new() };
        (count > 0).then(|| format!("; the target {target} {verdict}{part}"))
    });
    worst.unwrap_or_default()
}
