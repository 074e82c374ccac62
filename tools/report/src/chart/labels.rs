//! Finds room for the labels of points.

use super::axis::NAME_LENGTH;
use super::canvas::{Anchor, FONT_SIZE, Place, text_width};
use super::frame::Frame;
use crate::markup::shortened;

const MAX_LABELS: usize = 20;
/// From a point to its label, starting above it.
const SIDES: [Place; 6] =
    [(-5.0, -11.0), (5.0, -11.0), (9.0, 0.0), (-9.0, 0.0), (5.0, 11.0), (-5.0, 11.0)];

struct Area {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Area {
    fn between(a: Place, b: Place, margin: f64) -> Self {
        let (left, right) = (a.0.min(b.0) - margin, a.0.max(b.0) + margin);
        Self { left, right, top: a.1.min(b.1) - margin, bottom: a.1.max(b.1) + margin }
    }

    fn overlaps(&self, other: &Self) -> bool {
        let across = self.left < other.right && other.left < self.right;
        across && self.top < other.bottom && other.top < self.bottom
    }

    /// It may reach a little into the empty margins at the top and the right.
    fn is_within(&self, frame: &Frame) -> bool {
        let across = self.left > frame.left && self.right < frame.right + 14.0;
        across && self.top > frame.top - 14.0 && self.bottom < frame.bottom
    }
}

pub struct Labels {
    prefers_below: bool,
    /// What a label never covers, and what it covers as little as it can.
    taken: Vec<Area>,
    crowded: Vec<Area>,
}

impl Labels {
    pub fn new(prefers_below: bool) -> Self {
        Self { prefers_below, taken: Vec::new(), crowded: Vec::new() }
    }

    pub fn keep_clear(&mut self, markers: impl Iterator<Item = Place>) {
        self.taken.extend(markers.map(|at| Area::between(at, at, 5.0)));
    }

    /// `steps` is a line of level and upright parts.
    pub fn avoid(&mut self, dots: impl Iterator<Item = Place>, steps: &[Place]) {
        self.crowded.extend(dots.map(|at| Area::between(at, at, 3.0)));
        self.crowded.extend(steps.windows(2).map(|ends| Area::between(ends[0], ends[1], 0.5)));
    }

    /// Writes those for which there is room. Of too many, it takes an even choice.
    pub fn write<'a>(mut self, frame: &mut Frame, labels: impl Iterator<Item = (&'a str, Place)>) {
        let labels: Vec<_> = labels.filter(|(label, _)| !label.is_empty()).collect();
        let mut sides = SIDES;
        if self.prefers_below {
            sides.reverse();
        }
        for (label, point) in labels.iter().step_by(labels.len().div_ceil(MAX_LABELS).max(1)) {
            let label = shortened(label, NAME_LENGTH);
            let choices = sides.into_iter().map(|(across, down)| {
                let (x, y) = (point.0 + across, point.1 + down);
                let end = x + text_width(&label).copysign(across);
                let area = Area::between((x, y - FONT_SIZE / 2.0), (end, y + FONT_SIZE / 2.0), 0.0);
                ((x, y), if across < 0.0 { Anchor::End } else { Anchor::Start }, area)
            });
            let covered =
                |area: &Area, others: &[Area]| others.iter().filter(|it| it.overlaps(area)).count();
            let free = choices
                .filter(|(.., area)| area.is_within(frame) && covered(area, &self.taken) == 0);
            if let Some((place, anchor, area)) =
                free.min_by_key(|(.., area)| covered(area, &self.crowded))
            {
                frame.canvas.text(place, anchor, &label);
                self.taken.push(area);
            }
        }
    }
}
