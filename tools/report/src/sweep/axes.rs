//! The plots of each axis of a sweep.

use super::data::Sweep;
use super::effects::{ByValue, Effects, over_workloads};
use crate::chart::{Axis, Bars, Chart, Ink, Line, Lines, Series};
use crate::page::Page;
use crate::unit::Unit;

/// With more workloads than this, a plot shows only their mean.
const MAX_WORKLOADS: usize = 8;
/// With more bars than this, a plot shows only the mean.
const MAX_BARS: usize = 48;
/// Up to so many numbers on an axis each get a tick.
const MAX_TICKS: usize = 12;

pub fn add(page: &mut Page, sweep: &Sweep, effects: &Effects) {
    if sweep.axes.is_empty() {
        return;
    }
    page.section("Axes");
    page.text(
        "What the values of one axis do, with the other axes averaged out. \
               Speed and energy are relative to the first value that ran.",
    );
    let approximates = sweep.approximates();
    for (index, axis) in sweep.axes.iter().enumerate() {
        let mut plot = |what: &str, y: Axis, effects: &[ByValue], figure: fn(f64) -> f64| {
            let series = series(sweep, index, effects, figure);
            page.chart(&draw(&format!("{what} by {}", axis.name), axis, y, series), "");
        };
        let relative = |label| Axis::new(label, Unit::Factor).fitted().with_reference(1.0, "");
        plot("Speed", relative("Speed-up"), &effects.speed, f64::exp);
        plot("Energy", relative("Relative energy"), &effects.energy, f64::exp);
        if approximates {
            plot("Loss", Axis::new("Mean loss of quality", Unit::Loss), &effects.loss, |it| {
                it.clamp(0.0, f64::INFINITY)
            });
        }
    }
}

/// One for each workload if they are few, and one for their mean if they are several.
fn series(sweep: &Sweep, axis: usize, effects: &[ByValue], figure: fn(f64) -> f64) -> Vec<Series> {
    let shown = if effects.len() <= MAX_WORKLOADS { effects } else { &[] };
    let each = shown.iter().zip(&sweep.workloads).enumerate();
    let each = each.map(|(ink, (effects, name))| {
        Series::new(ink, name, effects[axis].iter().copied().map(figure))
    });
    let mean = (effects.len() > 1).then(|| {
        Series::new(
            Ink::BLACK.0,
            "all workloads",
            over_workloads(effects, axis).into_iter().map(figure),
        )
    });
    each.chain(mean).collect()
}

/// Lines if the values are numbers, and else bars.
fn draw(title: &str, axis: &super::Axis, y: Axis, mut series: Vec<Series>) -> Chart {
    let number = |value: &String| value.parse().ok().filter(|it: &f64| it.is_finite());
    let Some(numbers) = axis.values.iter().map(number).collect::<Option<Vec<_>>>() else {
        if axis.values.len() * series.len() > MAX_BARS {
            series.drain(..series.len() - 1);
        }
        let (categories, category_label) = (axis.values.clone(), axis.name.clone());
        return Bars { categories, category_label, series, axis: y, ..Bars::default() }.draw(title);
    };
    let lines = series.into_iter().map(|Series { name, ink, values }| {
        let mut points: Vec<_> = numbers.iter().copied().zip(values).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Line { name, ink, points }
    });
    let mut ticks = if numbers.len() <= MAX_TICKS { numbers.clone() } else { Vec::new() };
    ticks.sort_by(f64::total_cmp);
    let x = Axis::new(&axis.name, Unit::Number).fitted().with_ticks(ticks);
    Lines { x, y, lines: lines.collect(), ..Lines::default() }.draw(title)
}
