//! The Pareto front of time, energy and loss.

use super::data::{Design, Row, Sweep, by_time};
use super::tables;
use crate::chart::{Axis, Front, HALF, Ink, Point, Scatter, WIDE};
use crate::page::Page;
use crate::unit::Unit;

/// With longer lists of values, or more designs on the front, labels are numbers from the table.
const LABEL_LENGTH: usize = 26;
const MAX_NAMED: usize = 10;
/// Only so many workloads get charts of their own.
const MAX_WORKLOADS: usize = 48;

pub fn add(page: &mut Page, sweep: &Sweep, rows: &[Vec<&Row>]) {
    page.section("Pareto front");
    let (approximates, has_overall) = (sweep.approximates(), !sweep.overall.is_empty());
    if has_overall {
        let mut designs: Vec<_> = sweep.overall.iter().collect();
        designs.sort_by(|a, b| by_time(a, b));
        let chart = Chart {
            sweep,
            approximates,
            width: if approximates { HALF } else { WIDE },
            is_numbered: true,
        };
        chart.add(page, &designs, "");
        designs.retain(|design| design.is_on_front);
        page.table(tables::of_front(sweep, &designs));
    }
    let each_workload = |page: &mut Page| {
        for (name, rows) in
            sweep.workloads.iter().zip(rows).filter(|it| !it.1.is_empty()).take(MAX_WORKLOADS)
        {
            let mut designs: Vec<_> = rows.iter().map(|row| &row.design).collect();
            designs.sort_by(|a, b| by_time(a, b));
            Chart { sweep, approximates, width: HALF, is_numbered: false }.add(
                page,
                &designs,
                &format!(": {name}"),
            );
        }
    };
    match rows.len() {
        _ if !has_overall => each_workload(page),
        1 => {}
        ..=MAX_WORKLOADS => page.folded("The front of each workload", each_workload),
        _ => page
            .folded(&format!("The fronts of the first {MAX_WORKLOADS} workloads"), each_workload),
    }
}

struct Chart<'a> {
    sweep: &'a Sweep,
    approximates: bool,
    width: f64,
    /// Whether a table that numbers the front goes with it.
    is_numbered: bool,
}

impl Chart<'_> {
    /// `designs` are in order of time.
    fn add(&self, page: &mut Page, designs: &[&Design], suffix: &str) {
        let meaning = match self.approximates {
            false => "No design is both faster and thriftier than one on the front.",
            true => {
                "No design beats one on the front in time, energy and loss at once. The line \
                 joins the best on these two axes."
            }
        };
        let note = format!("{meaning} A label has the values or the number of a row below.");
        let note = if self.is_numbered { &note } else { "" };
        let energy =
            self.scatter(designs, Axis::new("Energy", Unit::Joules).fitted(), |it| it.joules);
        page.chart(&energy.draw(&format!("Energy against time{suffix}")), note);
        if self.approximates {
            let loss =
                self.scatter(designs, Axis::new("Loss of quality", Unit::Loss), |it| it.loss);
            page.chart(&loss.draw(&format!("Loss against time{suffix}")), note);
        }
    }

    fn scatter(&self, designs: &[&Design], y: Axis, cost: fn(&Design) -> f64) -> Scatter {
        let values = |design: &Design| {
            let varied = self.sweep.settings(design).filter(|(axis, _)| axis.values.len() > 1);
            varied.map(|(_, value)| value).collect::<Vec<_>>().join(", ")
        };
        let front = || designs.iter().filter(|design| design.is_on_front);
        let values_fit = front().count() <= MAX_NAMED
            && front().all(|design| values(design).chars().count() <= LABEL_LENGTH);
        let mut rank = 0;
        let points = designs.iter().map(|&design| {
            let (at, name) = ((design.seconds, cost(design)), self.sweep.describe(design));
            if !design.is_on_front {
                return Point { at, ink: Ink::GREY, name, label: String::new() };
            }
            rank += 1;
            let label = match self.is_numbered {
                _ if values_fit => values(design),
                true => format!("#{rank}"),
                false => String::new(),
            };
            Point { at, ink: Ink(0), name, label }
        });
        Scatter {
            x: Axis::new("Simulated time", Unit::Seconds).fitted(),
            y,
            points: points.collect(),
            legend: vec![(Ink(0), "on the front".to_owned()), (Ink::GREY, "beaten".to_owned())],
            front: Some(Front::LowerLeft),
            width: Some(self.width),
        }
    }
}
