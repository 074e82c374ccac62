//! The program's fat binaries, kernels and variables. A module is read when it is first needed.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use warpsim_isa::{Lacks, Space};
use warpsim_sim::{Buffer, LoadedModule};

use super::ptxas::PtxasOptions;
use super::refusal::{Answer, Refusal, ensure, unreadable};
use super::targets::{Ptx, Targets};
use super::{Context, Process};
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::fatbin::{self, FatBinary, HEADER_BYTES};
use crate::record::Record;

const WRAPPER_MAGIC: u32 = 0x4662_43B1;
/// The version of a wrapper that lists the fat binaries which `-rdc=true` has linked.
const LINKED: u32 = 2;
const MAX_LINKED: u64 = 4096;

#[derive(Default)]
pub(super) struct Registry {
    modules: HashMap<Address, Registered>,
    /// How many modules there have been.
    pub registrations: u64,
    /// By the host's function or variable that stands for them.
    kernels: HashMap<Address, Name>,
    variables: HashMap<Address, Name>,
    /// A module that cannot be loaded is not tried again.
    loaded: HashMap<Address, Result<Rc<Module>, (Status, String)>>,
    /// The managed variables of those, by address.
    managed: BTreeMap<Address, Buffer>,
    loads: usize,
    pub targets: Option<Targets>,
}

#[derive(Default)]
struct Registered {
    /// In order of registration, from 0.
    number: u64,
    /// The host's functions and variables that stand for its own.
    members: Vec<Address>,
    /// With the place in which the host keeps a pointer to each.
    managed: Vec<(Address, Name)>,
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
    pub options: PtxasOptions,
    /// By kernel.
    pub registers: HashMap<String, u32>,
    pub constant_bytes: u64,
    managed: Vec<Buffer>,
    lacks: OnceCell<Lacks>,
}

impl Module {
    pub fn lacks(&self) -> &Lacks {
        self.lacks.get_or_init(|| LoadedModule::lacks(self.loaded.module().clone()))
    }
}

impl Registry {
    /// The managed variable that holds `address`.
    pub fn managed_variable(&self, address: Address) -> Option<Buffer> {
        let (start, &variable) = self.managed.range(..=address).next_back()?;
        (address - start < variable.len() as u64).then_some(variable)
    }

    /// The modules in order of registration.
    pub fn in_order(&self) -> Vec<Address> {
        let mut modules: Vec<_> = self.modules.keys().copied().collect();
        modules.sort_by_key(|module| self.modules[module].number);
        modules
    }

    fn module(&mut self, module: Address) -> &mut Registered {
        self.modules.entry(module).or_default()
    }
}

impl<P: Process> Context<P> {
    pub(super) fn register_module(&mut self, module: Address) -> Answer {
        self.registry.module(module).number = self.registry.registrations;
        self.registry.registrations += 1;
        Ok(())
    }

    pub(super) fn register_kernel(
        &mut self,
        module: Address,
        kernel: Address,
        _: Address,
        text: Address,
    ) -> Answer {
        self.registry.module(module).members.push(kernel);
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
        self.registry.module(module).members.push(variable);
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
        self.registry.module(module).managed.push((slot, Name { module, text }));
        Ok(())
    }

    pub(super) fn unregister_module(&mut self, module: Address) -> Answer {
        let registry = &mut self.registry;
        for member in registry.modules.remove(&module).unwrap_or_default().members {
            for names in [&mut registry.kernels, &mut registry.variables] {
                // Several modules may register one instance of a template.
                if names.get(&member).is_some_and(|name| name.module == module) {
                    names.remove(&member);
                }
            }
        }
        if let Some(Ok(loaded)) = registry.loaded.remove(&module) {
            for variable in &loaded.managed {
                registry.managed.remove(&variable.address());
            }
        }
        Ok(())
    }

    /// Tells the host where the managed variables of a module are.
    pub(super) fn init_module(&mut self, module: Address) -> Answer {
        for (slot, name) in self.registry.module(module).managed.clone() {
            let variable = self.variable(name)?;
            self.give_u64(slot, variable.address())?;
        }
        Ok(())
    }

    /// After a reset. The host goes on using its managed variables without asking again.
    pub(super) fn reload_modules(&mut self) -> Answer {
        let old = std::mem::take(&mut self.registry.loaded);
        let variables = std::mem::take(&mut self.registry.managed);
        variables.into_keys().for_each(|address| self.arena.give_back(address));
        let mut in_use = self.registry.in_order();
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
        let number = self.registry.module(handle).number;
        let Ptx { module, target, options } = self.choose_ptx(number, &binaries)?;
        let constants = module.variables.iter().filter(|it| it.space == Space::Const);
        let constant_bytes = constants.map(|it| it.bytes).fold(0, u64::saturating_add);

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
        self.registry.managed.extend(placed.iter().map(|&(_, buffer)| (buffer.address(), buffer)));
        Ok(Module {
            id: self.registry.loads,
            loaded,
            target,
            options,
            registers: binaries[0].registers(target),
            constant_bytes,
            lacks: OnceCell::new(),
            managed: placed.iter().map(|&(_, buffer)| buffer).collect(),
        })
    }

    /// A module's own fat binary, which has its cubins, and then those that were linked into it.
    pub(super) fn fat_binaries(&mut self, wrapper: Address) -> Answer<Vec<Vec<u8>>> {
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
