//! Axes: their range, their ticks, and where a value lies on them.

use crate::markup::shortened;
use crate::unit::{Unit, number};

/// An axis that may be logarithmic is so when its values span this factor.
const LOGARITHMIC_FROM: f64 = 12.0;
/// The most characters of a name on an axis or in a legend.
pub(super) const NAME_LENGTH: usize = 36;

/// What an axis of numbers shows. Its range follows from the values, and starts at 0.
#[derive(Clone, Debug, Default)]
pub struct Axis {
    label: String,
    pub(super) unit: Unit,
    is_fitted: bool,
    is_flush: bool,
    reaches: Option<f64>,
    pub(super) reference: Option<(f64, String)>,
    ticks: Vec<f64>,
}

impl Axis {
    /// An axis whose label gets the unit's symbol added.
    pub fn new(label: &str, unit: Unit) -> Self {
        Self { label: label.to_owned(), unit, ..Self::default() }
    }

    /// It need not start at 0, and is logarithmic if its values are far apart. Bars ignore this.
    pub fn fitted(self) -> Self {
        Self { is_fitted: true, ..self }
    }

    /// It ends at its largest value, and not at the next tick.
    pub fn flush(self) -> Self {
        Self { is_flush: true, ..self }
    }

    /// It goes at least up to `value`.
    pub fn reaching(self, value: f64) -> Self {
        Self { reaches: Some(value), ..self }
    }

    /// A dashed line marks `value`. It is in the legend if it has a name.
    pub fn with_reference(self, value: f64, name: &str) -> Self {
        Self { reference: value.is_finite().then(|| (value, name.to_owned())), ..self }
    }

    /// It has its ticks at these values.
    pub fn with_ticks(self, ticks: impl IntoIterator<Item = f64>) -> Self {
        Self { ticks: ticks.into_iter().collect(), ..self }
    }

    pub(super) fn starting_at_zero(&self) -> Self {
        Self { is_fitted: false, ..self.clone() }
    }

    pub(super) fn name(&self) -> &str {
        &self.label
    }

    pub(super) fn scale(&self, values: impl IntoIterator<Item = f64>) -> Scale {
        let extra = [self.reaches, self.reference.as_ref().map(|it| it.0)];
        let values =
            values.into_iter().chain(extra.into_iter().flatten()).filter(|&it| is_drawn(it));
        let (mut low, mut high) = values
            .fold(None, |range, it| Some(range.map_or((it, it), |(a, b)| (it.min(a), it.max(b)))))
            .unwrap_or((0.0, 1.0));
        let is_logarithmic = self.is_fitted && low > 1e-100 && high >= LOGARITHMIC_FROM * low;
        let (factor, symbol) = self.unit.scale_for(low.abs().max(high.abs()));

        let mut ticks;
        if is_logarithmic {
            let margin = (high / low).powf(0.04);
            (low, high) = (low / margin, high * margin);
            ticks = logarithmic_ticks(low, high);
        } else {
            (low, high) = self.widened(low, high);
            let step = round_step((high - low) / if self.is_fitted { 8.0 } else { 6.0 });
            if !self.is_fitted && !self.is_flush {
                high = (high / step - 1e-9).ceil() * step;
            }
            let (first, last) = ((low / step - 1e-9).ceil(), (high / step + 1e-9).floor());
            ticks = (first as i64..=last as i64).map(|index| index as f64 * step).collect();
        }
        if !self.ticks.is_empty() {
            ticks.clone_from(&self.ticks);
            ticks.retain(|tick| (low..=high).contains(tick));
        }
        let notes = [symbol, if is_logarithmic { "log scale" } else { "" }];
        let notes: Vec<_> = notes.into_iter().filter(|note| !note.is_empty()).collect();
        let label = shortened(&self.label, 2 * NAME_LENGTH);
        Scale {
            title: if notes.is_empty() { label } else { format!("{label} ({})", notes.join(", ")) },
            ticks: ticks.iter().copied().zip(tick_labels(&ticks, factor)).collect(),
            low,
            high,
            is_logarithmic,
            has_categories: false,
        }
    }

    /// The range of a linear axis for these values. It is never empty.
    fn widened(&self, low: f64, high: f64) -> (f64, f64) {
        if !self.is_fitted {
            return (low.min(0.0), if high > 1e-100 { high } else { 1.0 });
        }
        let size = low.abs().max(high.abs());
        let margin = if size > 1e-100 { (0.09 * (high - low)).max(0.005 * size) } else { 0.01 };
        (low - margin, high + margin)
    }
}

/// Whether a value has a place in a chart. Larger ones would overflow in the arithmetic of ranges.
pub(super) fn is_drawn(value: f64) -> bool {
    value.abs() < 1e100
}

/// The next of 1, 2, 5, 10, ... from `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&it| it >= least).unwrap_or(10.0 * power)
}

fn logarithmic_ticks(low: f64, high: f64) -> Vec<f64> {
    let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
    let multiples: &[f64] = if high / low < 1e3 { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let decades = (first..=last).step_by(1 + (last - first) as usize / 10);
    let ticks = decades.flat_map(|power| multiples.iter().map(move |it| it * 10_f64.powi(power)));
    ticks.filter(|tick| (low..=high).contains(tick)).collect()
}

/// With as many decimals as the finest tick needs.
fn tick_labels(ticks: &[f64], factor: f64) -> Vec<String> {
    let size = ticks.iter().fold(0.0, |size: f64, tick| size.max((tick * factor).abs()));
    let is_whole = |value: f64| (value - value.round()).abs() <= 1e-6 * value.abs();
    let suffixes = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let fits =
        |unit: f64| size >= 5.0 * unit && ticks.iter().all(|it| is_whole(it * factor / unit));
    let (unit, suffix) =
        suffixes.into_iter().find(|it| size >= 1e4 && fits(it.0)).unwrap_or((1.0, ""));
    let values = || ticks.iter().map(|tick| tick * factor / unit);
    let decimals = (0..7).find(|&it| values().all(|value| is_whole(value * 10_f64.powi(it))));
    let label = |value: f64| match decimals {
        _ if value == 0.0 => "0".to_owned(),
        Some(0) => number(value.round()) + suffix,
        Some(decimals) => format!("{value:.0$}", decimals as usize),
        None => number(value),
    };
    values().map(label).collect()
}

/// An axis with its range and ticks.
pub(super) struct Scale {
    pub title: String,
    pub ticks: Vec<(f64, String)>,
    /// Category `i` lies at value `i`.
    pub has_categories: bool,
    pub low: f64,
    high: f64,
    is_logarithmic: bool,
}

impl Scale {
    pub fn of_categories(title: &str, names: &[String]) -> Self {
        let ticks = names.iter().enumerate();
        Self {
            title: shortened(title, 2 * NAME_LENGTH),
            ticks: ticks.map(|(at, name)| (at as f64, shortened(name, NAME_LENGTH))).collect(),
            has_categories: true,
            low: -0.5,
            high: names.len().max(1) as f64 - 0.5,
            is_logarithmic: false,
        }
    }

    /// The same, running the other way.
    pub fn reversed(self) -> Self {
        Self { low: self.high, high: self.low, ..self }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let [value, low, high] =
            [value, self.low, self.high].map(|it| if self.is_logarithmic { it.ln() } else { it });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(axis: Axis, values: &[f64]) -> String {
        let scale = axis.scale(values.iter().copied());
        let ticks: Vec<_> = scale.ticks.iter().map(|it| it.1.as_str()).collect();
        format!("{}: {}", scale.title, ticks.join(" "))
    }

    #[test]
    fn ticks_are_round_and_in_the_unit_of_the_title() {
        let axis = |unit| Axis::new("x", unit);
        assert_eq!(described(axis(Unit::Share), &[0.574]), "x (%): 0 10 20 30 40 50 60");
        assert_eq!(described(axis(Unit::Seconds), &[2.4e-3]), "x (ms): 0 0.5 1.0 1.5 2.0 2.5");
        assert_eq!(described(axis(Unit::Number).flush(), &[50110.0]), "x: 0 10k 20k 30k 40k 50k");
        let wide = described(axis(Unit::Number).fitted(), &[1.0, 60.0]);
        assert_eq!(wide, "x (log scale): 1 2 5 10 20 50");
    }

    #[test]
    fn any_values_give_a_few_ticks_and_lie_in_order() {
        let values = [0.0, 1e-310, 1e-99, -3.0, 1.0, 1.0 + 1e-15, 7e9, 1e99, f64::MAX, f64::NAN];
        for (a, b) in values.iter().flat_map(|&a| values.map(|b| (a, b))) {
            for axis in [Axis::default(), Axis::default().fitted()] {
                let scale = axis.scale([a, b]);
                assert!((1..=12).contains(&scale.ticks.len()), "{a} {b}: {:?}", scale.ticks);
                if is_drawn(a) && is_drawn(b) {
                    assert!(scale.share(a.min(b)) <= scale.share(a.max(b)), "{a} {b}");
                }
            }
        }
    }
}
