//! Sets a GPU up for a workload, and checks every launch before any runs.

use warpsim_sim::ron_file::Key;
use warpsim_sim::{Buffer, Error, FileError, Gpu, LoadedModule};

use crate::contents::initialise;
use crate::loaded::Loaded;
use crate::plan::Action;
use crate::run::Prepared;

impl Loaded {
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
