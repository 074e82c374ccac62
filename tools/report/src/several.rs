//! The page of several results: a table of their runs, and then the page of each.

use std::collections::BTreeSet;

use crate::chart::{Axis, Bars, Series, WIDE};
use crate::page::{Cell, Page, Table};
use crate::stored::Run;
use crate::unit::{Unit, counted};

/// `runs` are those of `pages` that are of one run, each with its name.
pub fn page(runs: &[(&str, &Run)], pages: Vec<(String, Page)>) -> Page {
    let mut page = Page::new(&counted(pages.len(), "result", "results"), "");
    if !runs.is_empty() {
        overview(&mut page, runs);
    }
    pages.into_iter().for_each(|(name, other)| page.append(&name, other));
    page
}

fn overview(page: &mut Page, runs: &[(&str, &Run)]) {
    let kernels = |run: &Run| BTreeSet::from_iter(run.kernels.iter().map(|it| it.kernel.clone()));
    // A folder that a search wrote has another name, and still does the same job.
    let job =
        |run: &Run| (kernels(run), run.program.command.iter().skip(1).cloned().collect::<Vec<_>>());
    let is_whole = |run: &Run| run.stopped.is_none() && run.program.untimed_launches == 0;
    let seconds =
        |run: &Run| run.total.get("cycles") / run.config["clock_mhz"].as_f64().unwrap_or(f64::NAN);
    let jobs = Vec::from_iter(
        runs.iter().map(|(_, run)| (is_whole(run) && seconds(run) > 0.0).then(|| job(run))),
    );
    let mut table = Table::new([
        "result",
        "run",
        "cycles",
        "speed-up",
        "energy",
        "loss",
        "SIMD efficiency",
        "against",
    ]);
    let mut speedups = Vec::new();
    for (&(name, run), own) in runs.iter().zip(&jobs) {
        let base = jobs.iter().position(|it| own.is_some() && it == own).map(|index| runs[index]);
        let ratio =
            |of: &dyn Fn(&Run) -> f64| base.map_or(f64::NAN, |(_, base)| of(run) / of(base));
        speedups.push(ratio(&seconds).recip());
        table.row([
            Cell::text(name),
            Cell::text(&run.title(name)),
            Cell::figure(run.total.get("cycles"), Unit::Number),
            Cell::figure(ratio(&seconds).recip(), Unit::Factor),
            Cell::figure(ratio(&|it| it.total.get("energy_joules")), Unit::Factor),
            Cell::figure(
                run.quality.as_ref().and_then(|it| it.loss).unwrap_or(f64::NAN),
                Unit::Loss,
            ),
            Cell::figure(run.total.get("simd_efficiency"), Unit::Share),
            Cell::text(base.map_or("", |(name, _)| name)),
        ]);
    }
    page.section("Overview");
    page.text("Each whole, timed run is measured against the first that has the same kernels and arguments.");
    page.table(table);
    let bars = Bars {
        categories: runs.iter().map(|(name, _)| (*name).to_owned()).collect(),
        series: vec![Series::new(0, "", speedups)],
        axis: Axis::new("Speed-up", Unit::Factor).with_reference(1.0, ""),
        is_horizontal: true,
        width: Some(WIDE),
        ..Bars::default()
    };
    page.chart(&bars.draw("Speed-up"), "Higher is better.");
}
