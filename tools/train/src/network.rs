//! A network as a list of neurons, so that a pruned one costs only the weights that it keeps.

use serde::{Deserialize, Serialize};

use crate::random::Random;

/// What a neuron does with its sum `z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// `z`, for outputs.
    Linear,
    /// `max(z, 0)`.
    Relu,
    /// The square of that, which is smooth.
    Relu2,
    /// `z` clamped to 0..=1.
    Clamp,
    /// `1 / (1 + 2^-z)`.
    Sigmoid,
}

impl Activation {
    /// As files and reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Relu => "relu",
            Self::Relu2 => "relu2",
            Self::Clamp => "clamp",
            Self::Sigmoid => "sigmoid",
        }
    }

    /// What it adds to a neuron on a GPU, where a multiply-add can clamp its result for nothing.
    fn instructions(self) -> usize {
        match self {
            Self::Linear | Self::Relu | Self::Clamp => 0,
            Self::Relu2 => 1,
            Self::Sigmoid => 3,
        }
    }

    #[inline(always)]
    pub(crate) fn apply(self, z: f32) -> f32 {
        match self {
            Self::Linear => z,
            Self::Relu => larger(z, 0.0),
            Self::Relu2 => larger(z, 0.0) * larger(z, 0.0),
            Self::Clamp => -larger(-larger(z, 0.0), -1.0),
            Self::Sigmoid => 1.0 / (1.0 + exp2(-z)),
        }
    }

    /// The derivative where the result is `y`.
    #[inline(always)]
    pub(crate) fn slope(self, y: f32) -> f32 {
        match self {
            Self::Linear => 1.0,
            Self::Relu => f32::from(y > 0.0),
            Self::Relu2 => 2.0 * y.sqrt(),
            Self::Clamp => f32::from((y > 0.0) & (y < 1.0)),
            Self::Sigmoid => std::f32::consts::LN_2 * y * (1.0 - y),
        }
    }
}

/// Unlike `f32::max`, this leaves the host no choice between the two zeros.
#[inline(always)]
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// `2^x` within 3 parts in 10^7, in a form that vectorises. It levels off past ±40.
#[inline(always)]
pub(crate) fn exp2(x: f32) -> f32 {
    /// Adding it leaves the nearest whole number in the low bits.
    const ROUND: f32 = 12_582_912.0;
    /// `ln(2)^n / n!`, from the last.
    const SERIES: [f32; 6] = [
        1.540_353e-4,
        1.333_355_8e-3,
        9.618_129e-3,
        5.550_411e-2,
        0.240_226_5,
        std::f32::consts::LN_2,
    ];
    let x = -larger(-larger(x, -40.0), -40.0);
    let rest = x - ((x + ROUND) - ROUND);
    let series = SERIES[1..].iter().fold(SERIES[0], |sum, &term| sum.mul_add(rest, term));
    f32::from_bits(series.mul_add(rest, 1.0).to_bits().wrapping_add((x + ROUND).to_bits() << 23))
}

/// `activation(bias + sum of weight * value)`, added in order with fused multiply-adds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Neuron {
    /// 0 and 1 for the hidden layers, and 2 for an output.
    pub layer: u8,
    /// Applied to the sum.
    pub activation: Activation,
    /// The start of the sum.
    pub bias: f32,
    /// The index of a value, and its weight; in the order of the values.
    pub links: Vec<(usize, f32)>,
}

impl Neuron {
    /// The [`Neuron::layer`] of the outputs.
    pub const OUTPUT: u8 = 2;
}

/// Its values are its features, and then the result of each neuron.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Network {
    /// The number of its inputs.
    pub features: usize,
    /// By layer. Each reads only earlier values.
    pub neurons: Vec<Neuron>,
}

impl Network {
    /// Fully connected, with random weights. The outputs also read the features, so that the hidden
    /// layers need not spend neurons on what is linear.
    pub(crate) fn new(
        features: usize,
        widths: &[usize],
        activation: Activation,
        outputs: &[Activation],
        seed: u64,
    ) -> Self {
        assert!(widths.len() <= Neuron::OUTPUT.into(), "at most two hidden layers");
        let (gain, centre) = match activation {
            Activation::Clamp => (0.7, 0.5),
            Activation::Relu2 => (0.9, 0.0),
            Activation::Sigmoid => (4.0, 0.0),
            _ => (1.5, 0.0),
        };
        let mut random = Random::new(seed);
        let mut neuron = |layer, activation, sources: Vec<usize>, gain: f32, centre: f32| {
            let scale = gain / (sources.len() as f32).sqrt();
            let links = sources.into_iter().map(|it| (it, scale * random.signed())).collect();
            Neuron { layer, activation, bias: centre + 0.5 * gain * random.signed(), links }
        };
        let (mut neurons, mut last) = (Vec::new(), 0..features);
        for (layer, &width) in (0..).zip(widths) {
            let sources = || last.clone().collect();
            neurons.extend((0..width).map(|_| neuron(layer, activation, sources(), gain, centre)));
            last = last.end..last.end + width;
        }
        for &activation in outputs {
            let sources = (0..features).chain(last.start.max(features)..last.end).collect();
            let centre = if activation == Activation::Clamp { 0.5 } else { 0.0 };
            neurons.push(neuron(Neuron::OUTPUT, activation, sources, 0.1, centre));
        }
        Self { features, neurons }
    }

    /// The neurons of each hidden layer that has any.
    pub fn widths(&self) -> Vec<usize> {
        let width = |layer| self.neurons.iter().filter(|it| it.layer == layer).count();
        (0..Neuron::OUTPUT).map(width).filter(|&width| width > 0).collect()
    }

    /// How many neurons, at the end of the list, are outputs.
    pub fn outputs(&self) -> usize {
        self.neurons.iter().filter(|it| it.layer == Neuron::OUTPUT).count()
    }

    /// Its weights, without the biases.
    pub fn weights(&self) -> usize {
        self.neurons.iter().map(|it| it.links.len()).sum()
    }

    /// What it takes on a GPU: a multiply-add for each weight, and the activations.
    pub fn instructions(&self) -> usize {
        self.weights() + self.neurons.iter().map(|it| it.activation.instructions()).sum::<usize>()
    }

    /// The outputs for one sample.
    pub fn forward(&self, features: &[f32]) -> Vec<f32> {
        let mut values = features.to_vec();
        for Neuron { activation, bias, links, .. } in &self.neurons {
            let sum =
                links.iter().fold(*bias, |sum, &(at, weight)| weight.mul_add(values[at], sum));
            values.push(activation.apply(sum));
        }
        values.split_off(values.len() - self.outputs())
    }

    /// Each neuron's bias, and then its weights.
    pub(crate) fn parameters_mut(&mut self) -> impl Iterator<Item = &mut f32> {
        self.neurons.iter_mut().flat_map(|Neuron { bias, links, .. }| {
            std::iter::once(bias).chain(links.iter_mut().map(|(_, weight)| weight))
        })
    }
}
