//! The tables of a sweep's page.

use std::collections::BTreeMap;

use super::data::{Design, Row, Sweep, by_time};
use crate::page::{Cell, Page, Table};
use crate::slots::Split;
use crate::unit::Unit;

const COUNTERS: [(&str, &str, Unit); 4] = [
    ("cycles", "cycles", Unit::Number),
    ("IPC", "ipc", Unit::Number),
    ("SIMD efficiency", "simd_efficiency", Unit::Share),
    ("DRAM bus", "dram_utilisation", Unit::Share),
];

/// The columns that describe a design: its values and its costs.
struct Columns<'a> {
    sweep: &'a Sweep,
    has_loss: bool,
}

impl<'a> Columns<'a> {
    fn new(sweep: &'a Sweep) -> Self {
        Self { sweep, has_loss: sweep.approximates() }
    }

    fn table(&self, first: &str, last: &[&str]) -> Table {
        let axes = self.sweep.axes.iter().map(|axis| axis.name.as_str());
        let costs = ["time", "energy"].into_iter().chain(self.has_loss.then_some("loss"));
        Table::new([first].into_iter().chain(axes).chain(costs).chain(last.iter().copied()))
    }

    fn cells(&self, first: &str, design: &Design) -> Vec<Cell> {
        let values = self.sweep.settings(design).map(|(_, value)| value);
        let mut cells: Vec<_> = [first].into_iter().chain(values).map(Cell::text).collect();
        cells.extend([
            Cell::figure(design.seconds, Unit::Seconds),
            Cell::figure(design.joules, Unit::Joules),
        ]);
        cells.extend(self.has_loss.then(|| Cell::figure(design.loss, Unit::Loss)));
        cells
    }

    fn headings_of_point(&self) -> Vec<&'static str> {
        COUNTERS.iter().map(|it| it.0).chain(["main loss of slots"]).collect()
    }

    fn cells_of_point(&self, row: &Row) -> Vec<Cell> {
        let mut cells = self.cells(&self.sweep.workloads[row.workload], &row.design);
        let counter = |name: &str| self.sweep.counter(row, name);
        cells.extend(COUNTERS.map(|(_, name, unit)| Cell::figure(counter(name), unit)));
        let split = Split::of(counter);
        cells.push(Cell::text(if split.is_known() { split.losses()[0].0.name } else { "" }));
        cells
    }
}

/// The designs of the front, numbered as in its charts.
pub fn of_front(sweep: &Sweep, designs: &[&Design]) -> Table {
    let columns = Columns::new(sweep);
    let mut table = columns.table("on the front", &[]);
    (1..)
        .zip(designs)
        .for_each(|(rank, design)| table.row(columns.cells(&format!("#{rank}"), design)));
    table
}

/// `rows` are those that succeeded, by workload.
pub fn add_best(page: &mut Page, sweep: &Sweep, rows: &[Vec<&Row>]) {
    if rows.len() > 1 {
        let columns = Columns::new(sweep);
        let mut table = columns.table("workload", &columns.headings_of_point());
        let best =
            rows.iter().filter_map(|rows| rows.iter().min_by(|a, b| by_time(&a.design, &b.design)));
        best.for_each(|row| table.row(columns.cells_of_point(row)));
        page.section("Fastest by workload");
        page.table(table);
    }
}

pub fn add_points(page: &mut Page, sweep: &Sweep) {
    let columns = Columns::new(sweep);
    let mut table =
        columns.table("workload", &[&columns.headings_of_point()[..], &["status"]].concat());
    let mut failures = BTreeMap::<_, (f64, &Row)>::new();
    for row in &sweep.rows {
        let status = Cell::text(row.failure.as_deref().unwrap_or("ok"));
        table.marked_row(
            row.design.is_on_front,
            columns.cells_of_point(row).into_iter().chain([status]),
        );
        if let Some(cause) = &row.failure {
            failures.entry(cause).or_insert((0.0, row)).0 += 1.0;
        }
    }
    page.section("All points");
    page.text("A click on a heading sorts. Points on the front of their workload are marked.");
    page.table(table);

    if !failures.is_empty() {
        let mut table = Table::new(["points", "cause", "first workload", "first design"]);
        for (cause, (count, row)) in failures {
            let texts = [cause, &sweep.workloads[row.workload], &sweep.describe(&row.design)];
            table.row(
                [Cell::figure(count, Unit::Number)]
                    .into_iter()
                    .chain(texts.map(|it| Cell::text(it))),
            );
        }
        page.section("Failures");
        page.table(table);
    }
}
