//! The designs that a sweep's axes span.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use warpsim_configs::PRESETS;
use warpsim_sim::ron_file::RonFile;
use warpsim_sim::{Config, FileError};
use xxhash_rust::xxh3::xxh3_64;

use super::file::{Axis, CONFIG_AXIS, Entry, SEED_AXIS, Sweep};
use super::manifest::BaseConfig;
use super::request::Request;
use crate::failure::Failure;
use crate::files::inputs;

/// A sweep whose base configs have been read, and whose axes have been found to name fields.
pub struct Space<'a> {
    pub sweep: Sweep<'a>,
    /// The name and resolved text of each value of the `config` axis, or else of the one base.
    bases: Vec<(String, RonFile)>,
    /// Each value of the `seed` axis, or else the one seed.
    seeds: Vec<u64>,
}

/// One value of each axis, resolved. The machine may be an impossible one.
#[derive(Debug)]
pub struct Design {
    pub config: Config,
    pub seed: u64,
}

impl<'a> Space<'a> {
    pub fn new(sweep: Sweep<'a>, request: &Request) -> Result<Self, Failure> {
        let file = sweep.file;
        if let Some((axis, option)) = overridden_option(&sweep, request) {
            let message = format!("this axis would override `{option}`; leave out one of them");
            return Err(file.error(axis.name, message).into());
        }
        let values = |name| sweep.axes.iter().find(|it| it.name == name).map(|it| &it.values);
        let resolved = |name: String, path: &Path, config: Config| {
            inputs::claim_config(path).map(|()| (name, RonFile::new("config", config.to_ron())))
        };
        let load = |path: &Path| {
            resolved(path.display().to_string(), path, Config::load_with(path, &request.set)?)
        };
        let load_entry = |entry: &Entry<'_>| {
            let path = entry.locate(&request.file, "preset", PRESETS.iter().map(|it| it.name));
            let path = path.map_err(|message| file.error(entry.ron, message))?;
            let placed = |error: FileError| match error.line() {
                Some(_) => error,
                None => file.error(entry.ron, error.to_string()),
            };
            resolved(
                entry.label.clone(),
                &path,
                Config::load_with(&path, &request.set).map_err(placed)?,
            )
        };
        let bases = match (values(CONFIG_AXIS), &request.config, &sweep.config) {
            (Some(values), ..) => values.iter().map(load_entry).collect::<Result<_, _>>()?,
            (None, Some(path), _) => vec![load(path)?],
            (None, None, Some(entry)) => vec![load_entry(entry)?],
            (None, None, None) => vec![load(Path::new(PRESETS[0].name))?],
        };
        let seed = |entry: &Entry<'_>| file.parse_part(entry.ron, |it| u64::deserialize(it));
        let seeds =
            values(SEED_AXIS).map_or(Ok(vec![request.seed]), |it| it.iter().map(seed).collect())?;
        for axis in sweep.axes.iter().filter(|it| ![CONFIG_AXIS, SEED_AXIS].contains(&it.name)) {
            for value in &axis.values {
                Config::varied(&bases[0].1, file, &[(axis.name, value.ron)])?;
            }
        }
        Ok(Self { sweep, bases, seeds })
    }

    /// The design that takes these values, by their indices.
    pub fn design(&self, values: &[usize]) -> Result<Design, FileError> {
        let (mut base, mut seed, mut settings) = (&self.bases[0], self.seeds[0], Vec::new());
        for (axis, &value) in self.sweep.axes.iter().zip(values) {
            match axis.name {
                CONFIG_AXIS => base = &self.bases[value],
                SEED_AXIS => seed = self.seeds[value],
                path => settings.push((path, axis.values[value].ron)),
            }
        }
        Ok(Design { config: Config::varied(&base.1, self.sweep.file, &settings)?, seed })
    }

    pub fn base_configs(&self) -> Vec<BaseConfig> {
        let bases = self.bases.iter();
        bases
            .map(|(name, it)| BaseConfig { name: name.clone(), ron: it.text().to_owned() })
            .collect()
    }

    pub fn grid(&self) -> Grid {
        Grid(self.sweep.axes.iter().map(|axis| axis.values.len()).collect())
    }
}

/// An axis that leaves an option without effect, and that option.
fn overridden_option<'a>(
    sweep: &'a Sweep<'a>,
    request: &Request,
) -> Option<(&'a Axis<'a>, String)> {
    sweep.axes.iter().find_map(|axis| {
        let sets_it = |it: &&String| it.split('=').next().map(str::trim) == Some(axis.name);
        let option = match axis.name {
            CONFIG_AXIS => request.config.as_ref().map(|_| "--config".to_owned()),
            _ => request.set.iter().find(sets_it).map(|it| format!("--set {it}")),
        };
        Some((axis, option?))
    })
}

/// The number of values of each axis.
pub struct Grid(Vec<usize>);

impl Grid {
    /// The number of designs, or `u64::MAX` if there are more.
    pub fn size(&self) -> u64 {
        self.0.iter().fold(1, |size, &values| size.saturating_mul(values as u64))
    }

    /// So many different designs, in order, with the last axis changing fastest. A larger sample
    /// holds every smaller one of the same seed.
    pub fn designs(&self, count: usize, seed: u64) -> Vec<Vec<usize>> {
        if count as u64 >= self.size() {
            return (0..self.size() as usize).map(|index| self.design(index)).collect();
        }
        let (mut chosen, mut draws) = (BTreeSet::new(), 0_u64);
        while chosen.len() < count {
            let draw = |&values: &usize| {
                draws += 1;
                let random = xxh3_64([seed, draws].map(u64::to_le_bytes).as_flattened());
                (random % values as u64) as usize
            };
            chosen.insert(self.0.iter().map(draw).collect());
        }
        chosen.into_iter().collect()
    }

    fn design(&self, mut index: usize) -> Vec<usize> {
        let mut design = vec![0; self.0.len()];
        for (value, &values) in design.iter_mut().zip(&self.0).rev() {
            (index, *value) = (index / values, index % values);
        }
        design
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_grid_is_in_order() {
        let designs = Grid(vec![2, 1, 2]).designs(9, 0);
        assert_eq!(designs, [[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 0, 1]]);
        assert_eq!(Grid(Vec::new()).designs(1, 0), [[0_usize; 0]]);
    }

    #[test]
    fn a_sample_follows_its_seed_and_grows_by_adding() {
        let grid = Grid(vec![10; 30]);
        assert_eq!(grid.size(), u64::MAX);
        let (few, more) = (grid.designs(20, 1), grid.designs(50, 1));
        assert!(few.len() == 20 && more.len() == 50 && more.is_sorted());
        assert!(few.iter().all(|design| more.contains(design)));
        assert_ne!(few, grid.designs(20, 2));
        assert_eq!(Grid(vec![4, 4]).designs(15, 0).len(), 15);
    }

    #[test]
    fn a_sample_favours_no_value() {
        let designs = Grid(vec![3, 1000, 1000]).designs(3000, 7);
        for value in 0..3 {
            let count = designs.iter().filter(|design| design[0] == value).count();
            assert!((900..1100).contains(&count), "{count}");
        }
    }
}
