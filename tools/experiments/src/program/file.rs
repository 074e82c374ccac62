//! The `Program` file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpsim_sim::FileError;
use warpsim_sim::ron_file::{Key, RonFile, check_format, dialect};
use warpsim_workloads::OutputFile;

use crate::exec::rewrites::Change;

const FORMAT: u32 = 1;
/// The most outputs, and the most commands to confirm on.
const MAX_ENTRIES: usize = 1000;

/// The contents of a `Program` file. Its paths are relative to the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Program", deny_unknown_fields)]
pub struct ProgramFile {
    #[serde(default = "format")]
    format: u32,
    /// The folder that the paths of the next fields are relative to, if it is not the file's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The files and folders that it reads, beyond those that an argument names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// What its quality is judged by. Without any, that is what it copies back from the device.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputFile>,
    /// Other commands, on which the choice of a search must hold too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub confirm: Vec<Vec<String>>,
    /// What a search has made of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) search: Option<Search>,
}

fn format() -> u32 {
    FORMAT
}

/// What ties the folder of a search to its binary, and the kernels that run in place of the binary's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Search {
    /// The digest of all PTX in the binary. A script has none.
    pub binary: Option<String>,
    /// The digest of each module that was launched.
    pub modules: Vec<String>,
    pub notes: Vec<String>,
    pub rewritten: Vec<Replacement>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Replacement {
    /// The digest of the module that it replaces.
    pub module: String,
    pub ptx: String,
    pub kernels: BTreeMap<String, Change>,
}

impl ProgramFile {
    /// A program with no more than its command.
    pub fn new(command: Vec<String>) -> Self {
        let (folder, inputs, outputs, confirm) = Default::default();
        Self { format: FORMAT, folder, command, inputs, outputs, confirm, search: None }
    }

    pub(super) fn parse(file: &RonFile) -> Result<Self, FileError> {
        // A newer file is told that it is newer, rather than that some field is unknown.
        let fields = file.fields(file.text(), "Program")?;
        if let Some((_, format)) = fields.iter().find(|(name, _)| *name == "format") {
            let version = file.parse_part(format, |parser| u32::deserialize(parser))?;
            check_format(version, FORMAT).map_err(|message| file.error(format, message))?;
        }
        file.parse()
    }

    /// Its first flaw, with the place of that.
    pub(super) fn check(&self) -> Result<(), (Vec<Key>, String)> {
        let flaw = |field, index: Option<usize>, why: &str| {
            Err((
                [Key::Field(field)].into_iter().chain(index.map(Key::Index)).collect(),
                why.to_owned(),
            ))
        };
        if self.outputs.len().max(self.confirm.len()) > MAX_ENTRIES {
            let field = if self.outputs.len() > MAX_ENTRIES { "outputs" } else { "confirm" };
            return flaw(field, None, &format!("`{field}` may have at most {MAX_ENTRIES} entries"));
        }
        let confirm =
            self.confirm.iter().enumerate().map(|(index, it)| ("confirm", Some(index), it));
        for (field, index, command) in [("command", None, &self.command)].into_iter().chain(confirm)
        {
            if command.first().is_none_or(String::is_empty) {
                return flaw(
                    field,
                    index,
                    "expected the program and then its arguments, as in [\"./app\", \"512\"]",
                );
            } else if command.iter().any(|word| word.contains('\0')) {
                return flaw(field, index, "a command cannot hold a null character");
            }
        }
        for (index, output) in self.outputs.iter().enumerate() {
            let name = output.name();
            if self.outputs[..index].iter().any(|it| it.name() == name) {
                return flaw(
                    "outputs",
                    Some(index),
                    &format!("the output `{name}` is given twice"),
                );
            } else if Path::new(name).is_absolute() || Path::new(name).file_name().is_none() {
                let why = format!(
                    "the output `{name}` must be a relative path, since each run has a folder of its own"
                );
                return flaw("outputs", Some(index), &why);
            }
        }
        Ok(())
    }

    pub(super) fn to_ron(&self) -> String {
        let style =
            ron::ser::PrettyConfig::new().new_line("\n").depth_limit(3).compact_arrays(true);
        format!(
            "Program{}\n",
            dialect().to_string_pretty(self, style).expect("RON can hold any program")
        )
    }
}
