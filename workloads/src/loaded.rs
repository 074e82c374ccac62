//! Reads a workload, and sets a GPU up for it.

use std::path::{Path, PathBuf};

use warpsim_sim::ron_file::{Key, RonFile, check_format};
use warpsim_sim::{Buffer, Error, FileError, Gpu, LoadedModule};

use crate::contents::initialise;
use crate::folder::Folder;
use crate::format::{FORMAT, Init, Workload};
use crate::plan::{Action, plan};
use crate::ptx::PtxFile;
use crate::run::Prepared;

/// A workload whose file and PTX have been read and found to agree. It can run on any number of
/// GPUs.
#[derive(Debug)]
pub struct Loaded {
    workload: Workload,
    pub(crate) folder: Folder,
    ptx: PtxFile,
    pub(crate) file: RonFile,
    pub(crate) actions: Vec<Action>,
}

impl Loaded {
    /// Reads a built-in workload, or else a `.ron` file or a folder that holds `workload.ron`.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, FileError> {
        let (folder, file) = Folder::find(name_or_path.as_ref())?;
        let workload = parse(&file)?;
        let text = folder.text(&workload.ptx, PtxFile::MAX_BYTES);
        let text = text.map_err(|error| file.error_at(&[Key::Field("ptx")], error.to_string()))?;
        let ptx = PtxFile::parse(folder.display(&workload.ptx), &text)?;
        Self::new(workload, folder, ptx, file)
    }

    /// `workload` must have the shape of what `file` holds, so that errors can point into it.
    pub(crate) fn new(
        workload: Workload,
        folder: Folder,
        ptx: PtxFile,
        file: RonFile,
    ) -> Result<Self, FileError> {
        let actions = plan(&workload, &file, ptx.module())?;
        Ok(Self { workload, folder, ptx, file, actions })
    }

    /// The contents of its file.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// Adds a sentence to [`Workload::notes`], unless it is there already.
    pub fn add_note(&mut self, note: String) {
        if !self.workload.notes.contains(&note) {
            self.workload.notes.push(note);
        }
    }

    /// Its PTX.
    pub fn ptx(&self) -> &PtxFile {
        &self.ptx
    }

    /// The files from which each [`Loaded::prepare`] reads data. A built-in workload has none.
    // For warpsim's sweeps; not a stable interface.
    #[doc(hidden)]
    pub fn data_files(&self) -> Vec<PathBuf> {
        let Folder::Disk(folder) = &self.folder else { return Vec::new() };
        let path = |init: &mut Init| match init {
            Init::File(name) => Some(folder.join(name)),
            _ => None,
        };
        self.workload.clone().inits_mut().filter_map(path).collect()
    }

    /// Places the module and the buffers on `gpu`, checks every launch, and reads the inputs. What
    /// passes can only fail by a fault of the simulated program, or a call of a function it lacks.
    pub fn prepare<'a>(&'a self, gpu: &'a mut Gpu) -> Result<Prepared<'a>, FileError> {
        let mut module = gpu.load(self.ptx.module().clone()).map_err(|it| self.ptx.refusal(&it))?;
        if gpu.config().approximates() {
            module.declare_launches(self.bindings());
        }
        let at = |index, field| [Key::Field("buffers"), Key::Index(index), Key::Field(field)];
        let mut buffers = Vec::new();
        for (index, spec) in self.workload.buffers.iter().enumerate() {
            let (memory, bytes) = (gpu.memory_mut(), spec.len as usize * spec.dtype.bytes());
            let (buffer, field) = match (&spec.variable, spec.address) {
                (Some(name), _) => (self.variable(&module, name, bytes, &buffers), "variable"),
                (_, Some(address)) => (memory.allocate_at(&spec.name, address, bytes), "address"),
                _ => (memory.allocate(&spec.name, bytes), "len"),
            };
            buffers.push(buffer.map_err(|error| self.refusal(&error, &at(index, field)))?);
        }
        if self.workload.lenient_reads {
            gpu.allow_lenient_reads();
        }
        self.create_textures(gpu, &buffers)?;
        self.check_launches(&self.actions, gpu, &module, &buffers)?;
        self.initialise_symbols(gpu, &module)?;
        for (index, (spec, &buffer)) in self.workload.buffers.iter().zip(&buffers).enumerate() {
            let bytes = gpu.memory_mut().bytes_mut(buffer);
            if spec.variable.is_some() {
                bytes.fill(0);
            }
            initialise(bytes, spec.dtype, &spec.init, spec.image, &self.folder)
                .map_err(|message| self.file.error_at(&at(index, "init"), message))?;
        }
        Ok(Prepared::new(self, gpu, module, buffers))
    }

    /// The variable that a buffer of `bytes` stands for, which none of the `earlier` ones does.
    fn variable(
        &self,
        module: &LoadedModule,
        name: &str,
        bytes: usize,
        earlier: &[Buffer],
    ) -> Result<Buffer, Error> {
        let variable = module.symbol(name)?;
        if earlier.contains(&variable) || self.workload.symbols.iter().any(|it| it.name == name) {
            Err(Error::Input(format!("another buffer or a symbol already sets `{name}`")))
        } else if variable.len() != bytes {
            Err(Error::Input(format!("`{name}` has {} bytes, not {bytes}", variable.len())))
        } else {
            Ok(variable)
        }
    }

    fn create_textures(&self, gpu: &mut Gpu, buffers: &[Buffer]) -> Result<(), FileError> {
        self.workload.textures.iter().enumerate().try_for_each(|(index, texture)| {
            // An earlier workload on this GPU may have left one with that handle.
            _ = gpu.memory_mut().destroy_texture(texture.handle_at(index));
            let mut specs = buffers.iter().zip(&self.workload.buffers);
            let found = specs.find(|(_, spec)| spec.name == texture.buffer);
            let (&buffer, spec) = found.expect("the plan has checked its name");
            (texture.create(index, (buffer, spec.dtype), gpu.memory_mut()))
                .map_err(|error| self.refusal(&error, &[Key::Field("textures"), Key::Index(index)]))
        })
    }

    fn check_launches(
        &self,
        actions: &[Action],
        gpu: &Gpu,
        module: &LoadedModule,
        buffers: &[Buffer],
    ) -> Result<(), FileError> {
        actions.iter().try_for_each(|action| match action {
            Action::Launch(step) => (gpu.check_launch(module, &step.bind(buffers, &[])))
                .map_err(|error| self.refusal(&error, &step.place)),
            Action::Loop { body, .. } => self.check_launches(body, gpu, module, buffers),
            Action::Fill { .. } | Action::Swap(..) => Ok(()),
        })
    }

    fn initialise_symbols(&self, gpu: &mut Gpu, module: &LoadedModule) -> Result<(), FileError> {
        let mut given = std::collections::HashSet::new();
        for (index, symbol) in self.workload.symbols.iter().enumerate() {
            let error = |field, message: String| {
                let place = [Key::Field("symbols"), Key::Index(index), Key::Field(field)];
                self.file.error_at(&place, message)
            };
            let (name, dtype) = (&symbol.name, symbol.dtype);
            let variable = module.symbol(name).map_err(|it| error("name", it.to_string()))?;
            if !given.insert(name) {
                return Err(error("name", format!("there is already a symbol `{name}`")));
            }
            let room = variable.len() / dtype.bytes();
            if symbol.len > room as u64 {
                return Err(error(
                    "len",
                    format!("`{name}` has room for {room} {dtype:?} elements"),
                ));
            }
            let bytes =
                &mut gpu.memory_mut().bytes_mut(variable)[..symbol.len as usize * dtype.bytes()];
            bytes.fill(0);
            initialise(bytes, dtype, &symbol.init, None, &self.folder)
                .map_err(|it| error("init", it))?;
        }
        Ok(())
    }

    /// `error`, placed in the PTX if it is about that, and else at `place` in the workload.
    pub(crate) fn refusal(&self, error: &Error, place: &[Key]) -> FileError {
        match error {
            Error::Unsupported { .. } => self.ptx.refusal(error),
            _ => self.file.error_at(place, error.to_string()),
        }
    }
}

fn parse(file: &RonFile) -> Result<Workload, FileError> {
    let parsed = file.parse::<Workload>();
    // A newer file is told that it is newer, rather than that some field is unknown.
    let format = parsed.as_ref().map(|workload| workload.format).ok().or_else(|| {
        let fields = file.fields(file.text(), "Workload").ok()?;
        fields.iter().find(|(name, _)| *name == "format")?.1.trim().parse().ok()
    });
    check_format(format.unwrap_or(FORMAT), FORMAT)
        .map_err(|message| file.error_at(&[Key::Field("format")], message))?;
    parsed
}
