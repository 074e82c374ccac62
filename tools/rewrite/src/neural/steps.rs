//! A model as straight f32 arithmetic, from which both its PTX and its CUDA are written.

use std::ops::Range;

use warpsim_train::{Activation, Input, Model, Neuron, Output};

/// Neurons whose sums advance in turn, so that an instruction seldom waits for the one before.
const GROUP: usize = 4;
/// A multiply-add can clamp its result to 0..=1 for nothing, and `max` takes an instruction. So a
/// rectifier's sum is divided by this, which is exact, and its readers make up for it.
const HEADROOM: f32 = 65536.0;

#[derive(Clone, Copy)]
pub enum Term {
    /// The result of the step with this index.
    Step(usize),
    Constant(f32),
}

#[derive(Clone, Copy)]
pub enum Step {
    /// The input with the index of this step, as an f32.
    Input,
    /// `a * b + c`, and whether it is clamped to 0..=1.
    Fma([Term; 3], bool),
    Add([Term; 2]),
    Mul([Term; 2]),
    Exp2(Term),
    Reciprocal(Term),
    /// 1 or 0.
    IsEqual([Term; 2]),
    /// `if a > b { c } else { d }`.
    IfAbove([Term; 4]),
}

/// What an input must be for the model to be trusted: in one of these closed ranges.
pub fn trusted(input: &Input) -> Vec<(f32, f32)> {
    match *input {
        Input::Constant(value) => vec![(value as f32, value as f32)],
        // New inputs from the same source lie a little beyond the samples now and then.
        Input::Number { low, high, .. } => {
            vec![(low - (high - low) / 128.0, high + (high - low) / 128.0)]
        }
        Input::Class(ref classes) => classes.iter().map(|&it| (it, it)).collect(),
    }
}

pub struct Steps {
    pub list: Vec<Step>,
    /// For each output. `Err` holds a constant.
    pub outputs: Vec<Result<Term, f64>>,
}

impl Steps {
    /// The first steps convert the inputs, in order.
    pub fn new(model: &Model) -> Self {
        let list = vec![Step::Input; model.inputs.len()];
        let mut steps = Self { list, outputs: Vec::new() };
        let mut features = Vec::new();
        for (value, input) in (0..).map(Term::Step).zip(&model.inputs) {
            match *input {
                Input::Constant(_) => {}
                Input::Number { shift: 0.0, .. } => features.push(value),
                Input::Number { shift, .. } => {
                    features.push(steps.push(Step::Add([value, Term::Constant(-shift)])));
                }
                Input::Class(ref classes) => features.extend(
                    classes[1..]
                        .iter()
                        .map(|&it| steps.push(Step::IsEqual([value, Term::Constant(it)]))),
                ),
            }
        }
        let mut results = steps.network(&model.network.neurons, features).into_iter();
        for output in &model.outputs {
            let term = steps.output(output, &mut results);
            steps.outputs.push(term);
        }
        steps
    }

    fn push(&mut self, step: Step) -> Term {
        self.list.push(step);
        Term::Step(self.list.len() - 1)
    }

    /// The outputs take in each group of hidden neurons at once, which frees its registers.
    fn network(&mut self, neurons: &[Neuron], features: Vec<Term>) -> Vec<Term> {
        let hidden = neurons.iter().take_while(|it| it.layer != Neuron::OUTPUT).count();
        let mut values: Vec<_> = features.into_iter().map(|term| (term, 1.0)).collect();
        let mut outputs: Vec<_> = neurons[hidden..].iter().map(Sum::new).collect();
        self.advance(&mut outputs, &values, 0..values.len());
        let layers = neurons[..hidden].chunk_by(|a, b| a.layer == b.layer);
        for group in layers.flat_map(|layer| layer.chunks(GROUP)) {
            let (mut sums, known) = (Vec::from_iter(group.iter().map(Sum::new)), values.len());
            self.advance(&mut sums, &values, 0..known);
            values.extend(sums.iter().map(|sum| self.activate(sum)));
            self.advance(&mut outputs, &values, known..values.len());
        }
        let result = |sum: &Sum| match (sum.neuron.activation, sum.total) {
            (Activation::Clamp, Term::Constant(bias)) => Term::Constant(bias.clamp(0.0, 1.0)),
            _ => sum.total,
        };
        outputs.iter().map(result).collect()
    }

    /// Adds to each sum its links from these `sources`. A value is a term times a factor.
    fn advance(&mut self, sums: &mut [Sum], values: &[(Term, f32)], sources: Range<usize>) {
        let is_due =
            |sum: &Sum| sum.neuron.links.get(sum.done).is_some_and(|it| sources.contains(&it.0));
        while sums.iter().any(is_due) {
            for sum in sums.iter_mut().filter(|sum| is_due(sum)) {
                let Neuron { activation, links, .. } = sum.neuron;
                let (source, weight) = links[sum.done];
                sum.done += 1;
                let clamps = !matches!(activation, Activation::Linear | Activation::Sigmoid);
                let weight = Term::Constant(weight * sum.scale * values[source].1);
                let step = Step::Fma(
                    [values[source].0, weight, sum.total],
                    clamps && sum.done == links.len(),
                );
                sum.total = self.push(step);
            }
        }
    }

    fn activate(&mut self, sum: &Sum) -> (Term, f32) {
        match sum.neuron.activation {
            Activation::Linear | Activation::Clamp => (sum.total, 1.0),
            Activation::Relu => (sum.total, HEADROOM),
            Activation::Relu2 => (self.push(Step::Mul([sum.total; 2])), HEADROOM * HEADROOM),
            Activation::Sigmoid => {
                let power = self.push(Step::Exp2(sum.total));
                let divisor = self.push(Step::Add([power, Term::Constant(1.0)]));
                (self.push(Step::Reciprocal(divisor)), 1.0)
            }
        }
    }

    fn output(
        &mut self,
        output: &Output,
        results: &mut impl Iterator<Item = Term>,
    ) -> Result<Term, f64> {
        let mut result = || results.next().expect("the network has a result for each output");
        Ok(match *output {
            Output::Constant(value) => return Err(value),
            Output::Real => result(),
            Output::Bounded { low: 0.0, span: 1.0, .. } => result(),
            Output::Bounded { low, span, .. } => {
                self.push(Step::Fma([result(), Term::Constant(span), Term::Constant(low)], false))
            }
            Output::Class(ref classes) => {
                let (mut chosen, mut best) = (Term::Constant(classes[0]), Term::Constant(0.0));
                for (index, &class) in classes.iter().enumerate().skip(1) {
                    let score = result();
                    chosen = self.push(Step::IfAbove([score, best, Term::Constant(class), chosen]));
                    if index + 1 < classes.len() {
                        best = self.push(Step::IfAbove([score, best, score, best]));
                    }
                }
                chosen
            }
        })
    }
}

/// A neuron's sum, times `scale`, over its first so many links.
struct Sum<'a> {
    neuron: &'a Neuron,
    scale: f32,
    done: usize,
    total: Term,
}

impl<'a> Sum<'a> {
    fn new(neuron: &'a Neuron) -> Self {
        let scale = match neuron.activation {
            Activation::Relu | Activation::Relu2 => 1.0 / HEADROOM,
            Activation::Sigmoid => -1.0,
            Activation::Linear | Activation::Clamp => 1.0,
        };
        Self { neuron, scale, done: 0, total: Term::Constant(neuron.bias * scale) }
    }
}
