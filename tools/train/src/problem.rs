//! Samples that are ready for training.

use crate::batch::{Batch, Pass, run};
use crate::coding::{Column, Scale};
use crate::model::{Input, Model, Output};
use crate::network::{Activation, Network};
use crate::objective::{Head, Heads, Objective, combined};
use crate::random::Random;
use crate::row::{BATCH, Row};

/// Why samples cannot be learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadSamples {
    /// There are only so many.
    #[error("too few samples: {0}, and training needs {min}", min = Problem::FEWEST_SAMPLES)]
    TooFew(usize),
    /// So many hold a NaN, or a number too large for an f32.
    #[error("NaNs or infinities in {0} of its samples")]
    NotFinite(usize),
    /// There is no function to learn.
    #[error("all its inputs, or all its outputs, are the same in every sample")]
    Constant,
}

/// Shuffled and scaled samples, of which a fifth is held out.
pub struct Problem {
    inputs: Vec<Input>,
    outputs: Vec<Output>,
    feature_scales: Vec<Scale>,
    /// For each output neuron, with the scale that its result is to be rid of.
    results: Vec<(Activation, Scale)>,
    pub(crate) heads: Heads,
    pub(crate) training: Vec<Batch>,
    held_out: Vec<Batch>,
}

impl Problem {
    /// The fewest samples that it accepts.
    pub const FEWEST_SAMPLES: usize = 5 * BATCH;

    /// # Panics
    ///
    /// If the columns differ in length.
    pub fn new(
        input_columns: &[Column],
        output_columns: &[Column],
        objective: Objective,
        seed: u64,
    ) -> Result<Self, BadSamples> {
        let count = check(&input_columns.iter().chain(output_columns).collect::<Vec<_>>())?;
        let inputs: Vec<_> = input_columns.iter().map(Column::as_input).collect();
        let (feature_scales, features): (Vec<_>, Vec<_>) =
            inputs.iter().zip(input_columns).flat_map(|(it, column)| features(it, column)).unzip();

        let (mut outputs, mut results) = (Vec::new(), Vec::new());
        let (mut heads, mut targets) = (Heads { list: Vec::new(), objective }, Vec::new());
        for column in output_columns {
            let ((output, scale), values) = (column.as_output(), column.values.iter());
            match &output {
                Output::Constant(_) => {}
                Output::Class(classes) => {
                    let neurons = classes.len() - 1;
                    heads.list.push(Head::Class { neurons });
                    results.extend(vec![(Activation::Linear, Scale::NONE); neurons]);
                    let index = |&value: &f64| classes.partition_point(|&it| it < value as f32);
                    targets.push(values.map(|value| index(value) as f32).collect::<Vec<_>>());
                }
                Output::Real | Output::Bounded { .. } => {
                    let size = values.clone().map(|it| it.abs()).sum::<f64>() / count as f64;
                    let (origin, unit) = (-scale.apply(0.0), (scale.unit / size) as f32);
                    heads.list.push(Head::Number { origin, unit });
                    results.push(match output {
                        Output::Real => (Activation::Linear, scale),
                        _ => (Activation::Clamp, Scale::NONE),
                    });
                    targets.push(values.map(|&value| scale.apply(value)).collect());
                }
            }
            outputs.push(output);
        }
        if features.is_empty() || targets.is_empty() {
            return Err(BadSamples::Constant);
        }

        let mut order: Vec<_> = (0..count).collect();
        Random::new(seed).shuffle(&mut order);
        let batch = |samples: &[usize]| {
            let rows = |columns: &[Vec<f32>]| {
                columns.iter().map(|column| Row::from_fn(|at| column[samples[at]])).collect()
            };
            Batch { features: rows(&features), targets: rows(&targets) }
        };
        let mut training: Vec<_> = order.chunks_exact(BATCH).map(batch).collect();
        let held_out = training.split_off(training.len() - training.len() / 5);
        Ok(Self { inputs, outputs, feature_scales, results, heads, training, held_out })
    }

    /// The inputs of its networks.
    pub fn features(&self) -> usize {
        self.feature_scales.len()
    }

    /// An untrained network with one or two hidden layers of these widths.
    ///
    /// # Panics
    ///
    /// If there are more.
    pub fn network(&self, widths: &[usize], activation: Activation, seed: u64) -> Network {
        let outputs: Vec<_> = self.results.iter().map(|result| result.0).collect();
        Network::new(self.features(), widths, activation, &outputs, seed)
    }

    /// On the held-out samples, the root mean square over the outputs of their relative errors, or
    /// shares of wrong classes. It is infinite if training has failed.
    pub fn loss(&self, network: &Network) -> f64 {
        let mut pass = Pass::new(network, &self.heads);
        self.held_out.iter().for_each(|batch| run(&mut pass, &self.heads, batch, false));
        let loss = combined(&self.heads.losses(&pass.errors, self.held_out.len()));
        let is_sound = loss.is_finite() && pass.parameters.iter().all(|it| it.is_finite());
        if is_sound { loss.into() } else { f64::INFINITY }
    }

    /// `network` with the scales folded in.
    pub fn model(&self, network: &Network) -> Model {
        let mut network = network.clone();
        let hidden = network.neurons.len() - self.results.len();
        for (index, neuron) in network.neurons.iter_mut().enumerate() {
            let result = index.checked_sub(hidden).map_or(Scale::NONE, |it| self.results[it].1);
            let mut bias = f64::from(neuron.bias) * result.unit + result.centre;
            for (source, weight) in &mut neuron.links {
                let feature = self.feature_scales.get(*source).unwrap_or(&Scale::NONE);
                *weight = (f64::from(*weight) * result.unit / feature.unit) as f32;
                bias -= f64::from(*weight) * feature.centre;
            }
            neuron.bias = bias as f32;
        }
        Model { inputs: self.inputs.clone(), outputs: self.outputs.clone(), network }
    }
}

/// The number of samples.
fn check(columns: &[&Column]) -> Result<usize, BadSamples> {
    let count = columns.first().ok_or(BadSamples::Constant)?.values.len();
    assert!(columns.iter().all(|it| it.values.len() == count), "the columns differ in length");
    if count < Problem::FEWEST_SAMPLES {
        return Err(BadSamples::TooFew(count));
    }
    // A search for a minimum may well start at infinity in every thread.
    let is_fixed = |column: &Column| column.constant().is_some_and(|it| !it.is_nan());
    let varying: Vec<_> = columns.iter().filter(|it| !is_fixed(it)).collect();
    let is_bad = |&at: &usize| varying.iter().any(|it| !(it.values[at] as f32).is_finite());
    match (0..count).filter(is_bad).count() {
        0 => Ok(count),
        bad => Err(BadSamples::NotFinite(bad)),
    }
}

/// Each feature of an input, with its scale and its scaled values.
fn features(input: &Input, column: &Column) -> Vec<(Scale, Vec<f32>)> {
    let mut features = vec![Vec::new(); input.features(0.0).count()];
    for &value in &column.values {
        features
            .iter_mut()
            .zip(input.features(value))
            .for_each(|(all, it)| all.push(f64::from(it)));
    }
    let scaled = |values: Vec<f64>| {
        let scale = Scale::standard(values.iter().copied());
        (scale, values.into_iter().map(|value| scale.apply(value)).collect())
    };
    features.into_iter().map(scaled).collect()
}
