//! Tells the kinds of input apart.

use std::path::Path;

use warpsim_configs::PRESETS;
use warpsim_sim::ron_file::{read_text, unknown_name};
use warpsim_traces::Trace;
use warpsim_workloads::{BUILTINS, PtxFile};

use super::folder::{MAIN_FILE, starts_with};
use crate::failure::Failure;

/// What a name or a file stands for.
#[derive(Debug, PartialEq)]
#[expect(missing_docs, reason = "each is the format of that name")]
pub enum Kind {
    Ptx,
    Workload,
    Program,
    Config,
    Sweep,
    Trace,
}

/// Whether the file is a binary or a script.
pub(crate) fn is_executable(path: &Path) -> bool {
    // RON can start with `#![enable(..)]`.
    path.is_file() && ["\x7fELF", "#!/", "#! /"].iter().any(|start| starts_with(path, start))
}

impl Kind {
    /// For a name that is given where a workload is expected. All that is no trace and no program is left to
    /// the reader of workloads, which has the best message.
    pub fn of_subject(path: &Path) -> Result<Self, Failure> {
        if BUILTINS.iter().any(|builtin| path.as_os_str() == builtin.name) {
            return Ok(Self::Workload);
        } else if Trace::is_trace(path) {
            return Ok(Self::Trace);
        } else if is_executable(path) {
            let name = Path::new(".").join(path.strip_prefix(".").unwrap_or(path));
            return Err(Failure::Input(format!(
                "{} is a program, and no workload; put it after `--` with its arguments, as in `warpsim compare \
                 --configs gtx480,gtx480-pwr -- {name} 512`, or write a file that holds `Program(command: \
                 [\"{name}\", \"512\"])`",
                path.display(),
                name = name.display()
            )));
        }
        let file = if path.is_dir() { &path.join(MAIN_FILE) } else { path };
        // A pipe can be read only once.
        let text = file.is_file().then(|| read_text(file, PtxFile::MAX_BYTES).ok()).flatten();
        Ok(text
            .and_then(|it| Self::of_text(&it))
            .filter(|it| *it == Self::Program)
            .unwrap_or(Self::Workload))
    }

    /// For a name that may be of any kind.
    pub fn of(path: &Path) -> Result<Self, Failure> {
        let name = path.to_string_lossy();
        let workloads = BUILTINS.iter().map(|builtin| builtin.name);
        let presets = PRESETS.iter().map(|preset| preset.name);
        if presets.clone().any(|preset| preset == name) {
            return Ok(Self::Config);
        }
        let kind = Self::of_subject(path)?;
        if kind != Self::Workload
            || path.is_dir()
            || workloads.clone().any(|workload| workload == name)
        {
            return Ok(kind);
        } else if !name.contains(['/', '\\', '.']) && !path.exists() {
            let what = "file, workload or preset";
            return Err(Failure::Input(unknown_name(what, &name, workloads.chain(presets))));
        }
        // A text that starts like none of them is best explained by the parser that its name suggests.
        let by_name = path.extension().is_some_and(|it| it == "ptx").then_some(Self::Ptx);
        Self::of_text(&read_text(path, PtxFile::MAX_BYTES)?).or(by_name).ok_or_else(|| {
            Failure::Input(format!(
                "{name} is not PTX, a workload or a config, nor a program or a sweep; expected it to start with \
                 `.version`, `Workload(`, `Config(`, `Program(` or `Sweep(`"
            ))
        })
    }

    fn of_text(text: &str) -> Option<Self> {
        // PTX has the comments of RON, which a new parser skips.
        let code = ron::Deserializer::from_str(text).ok()?.remainder();
        let is = |name: &str, field: &str| {
            code.starts_with(name) || code.starts_with('(') && code.contains(field)
        };
        if code.starts_with('.') {
            Some(Self::Ptx)
        } else if is("Sweep", "workloads:") {
            Some(Self::Sweep)
        } else if is("Program", "command:") {
            Some(Self::Program)
        } else if is("Workload", "ptx:") {
            Some(Self::Workload)
        } else {
            is("Config", "").then_some(Self::Config)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_token_tells_the_kind() {
        assert_eq!(Kind::of_text("// Workload(\r\n/* a */ .version 8.1"), Some(Kind::Ptx));
        assert_eq!(Kind::of_text("// .version\nWorkload(pxt: 1)"), Some(Kind::Workload));
        assert_eq!(Kind::of_text("#![enable(implicit_some)] (ptx: \"a\")"), Some(Kind::Workload));
        assert_eq!(Kind::of_text("(sm: (count: 8))"), Some(Kind::Config));
        assert_eq!(Kind::of_text("{\"sm\": 8}"), None);
    }
}
