//! Line charts.

use super::Axis;
use super::axis::is_drawn;
use super::frame::{Frame, Key, Layout, reference_entry};
use super::style::{Chart, HALF, Ink};

/// Lines with more points than this have no markers.
const MAX_MARKERS: usize = 32;

/// One curve.
#[derive(Clone, Debug, Default)]
pub struct Line {
    /// Its name in the legend, unless empty.
    pub name: String,
    /// Its colour.
    pub ink: Ink,
    /// In order of x.
    pub points: Vec<(f64, f64)>,
}

/// Curves over one pair of axes.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical one.
    pub y: Axis,
    /// The curves.
    pub lines: Vec<Line>,
    /// If given, each value holds until the next point, the last until this x, and the area below
    /// is shaded.
    pub steps_until: Option<f64>,
    /// Values of x at which something starts, and its name in the legend.
    pub events: Option<(Vec<f64>, String)>,
}

impl Lines {
    /// Draws the chart.
    pub fn draw(&self, title: &str) -> Chart {
        let points = || self.lines.iter().flat_map(drawn);
        let key = if self.steps_until.is_some() { Key::Curve } else { Key::Marker };
        let named = self.lines.iter().filter(|line| !line.name.is_empty());
        let legend = named.map(|line| (key(line.ink), line.name.as_str()));
        let events = self.events.as_ref().filter(|(times, _)| !times.is_empty());
        let legend = legend
            .chain(reference_entry(&self.y))
            .chain(events.map(|(_, name)| (Key::Marker(Ink::GREY), name.as_str())));
        let mut frame = Frame::new(Layout {
            width: HALF,
            inner_height: 220.0,
            overhang: 0.0,
            x: self.x.scale(points().map(|it| it.0).chain(self.steps_until)),
            y: self.y.scale(points().map(|it| it.1)),
            legend: legend.collect(),
        });
        for &time in events.iter().flat_map(|(times, _)| times).filter(|&&time| is_drawn(time)) {
            let x = frame.place(time, frame.y.low).0;
            frame.canvas.path([(x, frame.top), (x, frame.bottom)], r##"stroke="#b9bec4""##);
            frame.canvas.marker((x, frame.top), 3.0, Ink::GREY, "");
        }
        for line in &self.lines {
            match self.steps_until {
                Some(end) => draw_steps(&mut frame, line, end),
                None => self.draw_curve(&mut frame, line),
            }
        }
        frame.mark_y(&self.y);
        frame.finish(title)
    }

    fn draw_curve(&self, frame: &mut Frame, line: &Line) {
        let mut places: Vec<_> = drawn(line).map(|(x, y)| frame.place(x, y)).collect();
        let has_markers = places.len() <= MAX_MARKERS;
        places.dedup_by(|next, kept| (next.0 - kept.0).hypot(next.1 - kept.1) < 1.0);
        frame.canvas.curve(places, line.ink);
        for (x, y) in drawn(line).filter(|_| has_markers) {
            let (at, value) = (self.x.unit.format(x), self.y.unit.format(y));
            let tip = format!("{} at {} {at}: {value}", line.name, self.x.name());
            frame.canvas.marker(frame.place(x, y), 3.8, line.ink, tip.trim_start());
        }
    }
}

fn drawn(line: &Line) -> impl Iterator<Item = (f64, f64)> {
    line.points.iter().copied().filter(|&(x, y)| is_drawn(x) && is_drawn(y))
}

fn draw_steps(frame: &mut Frame, line: &Line, end: f64) {
    let ends = drawn(line).skip(1).map(|(x, _)| x).chain([end]);
    let corners = drawn(line).zip(ends).flat_map(|((from, y), to)| [(from, y), (to, y)]);
    let places: Vec<_> = corners.map(|(x, y)| frame.place(x, y)).collect();
    let (Some(first), Some(last)) = (places.first(), places.last()) else { return };
    let outline = places.iter().copied().chain([(last.0, frame.bottom), (first.0, frame.bottom)]);
    frame.canvas.path(outline, &format!(r#"fill="{}" fill-opacity=".14""#, line.ink.colour()));
    frame.canvas.curve(places, line.ink);
}
