//! Gathers finished points into `results.csv`.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::time::{Duration, Instant};

use super::folder::{Folder, Lock};
use super::manifest::{Manifest, Point};
use super::record::{Record, csv_line};
use super::recorded;
use crate::failure::Failure;
use crate::files::destination::Destination;
use crate::files::json::write_json;
use crate::files::key::Key;
use crate::progress::Progress;
use crate::ratios::factor;
use crate::text::as_text;

/// The points of a sweep, and those that have ended.
pub struct Results<'a> {
    pub folder: &'a Folder,
    pub manifest: Manifest,
    records: HashMap<Key, Record>,
    next_write: Instant,
}

/// How many points are in each state.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Simulated to their end.
    pub ok: u64,
    /// Ended with an error, which their row gives.
    pub failed: u64,
    /// Still to run.
    pub missing: u64,
}

impl<'a> Results<'a> {
    /// Reads what the folder has of these points, and changes nothing.
    pub fn read(folder: &'a Folder, manifest: Manifest) -> Self {
        let mut results =
            Self { folder, manifest, records: HashMap::new(), next_write: Instant::now() };
        results.refresh();
        results
    }

    /// All that the folder has of the sweep that it recorded, whichever build ran that.
    pub fn recorded(folder: &'a Folder, manifest: Manifest) -> Self {
        let mut results = Self::read(folder, manifest);
        results.add_rows();
        results
    }

    /// Takes from `results.csv` the points that have no file.
    pub fn add_rows(&mut self) {
        let Ok(Some(recorded)) = self.folder.manifest() else { return };
        for (key, record) in recorded::rows(self.folder, &recorded).unwrap_or_default() {
            self.records.entry(key).or_insert(record);
        }
    }

    /// Makes the folder stand for these points. Rows that are not among their results are set aside.
    pub fn adopt(&mut self, lock: &Lock, progress: &dyn Progress) -> Result<(), Failure> {
        let (folder, old) = (self.folder, self.folder.manifest()?);
        self.refresh();
        let rows = old.as_ref().and_then(|old| recorded::rows(folder, old));
        let keys: HashSet<_> = self.manifest.points.iter().map(|point| &point.key).collect();
        let is_kept = |key| keys.contains(key) && self.records.contains_key(key);
        let loses_rows = match &rows {
            Some(rows) => !rows.keys().all(is_kept),
            None => recorded::row_count(folder) > 0,
        };
        if loses_rows {
            let aside = folder.set_results_aside(lock)?;
            if old.as_ref().is_some_and(|old| old.build != self.manifest.build) {
                progress.note(&format!(
                    "the folder was last used by another build of warpsim, whose points do not \
                     count; its results are now in {}",
                    aside.display()
                ));
            }
        }
        if old.as_ref() == Some(&self.manifest) {
            return Ok(());
        }
        // First, so that at no moment do old rows stand beside the new manifest.
        let path = folder.results_path();
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(Failure::writing(path.display(), &error))
            }
            _ => write_json(&folder.manifest_path(), &self.manifest),
        }
    }

    /// Reads the points that other processes have ended.
    pub fn refresh(&mut self) {
        let listing = self.folder.listing();
        for Point { key, .. } in &self.manifest.points {
            if listing.contains(key.as_str()) && !self.records.contains_key(key) {
                self.records.extend(self.folder.load(key).map(|record| (key.clone(), record)));
            }
        }
    }

    pub fn insert(&mut self, key: &Key, record: Record) {
        self.records.insert(key.clone(), record);
    }

    pub fn has(&self, point: &Point) -> bool {
        self.records.contains_key(&point.key)
    }

    /// The points that are still to run. Of those that are the same in all but name, only one is.
    pub fn missing(&self) -> Vec<Point> {
        let mut seen = HashSet::new();
        let points = self.manifest.points.iter();
        points.filter(|point| !self.has(point) && seen.insert(&point.key)).cloned().collect()
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for point in &self.manifest.points {
            match self.records.get(&point.key).map(Record::is_ok) {
                Some(true) => tally.ok += 1,
                Some(false) => tally.failed += 1,
                None => tally.missing += 1,
            }
        }
        tally
    }

    /// Writes a row for each point that has ended.
    pub fn write(&mut self) -> Result<(), Failure> {
        let start = Instant::now();
        let header = csv_line(Vec::from_iter(self.manifest.all_columns()));
        let quoted = |cell: &String| csv_line([cell]).strip_suffix('\n').map(str::to_owned);
        let cells: Vec<Vec<_>> =
            self.manifest.cells().iter().map(|it| it.iter().filter_map(quoted).collect()).collect();
        let cost = |point: &Point| self.records.get(&point.key)?.cost(&self.manifest.columns);
        let baselines = self
            .manifest
            .points
            .iter()
            .filter(|it| Some(&it.values) == self.manifest.baseline.as_ref());
        let baselines: HashMap<_, _> =
            baselines.filter_map(|it| Some((it.workload, cost(it)?))).collect();
        let baseline_name = self.manifest.baseline_name().map(|name| as_text(&name));
        Destination::File(self.folder.results_path()).write(|out| {
            out.write_all(header.as_bytes())?;
            for point in &self.manifest.points {
                let Some(record) = self.records.get(&point.key) else { continue };
                for (cells, &index) in
                    cells.iter().zip([&point.workload].into_iter().chain(&point.values))
                {
                    write!(out, "{},", cells[index])?;
                }
                let Some(name) = &baseline_name else {
                    out.write_all(record.line().as_bytes())?;
                    continue;
                };
                let both = baselines.get(&point.workload).zip(cost(point));
                let (speedup, energy) = both
                    .map(|(base, own)| (factor(base[0], own[0]), factor(own[1], base[1])))
                    .unzip();
                write!(
                    out,
                    "{},{}",
                    record.line().trim_end_matches('\n'),
                    csv_line((speedup, energy, name))
                )?;
            }
            Ok(())
        })?;
        self.next_write = Instant::now() + (start.elapsed() * 50).max(Duration::from_secs(1));
        Ok(())
    }

    /// Keeps the file up to date for those who watch, at no more than 2% of the time.
    pub fn write_now_and_then(&mut self) -> Result<(), Failure> {
        if Instant::now() >= self.next_write { self.write() } else { Ok(()) }
    }
}

/// Whether the command means the sweep that it `planned`, rather than the `recorded` one. It does if
/// that only adds points, or if its options ask for another that was finished in this folder.
pub fn is_meant(planned: &Results<'_>, recorded: &Manifest) -> bool {
    let keys: HashSet<_> = planned.manifest.points.iter().map(|point| &point.key).collect();
    let has_options = planned.manifest.base.as_ref().is_some_and(|base| base.has_options());
    recorded.points.iter().all(|point| keys.contains(&point.key))
        || has_options && planned.tally().missing == 0
}
