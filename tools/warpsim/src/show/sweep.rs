//! The best points of a sweep, and how far it has come, as text.

use std::fmt::Write;

use warpsim_experiments::sweep::pareto::{Cost, front};
use warpsim_experiments::sweep::{LOSS, Row, Status, Table};
use warpsim_experiments::text::{clipped, counted, grouped};

use super::text::{duration, energy, loss, table};

/// The index of a design's value on each axis, and what the design costs.
type Design<'a> = (&'a [usize], Cost);

/// For each workload and for their mean, the best designs and the Pareto front. Then the failures.
pub fn summary(results: &Table) -> String {
    let mut fronts: Vec<(&str, Vec<Design<'_>>)> = Vec::new();
    for (workload, name) in results.workloads.iter().enumerate() {
        let rows = results.front(workload).into_iter().map(|index| &results.rows[index]);
        fronts.push((name, rows.filter_map(|row| Some((&*row.values, row.cost?))).collect()));
    }
    if results.workloads.len() > 1 {
        let overall = results.overall();
        let costs: Vec<Cost> = overall.iter().map(|&(_, cost)| cost).collect();
        fronts.push(("geometric mean", front(&costs).into_iter().map(|it| overall[it]).collect()));
    }
    let rows: Vec<_> = fronts.iter().flat_map(|(title, it)| section(results, title, it)).collect();
    let note_column = results.axes.len() + 4;
    let caveats: String = results.caveats.iter().map(|it| format!("note: {it}\n")).collect();
    table(&rows, |column| column == 0 || column == note_column) + &failures(results) + &caveats
}

/// The best in any one respect is on the front, so `front` is all that is needed.
fn section(results: &Table, title: &str, front: &[Design<'_>]) -> Vec<Vec<String>> {
    let Some(fastest) = front.first() else { return Vec::new() };
    let loss_column = results.columns.iter().position(|name| name == LOSS);
    let shows_loss =
        results.rows.iter().any(|row| loss_column.and_then(|it| row.figures[it]).is_some());
    let row = |label: &str, &(values, cost): &Design<'_>, note: String| {
        let values = results.axes.iter().zip(values).map(|(axis, &it)| axis.values[it].clone());
        let lost = if shows_loss { loss(cost.loss) } else { String::new() };
        let figures = [duration(cost.seconds), energy(cost.joules), lost, note];
        [format!("  {label}")].into_iter().chain(values).chain(figures).collect()
    };
    let axes = results.axes.iter().map(|axis| &*axis.name);
    let figures = ["time", "energy", if shows_loss { "loss" } else { "" }];
    let mut rows = vec![[title].into_iter().chain(axes).chain(figures).map(String::from).collect()];

    let lossless = front.iter().find(|(_, cost)| cost.loss == 0.0 && fastest.1.loss > 0.0);
    let frugal = front.iter().min_by(|(_, a), (_, b)| a.joules.total_cmp(&b.joules));
    let best =
        [("fastest", Some(fastest)), ("fastest lossless", lossless), ("least energy", frugal)];
    rows.extend(best.into_iter().filter_map(|(label, it)| Some(row(label, it?, String::new()))));
    for (index, equals) in front.chunk_by(|a, b| a.1 == b.1).enumerate() {
        let note = match equals.len() as u64 - 1 {
            0 => String::new(),
            others => format!("and {}", counted(others, "equal design")),
        };
        rows.push(row(if index == 0 { "Pareto front" } else { "" }, &equals[0], note));
    }
    rows.push(Vec::new());
    rows
}

fn failures(results: &Table) -> String {
    const SHOWN: usize = 5;
    let failed: Vec<&Row> = results.rows.iter().filter(|row| row.cost.is_none()).collect();
    if failed.is_empty() {
        return String::new();
    }
    let mut text = "Failed\n".to_owned();
    for row in failed.iter().take(SHOWN) {
        text += &format!("  {}", results.workloads[row.workload]);
        for (axis, &value) in results.axes.iter().zip(&row.values) {
            let _ = write!(text, " {}={}", axis.name, axis.values[value]);
        }
        let _ = writeln!(text, ": {}", clipped(&row.status, 200));
    }
    if failed.len() > SHOWN {
        let _ = writeln!(text, "  and {} more", grouped((failed.len() - SHOWN) as u64));
    }
    text + "\n"
}

/// How many points are in each state, and what holds up the jobs.
pub fn status(Status { tally, running, pending, jobs, obstacles }: &Status) -> String {
    let queued = running + pending;
    let states = [
        (tally.ok, "ok"),
        (tally.failed, "failed"),
        (*running, "in running tasks"),
        (*pending, "queued"),
        (tally.missing - queued, "missing"),
    ];
    let states = states.map(|(count, state)| format!("{} {state}", grouped(count))).join(", ");
    let mut lines =
        vec![format!("{}: {states}", counted(tally.ok + tally.failed + tally.missing, "point"))];
    if queued > 0 {
        lines.push(format!("Slurm jobs: {}", jobs.join(" ")));
    }
    lines.extend(obstacles.iter().cloned());
    lines.join("\n") + "\n"
}
