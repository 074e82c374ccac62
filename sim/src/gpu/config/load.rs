//! Builds a [`Config`] from a preset or file, its bases, and overrides.

use std::path::{Path, PathBuf};

use warpsim_configs::{PRESETS, Preset};

use super::machine::Config;
use super::migrate;
use crate::base::merge::{Fields, Setting, merge, take};
use crate::base::ron_file::{FileError, RonFile, check_format, dialect, unknown_name};

/// The preset that gives every field, and on which all others stand.
const ROOT: &str = "gtx480";
/// The version of the config format.
const FORMAT: u32 = 1;
/// The longest chain of bases.
const MAX_BASES: usize = 16;

/// Why a config was refused.
pub type ConfigError = FileError;

impl Config {
    /// A built-in config, such as `gtx480`.
    pub fn preset(name: &str) -> Result<Self, ConfigError> {
        let preset = find_preset(name).ok_or_else(|| FileError::new(unknown_preset(name)))?;
        resolve(&with_bases(Origin::Preset(preset))?, &[])
    }

    /// A preset, or else the RON file at this path.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::load_with(name_or_path, &[] as &[&str])
    }

    /// Like [`Config::load`], then applies each `PATH=VALUE` in turn. Only the end result has to be
    /// valid.
    ///
    /// ```
    /// let config = warpsim_sim::Config::load_with("gtx480", &["sm.count=8", "sm.scheduler=Lrr"])?;
    /// assert_eq!(config.sm.count, 8);
    /// # Ok::<(), warpsim_sim::ConfigError>(())
    /// ```
    pub fn load_with(
        name_or_path: impl AsRef<Path>,
        overrides: &[impl AsRef<str>],
    ) -> Result<Self, ConfigError> {
        let origin = Origin::find(name_or_path.as_ref(), Path::new("")).map_err(FileError::new)?;
        resolve(&with_bases(origin)?, &override_files(overrides))
    }

    /// Applies one `PATH=VALUE`, such as `sm.count=8`. After an error the config is unchanged.
    pub fn set(&mut self, assignment: &str) -> Result<(), ConfigError> {
        self.set_all(&[assignment])
    }

    /// Applies each `PATH=VALUE` in turn, for changes that are valid only together.
    pub fn set_all(&mut self, overrides: &[impl AsRef<str>]) -> Result<(), ConfigError> {
        *self = resolve(&[RonFile::new("config", self.to_ron())], &override_files(overrides))?;
        Ok(())
    }

    /// The config that `base` gives in full, with each dotted path set to its value. Those are parts
    /// of `file`, into which errors point. The result is not validated.
    // For warpsim's sweeps; not a stable interface.
    #[doc(hidden)]
    pub fn varied(
        base: &RonFile,
        file: &RonFile,
        settings: &[(&str, &str)],
    ) -> Result<Self, ConfigError> {
        // `base` may have been written by a build that had fewer fields.
        let root = Origin::Preset(&PRESETS[0]).read()?;
        let mut layers = vec![split_header(&root)?.1, split_header(base)?.1];
        for (path, value) in settings {
            layers.push(Setting::at(file, path, value).fields("Config")?);
        }
        merge(&layers)
    }

    /// Every field, as text that [`Config::load`] accepts.
    pub fn to_ron(&self) -> String {
        let style = ron::ser::PrettyConfig::new().new_line("\n");
        let text = dialect().to_string_pretty(self, style).expect("RON can hold any config");
        format!("Config(\n    format: {FORMAT},{}\n", &text["(".len()..])
    }
}

fn override_files(overrides: &[impl AsRef<str>]) -> Vec<RonFile> {
    overrides.iter().map(|text| RonFile::new("--set", text.as_ref().to_owned())).collect()
}

fn find_preset(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}

fn unknown_preset(name: &str) -> String {
    unknown_name("preset", name, PRESETS.iter().map(|preset| preset.name))
}

/// Where a config's text is.
enum Origin {
    Preset(&'static Preset),
    File(PathBuf),
}

impl Origin {
    /// The preset `name`, or else the file of that name in `folder`.
    fn find(name: &Path, folder: &Path) -> Result<Self, String> {
        let text = name.to_string_lossy();
        if let Some(preset) = find_preset(&text) {
            return Ok(Self::Preset(preset));
        }
        let path = folder.join(name);
        if path.ends_with("gpgpusim.config") {
            return Err(format!(
                "{text} is for GPGPU-Sim; its SM2_GTX480 is the preset `gtx480`, whose fields \
                 `warpsim config` prints"
            ));
        }
        if text.contains(['/', '\\', '.']) || path.is_file() {
            Ok(Self::File(path))
        } else {
            Err(unknown_preset(&text))
        }
    }

    fn read(&self) -> Result<RonFile, FileError> {
        match self {
            Self::Preset(preset) => {
                Ok(RonFile::new(format!("preset {}", preset.name), preset.text))
            }
            Self::File(path) => RonFile::read(path),
        }
    }
}

/// The text of `origin` after those of its bases, [`ROOT`] first.
fn with_bases(mut origin: Origin) -> Result<Vec<RonFile>, FileError> {
    let mut files = vec![origin.read()?];
    let mut visited = Vec::new();
    loop {
        let folder = match &origin {
            Origin::Preset(preset) if preset.name == ROOT => break,
            Origin::Preset(_) => Path::new(""),
            Origin::File(path) => {
                visited.extend(path.canonicalize());
                path.parent().unwrap_or(Path::new(""))
            }
        };
        let (base, _) = split_header(&files[files.len() - 1])?;
        let refuse = |message: String| match base {
            Some(base) => base.error(message),
            None => FileError::new(message),
        };
        let name = base.map_or(Ok(ROOT.to_owned()), Setting::parse)?;
        origin = Origin::find(Path::new(&name), folder).map_err(refuse)?;
        if let Origin::File(path) = &origin {
            if path.canonicalize().is_ok_and(|path| visited.contains(&path)) {
                return Err(refuse(format!(
                    "the bases form a cycle: `{name}` builds on this file"
                )));
            }
            if files.len() > MAX_BASES {
                return Err(refuse(format!(
                    "a config may stand on at most {MAX_BASES} base files"
                )));
            }
        }
        let file = origin.read().map_err(|error| refuse(error.to_string()))?;
        files.push(file);
    }
    files.reverse();
    Ok(files)
}

/// The `base` of a file and its other fields, once its `format` is known to be readable.
fn split_header(file: &RonFile) -> Result<(Option<Setting<'_>>, Fields<'_>), FileError> {
    let mut fields = Setting::of_file(file).fields("Config")?;
    if let Some(setting) = take(&mut fields, "format")? {
        check_format(setting.parse()?, FORMAT).map_err(|it| setting.error(it))?;
    }
    Ok((take(&mut fields, "base")?, fields))
}

/// The valid config that `files` and then `overrides` give.
fn resolve(files: &[RonFile], overrides: &[RonFile]) -> Result<Config, FileError> {
    // Nearly every run asks for the root as it is, which one pass reads.
    let plain = match (files, overrides) {
        ([root], []) if root.text() == PRESETS[0].text => parse_root(),
        _ => None,
    };
    let mut config: Config = plain.map_or_else(|| merge_layers(files, overrides), Ok)?;
    loop {
        let Err(invalid) = config.validate() else { return Ok(config) };
        let layers = files.iter().map(Setting::of_file);
        let layers = layers.chain(overrides.iter().flat_map(Setting::of_override));
        let message = invalid.to_string();
        let last =
            layers.rev().enumerate().find_map(|(later, it)| Some((later, it.find(&invalid.path)?)));
        let Some((later, setting)) = last else { return Err(FileError::new(message)) };
        let is_file_on_v100 = files.len() > 2
            && later + 2 == files.len() + overrides.len()
            && files[1].text() == find_preset("v100").map_or("", |it| it.text)
            && PRESETS.iter().all(|it| it.text != files[2].text());
        if !(is_file_on_v100 && migrate::drop_feature(&mut config, &invalid.path)) {
            return Err(setting.error(message));
        }
    }
}

/// The parser is slow over comments and spaces, so they go first. That is safe for this one text,
/// which has neither in a string.
fn parse_root() -> Option<Config> {
    let mut bare = String::with_capacity(PRESETS[0].text.len());
    for line in PRESETS[0].text.lines() {
        let code = line.find('/').map_or(line, |comment| &line[..comment]);
        bare.extend(code.split_ascii_whitespace());
    }
    dialect().from_str(&bare).ok()
}

fn merge_layers(files: &[RonFile], overrides: &[RonFile]) -> Result<Config, FileError> {
    let from_files = files.iter().map(|file| Ok(split_header(file)?.1));
    let from_overrides = overrides.iter().map(|text| Setting::of_override(text)?.fields("Config"));
    let layers: Vec<Fields<'_>> = from_files.chain(from_overrides).collect::<Result<_, _>>()?;
    // A mistake in a middle layer is an error even if a later one hides it.
    // A file is read on its bases, which may have made the entry of a map that it changes.
    for (index, middle) in layers.iter().enumerate().take(layers.len() - 1).skip(1) {
        merge::<Config>(
            &[&layers[..index.min(files.len())], std::slice::from_ref(middle)].concat(),
        )?;
    }
    merge(&layers)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loads the first of these files.
    fn load(files: &[(&str, &str)], overrides: &[&str]) -> Result<Config, FileError> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("sub")).unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Config::load_with(folder.path().join(files[0].0), overrides)
    }

    #[track_caller]
    fn assert_refused(result: Result<Config, FileError>, expected: &[&str]) {
        let error = result.expect_err("it was accepted").to_string();
        assert!(expected.iter().all(|part| error.contains(part)), "{error}");
    }

    #[test]
    fn every_preset_is_valid_and_survives_printing() {
        for preset in PRESETS {
            let config = Config::preset(preset.name).unwrap();
            assert_eq!(load(&[("a.ron", &config.to_ron())], &[]), Ok(config));
        }
    }

    #[test]
    fn later_layers_win_and_other_fields_stay() {
        let files = [
            ("a.ron", r#"Config(base: "sub/b.ron", sm: (count: 3))"#),
            ("sub/b.ron", r#"(format: 1, base: "c.ron", sm: (count: 4), dram: (channels: 2))"#),
            ("sub/c.ron", "(dram: (channels: 7, clock_mhz: 100))"),
        ];
        let mut expected = Config::preset(ROOT).unwrap();
        expected.sm.count = 3;
        expected.dram.channels = 5;
        expected.dram.clock_mhz = 100;
        assert_eq!(load(&files, &["dram.channels=0", "dram.channels=5"]), Ok(expected));
    }

    #[test]
    fn the_root_reads_the_same_without_its_comments() {
        assert_eq!(parse_root(), Some(dialect().from_str(PRESETS[0].text).unwrap()));
    }

    #[test]
    fn a_refused_override_changes_nothing() {
        let mut config = Config::preset(ROOT).unwrap();
        config.set("sm.count=8").unwrap();
        assert!(config.set("sm.count=0").is_err() && config.set("sm.count").is_err());
        assert_eq!(config.sm.count, 8);
    }

    #[test]
    fn an_invalid_value_is_shown_where_it_was_last_set() {
        let files = [("a.ron", r#"(base: "b.ron")"#), ("b.ron", "(\nsm: (\ncount: 0))")];
        assert_refused(load(&files, &[]), &["`sm.count` is 0", "b.ron:3:8"]);
        assert_refused(load(&files, &["sm=(count: 0)"]), &["`sm.count` is 0", "--set:1:12"]);
        assert!(load(&files, &["sm.count=1"]).is_ok());
    }

    #[test]
    fn a_released_file_on_v100_opens_without_what_does_not_suit_it() {
        for (fields, path) in [
            ("sm: (schedulers: 3)", "sm.sub_cores"),
            ("l1d: (cache: (ways: 8))", "shared_memory.carve_outs"),
            ("l1d: (cache: (line_bytes: 64))", "l1d.sectored"),
            ("l2: (cache: (line_bytes: 64))", "l2.whole_requests"),
            ("dram: (queue: 4)", "dram.write_batch"),
        ] {
            let on = |base| load(&[("a.ron", &format!("(base: {base:?}, {fields})"))], &[]);
            assert!(on("v100").unwrap().caveat.contains(path), "{fields}");
            assert!(on("a100").is_err(), "{fields}");
        }
        let own = r#"(base: "v100", sm: (schedulers: 3, sub_cores: 4))"#;
        assert_refused(load(&[("a.ron", own)], &[]), &["sm.sub_cores", "a.ron:1:"]);
        assert_refused(Config::load_with("v100", &["sm.schedulers=3"]), &["sm.sub_cores"]);
    }

    #[test]
    fn a_hidden_mistake_is_still_refused() {
        let files = [("a.ron", "(sm: (scheduler: Gtoo))")];
        assert_refused(load(&files, &["sm.scheduler=Lrr"]), &["did you mean `Gto`?", "a.ron:1:18"]);
    }

    #[test]
    fn bad_headers_are_refused() {
        assert_refused(Config::load("gtx408"), &["did you mean `gtx480`?"]);
        for (text, expected) in [
            (r#"(base: "gtx48")"#, "did you mean `gtx480`?"),
            (r#"(base: "missing.ron")"#, "cannot read"),
            (r#"(base: "sub/../a.ron")"#, "cycle"),
            (r#"(base: "gtx480", base: "gtx480")"#, "given twice"),
            ("(base: gtx480)", "double quotes"),
            ("(format: 2, novelty: 1)", "newer warpsim"),
            ("Workload()", "expected struct `Config`"),
        ] {
            assert_refused(load(&[("a.ron", text)], &[]), &[expected, "a.ron:1:"]);
        }
    }

    #[test]
    fn the_chain_of_bases_is_limited() {
        let chain = |bases: usize| {
            let base = |n| if n < bases { format!("{}.ron", n + 1) } else { ROOT.to_owned() };
            let files: Vec<_> = (0..=bases)
                .map(|n| (format!("{n}.ron"), format!("(base: {:?})", base(n))))
                .collect();
            load(&files.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>(), &[])
        };
        assert_eq!(chain(MAX_BASES), Config::preset(ROOT));
        assert_refused(chain(MAX_BASES + 1), &["at most 16"]);
    }
}
