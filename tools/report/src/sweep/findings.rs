//! The head of a sweep's page: which design won, and why.

use std::collections::BTreeMap;

use super::data::{Design, Row, Sweep, by_time};
use super::effects::Effects;
use crate::chart::{Axis, Bars, HALF, Series};
use crate::page::{Page, Tile};
use crate::slots::{self, Split};
use crate::unit::{Unit, counted, number};

pub fn add(page: &mut Page, sweep: &Sweep, effects: &Effects) {
    let mut spans: Vec<_> =
        (0..sweep.axes.len()).filter_map(|at| Some((&sweep.axes[at], effects.span(at)?))).collect();
    spans.sort_by(|a, b| b.1.2.total_cmp(&a.1.2));
    let main_axis =
        spans.first().filter(|(_, span)| span.2 >= 1.0005).map(|&(axis, (slow, fast, factor))| {
            let (slow, fast, factor) =
                (&axis.values[slow], &axis.values[fast], Unit::Factor.format(factor));
            format!("{} matters most: {fast} is {factor} as fast as {slow}.", axis.name)
        });

    let mut designs: Vec<_> = sweep.overall.iter().collect();
    designs.sort_by(|a, b| by_time(a, b));
    let mut splits = Vec::new();
    if let (Some(&fastest), Some(&slowest)) = (designs.first(), designs.last()) {
        let median = designs[designs.len() / 2];
        let (typical, name) = if designs.len() > 2 {
            (median, "the median design")
        } else {
            (slowest, "the slower design")
        };
        let split = |design| split(sweep, design, typical);
        let mut reasons = Vec::new();
        if designs.len() > 1 {
            reasons.push(lead(sweep, &designs, typical, name));
            reasons.extend(split(fastest).explain(split(typical), name));
            splits.push(("fastest".to_owned(), split(fastest)));
            splits.extend((designs.len() > 2).then(|| ("median".to_owned(), split(median))));
            splits.push(("slowest".to_owned(), split(slowest)));
        }
        reasons.extend(main_axis);
        reasons.extend(other_winners(sweep, &designs));
        let price = match fastest.loss {
            0.0 => String::new(),
            loss => format!(", at a loss of quality of up to {}", Unit::Loss.format(loss)),
        };
        page.findings(&format!("Fastest: {}{price}.", sweep.describe(fastest)), reasons);
        page.tiles(tiles(sweep, &designs));
    } else {
        page.findings(
            "No design ran every workload, so each workload has its own winner below.",
            main_axis,
        );
    }

    if !spans.is_empty() {
        page.section("Why");
        let chart = Bars {
            categories: spans.iter().map(|(axis, _)| axis.name.clone()).collect(),
            series: vec![Series::new(0, "", spans.iter().map(|(_, span)| span.2))],
            axis: Axis::new("Speed of its best value over its worst", Unit::Factor)
                .with_reference(1.0, "no effect"),
            is_horizontal: true,
            ..Bars::default()
        };
        page.chart(
            &chart.draw("What each axis is worth"),
            "With the other axes and the workloads averaged out.",
        );
    }
    if splits.iter().any(|(_, split)| split.is_known()) {
        let against = if splits.len() > 2 { "the median design" } else { "the slower design" };
        page.chart(
            &slots::chart("Where the time went", against, &splits, HALF),
            slots::HOW_TO_READ,
        );
    }
}

/// Where a design's time went, with that of `typical` as 1 on each workload.
fn split(sweep: &Sweep, design: &Design, typical: &Design) -> Split {
    let rows_of = |design: &Design| -> BTreeMap<usize, &Row> {
        let rows = sweep.succeeded().filter(|row| row.design.values == design.values);
        rows.map(|row| (row.workload, row)).collect()
    };
    let pairs = rows_of(design).into_values().zip(rows_of(typical).into_values());
    let splits = pairs.map(|(row, other)| {
        Split::of(|name| sweep.counter(row, name)).times(row.design.seconds / other.design.seconds)
    });
    Split::mean(splits, design.seconds / typical.seconds)
}

/// How far the first of `designs` is ahead.
fn lead(sweep: &Sweep, designs: &[&Design], typical: &Design, name: &str) -> String {
    let factor = Unit::Factor.format(typical.seconds / designs[0].seconds);
    let over =
        if sweep.workloads.len() > 1 { ", by the geometric mean of the workloads" } else { "" };
    let close =
        designs[1..].iter().take_while(|it| it.seconds <= 1.01 * designs[0].seconds).count();
    let rivals = match close {
        0 => String::new(),
        _ => {
            format!(" {} within 1% of it.", counted(close, "other design is", "other designs are"))
        }
    };
    format!("It is {factor} as fast as {name}{over}.{rivals}")
}

fn thriftiest<'a>(designs: &[&'a Design]) -> &'a Design {
    designs.iter().fold(designs[0], |best, it| if it.joules < best.joules { it } else { best })
}

/// The winners by energy, and without loss, where they are not the fastest design.
fn other_winners(sweep: &Sweep, designs: &[&Design]) -> Vec<String> {
    let (fastest, thriftiest) = (designs[0], thriftiest(designs));
    let exact = designs.iter().find(|design| design.loss == 0.0).filter(|_| fastest.loss > 0.0);
    let exact = exact.map(|design| {
        let speed = Unit::Factor.format(fastest.seconds / design.seconds);
        format!("The fastest without loss, with {speed} its speed: {}.", sweep.describe(design))
    });
    let energy = (designs.len() > 1).then(|| match thriftiest.values == fastest.values {
        true => "The fastest design also takes the least energy.".to_owned(),
        false => format!(
            "The least energy, {} that of the fastest: {}.",
            Unit::Factor.format(thriftiest.joules / fastest.joules),
            sweep.describe(thriftiest)
        ),
    });
    exact.into_iter().chain(energy).collect()
}

fn tiles(sweep: &Sweep, designs: &[&Design]) -> [Tile; 4] {
    let mean = if sweep.workloads.len() > 1 { "geometric mean of the workloads" } else { "" };
    let on_front = designs.iter().filter(|design| design.is_on_front).count();
    let spread = designs[designs.len() - 1].seconds / designs[0].seconds;
    [
        Tile::new("Least time", Unit::Seconds.format(designs[0].seconds), mean.to_owned()),
        Tile::new("Least energy", Unit::Joules.format(thriftiest(designs).joules), mean.to_owned()),
        Tile::new(
            "Spread",
            Unit::Factor.format(spread),
            "from the slowest to the fastest".to_owned(),
        ),
        Tile::new(
            "On the Pareto front",
            number(on_front as f64),
            format!("of {}", counted(designs.len(), "design", "designs")),
        ),
    ]
}
