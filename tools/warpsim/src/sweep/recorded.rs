//! The sweep that a folder already holds, which `--collect` and `--status` must not lose sight of.

use std::collections::{HashMap, HashSet};

use super::folder::Folder;
use super::key::Key;
use super::manifest::Manifest;
use super::record::{Record, csv_line};
use super::results::Results;

/// Whether the command means the sweep that it `planned`, rather than the `recorded` one. It does if
/// that only adds points, or if its options ask for another that was finished in this folder.
pub fn is_meant(planned: &Results<'_>, recorded: &Manifest) -> bool {
    let keys: HashSet<_> = planned.manifest.points.iter().map(|point| &point.key).collect();
    let has_options = planned.manifest.base.as_ref().is_some_and(|base| base.has_options());
    recorded.points.iter().all(|point| keys.contains(&point.key))
        || has_options && planned.tally().missing == 0
}

/// The rows of `results.csv`, for a folder that was copied without its `points/`.
pub fn rows(folder: &Folder, manifest: &Manifest) -> Option<HashMap<Key, Record>> {
    let mut csv = csv::Reader::from_path(folder.results_path()).ok()?;
    csv.headers().ok()?.iter().eq(manifest.all_columns()).then_some(())?;
    let cells = manifest.cells();
    let points = manifest.points.iter().map(|point| {
        let indices = [&point.workload].into_iter().chain(&point.values);
        (cells.iter().zip(indices).map(|(cells, &index)| &*cells[index]).collect(), &point.key)
    });
    let keys: HashMap<Vec<&str>, &Key> = points.collect();
    let rows = csv.records().flatten().filter_map(|row| {
        let row = Vec::from_iter(&row);
        let (leading, rest) = row.split_at(cells.len());
        Some(((*keys.get(leading)?).clone(), Record::from_line(csv_line(rest))))
    });
    Some(rows.collect())
}

/// How many rows `results.csv` has, whatever they hold.
pub fn row_count(folder: &Folder) -> u64 {
    let csv = csv::ReaderBuilder::new().flexible(true).from_path(folder.results_path());
    csv.map_or(0, |csv| csv.into_byte_records().map_while(Result::ok).count() as u64)
}
