//! Chooses how each column of samples meets the network.

use crate::model::{Input, Output};

/// The most values of a class.
const CLASSES: usize = 8;

/// What the numbers of a column are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Any number.
    Real,
    /// Whole numbers that measure something, so that a near miss is better than a far one.
    Count,
    /// Whole numbers that, if they are few, only name something.
    Label,
}

/// One input or output, in every sample.
#[derive(Clone, Debug)]
pub struct Column {
    pub(crate) kind: Kind,
    /// One for each sample.
    pub values: Vec<f64>,
}

/// `(value - centre) / unit`, which brings a column near the range of 1.
#[derive(Clone, Copy)]
pub struct Scale {
    pub centre: f64,
    pub unit: f64,
}

impl Scale {
    pub const NONE: Self = Self { centre: 0.0, unit: 1.0 };

    /// To a mean of 0 and a deviation of 1.
    pub fn standard(values: impl ExactSizeIterator<Item = f64> + Clone) -> Self {
        let count = values.len() as f64;
        let centre = values.clone().sum::<f64>() / count;
        let variance = values.map(|it| (it - centre) * (it - centre)).sum::<f64>() / count;
        Self { centre, unit: if variance > 0.0 { variance.sqrt() } else { 1.0 } }
    }

    pub fn apply(self, value: f64) -> f32 {
        ((value - self.centre) / self.unit) as f32
    }
}

impl Column {
    /// A column of these values.
    pub fn new(kind: Kind, values: Vec<f64>) -> Self {
        Self { kind, values }
    }

    pub(crate) fn as_input(&self) -> Input {
        let (low, high) = self.range();
        if let Some(value) = self.constant() {
            return Input::Constant(value);
        }
        if let Some(classes) = self.classes().filter(|it| self.kind != Kind::Real && it.len() > 2) {
            return Input::Class(classes);
        }
        let is_far = low.abs().min(high.abs()) > 64.0 * (high - low);
        Input::Number {
            low: low as f32,
            high: high as f32,
            shift: if is_far { low as f32 } else { 0.0 },
        }
    }

    /// With the scale of its targets. That of a class is its index.
    pub(crate) fn as_output(&self) -> (Output, Scale) {
        if let Some(value) = self.constant() {
            return (Output::Constant(value), Scale::NONE);
        }
        if let Some(classes) = self.classes().filter(|it| self.kind != Kind::Count || it.len() == 2)
        {
            return (Output::Class(classes), Scale::NONE);
        }
        // A clamp makes it easy to learn an output that often rests at a bound.
        let (low, high) = self.range();
        let is_near = |bound: f64| {
            let near = self.values.iter().filter(|&it| (it - bound).abs() < (high - low) / 256.0);
            near.count() > self.values.len() / 20
        };
        let is_whole = self.kind != Kind::Real;
        if is_whole || is_near(low) || is_near(high) {
            let output = Output::Bounded { low: low as f32, span: (high - low) as f32, is_whole };
            return (output, Scale { centre: low, unit: high - low });
        }
        (Output::Real, Scale::standard(self.values.iter().copied()))
    }

    /// A NaN or an infinity that never changes is a constant too.
    pub(crate) fn constant(&self) -> Option<f64> {
        let first = self.values[0];
        self.values
            .iter()
            .all(|it| *it == first || it.to_bits() == first.to_bits())
            .then_some(first)
    }

    fn range(&self) -> (f64, f64) {
        let widen = |(low, high): (f64, f64), &it: &f64| {
            (if it < low { it } else { low }, if it > high { it } else { high })
        };
        self.values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
    }

    /// Its values in order, if they are few and an f32 holds each.
    fn classes(&self) -> Option<Vec<f32>> {
        let mut classes = Vec::new();
        for &value in &self.values {
            if !classes.contains(&value) {
                classes.push(value);
                if classes.len() > CLASSES || f64::from(value as f32) != value {
                    return None;
                }
            }
        }
        classes.sort_by(f64::total_cmp);
        Some(classes.into_iter().map(|it| it as f32).collect())
    }
}
