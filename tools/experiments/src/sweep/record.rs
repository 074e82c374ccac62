//! The result of one point.

use std::collections::HashMap;

use serde::Serialize;
use warpsim_sim::Config;
use warpsim_sim::policy::registered_counters;
use warpsim_sim::stats::Counters;
use warpsim_workloads::Quality;

use crate::files::key::Key;
use crate::text::as_text;

pub const OK: &str = "ok";
pub const SECONDS: &str = "simulated_seconds";
/// The column of `results.csv` that has the loss of quality.
pub const LOSS: &str = "loss";
pub const METRIC: &str = "metric";

/// The end of its row in `results.csv`, from `status` on. It stays text, so that a row is the same
/// whether it was just simulated or read back.
pub struct Record(String);

impl Record {
    /// The columns after `status`.
    pub fn columns() -> impl Iterator<Item = &'static str> {
        counter_names().chain([SECONDS, LOSS, METRIC])
    }

    pub fn ok(config: &Config, total: &Counters, quality: Option<&Quality>) -> Self {
        let values: HashMap<_, _> =
            total.values().map(|(counter, value)| (counter.name, value)).collect();
        let counters: Vec<_> = counter_names().map(|name| values.get(name)).collect();
        let seconds = total.cycles as f64 / (f64::from(config.clock_mhz) * 1e6);
        let quality = (quality.map(|it| it.loss), quality.map(|it| it.metric));
        Self(csv_line((OK, counters, seconds, quality)))
    }

    /// Keeps the first line of `message`. The rest quotes files, by names that depend on where the
    /// sweep was started.
    pub fn failed(message: &str) -> Self {
        let cause = message.lines().next().unwrap_or_default().trim_end_matches(':');
        Self(csv_line((as_text(cause), vec![""; Self::columns().count()])))
    }

    pub fn from_line(line: String) -> Self {
        Self(line)
    }

    pub fn is_ok(&self) -> bool {
        self.0.split(',').next() == Some(OK)
    }

    /// Its time and its energy, if it has them. `columns` are those after `status`.
    pub fn cost(&self, columns: &[String]) -> Option<[f64; 2]> {
        // The cells of a point that is ok need no quotes.
        let cell = |name| {
            self.0
                .split(',')
                .nth(1 + columns.iter().position(|it| it == name)?)?
                .trim()
                .parse()
                .ok()
        };
        self.is_ok().then(|| Some([cell(SECONDS)?, cell("energy_joules")?]))?
    }

    pub fn line(&self) -> &str {
        &self.0
    }

    /// The contents of its file.
    pub fn stored(&self, key: &Key) -> String {
        format!("{}\n{}", Self::header(key, &self.0), self.0)
    }

    /// `None` if the file was cut by a power failure, say. The point then runs again.
    pub fn from_stored(key: &Key, text: &str) -> Option<Self> {
        let (header, line) = text.split_once('\n')?;
        (header == Self::header(key, line)).then(|| Self(line.to_owned()))
    }

    fn header(key: &Key, line: &str) -> String {
        format!("warpsim point, format 1, {}", Key::of_bytes(format!("{key}{line}").as_bytes()))
    }
}

/// The simulator's own, and those of all registered policies.
fn counter_names() -> impl Iterator<Item = &'static str> {
    Counters::ALL.iter().chain(registered_counters()).map(|counter| counter.name)
}

/// `cells` as a line of CSV, with its line end.
pub fn csv_line(cells: impl Serialize) -> String {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    csv.serialize(cells).expect("the cells are flat");
    let bytes = csv.into_inner().expect("memory takes any write");
    String::from_utf8(bytes).expect("the cells are text")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_changed_or_misplaced_file_is_not_believed() {
        let (key, record) = (Key::of(1), Record::failed("=bad, \"very\":\n --> a.ptx"));
        assert!(record.line().starts_with("\"'=bad, \"\"very\"\"\",,") && !record.is_ok());
        let stored = record.stored(&key);
        assert_eq!(Record::from_stored(&key, &stored).unwrap().line(), record.line());
        assert!((0..stored.len()).all(|end| Record::from_stored(&key, &stored[..end]).is_none()));
        assert!(Record::from_stored(&key, &stored.replace("very", "vary")).is_none());
        assert!(Record::from_stored(&Key::of(2), &stored).is_none());
    }
}
