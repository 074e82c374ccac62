//! The numbers in a text.

use bitvec::prelude::*;

use crate::number::DType;
use crate::quality::Contents;

/// A column of whole numbers that stays or counts up by 1 over so many lines is an index, and no result.
const INDEXED_LINES: usize = 8;

/// Those of the lines that hold `filter`, or else of all.
pub(crate) fn numbers(name: &str, text: &str, filter: Option<&str>) -> Contents {
    let (mut values, mut is_result) = (Vec::new(), BitVec::<usize>::new());
    // For each of the first columns: the places of its latest numbers, for as long as they may be indices.
    let mut columns: [Vec<usize>; 3] = Default::default();
    for line in text.lines().filter(|line| filter.is_none_or(|it| line.contains(it))) {
        let first = values.len();
        add_numbers(line, &mut values);
        is_result.resize(values.len(), true);
        // The last number of a line is never an index.
        for (column, at) in columns.iter_mut().zip(first..values.len().saturating_sub(1)) {
            let follows = |&last: &usize| [0.0, 1.0].contains(&(values[at] - values[last]));
            if values[at].fract() != 0.0 || !column.last().is_some_and(follows) {
                column.clear();
            }
            column.push(at);
            if column.len() >= INDEXED_LINES {
                column.iter().rev().take(INDEXED_LINES).for_each(|&at| is_result.set(at, false));
            }
        }
    }
    let bytes = values.into_iter().flat_map(f64::to_le_bytes).collect();
    let written = is_result.iter().by_vals().flat_map(|it| [it; size_of::<f64>()]).collect();
    Contents { written: Some(written), ..Contents::new(name, DType::F64, bytes) }
}

/// Digits within a word, as in `GTX480`, are no number. A unit may follow one, as in `3ms`.
fn add_numbers(line: &str, values: &mut Vec<f64>) {
    let is_of_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let word = |text: &str| text.find(|c| !is_of_word(c)).unwrap_or(text.len());
        let unsigned = rest.strip_prefix(['-', '+']).unwrap_or(rest);
        let length = match decimal(unsigned.as_bytes()) {
            0 => word(unsigned),
            length => length,
        };
        let (token, after) = rest.split_at(rest.len() - unsigned.len() + length);
        // `parse` takes `nan` and `inf` too.
        values.extend(token.parse::<f64>());
        rest = if token.is_empty() { &rest[first.len_utf8()..] } else { after };
    }
}

/// The length of the decimal number that `text` starts with, or 0.
fn decimal(text: &[u8]) -> usize {
    let digits = |from: usize| text[from..].iter().take_while(|it| it.is_ascii_digit()).count();
    let mut end = digits(0);
    if text.get(end) == Some(&b'.') && end + digits(end + 1) > 0 {
        end += 1 + digits(end + 1);
    }
    if end > 0 && matches!(text.get(end), Some(b'e' | b'E')) {
        let start = end + 1 + usize::from(matches!(text.get(end + 1), Some(b'-' | b'+')));
        end = if digits(start) > 0 { start + digits(start) } else { end };
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outputs::Outputs;

    fn read(text: &str, filter: Option<&str>) -> Vec<f64> {
        DType::F64.decode(&numbers("", text, filter).bytes).collect()
    }

    #[test]
    fn numbers_are_found_among_words() {
        let text = "\u{feff}GTX480 sm_52: a[3]=-1.5e+2, .5 (7ms) 2e é-inf info\r\n1,2;3.";
        assert_eq!(
            read(text, None),
            [3.0, -150.0, 0.5, 7.0, 2.0, f64::NEG_INFINITY, 1.0, 2.0, 3.0]
        );
        assert!(read("-nan", None)[0].is_nan());
        assert_eq!(read("time 5\nsum 6\nsum 7", Some("sum")), [6.0, 7.0]);
    }

    #[test]
    fn line_numbers_do_not_dilute_the_loss() {
        let [got, exact] = [3, 4].map(|cost| {
            let text: String = (0..100).map(|line| format!("{line}) cost:{cost}\n")).collect();
            Outputs(vec![numbers("", &text, None)])
        });
        assert_eq!(got.quality(&exact).loss, 0.25);
    }
}
