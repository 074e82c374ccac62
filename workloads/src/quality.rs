//! How far the outputs of an approximated run are from the exact ones.

use serde::{Deserialize, Serialize};

use crate::number::DType;
use crate::outcome::Output;

/// A way to measure a buffer's loss of quality. Each gives 0 for equal buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Metric {
    /// `sum |got - exact| / sum |exact|`.
    #[default]
    RelativeL1,
    /// The mean of `|got - exact| / |exact|`, each at most 1.
    MeanRelativeError,
    /// The root of the mean squared error, over the span of the exact values.
    NormalisedRmse,
    /// That root over the peak value, which is `10^(-PSNR / 20)`: a loss of 0.01 is 40 dB.
    Psnr,
    /// The share of elements that differ.
    MissRate,
    /// The share of bytes that differ.
    ByteMismatch,
}

/// The quality of all outputs of a run, which is that of the worst.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quality {
    /// The metric of the worst buffer.
    pub metric: Metric,
    /// Its loss.
    pub loss: f64,
    /// Each output buffer, in the workload's order.
    pub buffers: Vec<BufferQuality>,
}

/// One output buffer under every [`Metric`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BufferQuality {
    /// Its name in the workload.
    pub name: String,
    /// The metric that the workload chose for it.
    pub metric: Metric,
    /// The loss by that metric.
    pub loss: f64,
    /// See [`Metric::RelativeL1`].
    pub relative_l1: f64,
    /// See [`Metric::MeanRelativeError`].
    pub mean_relative_error: f64,
    /// See [`Metric::NormalisedRmse`].
    pub normalised_rmse: f64,
    /// The peak signal-to-noise ratio in decibels, unless there is no error.
    pub psnr_db: Option<f64>,
    /// See [`Metric::MissRate`].
    pub miss_rate: f64,
    /// See [`Metric::ByteMismatch`].
    pub byte_mismatch: f64,
}

impl Quality {
    pub(crate) fn new(buffers: Vec<BufferQuality>) -> Self {
        let (metric, loss) =
            worst(&buffers).map_or_else(Default::default, |it| (it.metric, it.loss));
        Self { metric, loss, buffers }
    }

    /// The first buffer with the greatest loss, if the workload has an output.
    pub fn worst(&self) -> Option<&BufferQuality> {
        worst(&self.buffers)
    }
}

fn worst(buffers: &[BufferQuality]) -> Option<&BufferQuality> {
    buffers.iter().rev().max_by(|a, b| a.loss.total_cmp(&b.loss))
}

impl BufferQuality {
    pub(crate) fn new(output: &Output, got: &[u8], exact: &[u8]) -> Self {
        let peak = match output.image.and_then(|image| image.range) {
            Some((black, white)) => Some((white - black).abs()),
            None => (output.dtype == DType::U8).then_some(255.0),
        };
        Self::measure(&output.name, output.metric, output.dtype, peak, got, exact)
    }

    fn measure(
        name: &str,
        metric: Metric,
        dtype: DType,
        peak: Option<f64>,
        got: &[u8],
        exact: &[u8],
    ) -> Self {
        let scale = Scale::of(dtype.decode(exact));
        let elements = (exact.len() / dtype.bytes()) as f64;
        let (mut absolute, mut relative, mut squared, mut misses) = (0.0, 0.0, 0.0, 0.0);
        for (got, exact) in differing(dtype, got, exact) {
            let (error, size) = scale.error_and_size(got, exact);
            absolute += error;
            relative += share(error, size).min(1.0);
            squared += error * error;
            misses += 1.0;
        }
        let rmse = share(squared, elements).sqrt();
        let span = if scale.span > 0.0 { scale.span } else { scale.largest };
        let noise = share(rmse, peak.map_or(scale.largest, |peak| peak / scale.unit));
        let bytes = got.iter().zip(exact).filter(|(got, exact)| got != exact).count();
        let quality = Self {
            name: name.to_owned(),
            metric,
            loss: noise,
            relative_l1: share(absolute, scale.sum),
            mean_relative_error: share(relative, elements),
            normalised_rmse: share(rmse, span),
            psnr_db: (noise > 0.0).then(|| -20.0 * libm::log10(noise)),
            miss_rate: share(misses, elements),
            byte_mismatch: share(bytes as f64, exact.len() as f64),
        };
        let loss = match metric {
            Metric::RelativeL1 => quality.relative_l1,
            Metric::MeanRelativeError => quality.mean_relative_error,
            Metric::NormalisedRmse => quality.normalised_rmse,
            Metric::Psnr => noise,
            Metric::MissRate => quality.miss_rate,
            Metric::ByteMismatch => quality.byte_mismatch,
        };
        Self { loss, ..quality }
    }
}

/// The pairs of elements that differ. All NaNs are alike, and so are the two zeros.
fn differing(dtype: DType, got: &[u8], exact: &[u8]) -> impl Iterator<Item = (f64, f64)> {
    let is_integer = dtype.integer_range().is_some();
    let pairs = got.chunks_exact(dtype.bytes()).zip(exact.chunks_exact(dtype.bytes()));
    pairs
        .filter(|(got, exact)| got != exact)
        .flat_map(move |(got, exact)| dtype.decode(got).zip(dtype.decode(exact)))
        .filter(move |(got, exact)| is_integer || !(got == exact || got.is_nan() && exact.is_nan()))
}

/// The size of the finite exact values, in multiples of `unit`.
struct Scale {
    /// A power of two near the largest, which keeps sums and squares within the range of `f64`.
    unit: f64,
    largest: f64,
    span: f64,
    sum: f64,
    mean: f64,
}

impl Scale {
    fn of(exact: impl Iterator<Item = f64> + Clone) -> Self {
        let finite = exact.filter(|value| value.is_finite());
        let bounds = finite.clone().map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (min, max) = bounds.unwrap_or_default();
        let largest = max.max(-min);
        let unit = if largest > 0.0 { libm::scalbn(1.0, libm::ilogb(largest)) } else { 1.0 };
        let (sum, count) = finite.fold((0.0, 0.0), |(sum, n), it| (sum + it.abs() / unit, n + 1.0));
        let mean = if sum > 0.0 { sum / count } else { 1.0 };
        Self { unit, largest: largest / unit, span: max / unit - min / unit, sum, mean }
    }

    /// The error of a wrong element, and the size of the right one.
    fn error_and_size(&self, got: f64, exact: f64) -> (f64, f64) {
        if !exact.is_finite() {
            // There is no distance to take, so it counts as an average element that is wholly lost.
            return (self.mean, self.mean);
        }
        let got = if got.is_finite() { got } else { 0.0 };
        ((got / self.unit - exact / self.unit).abs(), exact.abs() / self.unit)
    }
}

/// `part / whole`, always finite. Any part of nothing is all of it.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).min(f64::MAX) } else { f64::from(part > 0.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(metric: Metric, got: &[f64], exact: &[f64]) -> BufferQuality {
        let bytes = |values: &[f64]| -> Vec<u8> {
            values.iter().flat_map(|value| value.to_le_bytes()).collect()
        };
        BufferQuality::measure("x", metric, DType::F64, None, &bytes(got), &bytes(exact))
    }

    #[test]
    fn each_metric_gives_the_value_worked_out_by_hand() {
        // The errors are 0, 3, 0 and 4, so their root mean square is 2.5.
        let (got, exact) = ([-5_i16, 4, 14, 16], [-5_i16, 1, 14, 20]);
        let [got, exact] = [got, exact].map(|it| it.map(i16::to_le_bytes).concat());
        for (metric, expected) in [
            (Metric::RelativeL1, 7.0 / 40.0),
            (Metric::MeanRelativeError, (1.0 + 0.2) / 4.0),
            (Metric::NormalisedRmse, 2.5 / 25.0),
            (Metric::Psnr, 2.5 / 20.0),
            (Metric::MissRate, 0.5),
            (Metric::ByteMismatch, 0.25),
        ] {
            let loss =
                |got| BufferQuality::measure("x", metric, DType::I16, None, got, &exact).loss;
            assert_eq!((loss(&got), loss(&exact)), (expected, 0.0), "{metric:?}");
        }
        let quality =
            BufferQuality::measure("x", Metric::Psnr, DType::I16, Some(250.0), &got, &exact);
        assert!((quality.psnr_db.unwrap() - 40.0).abs() < 1e-12);
    }

    #[test]
    fn what_is_not_finite_is_wholly_wrong_unless_it_is_exact() {
        let (nan, inf) = (f64::NAN, f64::INFINITY);
        let loss = |got, exact| measure(Metric::RelativeL1, got, exact).loss;
        let cases = [
            ([nan, -inf, 5.0], [1.0, 2.0, 5.0], 3.0 / 8.0),
            ([-nan, inf, -0.0], [nan, inf, 0.0], 0.0),
            ([7.0, 1.0, 3.0], [inf, 1.0, 3.0], 0.5),
        ];
        for (got, exact, expected) in &cases {
            assert_eq!(loss(got, exact), *expected, "{got:?}");
        }
        assert_eq!(measure(Metric::MissRate, &[nan, -0.0], &[0.0, 0.0]).loss, 0.5);
    }

    #[test]
    fn extreme_buffers_have_a_finite_loss() {
        let rmse = |got: &[f64], exact: &[f64]| measure(Metric::NormalisedRmse, got, exact).loss;
        assert_eq!(rmse(&[], &[]), 0.0);
        assert_eq!(rmse(&[0.0, 3.0], &[0.0, 0.0]), 1.0);
        assert_eq!(rmse(&[0.0, 0.0], &[f64::MAX, f64::MIN]), 0.5);
        assert_eq!(rmse(&[0.0, 0.0], &[1e-300, -1e-300]), 0.5);
        assert!((1e100..=f64::MAX).contains(&rmse(&[f64::MAX], &[1e-300])));
    }

    #[test]
    fn the_worst_buffer_stands_for_the_run() {
        let buffers = [(Metric::RelativeL1, 9.0), (Metric::MissRate, 9.0), (Metric::Psnr, 8.0)];
        let quality = Quality::new(buffers.map(|(it, got)| measure(it, &[got], &[10.0])).to_vec());
        assert_eq!((quality.metric, quality.loss), (Metric::MissRate, 1.0));
        assert_eq!(Quality::new(Vec::new()).loss, 0.0);
    }
}
