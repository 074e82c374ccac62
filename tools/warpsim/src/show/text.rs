//! Numbers, bars and PTX lines as text for people.

use warpsim_report::Unit;
use warpsim_sim::stats::{LineStats, Stall};

/// The width that the summary stays within.
pub const COLUMNS: usize = 100;

/// `part / whole`, or 0 where there is no whole.
pub fn ratio(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// `12.3%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// `1.23 ms`, in the unit that suits.
pub fn duration(seconds: f64) -> String {
    Unit::Seconds.format(seconds)
}

/// `1.23 mJ`, in the unit that suits.
pub fn energy(joules: f64) -> String {
    Unit::Joules.format(joules)
}

/// A loss of quality, which reads as 0 only if there is none.
pub fn loss(share: f64) -> String {
    match share {
        1e4.. => format!("{:.1e}%", (100.0 * share).min(f64::MAX)),
        _ => Unit::Loss.format(share),
    }
}

/// `rows` as lines of aligned columns. Those for which `is_text` holds are set to the left.
pub fn table(rows: &[Vec<String>], is_text: impl Fn(usize) -> bool) -> String {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = cell.chars().count().max(widths[column]);
    }
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let gap = " ".repeat(width - cell.chars().count());
            if is_text(column) { format!("{cell}{gap}  ") } else { format!("{gap}{cell}  ") }
        });
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A bar that is `width` characters long for a share of 1.
pub fn bar(share: f64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share * 8.0 * width as f64).round() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

/// `text` as lines of at most `width` characters, unless one word is longer.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// The cause that lost the most slots at `line`, if that is more than its issues used.
pub fn main_stall(line: &LineStats) -> Option<Stall> {
    let worst = Stall::ALL.iter().copied().max_by_key(|&cause| line.lost_slots(cause));
    worst.filter(|&cause| line.lost_slots(cause) > line.issues)
}

pub fn stall_label(cause: Stall) -> String {
    cause.name().replace('_', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        assert_eq!([duration(2.5), duration(0.0000243)], ["2.50 s", "24.30 µs"]);
        assert_eq!([0.0, 1e-9, 0.0123, 2e7].map(loss), ["0%", "<0.01%", "1.23%", "2.0e9%"]);
        assert_eq!([bar(0.0, 4), bar(0.375, 4), bar(1.0, 4)], ["", "█▌", "████"]);
        assert_eq!(wrapped("a bé c  long-word d", 4), ["a bé", "c", "long-word", "d"]);
    }
}
