//! Scatter plots with labelled points and a Pareto front.

use std::collections::HashSet;

use super::Axis;
use super::axis::is_drawn;
use super::canvas::DASHED;
use super::frame::{Frame, Key, Layout};
use super::labels::Labels;
use super::style::{Chart, HALF, Ink};

/// Of the points of one colour in a square of this size, only one is drawn.
const CELL: f64 = 3.0;
/// A plot with more points than this has tooltips only on those that are not grey.
const MAX_TIPS: usize = 1500;

/// One point.
#[derive(Clone, Debug, Default)]
pub struct Point {
    /// Its place.
    pub at: (f64, f64),
    /// Its colour and shape. Grey points are small, and lie behind the others.
    pub ink: Ink,
    /// What it is, for its tooltip.
    pub name: String,
    /// Written beside it if there is room. Earlier points come first.
    pub label: String,
}

/// The corner in which the best points lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Front {
    /// As for two costs.
    LowerLeft,
    /// As for a gain against a cost.
    UpperLeft,
}

/// Points over one pair of axes.
#[derive(Clone, Debug, Default)]
pub struct Scatter {
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical one.
    pub y: Axis,
    /// The points.
    pub points: Vec<Point>,
    /// What each ink stands for.
    pub legend: Vec<(Ink, String)>,
    /// Joins the points that no other beats on both axes.
    pub front: Option<Front>,
    /// By default [`HALF`].
    pub width: Option<f64>,
}

impl Scatter {
    /// Draws the chart.
    pub fn draw(&self, title: &str) -> Chart {
        let points: Vec<_> =
            self.points.iter().filter(|it| is_drawn(it.at.0) && is_drawn(it.at.1)).collect();
        let steps = self.front.map_or(Vec::new(), |front| front.steps(&points));
        let legend = self.legend.iter().map(|(ink, name)| (Key::Marker(*ink), name.as_str()));
        let mut frame = Frame::new(Layout {
            width: self.width.unwrap_or(HALF),
            inner_height: 280.0,
            overhang: 0.0,
            x: self.x.scale(points.iter().map(|it| it.at.0)),
            y: self.y.scale(points.iter().map(|it| it.at.1)),
            legend: legend
                .chain((steps.len() > 1).then_some((Key::Dashes, "Pareto front")))
                .collect(),
        });
        let mut steps: Vec<_> = steps.into_iter().map(|(x, y)| frame.place(x, y)).collect();
        steps.dedup_by(|next, kept| (next.0 - kept.0).hypot(next.1 - kept.1) < 0.5);

        let mut cells = HashSet::new();
        let shown = points.iter().map(|&point| (point, frame.place(point.at.0, point.at.1)));
        let shown = shown.filter(|(point, (x, y))| {
            cells.insert((point.ink.0, (x / CELL) as i32, (y / CELL) as i32))
        });
        let (grey, coloured): (Vec<_>, Vec<_>) =
            shown.partition(|(point, _)| point.ink == Ink::GREY);
        for (point, place) in &grey {
            let tip = if grey.len() <= MAX_TIPS { self.tip(point) } else { String::new() };
            frame.canvas.marker(*place, 3.0, point.ink, &tip);
        }
        if self.front.is_some() {
            frame.canvas.path(steps.iter().copied(), DASHED);
        } else {
            frame.mark_x(&self.x);
            frame.mark_y(&self.y);
        }
        for (point, place) in coloured.iter().rev() {
            frame.canvas.marker(*place, 4.8, point.ink, &self.tip(point));
        }
        let mut labels = Labels::new(self.front == Some(Front::LowerLeft));
        labels.keep_clear(coloured.iter().map(|it| it.1));
        labels.avoid(grey.iter().map(|it| it.1), &steps);
        labels.write(&mut frame, coloured.iter().map(|(point, at)| (point.label.as_str(), *at)));
        frame.finish(title)
    }

    fn tip(&self, point: &Point) -> String {
        let figure = |axis: &Axis, value| format!("{}: {}", axis.name(), axis.unit.format(value));
        format!("{}\n{}\n{}", point.name, figure(&self.x, point.at.0), figure(&self.y, point.at.1))
    }
}

impl Front {
    /// The corners of the staircase through the best points, from left to right.
    fn steps(self, points: &[&Point]) -> Vec<(f64, f64)> {
        let cost = |y: f64| if self == Self::LowerLeft { y } else { -y };
        let mut places: Vec<_> = points.iter().map(|point| point.at).collect();
        places.sort_by(|a, b| a.0.total_cmp(&b.0).then(cost(a.1).total_cmp(&cost(b.1))));
        let mut steps = Vec::new();
        for (x, y) in places {
            match steps.last() {
                None => steps.push((x, y)),
                Some(&(_, best)) if cost(y) < cost(best) => steps.extend([(x, best), (x, y)]),
                Some(_) => {}
            }
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_front_passes_through_the_unbeaten_points() {
        let places = [(2.0, 2.0), (1.0, 5.0), (1.0, 3.0), (3.0, 2.0), (4.0, 1.0), (5.0, 6.0)];
        let points = places.map(|at| Point { at, ..Point::default() });
        let corners = |front: Front| front.steps(&points.each_ref()).into_iter().step_by(2);
        assert!(corners(Front::LowerLeft).eq([(1.0, 3.0), (2.0, 2.0), (4.0, 1.0)]));
        assert!(corners(Front::UpperLeft).eq([(1.0, 5.0), (5.0, 6.0)]));
    }
}
