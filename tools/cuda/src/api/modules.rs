//! The program's fat binaries, kernels and variables. A module is read when it is first needed.

use std::collections::HashMap;
use std::rc::Rc;

use warpsim_sim::{Buffer, LoadedModule};

use super::refusal::{Answer, Refusal, ensure};
use super::{Context, Process};
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::fatbin::{self, FatBinary, HEADER_BYTES, NO_PTX};
use crate::record::Record;

const WRAPPER_MAGIC: u32 = 0x4662_43B1;
/// The version of a wrapper that lists the fat binaries which `-rdc=true` has linked.
const LINKED: u32 = 2;
const MAX_LINKED: u64 = 4096;

#[derive(Default)]
pub(super) struct Registry {
    /// In order of registration.
    modules: Vec<Address>,
    /// By the host's function or variable that stands for them.
    kernels: HashMap<Address, Name>,
    variables: HashMap<Address, Name>,
    /// With the place in which the host keeps a pointer to each.
    managed: Vec<(Address, Name)>,
    /// A module that cannot be loaded is not tried again.
    loaded: HashMap<Address, Result<Rc<Module>, (Status, String)>>,
    loads: usize,
    target: Option<u32>,
}

/// Where a module has a name for something.
#[derive(Clone, Copy)]
struct Name {
    module: Address,
    text: Address,
}

pub(super) struct Module {
    pub id: usize,
    pub loaded: LoadedModule,
    /// Of its PTX: 75 for `sm_75`.
    pub target: u32,
    /// By kernel.
    pub registers: HashMap<String, u32>,
    managed: Vec<Buffer>,
}

impl Registry {
    /// The managed variable that holds `address`.
    pub fn managed_variable(&self, address: Address) -> Option<Buffer> {
        let mut all = self.loaded.values().flatten().flat_map(|module| &module.managed);
        all.find(|it| address.wrapping_sub(it.address()) < it.len() as u64).copied()
    }
}

fn unreadable(why: impl std::fmt::Display) -> Refusal {
    Refusal::Lacking(Status::InvalidKernelImage, format!("a module cannot be loaded: {why}"))
}

impl<P: Process> Context<P> {
    pub(super) fn register_module(&mut self, module: Address) -> Answer {
        self.registry.modules.push(module);
        Ok(())
    }

    pub(super) fn register_kernel(
        &mut self,
        module: Address,
        kernel: Address,
        _: Address,
        text: Address,
    ) -> Answer {
        self.registry.kernels.insert(kernel, Name { module, text });
        Ok(())
    }

    pub(super) fn register_variable(
        &mut self,
        module: Address,
        variable: Address,
        _: Address,
        text: Address,
    ) -> Answer {
        self.registry.variables.insert(variable, Name { module, text });
        Ok(())
    }

    pub(super) fn register_managed(
        &mut self,
        module: Address,
        slot: Address,
        _: Address,
        text: Address,
    ) -> Answer {
        self.registry.managed.push((slot, Name { module, text }));
        Ok(())
    }

    pub(super) fn unregister_module(&mut self, module: Address) -> Answer {
        let registry = &mut self.registry;
        registry.modules.retain(|&it| it != module);
        registry.kernels.retain(|_, name| name.module != module);
        registry.variables.retain(|_, name| name.module != module);
        registry.managed.retain(|(_, name)| name.module != module);
        registry.loaded.remove(&module);
        Ok(())
    }

    /// Tells the host where the managed variables of a module are.
    pub(super) fn init_module(&mut self, module: Address) -> Answer {
        for (slot, name) in self.registry.managed.clone() {
            if name.module == module {
                let variable = self.variable(name)?;
                self.give_u64(slot, variable.address())?;
            }
        }
        Ok(())
    }

    /// After a reset. The host goes on using its managed variables without asking again.
    pub(super) fn reload_modules(&mut self) -> Answer {
        let old = std::mem::take(&mut self.registry.loaded);
        let variables = old.values().flatten().flat_map(|module| &module.managed);
        variables.for_each(|variable| self.arena.give_back(variable.address()));
        let mut in_use = self.registry.modules.clone();
        in_use.retain(|module| matches!(old.get(module), Some(Ok(it)) if !it.managed.is_empty()));
        in_use.into_iter().try_for_each(|module| self.init_module(module))
    }

    /// The module of a kernel, and where its name is.
    pub(super) fn kernel_name(&mut self, kernel: Address) -> Answer<(Rc<Module>, Address)> {
        let unknown = || Status::InvalidDeviceFunction.because("that function is not a kernel");
        let name = *self.registry.kernels.get(&kernel).ok_or_else(unknown)?;
        Ok((self.module(name.module)?, name.text))
    }

    fn variable(&mut self, name: Name) -> Answer<Buffer> {
        let (module, text) = (self.module(name.module)?, self.process.read_text(name.text)?);
        module.loaded.symbol(&text).map_err(|error| Status::InvalidSymbol.because(error))
    }

    pub(super) fn symbol(&mut self, symbol: Address) -> Answer<Buffer> {
        if let Some(&name) = self.registry.variables.get(&symbol) {
            return self.variable(name);
        }
        // The host's name for a managed variable is the variable itself.
        let managed = self.registry.managed_variable(symbol).filter(|it| it.address() == symbol);
        let why = "expected a device variable itself, and not its name or a part of it";
        managed.ok_or_else(|| Status::InvalidSymbol.because(why))
    }

    pub(super) fn get_symbol_address(&mut self, out: Address, symbol: Address) -> Answer {
        let variable = self.symbol(symbol)?;
        self.give_u64(out, variable.address())
    }

    pub(super) fn get_symbol_size(&mut self, out: Address, symbol: Address) -> Answer {
        let variable = self.symbol(symbol)?;
        self.give_u64(out, variable.len() as u64)
    }

    /// The target of the program's first PTX, or without any, the default of its nvcc.
    pub(super) fn target(&mut self) -> u32 {
        if self.registry.target.is_none() {
            self.registry.target = self.registry.modules.clone().into_iter().find_map(|module| {
                let binaries = self.fat_binaries(module).ok()?;
                binaries.iter().find_map(|it| Some(FatBinary::parse(it).ok()?.ptx()?.target()))
            });
        }
        *self.registry.target.get_or_insert(if self.major == 12 { 52 } else { 75 })
    }

    fn module(&mut self, handle: Address) -> Answer<Rc<Module>> {
        if !self.registry.loaded.contains_key(&handle) {
            let result = match self.load(handle) {
                Ok(module) => Ok(Rc::new(module)),
                Err(Refusal::Lacking(status, why)) => Err((status, why)),
                Err(other) => return Err(other),
            };
            self.registry.loaded.insert(handle, result);
        }
        self.registry.loaded[&handle].clone().map_err(|(status, why)| Refusal::Lacking(status, why))
    }

    fn load(&mut self, handle: Address) -> Answer<Module> {
        let files = self.fat_binaries(handle)?;
        let binaries = files.iter().map(|bytes| FatBinary::parse(bytes).map_err(unreadable));
        let binaries = binaries.collect::<Answer<Vec<_>>>()?;
        let entries: Vec<_> = binaries.iter().filter_map(FatBinary::ptx).collect();
        let Some(target) = entries.first().map(|entry| entry.target()) else {
            let why = format!("a module cannot be loaded: {NO_PTX}");
            return Err(Refusal::Lacking(Status::NoKernelImageForDevice, why));
        };
        // The parser links texts that follow one another.
        let texts = entries.iter().map(|entry| entry.text().map_err(unreadable));
        let text = texts.collect::<Answer<Vec<_>>>()?.join("\n");
        let module = warpsim_isa::parse_lenient(&text).map_err(|error| {
            let why = error.render("the program's PTX", &text);
            Refusal::Lacking(Status::InvalidPtx, format!("a module cannot be read\n{why}"))
        })?;

        let mut placed = Vec::new();
        for variable in module.variables.iter().filter(|it| it.managed && it.bytes > 0) {
            placed.push((
                variable.name.clone(),
                self.allocate_shared(&variable.name, variable.bytes)?,
            ));
        }
        let placed: Vec<_> = placed.iter().map(|(name, buffer)| (name.as_str(), *buffer)).collect();
        let mut loaded = self.gpu.load_with(module, &placed, true).map_err(unreadable)?;
        loaded.defer_refusals();
        self.registry.loads += 1;
        Ok(Module {
            id: self.registry.loads,
            loaded,
            target,
            registers: binaries[0].registers(target),
            managed: placed.iter().map(|&(_, buffer)| buffer).collect(),
        })
    }

    /// A module's own fat binary, which has its cubins, and then those that were linked into it.
    fn fat_binaries(&mut self, wrapper: Address) -> Answer<Vec<Vec<u8>>> {
        let wrapper = self.fetch(wrapper, 24)?;
        let ([magic, version], [first, list]) =
            (Record(&wrapper).u32s(0), Record(&wrapper).u64s(8));
        ensure(magic == WRAPPER_MAGIC, Status::InvalidKernelImage, "it has no fat binary")?;
        let mut binaries = vec![self.fat_binary(first)?];
        for index in 0..if version == LINKED && list != 0 { MAX_LINKED } else { 0 } {
            match Record(&self.fetch(list + 8 * index, 8)?).u64(0) {
                0 => break,
                address => binaries.push(self.fat_binary(address)?),
            }
        }
        Ok(binaries)
    }

    fn fat_binary(&mut self, address: Address) -> Answer<Vec<u8>> {
        let size = fatbin::size(&self.fetch(address, HEADER_BYTES)?).map_err(unreadable)?;
        self.fetch(address, size)
    }
}
