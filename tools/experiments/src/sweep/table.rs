//! Reads a sweep folder, for those who show it.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::path::Path;

use csv::StringRecord;

use super::folder::Folder;
use super::manifest::{Axis, BASELINE, Manifest};
use super::pareto::{self, Cost};
use super::record::{LOSS, METRIC, OK, SECONDS};
use crate::failure::Failure;
use crate::ratios::geometric_mean;

/// The rows of `results.csv`, with what the manifest says of them.
pub struct Table {
    /// The name of the sweep's file.
    pub sweep: String,
    /// The same with its base config and options.
    pub title: String,
    /// Their names, as the sweep's file gives them.
    pub workloads: Vec<String>,
    /// The dimensions of the grid.
    pub axes: Vec<Axis>,
    /// What its machines and workloads warn of.
    pub caveats: Vec<String>,
    /// How many rows the finished sweep has.
    pub planned: usize,
    /// The names of the numeric columns.
    pub columns: Vec<String>,
    /// One for each point that has ended.
    pub rows: Vec<Row>,
}

/// One point.
pub struct Row {
    /// An index into the workloads.
    pub workload: usize,
    /// An index into the values of each axis.
    pub values: Vec<usize>,
    /// `ok`, or why the point failed.
    pub status: String,
    /// By [`Table::columns`].
    pub figures: Vec<Option<f64>>,
    /// `None` if the point failed.
    pub cost: Option<Cost>,
}

impl Table {
    /// Reads the folder of a sweep, which need not be finished.
    pub fn read(folder: &Path) -> Result<Self, Failure> {
        let folder = Folder(folder.to_owned());
        let manifest = folder.manifest()?.ok_or_else(|| {
            let (folder, path) = (folder.0.display(), folder.manifest_path());
            let path = path.display();
            Failure::Input(format!("{folder} is not a sweep folder: {path} is missing or damaged"))
        })?;
        let path = folder.results_path();
        Self::read_rows(manifest, &path)
            .map_err(|cause| Failure::Input(format!("cannot read {}: {cause}", path.display())))
    }

    fn read_rows(manifest: Manifest, path: &Path) -> Result<Self, String> {
        let mut csv = csv::Reader::from_path(path).map_err(|it| it.to_string())?;
        let header = csv.headers().map_err(|it| it.to_string())?.clone();
        let leading = manifest.leading_columns().count();
        if !header.iter().take(leading).eq(manifest.leading_columns()) {
            return Err("line 1: its columns are not those of the sweep's manifest".to_owned());
        }
        let numeric = header
            .iter()
            .enumerate()
            .skip(leading)
            .filter(|(_, name)| ![METRIC, BASELINE].contains(name));
        let (places, columns): (Vec<_>, _) = numeric.map(|(at, it)| (at, it.to_owned())).unzip();
        let indices = |cells: Vec<String>| cells.into_iter().zip(0..).collect();
        let names: Vec<_> = manifest.cells().into_iter().map(indices).collect();
        let title = manifest.title();
        let Manifest { sweep, workloads, axes, caveats, points, .. } = manifest;
        let mut table = Self {
            sweep,
            title,
            workloads,
            axes,
            caveats,
            planned: points.len(),
            columns,
            rows: Vec::new(),
        };
        for record in csv.records() {
            let record = record.map_err(|it| it.to_string())?;
            let row = table.row(&record, &names, &places).map_err(|cause| {
                format!("line {}: {cause}", record.position().map_or(0, csv::Position::line))
            })?;
            if table.rows.len() == table.planned {
                return Err("it has more rows than the sweep has points".to_owned());
            }
            table.rows.push(row);
        }
        Ok(table)
    }

    /// `names` has the index of each cell of the leading columns; the figures are at `places`.
    fn row(
        &self,
        record: &StringRecord,
        names: &[HashMap<String, usize>],
        places: &[usize],
    ) -> Result<Row, String> {
        let is_not = |cell: &dyn Display, what| format!("`{cell:.100}` is not {what}");
        let indices = names.iter().zip(record).map(|(names, cell)| {
            names.get(cell).copied().ok_or_else(|| is_not(&cell, "in the sweep's manifest"))
        });
        let mut values = indices.collect::<Result<Vec<_>, _>>()?;
        let figures = places.iter().map(|&place| match (&record[place], record[place].parse()) {
            ("", _) => Ok(None),
            (_, Ok(figure @ 0.0..)) => Ok(Some(figure)),
            (cell, _) => Err(is_not(&cell, "a number from 0 up")),
        });
        let figures = figures.collect::<Result<Vec<_>, _>>()?;
        let figure = |name: &str| match self.columns.iter().position(|column| column == name) {
            Some(column) => Ok(figures[column].unwrap_or(0.0)),
            None => Err(format!("there is no column `{name}`")),
        };
        let cost = Cost {
            seconds: figure(SECONDS)?,
            joules: figure("energy_joules")?,
            loss: figure(LOSS)?,
        };
        let status = record[names.len()].to_owned();
        let cost = (status == OK).then_some(cost);
        Ok(Row { workload: values.remove(0), values, status, figures, cost })
    }

    /// The rows on the Pareto front of a workload, fastest first.
    pub fn front(&self, workload: usize) -> Vec<usize> {
        let rows = self.rows.iter().enumerate().filter(|(_, row)| row.workload == workload);
        let (rows, costs): (Vec<_>, Vec<_>) =
            rows.filter_map(|(index, row)| Some((index, row.cost?))).unzip();
        pareto::front(&costs).into_iter().map(|index| rows[index]).collect()
    }

    /// Each design that ran every workload, with its geometric means and its worst loss.
    pub fn overall(&self) -> Vec<(&[usize], Cost)> {
        let mut designs = BTreeMap::<&[usize], Vec<Cost>>::new();
        for row in &self.rows {
            designs.entry(&row.values).or_default().extend(row.cost);
        }
        let mean = |costs: &[Cost]| Cost {
            seconds: geometric_mean(costs.iter().map(|cost| cost.seconds)),
            joules: geometric_mean(costs.iter().map(|cost| cost.joules)),
            loss: costs.iter().map(|cost| cost.loss).fold(0.0, f64::max),
        };
        designs.retain(|_, costs| costs.len() == self.workloads.len());
        designs.into_iter().map(|(design, costs)| (design, mean(&costs))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../warpsim/tests/cli/sweep/format-1");

    #[test]
    fn a_stored_folder_still_opens() {
        let table = Table::read(Path::new(STORED)).unwrap();
        assert_eq!((table.planned, &*table.workloads[0]), (4, "mandelbrot"));
        assert_eq!(table.axes[1].values, ["0", "15"]);
        assert!(table.rows[2].status.contains("`sm.count` is 0") && table.rows[2].cost.is_none());
        assert!(table.rows[3].values == [1, 1] && table.rows[3].cost.unwrap().loss > 0.1);
        assert_eq!((table.front(0), table.overall().len()), (vec![3, 1], 2));
    }

    #[test]
    fn a_damaged_folder_is_refused_with_the_place() {
        for (file, old, new, expected) in [
            ("results.csv", "sm.count,", "sm.warps,", "line 1: its columns"),
            ("results.csv", ",15,ok", ",16,ok", "line 3: `16` is not in the sweep's manifest"),
            ("results.csv", ",ok,", ",ok,x", "is not a number"),
            ("results.csv", ",ok,", ",ok,1,", "line: 3"),
            ("results.csv", ",loss,", ",los,", "no column `loss`"),
            ("sweep-manifest.json", "\"format\":1", "\"format\":2", "needs a newer warpsim"),
            ("sweep-manifest.json", "axes", "axis", "not a sweep folder"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            for name in ["results.csv", "sweep-manifest.json"] {
                let text = std::fs::read_to_string(Path::new(STORED).join(name)).unwrap();
                let text = if name == file { text.replacen(old, new, 1) } else { text };
                std::fs::write(folder.path().join(name), text).unwrap();
            }
            let failure = Table::read(folder.path()).err().expect(expected);
            assert!(matches!(&failure, Failure::Input(it) if it.contains(expected)), "{failure:?}");
        }
    }
}
