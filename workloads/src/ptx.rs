//! A parsed PTX file that remembers its name, so that errors can point into it.

use std::path::Path;

use warpsim_isa::{Diagnostic, Instruction, Module, Op, ParseError};
use warpsim_sim::ron_file::read_text;
use warpsim_sim::{Error, FileError, Gpu};

/// A PTX module and the name of its file.
#[derive(Clone, Debug)]
pub struct PtxFile {
    name: String,
    module: Module,
}

impl PtxFile {
    /// The size of the largest file that is read.
    pub const MAX_BYTES: u64 = 64 << 20;

    /// Reads and parses a file.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::parse(path.display().to_string(), &read_text(path, Self::MAX_BYTES)?)
    }

    pub(crate) fn parse(name: String, text: &str) -> Result<Self, FileError> {
        let module = warpsim_isa::parse_lenient(text).map_err(|it| rendered(&it, &name, text))?;
        // What is only unsupported can wait until it is needed.
        if let Some(error) = module.refusals.iter().find(|error| !error.unsupported) {
            return Err(rendered(error, &name, text));
        }
        Ok(Self { name, module })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its contents.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Finds the first thing in any of its kernels that `gpu` would refuse.
    pub fn check(&self, gpu: &mut Gpu) -> Result<(), FileError> {
        if let Some(error) = self.module.refusals.first() {
            return Err(rendered(error, &self.name, self.module.text()));
        }
        let loaded = gpu.load(self.module.clone()).map_err(|error| self.refusal(&error))?;
        for kernel in self.module.kernels() {
            gpu.check_kernel(&loaded, &kernel.name).map_err(|error| self.refusal(&error))?;
        }
        // Those of functions that no kernel calls.
        for function in self.module.functions.iter().filter(|it| !it.unsupported.is_empty()) {
            let is_first = |it: &&Instruction| it.op == Op::Unsupported { index: 0 };
            if let Some(&Instruction { line, .. }) = function.body.iter().find(is_first) {
                let what = function.unsupported[0].what.clone();
                return Err(self.refusal(&Error::Unsupported { line, what }));
            }
        }
        Ok(())
    }

    /// `error` as a complaint about this file, with the line where it has one.
    pub(crate) fn refusal(&self, error: &Error) -> FileError {
        let Error::Unsupported { line, what } = error else {
            return FileError::new(format!("{}: {error}", self.name));
        };
        if let Some(error) = self.module.refusals.iter().find(|error| error.line == *line) {
            return rendered(error, &self.name, self.module.text());
        }
        let text = self.module.line_text(*line);
        let indent = text.chars().take_while(|c| c.is_whitespace()).count() as u32;
        let mut diagnostic = Diagnostic::at(*line, indent + 1, format!("{what} is not supported"));
        diagnostic.width = text.trim().chars().count() as u32;
        FileError::rendered(*line, &diagnostic.render(&self.name, self.module.text()))
    }
}

fn rendered(error: &ParseError, name: &str, text: &str) -> FileError {
    FileError::rendered(error.line, &error.render(name, text))
}
