//! What each value of each axis does, apart from the other axes.
//!
//! A plain mean by value misleads where a sample or a failure leaves holes in the grid. So a figure
//! is fitted as a sum of one term for each axis. On a full grid that gives the plain means.

use super::data::{Design, Row, Sweep};
use crate::unit::mean;

const MAX_ROUNDS: usize = 40;
const SETTLED: f64 = 1e-6;

/// By axis, then by value. It is NaN for a value that no point has.
pub type ByValue = Vec<Vec<f64>>;

/// Each has an entry for each workload.
pub struct Effects {
    /// The logarithms of speed and of energy, against the first value of the axis that ran.
    pub speed: Vec<ByValue>,
    pub energy: Vec<ByValue>,
    pub loss: Vec<ByValue>,
}

impl Effects {
    /// `rows` are those that succeeded, by workload.
    pub fn new(sweep: &Sweep, rows: &[Vec<&Row>]) -> Self {
        let sizes: Vec<_> = sweep.axes.iter().map(|axis| axis.values.len()).collect();
        let of = |figure: fn(&Design) -> f64| -> Vec<ByValue> {
            let of_workload = |rows: &Vec<&Row>| {
                let points = rows.iter().map(|row| (&row.design.values[..], figure(&row.design)));
                fit(&sizes, &points.filter(|it| it.1.is_finite()).collect::<Vec<_>>())
            };
            rows.iter().map(of_workload).collect()
        };
        Self {
            speed: relative(of(|it| -it.seconds.ln()), sizes.len()),
            energy: relative(of(|it| it.joules.ln()), sizes.len()),
            loss: of(|it| it.loss),
        }
    }

    /// The slowest and the fastest value of an axis over all workloads, and the speed-up between.
    pub fn span(&self, axis: usize) -> Option<(usize, usize, f64)> {
        let speeds = over_workloads(&self.speed, axis);
        let known = || (0..speeds.len()).filter(|&value| speeds[value].is_finite());
        let order = |a: &usize, b: &usize| speeds[*a].total_cmp(&speeds[*b]);
        let (slowest, fastest) = (known().min_by(order)?, known().max_by(order)?);
        Some((slowest, fastest, (speeds[fastest] - speeds[slowest]).exp()))
    }
}

/// The mean for each value of an axis.
pub fn over_workloads(effects: &[ByValue], axis: usize) -> Vec<f64> {
    let values = 0..effects.first().map_or(0, |it| it[axis].len());
    values.map(|value| mean(effects.iter().map(|it| it[axis][value]))).collect()
}

/// Makes each axis 0 at the first value that the most workloads have run. A workload that lacks
/// that value is laid over the others by the values that it has.
fn relative(mut effects: Vec<ByValue>, axes: usize) -> Vec<ByValue> {
    for axis in 0..axes {
        let count = |value: usize| effects.iter().filter(|it| it[axis][value].is_finite()).count();
        let values = 0..effects.first().map_or(0, |it| it[axis].len());
        let Some(base) = values.rev().max_by_key(|&value| count(value)) else { continue };
        let shift = |curve: &mut Vec<f64>, by: f64| curve.iter_mut().for_each(|it| *it -= by);
        let (mut with_base, without): (Vec<_>, Vec<_>) =
            effects.iter_mut().map(|it| &mut it[axis]).partition(|it| it[base].is_finite());
        with_base.iter_mut().for_each(|curve| shift(curve, curve[base]));
        for curve in without {
            let gaps = curve.iter().enumerate().filter(|it| it.1.is_finite());
            let gap = mean(gaps.map(|(at, own)| own - mean(with_base.iter().map(|it| it[at]))));
            shift(curve, gap);
        }
    }
    effects
}

/// The figure at each value of each axis, with the other axes at their mean. It is found by least
/// squares, one axis after another.
fn fit(sizes: &[usize], points: &[(&[usize], f64)]) -> ByValue {
    let level = mean(points.iter().map(|point| point.1));
    let mut residuals: Vec<_> = points.iter().map(|point| point.1 - level).collect();
    let mut terms: ByValue = sizes.iter().map(|&size| vec![level; size]).collect();
    for _ in 0..MAX_ROUNDS {
        let mut largest_step = 0.0_f64;
        for (axis, terms) in terms.iter_mut().enumerate() {
            let mut sums = vec![(0.0, 0.0); terms.len()];
            for ((values, _), residual) in points.iter().zip(&residuals) {
                let (sum, count) = &mut sums[values[axis]];
                (*sum, *count) = (*sum + residual, *count + 1.0);
            }
            let steps: Vec<f64> = sums.iter().map(|(sum, count)| sum / count).collect();
            for ((values, _), residual) in points.iter().zip(&mut residuals) {
                *residual -= steps[values[axis]];
            }
            for (term, step) in terms.iter_mut().zip(steps) {
                *term += step;
                largest_step = largest_step.max(step.abs());
            }
        }
        if largest_step < SETTLED {
            break;
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near(got: &[f64], expected: &[f64]) {
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-4 || a.is_nan() && b.is_nan();
        assert!(got.len() == expected.len() && got.iter().zip(expected).all(is_near), "{got:?}");
    }

    #[test]
    fn a_full_grid_gives_the_plain_means() {
        let points: [(&[usize], f64); 4] =
            [(&[0, 0], 1.0), (&[0, 1], 2.0), (&[1, 0], 3.0), (&[1, 1], 10.0)];
        assert_near(&fit(&[2, 2], &points).concat(), &[1.5, 6.5, 2.0, 6.0]);
    }

    #[test]
    fn holes_in_the_grid_do_not_bias_an_axis() {
        // The first axis adds 1, and the second 10. Plain means would give the first one 6.
        let points: [(&[usize], f64); 3] = [(&[0, 0], 0.0), (&[0, 1], 10.0), (&[1, 1], 11.0)];
        let effects = relative(vec![fit(&[3, 2], &points)], 2);
        assert_near(&effects[0].concat(), &[0.0, 1.0, f64::NAN, 0.0, 10.0]);
    }

    #[test]
    fn a_workload_without_the_base_value_is_laid_over_the_others() {
        let effects = [[5.0, 6.0, f64::NAN], [7.0, f64::NAN, 10.0], [f64::NAN, 21.0, 23.0]];
        let effects = relative(effects.map(|it| vec![it.to_vec()]).to_vec(), 1);
        assert_near(&over_workloads(&effects, 0), &[0.0, 1.0, 3.0]);
    }
}
