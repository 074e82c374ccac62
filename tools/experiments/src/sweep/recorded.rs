//! The sweep that a folder already holds, which `--collect` and `--status` must not lose sight of.

use std::collections::HashMap;

use super::folder::Folder;
use super::manifest::Manifest;
use super::record::{Record, csv_line};
use crate::files::key::Key;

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
        Some((
            (*keys.get(leading)?).clone(),
            Record::from_line(csv_line(&rest[..1 + manifest.columns.len()])),
        ))
    });
    Some(rows.collect())
}

/// How many rows `results.csv` has, whatever they hold.
pub fn row_count(folder: &Folder) -> u64 {
    let csv = csv::ReaderBuilder::new().flexible(true).from_path(folder.results_path());
    csv.map_or(0, |csv| csv.into_byte_records().map_while(Result::ok).count() as u64)
}
