//! A comparison as tables, JSON and CSV.

use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use warpsim_experiments::comparison::{Machine, Mean, Results, Run};
use warpsim_experiments::text::{as_text, counted};
use warpsim_report::names::labels;
use warpsim_sim::policy::registered_counters;
use warpsim_sim::stats::Counters;

use super::json::FORMAT;
use super::text::{energy, loss, percent, table};

const MEAN: &str = "geometric mean";

/// The label of the row under all workloads, and its figure for a machine.
type LastRow<'a> = (&'a str, &'a dyn Fn(&Mean<'_>) -> String);

/// A table for each figure, with a row for each workload and a column for each machine.
pub fn tables(results: &Results<'_>) -> String {
    let times = |factor: f64| format!("{factor:.3}x");
    let (mut rows, configs) = (Vec::new(), labels(results.means.iter().map(|it| it.config)));
    let workloads = labels(results.runs.iter().step_by(configs.len()).map(|it| it.workload));
    // The baseline's column has the amount that the others are a factor of.
    let mut section = |title: &str,
                       baseline: &dyn Fn(&Run<'_>) -> String,
                       other: &dyn Fn(&Run<'_>) -> String,
                       last: Option<LastRow<'_>>| {
        let row = |label: String, cells: Vec<String>| [vec![label], cells].concat();
        rows.push(Vec::new());
        rows.push(row(title.to_owned(), configs.clone()));
        for (runs, workload) in results.runs.chunks(configs.len()).zip(&workloads) {
            let cells = [baseline(&runs[0])].into_iter().chain(runs[1..].iter().map(other));
            rows.push(row(format!("  {workload}"), cells.collect()));
        }
        if let Some((last_row, mean)) = last.filter(|_| results.runs.len() > results.means.len()) {
            rows.push(row(format!("  {last_row}"), results.means.iter().map(mean).collect()));
        }
    };
    section(
        "Speed-up",
        &|run| counted(run.total.cycles, "cycle"),
        &|run| times(run.speedup),
        Some((MEAN, &|mean| times(mean.speedup))),
    );
    if results.runs.iter().any(|run| run.ideal_speedup.is_some()) {
        section(
            "Share of the ideal's gain",
            &|run| run.ideal_speedup.map_or("-".to_owned(), |it| format!("ideal {}", times(it))),
            &|run| run.share_of_ideal.map_or("-".to_owned(), |it| format!("{:.0}%", 100.0 * it)),
            None,
        );
    }
    let occupancy = |run: &Run<'_>| percent(run.total.occupancy());
    section("Occupancy", &occupancy, &occupancy, None);
    let efficiency = |run: &Run<'_>| percent(run.total.simd_efficiency());
    section(
        "SIMD efficiency",
        &efficiency,
        &efficiency,
        Some((MEAN, &|it| percent(it.simd_efficiency))),
    );
    section(
        "Energy",
        &|run| energy(run.total.energy_joules()),
        &|run| times(run.energy_ratio),
        Some((MEAN, &|mean| times(mean.energy_ratio))),
    );
    if results.means.iter().any(|mean| mean.worst_loss.is_some()) {
        let lost = |run: &Run<'_>| match &run.quality {
            None => "exact".to_owned(),
            Some(quality) => quality.worst().map_or("no output".to_owned(), |it| loss(it.loss)),
        };
        let worst = |mean: &Mean<'_>| mean.worst_loss.map_or("exact".to_owned(), loss);
        section("Quality loss", &lost, &lost, Some(("worst", &worst)));
    }
    let names =
        workloads.iter().flat_map(|workload| configs.iter().map(move |config| (workload, config)));
    let causes = results.runs.iter().zip(names).filter_map(|(run, (workload, config))| {
        Some(format!("  {workload} on {config}: {}\n", run.cause.as_ref()?))
    });
    let causes = String::from_iter(causes);
    table(&rows[1..], |column| column == 0)
        + if causes.is_empty() { "" } else { "\nWhy there is no gain\n" }
        + &causes
}

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    seed: u64,
    #[serde(flatten)]
    results: &'a Results<'a>,
    configs: &'a [Machine],
    host: Host,
}

#[derive(Serialize)]
struct Host {
    version: &'static str,
    seconds: f64,
}

pub fn write_json(
    out: &mut impl Write,
    results: &Results<'_>,
    configs: &[Machine],
    seed: u64,
    host_time: Duration,
) -> io::Result<()> {
    let host = Host { version: env!("CARGO_PKG_VERSION"), seconds: host_time.as_secs_f64() };
    let document = Document { format: FORMAT, seed, results, configs, host };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

pub fn write_csv(out: &mut impl Write, results: &Results<'_>) -> io::Result<()> {
    // In memory first, since the writer's errors would hide that a pipe was closed.
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    let counters = || Counters::ALL.iter().chain(registered_counters()).map(|counter| counter.name);
    let leading = ["workload", "config", "speedup", "energy_ratio", "loss", "metric"];
    csv.write_record(leading.into_iter().chain(counters()))?;
    for run in &results.runs {
        let names = [run.workload, run.config].map(as_text);
        let quality = run.quality.as_ref();
        let quality = (quality.map(|it| it.loss), quality.map(|it| it.metric));
        let value = |name| run.total.values().find(|(it, _)| it.name == name).map(|(_, it)| it);
        let values: Vec<_> = counters().map(value).collect();
        csv.serialize((names, run.speedup, run.energy_ratio, quality, values))?;
    }
    for mean in &results.means {
        let value = |name| (name == "simd_efficiency").then_some(mean.simd_efficiency);
        let values: Vec<_> = counters().map(value).collect();
        let names = [MEAN, mean.config].map(as_text);
        csv.serialize((names, mean.speedup, mean.energy_ratio, mean.worst_loss, "", values))?;
    }
    out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
}
