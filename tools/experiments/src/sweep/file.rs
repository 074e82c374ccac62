//! The sweep file. Its parts stay slices of the text, so that errors can point at them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ron::value::RawValue;
use serde::Deserialize;
use warpsim_sim::FileError;
use warpsim_sim::ron_file::{Key, RonFile, check_format, unknown_name};

use crate::text::squeezed;

const FORMAT: u32 = 1;
const MAX_WORKLOADS: usize = 1000;
const MAX_AXES: usize = 64;
/// Over all axes. Each is tried on a config before the sweep starts.
const MAX_VALUES: usize = 10_000;

/// The axis whose values are presets or config files.
pub const CONFIG_AXIS: &str = "config";
/// The axis whose values replace `--seed`.
pub const SEED_AXIS: &str = "seed";

pub struct Sweep<'a> {
    pub file: &'a RonFile,
    pub workloads: Vec<Entry<'a>>,
    pub config: Option<Entry<'a>>,
    pub axes: Vec<Axis<'a>>,
    pub sample: Option<u64>,
    /// The design that the others are measured against, by the index of each axis's value.
    pub baseline: Option<Vec<usize>>,
}

pub struct Axis<'a> {
    pub name: &'a str,
    pub values: Vec<Entry<'a>>,
}

/// A name or a value.
pub struct Entry<'a> {
    /// As it stands in the file.
    pub ron: &'a str,
    /// As results show it.
    pub label: String,
}

#[derive(Deserialize)]
#[serde(rename = "Sweep", deny_unknown_fields)]
struct Fields<'a> {
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(borrow)]
    workloads: &'a RawValue,
    config: Option<&'a RawValue>,
    axes: Option<&'a RawValue>,
    sample: Option<u64>,
    baseline: Option<&'a RawValue>,
}

impl<'a> Sweep<'a> {
    pub fn parse(file: &'a RonFile) -> Result<Self, FileError> {
        // A newer file is told that it is newer, rather than that some field is unknown.
        let members = file.fields(file.text(), "Sweep")?;
        if let Some((_, format)) = members.iter().find(|(name, _)| *name == "format") {
            let version = file.parse_part(format, |parser| u32::deserialize(parser))?;
            check_format(version, FORMAT).map_err(|message| file.error(format, message))?;
        }
        let fields: Fields<'a> = file.parse()?;
        if fields.sample == Some(0) {
            return Err(file.error_at(&[Key::Field("sample")], "a sample needs at least 1 design"));
        }
        let workloads = text(fields.workloads);
        let mut sweep = Self {
            file,
            workloads: list(file, workloads, Entry::name)?,
            config: fields.config.map(|it| Entry::name(file, text(it))).transpose()?,
            axes: fields.axes.map_or(Ok(Vec::new()), |it| axes(file, text(it)))?,
            sample: fields.sample,
            baseline: None,
        };
        sweep.baseline =
            fields.baseline.map(|it| baseline(file, text(it), &sweep.axes)).transpose()?;
        if sweep.workloads.len() > MAX_WORKLOADS {
            let message = format!("a sweep may have at most {MAX_WORKLOADS} workloads");
            return Err(file.error(workloads, message));
        }
        Ok(sweep)
    }
}

impl<'a> Entry<'a> {
    fn name(file: &RonFile, ron: &'a str) -> Result<Self, FileError> {
        Ok(Self { ron, label: file.parse_part(ron, |parser| String::deserialize(parser))? })
    }

    fn value(_: &RonFile, ron: &'a str) -> Result<Self, FileError> {
        Ok(Self { ron, label: squeezed(ron) })
    }

    /// The name itself if it is `built_in`, and else its path from the folder of `sweep_path`.
    pub fn locate(
        &self,
        sweep_path: &Path,
        what: &str,
        built_in: impl Iterator<Item = &'static str> + Clone,
    ) -> Result<PathBuf, String> {
        let name = self.label.as_str();
        let path = sweep_path.parent().unwrap_or(Path::new("")).join(name);
        if built_in.clone().any(|it| it == name) {
            Ok(name.into())
        } else if name.contains(['/', '\\', '.']) || (path.exists() && !name.is_empty()) {
            Ok(path)
        } else {
            Err(unknown_name(what, name, built_in))
        }
    }
}

fn text(value: &RawValue) -> &str {
    value.trim().get_ron()
}

fn axes<'a>(file: &RonFile, map: &'a str) -> Result<Vec<Axis<'a>>, FileError> {
    if !map.starts_with('{') {
        return Err(file.error(map, r#"expected a map, such as {"sm.count": [8, 15]}"#));
    }
    let (mut axes, mut value_count) = (Vec::<Axis<'_>>::new(), 0);
    for (name, values) in file.members(map)? {
        if axes.iter().any(|axis| axis.name == name) {
            return Err(file.error(name, format!("axis `{name}` is given twice")));
        }
        let entry = if name == CONFIG_AXIS { Entry::name } else { Entry::value };
        let values = list(file, values, entry)?;
        value_count += values.len();
        if axes.len() == MAX_AXES || value_count > MAX_VALUES {
            let limit = format!("{MAX_AXES} axes, with {MAX_VALUES} values in all");
            return Err(file.error(name, format!("a sweep may have at most {limit}")));
        }
        axes.push(Axis { name, values });
    }
    Ok(axes)
}

/// An axis that `map` leaves out takes its first value.
fn baseline<'a>(file: &RonFile, map: &'a str, axes: &[Axis<'a>]) -> Result<Vec<usize>, FileError> {
    if !map.starts_with('{') {
        return Err(file.error(map, r#"expected a value for some axes, such as {"sm.count": 15}"#));
    }
    let mut design = vec![None; axes.len()];
    for (name, value) in file.members(map)? {
        let axis = axes.iter().position(|axis| axis.name == name);
        let axis = axis.ok_or_else(|| {
            file.error(name, unknown_name("axis", name, axes.iter().map(|it| it.name)))
        })?;
        let entry = if name == CONFIG_AXIS { Entry::name } else { Entry::value };
        let label = entry(file, value.trim())?.label;
        let index = axes[axis].values.iter().position(|it| it.label == label);
        let index = index.ok_or_else(|| {
            file.error(value, format!("the axis `{name}` has no value `{label}`"))
        })?;
        if design[axis].replace(index).is_some() {
            return Err(file.error(name, format!("axis `{name}` is given twice")));
        }
    }
    Ok(design.into_iter().map(Option::unwrap_or_default).collect())
}

/// The entries of a list, which must have some, and each only once.
fn list<'a>(
    file: &RonFile,
    list: &'a str,
    entry: fn(&RonFile, &'a str) -> Result<Entry<'a>, FileError>,
) -> Result<Vec<Entry<'a>>, FileError> {
    if !list.starts_with('[') {
        return Err(file.error(list, "expected a list in square brackets"));
    }
    let values = file.parse_part(list, |parser| Vec::<&RawValue>::deserialize(parser))?;
    if values.is_empty() {
        return Err(file.error(list, "this list is empty, so the sweep has no points"));
    }
    let mut seen = HashSet::new();
    let entries = values.into_iter().map(|value| match entry(file, text(value))? {
        entry if seen.insert(entry.label.clone()) => Ok(entry),
        entry => Err(file.error(entry.ron, format!("`{}` is given twice", entry.label))),
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_lose_comments_and_line_ends_and_axes_keep_their_order() {
        let text = "(workloads: [\"a \\\"b\"], axes: {\"z\": [ /* few */ 8 // eight\n],
                    \"a\": [(x: 1,\n y: Two)], \"config\": [\"gtx480\"]})";
        let file = RonFile::new("s.ron", text);
        let sweep = Sweep::parse(&file).unwrap();
        assert_eq!(sweep.workloads[0].label, "a \"b");
        let axes: Vec<_> = sweep.axes.iter().map(|it| (it.name, &*it.values[0].label)).collect();
        assert_eq!(axes, [("z", "8"), ("a", "(x: 1, y: Two)"), ("config", "gtx480")]);
    }
}
