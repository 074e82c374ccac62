//! Bar charts: upright or lying, grouped or stacked.

use super::Axis;
use super::axis::{Scale, is_drawn};
use super::canvas::{Anchor, FONT_SIZE, Place, text_width};
use super::frame::{Frame, Key, Layout, reference_entry};
use super::style::{Chart, HALF, Ink, Series};
use crate::unit::Unit;

/// The share of a category's room that its bars fill.
const FILL: f64 = 0.76;
/// An upright chart grows wider rather than have less room than this for a bar.
const LEAST_PITCH: f64 = 5.0;

/// A bar for each category of each series.
#[derive(Clone, Debug, Default)]
pub struct Bars {
    /// Their names.
    pub categories: Vec<String>,
    /// What the categories are, if that needs saying.
    pub category_label: String,
    /// A legend names them if there are several, or if the only one has a name.
    pub series: Vec<Series>,
    /// A colour for each category, in place of that of the series.
    pub category_inks: Vec<Ink>,
    /// The axis of the values.
    pub axis: Axis,
    /// Whether the series add up to one bar, rather than stand side by side.
    pub is_stacked: bool,
    /// Whether the bars lie, which suits long names.
    pub is_horizontal: bool,
    /// By default [`HALF`].
    pub width: Option<f64>,
}

impl Bars {
    /// Draws the chart.
    pub fn draw(&self, title: &str) -> Chart {
        let mut frame = Frame::new(self.layout());
        let thickness = FILL / self.bars_in_a_group() as f64;
        let mut ends = Vec::new();
        for (category, name) in self.categories.iter().enumerate() {
            let (mut across, mut base) = (category as f64 - FILL / 2.0, 0.0);
            for series in &self.series {
                if let Some(value) = value(series, category) {
                    let ink = self.category_inks.get(category).copied().unwrap_or(series.ink);
                    let comma = if series.name.is_empty() { "" } else { ", " };
                    let tip =
                        format!("{name}{comma}{}: {}", series.name, self.axis.unit.format(value));
                    let from = self.place(&frame, across + 0.04 * thickness, base);
                    let to = self.place(&frame, across + 0.96 * thickness, base + value);
                    frame.canvas.rectangle(from, to, ink, &tip);
                    match self.is_stacked {
                        true => base += value,
                        false => ends.push((across + thickness / 2.0, value)),
                    }
                }
                across += if self.is_stacked { 0.0 } else { thickness };
            }
            ends.extend((base > 0.0).then_some((category as f64, base)));
        }
        if self.is_horizontal {
            frame.mark_x(&self.axis)
        } else {
            frame.mark_y(&self.axis)
        }
        self.write_values(&mut frame, &ends, thickness);
        frame.finish(title)
    }

    fn bars_in_a_group(&self) -> usize {
        if self.is_stacked { 1 } else { self.series.len().max(1) }
    }

    fn place(&self, frame: &Frame, across: f64, value: f64) -> Place {
        if self.is_horizontal { frame.place(value, across) } else { frame.place(across, value) }
    }

    fn layout(&self) -> Layout<'_> {
        let lengths = (0..self.categories.len()).map(|category| {
            let values = self.series.iter().filter_map(|series| value(series, category));
            if self.is_stacked { values.sum() } else { values.fold(0.0, f64::max) }
        });
        let values = self.axis.starting_at_zero().scale(lengths);
        let names = Scale::of_categories(&self.category_label, &self.categories);
        let named = self.series.iter().filter(|series| !series.name.is_empty());
        let legend = named.map(|series| (Key::Bar(series.ink), series.name.as_str()));
        let legend = legend.chain(reference_entry(&self.axis)).collect();

        let bars = (self.categories.len() * self.bars_in_a_group()) as f64;
        let width = self.width.unwrap_or(HALF);
        if self.is_horizontal {
            let inner_height = (bars * 20.0).max((bars * 34.0).min(240.0)).max(40.0);
            Layout { width, inner_height, overhang: 58.0, x: values, y: names.reversed(), legend }
        } else {
            let width = width.max(80.0 + bars * LEAST_PITCH / FILL);
            Layout { width, inner_height: 240.0, overhang: 0.0, x: names, y: values, legend }
        }
    }

    /// Writes the value at the end of each bar, if there is room for all.
    fn write_values(&self, frame: &mut Frame, ends: &[(f64, f64)], thickness: f64) {
        let label = |value: f64| match self.axis.unit {
            Unit::Factor if value < 100.0 => format!("{value:.2}"),
            Unit::Share if !self.is_horizontal => format!("{:.0}", 100.0 * value),
            unit => unit.format(value),
        };
        let pitch = if self.bars_in_a_group() == 1 { 1.0 } else { thickness };
        let room = pitch * (frame.right - frame.left) / self.categories.len() as f64;
        let fits = room >= 2.0 * FONT_SIZE
            && ends.iter().all(|&(_, value)| text_width(&label(value)) + 2.0 <= room);
        let reference = self.axis.reference.as_ref().map(|it| self.place(frame, 0.0, it.0));
        for &(across, value) in ends {
            let ((mut x, mut y), text) = (self.place(frame, across, value), label(value));
            // A value that the reference line would cross goes beyond that line.
            if self.is_horizontal {
                x = reference
                    .filter(|it| (x..x + text_width(&text) + 8.0).contains(&it.0))
                    .map_or(x, |it| it.0);
                frame.canvas.text((x + 5.0, y), Anchor::Start, &text);
            } else if fits {
                y = reference
                    .filter(|it| (y - FONT_SIZE - 4.0..y).contains(&it.1))
                    .map_or(y, |it| it.1);
                frame.canvas.text((x, y - 8.0), Anchor::Middle, &text);
            }
        }
    }
}

fn value(series: &Series, category: usize) -> Option<f64> {
    series.values.get(category).copied().filter(|&value| is_drawn(value) && value >= 0.0)
}
