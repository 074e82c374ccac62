//! Sentences on how a run differs from what a card would do, for its result and its captures.

use warpsim_experiments::text::units;

use super::report::Report;

/// All that a reader should know before trusting the figures.
pub fn of(report: &Report<'_>) -> Vec<String> {
    let units = units(report.gpu.config());
    let approximated = units.map(|units| match report.is_exec {
        false => format!("This run was approximated by {units}."),
        true => format!(
            "This run was approximated by {units}. Its quality is not measured under `exec`; \
             `warpsim run -- PROGRAM` measures it."
        ),
    });
    approximated.into_iter().chain(report.notes.iter().cloned()).collect()
}
