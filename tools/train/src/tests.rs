use crate::batch::{Batch, Pass, run};
use crate::objective::{CLASS_WEIGHT, Head, SMOOTH};
use crate::random::Random;
use crate::row::BATCH;
use crate::*;

const HIDDEN: [Activation; 4] =
    [Activation::Relu, Activation::Relu2, Activation::Clamp, Activation::Sigmoid];

/// The inputs are a real number, one that lies far from 0, a label and a constant.
fn exact([x, y, kind, _]: [f64; 4]) -> [f64; 3] {
    let y = y - 1000.0;
    let quarter = f64::from(x > 0.0) + 2.0 * f64::from(y > 0.0);
    [3.0 + x * y + f64::from(kind == 5.0), 10.0 * quarter, (20.0 + 10.0 * x).round()]
}

fn inputs(count: usize, seed: u64) -> Vec<[f64; 4]> {
    let mut random = Random::new(seed);
    let sample = |_| {
        let (x, y) = (random.signed(), 1000.0 + random.signed());
        [x.into(), y.into(), [2.0, 5.0, 7.0][random.below(3)], 0.5]
    };
    (0..count).map(sample).collect()
}

fn problem(
    inputs: &[[f64; 4]],
    outputs: usize,
    objective: Objective,
) -> Result<Problem, BadSamples> {
    let column = |kind, value: &dyn Fn(&[f64; 4]) -> f64| {
        Column::new(kind, inputs.iter().map(value).collect())
    };
    let kinds = [Kind::Real, Kind::Real, Kind::Label, Kind::Real].into_iter().enumerate();
    let input_columns: Vec<_> = kinds.map(|(at, kind)| column(kind, &|it| it[at])).collect();
    let kinds = [Kind::Real, Kind::Label, Kind::Count].into_iter().take(outputs).enumerate();
    let output_columns: Vec<_> =
        kinds.map(|(at, kind)| column(kind, &|&it| exact(it)[at])).collect();
    Problem::new(&input_columns, &output_columns, objective, 1)
}

/// The objective of a real output and a class, in f64 and with none of the trainer's code.
fn objective(problem: &Problem, network: &Network, parameters: &[f64], batch: &Batch) -> f64 {
    let of_sample = |at: usize| {
        let mut values: Vec<f64> = batch.features.iter().map(|row| row[at].into()).collect();
        let mut parameters = parameters.iter();
        for neuron in &network.neurons {
            let terms = [1.0].into_iter().chain(neuron.links.iter().map(|link| values[link.0]));
            let z: f64 = terms.zip(&mut parameters).map(|(value, weight)| value * weight).sum();
            values.push(match neuron.activation {
                Activation::Linear => z,
                Activation::Relu => z.max(0.0),
                Activation::Relu2 => z.max(0.0).powi(2),
                Activation::Clamp => z.clamp(0.0, 1.0),
                Activation::Sigmoid => 1.0 / (1.0 + (-z).exp2()),
            });
        }
        let (Head::Number { origin, unit }, &[.., result, a, b, c]) =
            (problem.heads.list[0], &values[..])
        else {
            panic!("the first output is real")
        };
        let (target, unit) = (f64::from(batch.targets[0][at]), f64::from(unit));
        let smooth = f64::from(SMOOTH);
        let huber = |it: f64| if it < smooth { it * it / 2.0 / smooth } else { it - smooth / 2.0 };
        let error = (result - target).abs();
        let number = match problem.heads.objective {
            Objective::Absolute => huber(error * unit),
            Objective::Relative => huber(error / (target + f64::from(origin)).abs()),
            Objective::Squared => (error * unit).powi(2) / 2.0,
        };
        let scores = [0.0, a, b, c];
        let all = scores.iter().map(|it| it.exp2()).sum::<f64>().log2();
        number + f64::from(CLASS_WEIGHT) * (all - scores[batch.targets[1][at] as usize])
    };
    (0..BATCH).map(of_sample).sum::<f64>() / BATCH as f64
}

#[test]
fn gradients_agree_with_finite_differences() {
    const STEP: f64 = 1e-7;
    for kind in [Objective::Absolute, Objective::Relative, Objective::Squared] {
        let problem = problem(&inputs(640, 0), 2, kind).unwrap();
        for (activation, widths) in
            HIDDEN.into_iter().flat_map(|it| [(it, &[3][..]), (it, &[4, 3])])
        {
            let (network, batch) = (problem.network(widths, activation, 2), &problem.training[0]);
            let mut pass = Pass::new(&network, &problem.heads);
            run(&mut pass, &problem.heads, batch, true);
            for (index, &slope) in pass.gradient.iter().enumerate() {
                let moved = |step: f64| {
                    let mut parameters: Vec<f64> =
                        pass.parameters.iter().map(|&it| it.into()).collect();
                    parameters[index] += step;
                    objective(&problem, &network, &parameters, batch)
                };
                let expected = (moved(STEP) - moved(-STEP)) / (2.0 * STEP);
                let is_close = (f64::from(slope) - expected).abs() < 1e-6 + 1e-3 * expected.abs();
                assert!(is_close, "{kind:?} {activation:?} {index}: {slope} for {expected}");
            }
        }
    }
}

#[test]
fn the_portable_and_the_vector_path_give_the_same_bits() {
    let problem = problem(&inputs(640, 0), 3, Objective::Absolute).unwrap();
    for activation in HIDDEN {
        let (network, batch) = (problem.network(&[9, 5], activation, 3), &problem.training[1]);
        let [mut portable, mut best] = [(); 2].map(|()| Pass::new(&network, &problem.heads));
        portable.forward(&problem.heads, batch);
        portable.backward();
        run(&mut best, &problem.heads, batch, true);
        assert_eq!((portable.gradient, portable.errors), (best.gradient, best.errors));
    }
}

#[test]
fn a_pruned_model_holds_on_new_samples_of_every_kind() {
    let problem = problem(&inputs(8000, 0), 3, Objective::Absolute).unwrap();
    for activation in HIDDEN {
        let mut network = problem.network(&[12], activation, 4);
        problem.fit(&mut network, Schedule::fresh(4000), 5);
        problem.prune(&mut network, 60);
        problem.fit(&mut network, Schedule::further(4000), 6);
        assert!(network.weights() <= 60 && problem.loss(&network) < 0.025, "{activation:?}");

        let (model, mut errors) = (problem.model(&network), [0.0; 3]);
        assert!(matches!(model.inputs[2..], [Input::Class(_), Input::Constant(0.5)]));
        for sample in inputs(1000, 7) {
            let (got, exact) = (model.evaluate(&sample), exact(sample));
            assert!(got[2].fract() == 0.0 && (10.0..=30.0).contains(&got[2]));
            errors[0] += (got[0] - exact[0]).abs() / 3.0;
            errors[1] += f64::from(got[1] != exact[1]);
            errors[2] += (got[2] - exact[2]).abs() / 20.0;
        }
        assert!(errors.iter().all(|&sum| sum < 40.0), "{activation:?}: {errors:?}");
    }
}

#[test]
fn bad_samples_are_refused() {
    let refusal = |inputs: &[[f64; 4]]| problem(inputs, 3, Objective::Absolute).err();
    assert_eq!(refusal(&inputs(639, 0)), Some(BadSamples::TooFew(639)));
    assert_eq!(refusal(&[[1.0; 4]; 700]), Some(BadSamples::Constant));
    let mut samples = inputs(700, 0);
    (samples[3][0], samples[9][1]) = (f64::NAN, 1e300);
    assert_eq!(refusal(&samples), Some(BadSamples::NotFinite(2)));
}
