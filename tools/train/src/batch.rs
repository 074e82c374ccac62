//! The forward and backward pass over a mini-batch. A row holds one value of all its samples, so
//! every step is a loop over adjacent numbers, which the compiler vectorises.

use multiversion::multiversion;

use crate::network::{Activation, Network};
use crate::objective::Heads;
use crate::row::{BATCH, LANES, Row, total};

/// Scaled samples.
pub struct Batch {
    pub features: Vec<Row>,
    /// One for each head.
    pub targets: Vec<Row>,
}

struct Unit {
    activation: Activation,
    /// The index of its bias among the parameters, which its weights follow.
    first: usize,
    sources: Vec<usize>,
    /// The units that read it, each with the index of that weight.
    readers: Vec<(usize, usize)>,
}

/// A network laid out for training, with room for one batch.
pub struct Pass {
    units: Vec<Unit>,
    outputs: usize,
    pub parameters: Vec<f32>,
    pub values: Vec<Row>,
    /// The derivative of the objective by each unit's sum.
    pub deltas: Vec<Row>,
    partials: Vec<[f32; LANES]>,
    pub gradient: Vec<f32>,
    /// By head, the sum over all batches so far.
    pub errors: Vec<f32>,
    /// By head, its weight in the objective.
    pub emphasis: Vec<f32>,
}

/// Gives each activation a loop of its own, in which it is a constant.
macro_rules! row_for {
    ($activation:expr, |$known:ident, $sample:ident| $value:expr) => {
        row_for!($activation, $known, $sample, $value, Linear Relu Relu2 Clamp Sigmoid)
    };
    ($activation:expr, $known:ident, $sample:ident, $value:expr, $($name:ident)*) => {
        match $activation {
            $(Activation::$name => Row::from_fn(#[inline(always)] |$sample| {
                let $known = Activation::$name;
                $value
            }),)*
        }
    };
}

impl Pass {
    pub fn new(network: &Network, heads: &Heads) -> Self {
        let (mut units, mut parameters) = (Vec::<Unit>::new(), Vec::new());
        for (index, neuron) in network.neurons.iter().enumerate() {
            let first = parameters.len();
            parameters.push(neuron.bias);
            for &(source, weight) in &neuron.links {
                if let Some(unit) = source.checked_sub(network.features) {
                    units[unit].readers.push((index, parameters.len()));
                }
                parameters.push(weight);
            }
            let sources = neuron.links.iter().map(|link| link.0).collect();
            units.push(Unit { activation: neuron.activation, first, sources, readers: Vec::new() });
        }
        Self {
            outputs: network.outputs(),
            values: vec![Row::ZERO; network.features + units.len()],
            deltas: vec![Row::ZERO; units.len()],
            partials: vec![[0.0; LANES]; parameters.len()],
            gradient: vec![0.0; parameters.len()],
            errors: vec![0.0; heads.len()],
            emphasis: vec![1.0; heads.len()],
            units,
            parameters,
        }
    }

    /// Fills `values` and the deltas of the outputs, and adds to `errors`.
    #[inline(always)]
    pub fn forward(&mut self, heads: &Heads, batch: &Batch) {
        let features = batch.features.len();
        self.values[..features].copy_from_slice(&batch.features);
        for (index, unit) in self.units.iter().enumerate() {
            let mut sum = Row([self.parameters[unit.first]; BATCH]);
            for (&source, &weight) in unit.sources.iter().zip(&self.parameters[unit.first + 1..]) {
                sum.add_scaled(weight, &self.values[source]);
            }
            self.values[features + index] =
                row_for!(unit.activation, |known, sample| known.apply(sum[sample]));
        }
        let hidden = self.units.len() - self.outputs;
        let (results, deltas) = (&self.values[features + hidden..], &mut self.deltas[hidden..]);
        heads.compare(results, &batch.targets, &self.emphasis, deltas, &mut self.errors);
    }

    /// After [`Self::forward`], fills the other deltas and `gradient`.
    #[inline(always)]
    pub fn backward(&mut self) {
        let features = self.values.len() - self.units.len();
        let hidden = self.units.len() - self.outputs;
        for (index, unit) in self.units.iter().enumerate().rev() {
            if index < hidden {
                let mut sum = Row::ZERO;
                for &(reader, weight) in &unit.readers {
                    sum.add_scaled(self.parameters[weight], &self.deltas[reader]);
                }
                let result = &self.values[features + index];
                self.deltas[index] = row_for!(unit.activation, |known, sample| {
                    sum[sample] * known.slope(result[sample])
                });
            }
            let delta = self.deltas[index];
            self.partials[unit.first] = delta.partial_dot(&Row::ONE);
            for (&source, partial) in unit.sources.iter().zip(&mut self.partials[unit.first + 1..])
            {
                *partial = delta.partial_dot(&self.values[source]);
            }
        }
        for (slope, partial) in self.gradient.iter_mut().zip(&self.partials) {
            *slope = total(partial);
        }
    }
}

/// [`Pass::forward`], and [`Pass::backward`] if asked, with the host's best instructions.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+fma", "x86_64+avx2+fma"))]
pub fn run(pass: &mut Pass, heads: &Heads, batch: &Batch, needs_gradient: bool) {
    pass.forward(heads, batch);
    if needs_gradient {
        pass.backward();
    }
}
