//! How far the outputs of an approximated run are from the exact ones.

use bitvec::prelude::*;
use bitvec::vec::BitVec;
use serde::Serialize;

use crate::field::{Encoding, Field, FieldType, Reading, element};
use crate::format::{Image, Metric};
use crate::number::DType;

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

/// One output buffer under every [`Metric`]. The figures of a buffer with fields are those of the
/// field with the greatest loss.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BufferQuality {
    /// Its name in the workload.
    pub name: String,
    /// That field, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Field>,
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
    /// Of an output that is missing or has another size, so that no element can be matched.
    pub(crate) fn wholly_lost(exact: &Contents) -> Self {
        Self {
            name: exact.name.clone(),
            field: None,
            metric: exact.metric,
            loss: 1.0,
            relative_l1: 1.0,
            mean_relative_error: 1.0,
            normalised_rmse: 1.0,
            psnr_db: Some(0.0),
            miss_rate: 1.0,
            byte_mismatch: 1.0,
        }
    }

    pub(crate) fn new(got: &[u8], exact: &Contents) -> Self {
        let compare = |field: Field, places| Comparison { field, places, got, exact }.quality();
        if exact.fields.is_empty() {
            return Self { field: None, ..compare(Field::whole(exact.dtype.into()), None) };
        }
        // Nothing says what the bytes outside all fields are, but they may not change unseen.
        let mut rest = bitvec![1; got.len()];
        for field in &exact.fields {
            let size = field.dtype.bytes();
            field.places(got.len()).for_each(|at| rest[at..at + size].fill(false));
        }
        let fields = exact.fields.iter().map(|&field| compare(field, None));
        let all = fields.chain([compare(Field::whole(FieldType::B8), Some(&rest[..]))]);
        worst(&all.collect::<Vec<_>>()).expect("there is a field").clone()
    }
}

/// One field in two runs.
struct Comparison<'a> {
    field: Field,
    /// The bytes at which its elements count, if not all do.
    places: Option<&'a BitSlice>,
    got: &'a [u8],
    exact: &'a Contents,
}

/// An element in both runs.
#[derive(Clone, Copy)]
struct Pair {
    got: u64,
    exact: u64,
    /// Whether the exact run wrote it.
    is_written: bool,
}

impl Comparison<'_> {
    /// The elements that the exact run wrote, and any others that the runs leave different.
    fn pairs(&self) -> impl Iterator<Item = Pair> + Clone {
        let size = self.field.dtype.bytes();
        let places = self.field.places(self.got.len());
        let pairs = places.filter(|&at| self.places.is_none_or(|it| it[at])).map(move |at| Pair {
            got: element(self.got, at, size),
            exact: element(&self.exact.bytes, at, size),
            is_written: self
                .exact
                .written
                .as_ref()
                .is_none_or(|it| (at..at + size).any(|at| it[at])),
        });
        pairs.filter(|it| it.is_written || it.got != it.exact)
    }

    fn quality(&self) -> BufferQuality {
        let whole = self.field.reading();
        let quality = self.measure(whole, self.pairs());
        if whole.encoding != Encoding::Untyped || quality.miss_rate == 0.0 {
            return quality;
        }
        let pairs: Vec<Pair> = self.pairs().collect();
        let readings = whole.possibilities().map(|it| self.measure(it, pairs.iter().copied()));
        let most = |all: BufferQuality, one: BufferQuality| BufferQuality {
            // Most readings are wrong, and bits that are no float can differ by any factor as one.
            loss: all.loss.max(one.loss.min(1.0)),
            relative_l1: all.relative_l1.max(one.relative_l1.min(1.0)),
            mean_relative_error: all.mean_relative_error.max(one.mean_relative_error),
            normalised_rmse: all.normalised_rmse.max(one.normalised_rmse.min(1.0)),
            psnr_db: all.psnr_db.map(|db| one.psnr_db.map_or(db, |it| db.min(it.max(0.0)))),
            ..all
        };
        readings.fold(quality, most)
    }

    fn measure(
        &self,
        reading: Reading,
        pairs: impl Iterator<Item = Pair> + Clone,
    ) -> BufferQuality {
        let output = self.exact;
        let peak = match output.image.and_then(|image| image.range) {
            Some((black, white)) => Some((white - black).abs()),
            None => (self.field.dtype == FieldType::U8 && reading.width == 8).then_some(255.0),
        };
        // An input that is overwritten by mistake adds to the error, but must not dilute it.
        let results = pairs.clone().filter(|it| it.is_written);
        let scale = Scale::of(results.map(|it| reading.value(it.exact)));
        let is_float = matches!(reading.encoding, Encoding::Float | Encoding::BrainFloat);
        let (mut absolute, mut relative, mut squared, mut misses) = (0.0, 0.0, 0.0, 0.0);
        let (mut elements, mut bytes) = (0.0, 0);
        for pair in pairs {
            let flipped = reading.bits(pair.got ^ pair.exact);
            elements += f64::from(pair.is_written || flipped != 0);
            if flipped == 0 {
                continue;
            }
            bytes += flipped.to_le_bytes().iter().filter(|&&byte| byte != 0).count();
            let (got, exact) = (reading.value(pair.got), reading.value(pair.exact));
            // All NaNs are alike, and so are the two zeros.
            if is_float && (got == exact || got.is_nan() && exact.is_nan()) {
                continue;
            }
            let (error, size) = scale.error_and_size(got, exact);
            absolute += error;
            relative += share(error, size).min(1.0);
            squared += error * error;
            misses += 1.0;
        }
        let rmse = share(squared, elements).sqrt();
        let span = if scale.span > 0.0 { scale.span } else { scale.largest };
        let noise = share(rmse, peak.map_or(scale.largest, |peak| peak / scale.unit));
        let quality = BufferQuality {
            name: output.name.clone(),
            field: Some(self.field),
            metric: output.metric,
            loss: noise,
            relative_l1: share(absolute, scale.sum),
            mean_relative_error: share(relative, elements),
            normalised_rmse: share(rmse, span),
            psnr_db: (noise > 0.0).then(|| -20.0 * libm::log10(noise)),
            miss_rate: share(misses, elements),
            byte_mismatch: share(bytes as f64, elements * f64::from(reading.width.div_ceil(8))),
        };
        let loss = match output.metric {
            Metric::RelativeL1 => quality.relative_l1,
            Metric::MeanRelativeError => quality.mean_relative_error,
            Metric::NormalisedRmse => quality.normalised_rmse,
            Metric::Psnr => noise,
            Metric::MissRate => quality.miss_rate,
            Metric::ByteMismatch => quality.byte_mismatch,
        };
        BufferQuality { loss, ..quality }
    }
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

/// An output after a run: a buffer, a file, or what a program copied back.
#[derive(Clone, Debug)]
pub(crate) struct Contents {
    pub name: String,
    /// Where it starts in the allocation of that name, if it is a copy of a part.
    pub offset: u64,
    pub dtype: DType,
    pub image: Option<Image>,
    pub metric: Metric,
    pub bytes: Vec<u8>,
    pub fields: Vec<Field>,
    /// A bit for each byte that a kernel wrote, if the run was watched.
    pub written: Option<BitVec>,
}

impl Contents {
    /// Plain elements, all of which count.
    pub fn new(name: &str, dtype: DType, bytes: Vec<u8>) -> Self {
        let (name, metric) = (name.to_owned(), Metric::default());
        Self {
            name,
            offset: 0,
            dtype,
            image: None,
            metric,
            bytes,
            fields: Vec::new(),
            written: None,
        }
    }
}

/// Runs are alike if they leave the same bytes, however those got there.
impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.offset, &self.bytes) == (&other.name, other.offset, &other.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(metric: Metric, dtype: DType, bytes: &[u8]) -> Contents {
        Contents { metric, ..Contents::new("x", dtype, bytes.to_vec()) }
    }

    fn measure(metric: Metric, got: &[f64], exact: &[f64]) -> BufferQuality {
        let bytes = |values: &[f64]| -> Vec<u8> {
            values.iter().flat_map(|value| value.to_le_bytes()).collect()
        };
        BufferQuality::new(&bytes(got), &contents(metric, DType::F64, &bytes(exact)))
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
            let loss = |got| BufferQuality::new(got, &contents(metric, DType::I16, &exact)).loss;
            assert_eq!((loss(&got), loss(&exact)), (expected, 0.0), "{metric:?}");
        }
        let mut exact = contents(Metric::Psnr, DType::I16, &exact);
        exact.image = Some(Image { width: 4, height: 1, channels: 1, range: Some((0.0, 250.0)) });
        assert!((BufferQuality::new(&got, &exact).psnr_db.unwrap() - 40.0).abs() < 1e-12);
    }

    #[test]
    fn only_what_a_run_writes_counts() {
        let mut exact = contents(Metric::RelativeL1, DType::U8, &[200, 200, 200, 4, 6]);
        exact.written = Some(bitvec![0, 0, 0, 1, 1]);
        let figures = |got: [u8; 5]| {
            let quality = BufferQuality::new(&got, &exact);
            (quality.loss, quality.miss_rate)
        };
        assert_eq!(figures([200, 200, 200, 4, 5]), (0.1, 0.5));
        assert_eq!(figures([200, 200, 203, 4, 5]), (0.4, 2.0 / 3.0));
    }

    #[test]
    fn a_buffer_loses_what_its_worst_field_does() {
        let mut exact = contents(Metric::RelativeL1, DType::U8, &[250, 4, 0, 250, 6, 0]);
        let member = |offset| Field { offset, stride: Some(3), ..Field::whole(FieldType::U8) };
        exact.fields = vec![member(0), member(1)];
        let quality = BufferQuality::new(&[240, 4, 0, 250, 5, 0], &exact);
        assert_eq!((quality.loss, quality.field), (0.1, Some(member(1))));
        assert_eq!(BufferQuality::new(&[250, 4, 1, 250, 6, 0], &exact).loss, 1.0);
    }

    #[test]
    fn an_untyped_word_loses_no_less_than_any_field_in_it() {
        let words =
            |word: fn(u32) -> u32| Vec::from_iter((0..500).flat_map(|at| word(at).to_le_bytes()));
        let mut exact =
            contents(Metric::RelativeL1, DType::U32, &words(|at| 0x4321_E7E0 + at % 32));
        let got = words(|at| {
            0x4321_E7E0 + at % 32 - u32::from(at % 320 == 7) - 0x400 * u32::from(at == 3)
        });
        let mut loss = |field| {
            exact.fields = vec![field];
            BufferQuality::new(&got, &exact).loss
        };
        let bound = loss(Field::whole(FieldType::B32));
        assert!(bound < 0.05, "{bound}");
        for (low, count) in (0..32).flat_map(|low| (1..=32 - low).map(move |count| (low, count))) {
            let field = Field { bits: Some((low, count)), ..Field::whole(FieldType::U32) };
            assert!(loss(field) <= bound, "{field}");
        }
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
