//! A model as f32 arithmetic, from which both its PTX and its CUDA are written.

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
    /// The sum of this number, after the [`LayerLoop`]. The loop runs at the first of these.
    Looped(usize),
}

/// A hidden layer with a round for each neuron.
pub struct LayerLoop {
    /// For each round: a bias, a weight for each source, and one for each sum.
    pub rows: Vec<Vec<f32>>,
    pub sources: Vec<Term>,
    /// The sums of the neurons that read the layer, before the loop.
    pub sums: Vec<Term>,
    /// Its terms count the row, the sums, the sources, and then these steps.
    pub round: Vec<Step>,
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
    pub layer_loop: Option<LayerLoop>,
}

impl Steps {
    /// The first steps convert the inputs, in order. With `is_looped`, the hidden layer with most
    /// links is a loop.
    pub fn new(model: &Model, is_looped: bool) -> Self {
        let mut steps = Self::with_inputs(model.inputs.len());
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
        let mut results = steps.network(&model.network.neurons, features, is_looped).into_iter();
        for output in &model.outputs {
            let term = steps.output(output, &mut results);
            steps.outputs.push(term);
        }
        steps
    }

    fn with_inputs(count: usize) -> Self {
        Self { list: vec![Step::Input; count], outputs: Vec::new(), layer_loop: None }
    }

    fn push(&mut self, step: Step) -> Term {
        self.list.push(step);
        Term::Step(self.list.len() - 1)
    }

    /// The outputs take in each group of hidden neurons at once, which frees its registers.
    fn network(&mut self, neurons: &[Neuron], features: Vec<Term>, is_looped: bool) -> Vec<Term> {
        let hidden = neurons.iter().take_while(|it| it.layer != Neuron::OUTPUT).count();
        let first = features.len();
        let mut values: Vec<_> = features.into_iter().map(|term| (term, 1.0)).collect();
        let mut sums: Vec<_> = neurons.iter().map(Sum::new).collect();
        self.advance(&mut sums[hidden..], &values, 0..first);

        let links = |layer: &u8| {
            let is_in_it = |value: usize| value >= first && neurons[value - first].layer == *layer;
            let of = |it: &Neuron| {
                it.links.iter().filter(|link| it.layer == *layer || is_in_it(link.0)).count()
            };
            neurons.iter().map(of).sum::<usize>()
        };
        let looped = neurons[..hidden].iter().map(|it| it.layer).max_by_key(links);
        for layer in neurons[..hidden].chunk_by(|a, b| a.layer == b.layer) {
            if is_looped && looped == Some(layer[0].layer) {
                let (own, later) = sums[values.len() - first..].split_at_mut(layer.len());
                self.advance(later, &values, 0..values.len());
                self.write_loop(own, later, &values);
                // Nothing reads them again.
                values.extend(layer.iter().map(|_| (Term::Constant(0.0), 0.0)));
                continue;
            }
            for group in layer.chunks(GROUP) {
                let known = values.len();
                let own = &mut sums[known - first..][..group.len()];
                self.advance(own, &values, 0..known);
                values.extend(own.iter().map(|sum| self.activate(sum)));
                self.advance(&mut sums[hidden..], &values, known..values.len());
            }
        }
        let result = |sum: &Sum| match (sum.neuron.activation, sum.total) {
            (Activation::Clamp, Term::Constant(bias)) => Term::Constant(bias.clamp(0.0, 1.0)),
            _ => sum.total,
        };
        sums[hidden..].iter().map(result).collect()
    }

    /// Computes the `layer` that follows `values`, and adds it to the `later` sums. A link that was
    /// pruned has the weight 0, and each sum keeps its order, so the results are the unrolled ones.
    fn write_loop(&mut self, layer: &[Sum], later: &mut [Sum], values: &[(Term, f32)]) {
        let own = values.len()..values.len() + layer.len();
        let is_read = |value: &usize| layer.iter().any(|sum| sum.weight(*value).is_some());
        let sources: Vec<_> = (0..values.len()).filter(is_read).collect();
        let mut readers: Vec<_> = later
            .iter_mut()
            .filter(|it| own.clone().any(|value| it.weight(value).is_some()))
            .collect();
        if readers.is_empty() {
            return;
        }
        let width = 1 + sources.len() + readers.len();
        let inputs = width + readers.len() + sources.len();
        let (mut round, mut neuron) =
            (Self::with_inputs(inputs), Sum { total: Term::Step(0), ..layer[0] });
        for number in 0..sources.len() {
            let terms =
                [Term::Step(width + readers.len() + number), Term::Step(1 + number), neuron.total];
            neuron.total =
                round.push(Step::Fma(terms, neuron.clamps() && number + 1 == sources.len()));
        }
        let (result, factor) = round.activate(&neuron);
        for number in 0..readers.len() {
            let (weight, sum) =
                (Term::Step(1 + sources.len() + number), Term::Step(width + number));
            round.push(Step::Fma([result, weight, sum], false));
        }

        let row = |(sum, value): (&Sum, usize)| {
            let inward = sources.iter().map(|&it| sum.weight(it).unwrap_or(0.0) * values[it].1);
            let outward = readers.iter().map(|it| it.weight(value).unwrap_or(0.0) * factor);
            [sum.neuron.bias * sum.scale].into_iter().chain(inward).chain(outward).collect()
        };
        self.layer_loop = Some(LayerLoop {
            rows: layer.iter().zip(own.clone()).map(row).collect(),
            sources: sources.iter().map(|&it| values[it].0).collect(),
            sums: readers.iter().map(|it| it.total).collect(),
            round: round.list.split_off(inputs),
        });
        for (number, sum) in readers.iter_mut().enumerate() {
            sum.total = self.push(Step::Looped(number));
            sum.done = sum.neuron.links.partition_point(|link| link.0 < own.end);
        }
        for sum in readers.into_iter().filter(|it| it.clamps() && it.done == it.neuron.links.len())
        {
            sum.total =
                self.push(Step::Fma([sum.total, Term::Constant(1.0), Term::Constant(0.0)], true));
        }
    }

    /// Adds to each sum its links from these `sources`. A value is a term times a factor.
    fn advance(&mut self, sums: &mut [Sum], values: &[(Term, f32)], sources: Range<usize>) {
        let is_due =
            |sum: &Sum| sum.neuron.links.get(sum.done).is_some_and(|it| sources.contains(&it.0));
        while sums.iter().any(is_due) {
            for sum in sums.iter_mut().filter(|sum| is_due(sum)) {
                let links = &sum.neuron.links;
                let (source, weight) = links[sum.done];
                sum.done += 1;
                let weight = Term::Constant(weight * sum.scale * values[source].1);
                let step = Step::Fma(
                    [values[source].0, weight, sum.total],
                    sum.clamps() && sum.done == links.len(),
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

    fn clamps(&self) -> bool {
        !matches!(self.neuron.activation, Activation::Linear | Activation::Sigmoid)
    }

    /// That of its link from `value`, times `scale`.
    fn weight(&self, value: usize) -> Option<f32> {
        self.neuron.links.iter().find(|link| link.0 == value).map(|link| link.1 * self.scale)
    }
}
