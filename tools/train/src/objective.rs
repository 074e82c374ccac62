//! What training makes small.

use crate::network::{exp2, larger};
use crate::row::{BATCH, Row};

/// How the error of a real or whole output counts. Classes are trained by cross-entropy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objective {
    /// Its size, over the mean size of the output.
    Absolute,
    /// Its size, over the size of that sample.
    Relative,
    /// Its square.
    Squared,
}

/// An output that is not constant.
#[derive(Clone, Copy)]
pub enum Head {
    /// One neuron. A result `y` stands for `(y + origin) * unit` times the output's mean size.
    Number { origin: f32, unit: f32 },
    /// A neuron for each class but the first, whose score is 0.
    Class { neurons: usize },
}

pub struct Heads {
    pub list: Vec<Head>,
    pub objective: Objective,
}

/// The share of the mean size under which an error counts by its square, so that it has a slope.
pub const SMOOTH: f32 = 1.0 / 512.0;
/// Cross-entropy is some ten times the share of wrong classes, which is what the loss counts.
pub const CLASS_WEIGHT: f32 = 0.125;

impl Heads {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Writes the derivative of the objective by each result, and adds each head's error to
    /// `errors`. A clamped output gets that of its result, so that it can come back from a bound.
    #[inline(always)]
    pub fn compare(
        &self,
        results: &[Row],
        targets: &[Row],
        emphasis: &[f32],
        deltas: &mut [Row],
        errors: &mut [f32],
    ) {
        let mut first = 0;
        for (index, head) in self.list.iter().enumerate() {
            let (target, emphasis) = (&targets[index], emphasis[index] / BATCH as f32);
            match *head {
                Head::Number { origin, unit } => {
                    let scale = match self.objective {
                        Objective::Relative => Row::from_fn(|at| {
                            1.0 / larger((target[at] + origin).abs(), 0.02 / unit)
                        }),
                        _ => Row([unit; BATCH]),
                    };
                    let error = Row::from_fn(|at| (results[first][at] - target[at]) * scale[at]);
                    let slope = if self.objective == Objective::Squared {
                        error
                    } else {
                        Row::from_fn(|at| -larger(-larger(error[at] / SMOOTH, -1.0), -1.0))
                    };
                    deltas[first] = Row::from_fn(|at| emphasis * scale[at] * slope[at]);
                    errors[index] += error.dot(&slope);
                    first += 1;
                }
                Head::Class { neurons } => {
                    let (scores, deltas) = (&results[first..][..neurons], &mut deltas[first..]);
                    errors[index] += classify(scores, target, emphasis * CLASS_WEIGHT, deltas);
                    first += neurons;
                }
            }
        }
    }

    /// The loss of each head, from the `errors` of so many batches.
    pub fn losses(&self, errors: &[f32], batches: usize) -> Vec<f32> {
        let loss = |(head, error): (&Head, &f32)| {
            let mean = error / (batches * BATCH) as f32;
            let is_number = matches!(head, Head::Number { .. });
            if is_number && self.objective == Objective::Squared { mean.sqrt() } else { mean }
        };
        self.list.iter().zip(errors).map(loss).collect()
    }
}

/// The derivatives of the cross-entropy of a softmax in base 2. Returns the count of wrong classes.
#[inline(always)]
fn classify(scores: &[Row], class: &Row, weight: f32, deltas: &mut [Row]) -> f32 {
    let (mut best, mut chosen) = (Row::ZERO, Row::ZERO);
    for (number, score) in (1_u8..).map(f32::from).zip(scores) {
        chosen = Row::from_fn(|at| if score[at] > best[at] { number } else { chosen[at] });
        best = Row::from_fn(|at| larger(score[at], best[at]));
    }
    let mut total = Row::from_fn(
        #[inline(always)]
        |at| exp2(-best[at]),
    );
    for (score, odds) in scores.iter().zip(&mut *deltas) {
        *odds = Row::from_fn(
            #[inline(always)]
            |at| exp2(score[at] - best[at]),
        );
        total = Row::from_fn(|at| total[at] + odds[at]);
    }
    for (number, odds) in (1_u8..).map(f32::from).zip(&mut deltas[..scores.len()]) {
        *odds = Row::from_fn(|at| weight * (odds[at] / total[at] - f32::from(class[at] == number)));
    }
    Row::from_fn(|at| f32::from(chosen[at] != class[at])).sum()
}

/// One figure for all heads, in which the worst counts most, as it does in a workload's loss.
pub fn combined(losses: &[f32]) -> f32 {
    (losses.iter().map(|loss| loss * loss).sum::<f32>() / losses.len() as f32).sqrt()
}
