//! Sentences on how a run differs from what a card would do, for its result and its captures.

use warpsim_sim::Config;

use super::report::Report;

/// All that a reader should know before trusting the figures.
pub fn of(report: &Report<'_>) -> Vec<String> {
    let units = units(report.gpu.config());
    let approximated = units.map(|units| match report.program {
        None => format!("This run was approximated by {units}."),
        Some(_) => format!(
            "This run was approximated by {units}. Its quality is not measured under `exec`; \
             `--capture` a launch, and `run` it."
        ),
    });
    approximated.into_iter().chain(report.notes.iter().cloned()).collect()
}

/// The approximating units that are on, if any is.
pub fn units(config: &Config) -> Option<String> {
    let units = [
        (config.approx.branch_herding.enabled, "branch herding"),
        (config.approx.data_herding.enabled, "data herding"),
        (config.approx.termination.enabled, "thread termination"),
    ];
    let built_in = units.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
    let units =
        Vec::from_iter(built_in.chain(config.approx.units.iter().map(|it| format!("{it:?}"))));
    (!units.is_empty()).then(|| units.join(" and "))
}
