//! What a figure counts in, and how it reads.

/// What a figure counts in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// A plain number: `0.0123`, `12.3`, `1,234`.
    #[default]
    Number,
    /// A share of 1: `12.3%`.
    Share,
    /// A loss of quality, as a share that reads as 0 only if there is none: `1.23%`.
    Loss,
    /// A ratio: `1.234×`.
    Factor,
    /// `1.23 ms`.
    Seconds,
    /// `1.23 mJ`.
    Joules,
}

impl Unit {
    /// The figure with its unit. One that is not finite stands for one that is missing.
    pub fn format(self, value: f64) -> String {
        let (scale, symbol) = self.scale_for(value);
        let scaled = value * scale;
        match self {
            _ if !scaled.is_finite() => "–".to_owned(),
            Self::Number => number(value),
            Self::Share if scaled.abs() < 1e3 => format!("{scaled:.1}%"),
            Self::Loss if scaled > 0.0 && scaled < 0.005 => "<0.01%".to_owned(),
            Self::Loss if scaled > 0.0 && scaled < 1e3 => format!("{scaled:.2}%"),
            Self::Factor if value.abs() < 10.0 => format!("{value:.3}×"),
            Self::Seconds | Self::Joules if scaled.abs() < 1e3 => format!("{scaled:.2} {symbol}"),
            Self::Seconds | Self::Joules => format!("{} {symbol}", number(scaled)),
            _ => format!("{}{symbol}", number(scaled)),
        }
    }

    /// The factor and the symbol that suit figures of this size.
    pub(crate) fn scale_for(self, size: f64) -> (f64, &'static str) {
        let prefixed = |symbols: [&'static str; 4]| match size.abs() {
            0.0 | 1.0.. => (1.0, symbols[0]),
            1e-3.. => (1e3, symbols[1]),
            1e-6.. => (1e6, symbols[2]),
            _ => (1e9, symbols[3]),
        };
        match self {
            Self::Number => (1.0, ""),
            Self::Share | Self::Loss => (100.0, "%"),
            Self::Factor => (1.0, "×"),
            Self::Seconds => prefixed(["s", "ms", "µs", "ns"]),
            Self::Joules => prefixed(["J", "mJ", "µJ", "nJ"]),
        }
    }
}

/// Whole numbers in full, and others to three digits or more.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        1e15.. => format!("{value:.2e}"),
        size if size >= 1e3 || size.fract() == 0.0 => {
            let mut digits = format!("{size:.0}");
            for at in (1..digits.len()).rev().skip(2).step_by(3) {
                digits.insert(at, ',');
            }
            if value < 0.0 { format!("-{digits}") } else { digits }
        }
        10.0.. => format!("{value:.1}"),
        1.0.. => format!("{value:.2}"),
        1e-2.. => format!("{value:.3}"),
        _ => format!("{value:.2e}"),
    }
}

/// `1 launch`, `1,200 launches`.
pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", number(count as f64), if count == 1 { one } else { many })
}

/// Of the finite values. NaN if there are none.
pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let finite = values.into_iter().filter(|value| value.is_finite());
    let (sum, count) = finite.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        let numbers = [0.0, 7.0, 999.0, 1000.0, -123456.0, 1234567.8, 12.34, 0.5, 0.0001, 1e20];
        let expected = "0 7 999 1,000 -123,456 1,234,568 12.3 0.500 1.00e-4 1.00e20";
        assert_eq!(numbers.map(number).join(" "), expected);
        assert_eq!([0.0, 1e-9, 0.0123].map(|it| Unit::Loss.format(it)), ["0%", "<0.01%", "1.23%"]);
        assert_eq!(
            [Unit::Seconds.format(2.43e-5), Unit::Joules.format(2.0)],
            ["24.30 µs", "2.00 J"]
        );
        assert_eq!([Unit::Factor.format(1.5), Unit::Share.format(f64::NAN)], ["1.500×", "–"]);
    }

    #[test]
    fn means_leave_out_what_is_missing() {
        assert_eq!(mean([2.0, f64::INFINITY, f64::NAN, 8.0]), 5.0);
        assert!(mean([]).is_nan());
    }
}
