//! What all charts share: the legend, the two axes and the grid.

use super::axis::{Axis, NAME_LENGTH, Scale};
use super::canvas::{AXIS, Anchor, Canvas, DASHED, FONT_SIZE, GRID, Place, text_width};
use super::style::{Chart, Ink};
use crate::markup::shortened;

const LINE_HEIGHT: f64 = 1.5 * FONT_SIZE;
const TICK: f64 = 4.0;
/// The angle of names that do not fit side by side.
const SLANT: f64 = 40.0;
const MAX_LEGEND_ENTRIES: usize = 40;

/// The sample of a legend's entry.
#[derive(Clone, Copy)]
pub enum Key {
    Bar(Ink),
    Curve(Ink),
    Marker(Ink),
    Dashes,
}

/// What a frame is made from.
pub struct Layout<'a> {
    pub width: f64,
    /// Of the area within the axes.
    pub inner_height: f64,
    /// Room to the right of that area.
    pub overhang: f64,
    pub x: Scale,
    pub y: Scale,
    pub legend: Vec<(Key, &'a str)>,
}

pub struct Frame {
    pub canvas: Canvas,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
    pub x: Scale,
    pub y: Scale,
    size: (f64, f64),
}

/// The legend's entry for the reference line of an axis, if that has a name.
pub fn reference_entry(axis: &Axis) -> Option<(Key, &str)> {
    axis.reference.as_ref().filter(|it| !it.1.is_empty()).map(|it| (Key::Dashes, it.1.as_str()))
}

impl Frame {
    /// Draws all that lies behind the data.
    pub fn new(layout: Layout<'_>) -> Self {
        let Layout { width, inner_height, overhang, x, y, legend } = layout;
        let title_room =
            |scale: &Scale| if scale.title.is_empty() { 0.0 } else { LINE_HEIGHT + 4.0 };
        let mut left = 4.0 + title_room(&y) + widest(&y) + 2.0 * TICK;
        let right = width - overhang.max(18.0);

        let pitch = (right - left) / x.ticks.len().max(1) as f64;
        let is_slanted = x.has_categories && widest(&x) > (pitch - 4.0).max(2.0 * FONT_SIZE);
        let mut label_height = FONT_SIZE;
        if is_slanted {
            let (sine, cosine) = SLANT.to_radians().sin_cos();
            label_height += widest(&x) * sine;
            let reaches =
                x.ticks.iter().map(|(at, name)| text_width(name) * cosine - (at + 0.4) * pitch);
            left = reaches.fold(left, f64::max);
        }

        let mut canvas = Canvas::default();
        // The gap below the legend is for the values of the highest bars.
        let top = draw_legend(&mut canvas, &legend, left.min(width / 8.0), width) + LINE_HEIGHT;
        let bottom = top + inner_height;
        let size = (width, bottom + 2.0 * TICK + label_height + title_room(&x) + 6.0);
        let mut frame = Self { canvas, left, right, top, bottom, x, y, size };
        frame.draw_x_axis(is_slanted);
        frame.draw_y_axis();
        frame
    }

    pub fn place(&self, x: f64, y: f64) -> Place {
        (
            self.left + self.x.share(x) * (self.right - self.left),
            self.bottom - self.y.share(y) * (self.bottom - self.top),
        )
    }

    fn draw_x_axis(&mut self, is_slanted: bool) {
        let reach = |label: &str| {
            if is_slanted { 0.75 * FONT_SIZE } else { text_width(label) / 2.0 + 2.0 }
        };
        // Of crowded categories every so many are named, and of numbers those that have room.
        let room = self.x.ticks.iter().map(|tick| 2.0 * reach(&tick.1)).fold(0.0, f64::max);
        let crowding = room * self.x.ticks.len() as f64 / (self.right - self.left);
        let stride = if self.x.has_categories { crowding.ceil().max(1.0) as usize } else { 1 };
        let first = self.x.ticks.len().saturating_sub(1) % stride;
        let mut free_from = f64::MIN;
        for (value, label) in self.x.ticks.iter().skip(first).step_by(stride) {
            let (x, reach) = (self.place(*value, self.y.low).0, reach(label));
            if x - reach < free_from {
                continue;
            }
            free_from = x + reach;
            if !self.x.has_categories {
                self.canvas.path([(x, self.top), (x, self.bottom)], GRID);
            }
            self.canvas.path([(x, self.bottom), (x, self.bottom + TICK)], AXIS);
            let place = (x, self.bottom + 2.0 * TICK + FONT_SIZE / 2.0 - 1.0);
            match is_slanted {
                true => self.canvas.turned_text(place, Anchor::End, SLANT, label),
                false => self.canvas.text(place, Anchor::Middle, label),
            }
        }
        let middle = ((self.left + self.right) / 2.0, self.size.1 - FONT_SIZE);
        self.canvas.text(middle, Anchor::Middle, &self.x.title);
    }

    fn draw_y_axis(&mut self) {
        for (value, label) in &self.y.ticks {
            let y = self.place(self.x.low, *value).1;
            if !self.y.has_categories {
                self.canvas.path([(self.left, y), (self.right, y)], GRID);
                self.canvas.path([(self.left - TICK, y), (self.left, y)], AXIS);
            }
            self.canvas.text((self.left - 2.0 * TICK, y), Anchor::End, label);
        }
        let middle =
            (self.left - 2.0 * TICK - widest(&self.y) - 14.0, (self.top + self.bottom) / 2.0);
        self.canvas.turned_text(middle, Anchor::Middle, 90.0, &self.y.title);
    }

    /// Draws the reference line of the horizontal axis, if it has one.
    pub fn mark_x(&mut self, axis: &Axis) {
        if let Some((value, _)) = axis.reference {
            let x = self.place(value, self.y.low).0;
            self.canvas.path([(x, self.top), (x, self.bottom)], DASHED);
        }
    }

    pub fn mark_y(&mut self, axis: &Axis) {
        if let Some((value, _)) = axis.reference {
            let y = self.place(self.x.low, value).1;
            self.canvas.path([(self.left, y), (self.right, y)], DASHED);
        }
    }

    pub fn finish(mut self, title: &str) -> Chart {
        let corners = [(self.left, self.top), (self.left, self.bottom), (self.right, self.bottom)];
        self.canvas.path(corners, AXIS);
        self.canvas.finish(title, self.size.0, self.size.1)
    }
}

fn widest(scale: &Scale) -> f64 {
    scale.ticks.iter().map(|tick| text_width(&tick.1)).fold(0.0, f64::max)
}

/// Fills rows from `left` to `right`, and returns their height.
fn draw_legend(canvas: &mut Canvas, legend: &[(Key, &str)], left: f64, right: f64) -> f64 {
    const SAMPLE: f64 = 16.0;
    let (mut x, mut rows) = (right, 0.0);
    for (index, &(key, name)) in legend.iter().enumerate().take(MAX_LEGEND_ENTRIES + 1) {
        let is_rest = index == MAX_LEGEND_ENTRIES;
        let name = match is_rest {
            true => format!("and {} more", legend.len() - index),
            false => shortened(name, NAME_LENGTH),
        };
        let width = SAMPLE + 5.0 + text_width(&name);
        if x + width > right {
            (x, rows) = (left, rows + 1.0);
        }
        let y = (rows - 0.5) * LINE_HEIGHT + 2.0;
        match key {
            _ if is_rest => {}
            Key::Bar(ink) => canvas.rectangle((x + 4.0, y - 6.0), (x + SAMPLE, y + 6.0), ink, ""),
            Key::Curve(ink) => canvas.curve([(x, y), (x + SAMPLE, y)], ink),
            Key::Marker(ink) => canvas.marker((x + SAMPLE - 6.0, y), 4.5, ink, ""),
            Key::Dashes => canvas.path([(x - 2.0, y), (x + SAMPLE, y)], DASHED),
        }
        canvas.text((x + SAMPLE + 5.0, y), Anchor::Start, &name);
        x += width + 12.0;
    }
    rows * LINE_HEIGHT
}
