//! A trained network with all that turns a region's inputs into its outputs.

use serde::{Deserialize, Serialize};

use crate::network::Network;

/// How an input becomes features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// It had this value in every sample, and makes no feature.
    Constant(f64),
    /// One feature.
    Number {
        /// The least sample.
        low: f32,
        /// The greatest.
        high: f32,
        /// Taken from it. This is 0 unless the samples lie so far from 0 that sums would cancel.
        shift: f32,
    },
    /// A feature for each of these values but the first: 1 if it is that value, and else 0.
    Class(Vec<f32>),
}

/// How an output comes from the results of the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Output {
    /// It had this value in every sample, and takes no result.
    Constant(f64),
    /// One result, as it is.
    Real,
    /// `low + span * result`, of a result that is clamped to 0..=1.
    Bounded {
        /// The least sample.
        low: f32,
        /// From there to the greatest.
        span: f32,
        /// Whether it is then rounded to the nearest whole number.
        is_whole: bool,
    },
    /// The first of these values with the highest score. The first has the score 0, and each of
    /// the others a result.
    Class(Vec<f32>),
}

/// A network that takes samples as they are: their scaling is folded into its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// In the order of the columns.
    pub inputs: Vec<Input>,
    /// In the order of the columns.
    pub outputs: Vec<Output>,
    /// From the features of all inputs to the results for all outputs.
    pub network: Network,
}

impl Input {
    pub(crate) fn features(&self, value: f64) -> impl Iterator<Item = f32> {
        let (number, classes) = match self {
            Self::Constant(_) => (None, &[][..]),
            Self::Number { shift, .. } => (Some(value as f32 - shift), &[][..]),
            Self::Class(classes) => (None, &classes[1..]),
        };
        number.into_iter().chain(classes.iter().map(move |&class| f32::from(value as f32 == class)))
    }
}

impl Model {
    /// The outputs for one sample.
    pub fn evaluate(&self, inputs: &[f64]) -> Vec<f64> {
        let features = self.inputs.iter().zip(inputs).flat_map(|(it, &value)| it.features(value));
        let mut results = self.network.forward(&features.collect::<Vec<_>>()).into_iter();
        let mut result = || results.next().expect("the network has a result for each output");
        let output = |output: &Output| match *output {
            Output::Constant(value) => value,
            Output::Real => result().into(),
            Output::Bounded { low, span, is_whole } => {
                let value = span.mul_add(result(), low);
                (if is_whole { value.round_ties_even() } else { value }).into()
            }
            Output::Class(ref classes) => {
                let scored = classes[1..].iter().map(|&class| (class, result()));
                let better =
                    |best: (f32, f32), it: (f32, f32)| if it.1 > best.1 { it } else { best };
                scored.fold((classes[0], 0.0), better).0.into()
            }
        };
        self.outputs.iter().map(output).collect()
    }
}
