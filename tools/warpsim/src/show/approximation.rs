//! What the approximating units did, for the summary of a run.

use warpsim_experiments::text::counted;
use warpsim_sim::approx::{TargetOutcome, TerminationTarget};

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
        (total.clamped_lanes + total.capped_threads > 0).then(|| {
            format!(
                "  safeguards clamped {} and took {} out of loops",
                counted(total.clamped_lanes, "lane"),
                counted(total.capped_threads, "thread"),
            )
        }),
    ];
    lines.into_iter().flatten().collect()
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
