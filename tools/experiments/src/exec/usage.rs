//! Which kernels a program launches, and which of their arguments can be the same buffer.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use petgraph::unionfind::UnionFind;
use warpsim_isa::Module;
use warpsim_isa::safety::{Binding, Launched};
use warpsim_rewrite::neural::Surroundings;
use warpsim_rewrite::recombine::Shape;
use warpsim_sim::{Arg, Buffer, Launch, LoadedModule, Memory};

use crate::subject::Code;

/// Variables lie below this address. A pointer to one is not a buffer to the analysis, which knows them by name.
const BUFFERS_START: u64 = 0xC000_0000;

/// Allocations that ever take each other's place, or are copied to each other, count as one buffer. So the
/// bindings stop changing after a few launches, however many allocations come and go.
#[derive(Clone, Default)]
pub(crate) struct Usage {
    /// In order of first launch.
    modules: Vec<Used>,
    /// Its members are arguments and allocations.
    buffers: UnionFind<usize>,
    /// The representatives of those sets that hold an argument.
    bound: HashSet<usize>,
    /// The member for each allocation, by its name.
    allocations: HashMap<String, usize>,
    /// It grows whenever the bindings change.
    pub version: u64,
}

#[derive(Clone)]
struct Used {
    original: String,
    module: Arc<Module>,
    kernels: BTreeMap<String, Kernel>,
}

#[derive(Clone)]
struct Kernel {
    /// The member for each argument that has always pointed into a buffer.
    arguments: Vec<Option<usize>>,
    shapes: Vec<Shape>,
}

/// The allocation that an argument points into.
pub(super) fn pointee(memory: &Memory, argument: &Arg) -> Option<Buffer> {
    let Arg::Bytes(bytes) = argument else { return None };
    memory.find(u64::from_le_bytes(bytes[..].try_into().ok()?))
}

impl Usage {
    /// For another run, whose allocations may have other names.
    pub fn for_another_run(&self) -> Self {
        Self { allocations: HashMap::new(), ..self.clone() }
    }

    /// The number of `module`, which runs in place of the program's own that has the digest `original`.
    pub fn add_module(&mut self, original: &str, module: &Arc<Module>) -> usize {
        let is_it = |it: &Used| it.original == original && it.module.text() == module.text();
        self.modules.iter().position(is_it).unwrap_or_else(|| {
            let (original, module) = (original.to_owned(), Arc::clone(module));
            self.modules.push(Used { original, module, kernels: BTreeMap::new() });
            self.modules.len() - 1
        })
    }

    pub fn add_launch(
        &mut self,
        number: usize,
        module: &LoadedModule,
        memory: &Memory,
        launch: &Launch,
    ) {
        let Self { modules, buffers, bound, version, .. } = self;
        let mut kernel = modules[number].kernels.remove(&launch.kernel).unwrap_or_else(|| {
            let arguments = Vec::from_iter(launch.args.iter().map(|_| Some(buffers.new_set())));
            bound.extend(arguments.iter().flatten());
            *version += 1;
            Kernel { arguments, shapes: Vec::new() }
        });
        for (member, argument) in kernel.arguments.iter_mut().zip(&launch.args) {
            let is_buffer = |it: &Buffer| {
                it.address() >= BUFFERS_START && module.variables().all(|own| own.1 != *it)
            };
            match (*member, pointee(memory, argument).filter(is_buffer)) {
                (Some(argument), Some(buffer)) => {
                    let allocation = self.allocation(memory.name(buffer));
                    self.join(argument, allocation);
                }
                _ => self.version += u64::from(member.take().is_some()),
            }
        }
        let shape = Shape::new(launch.block, launch.registers.unwrap_or(0), launch.shared_bytes);
        match kernel.shapes.iter_mut().find(|it| it.block == shape.block) {
            Some(known) => known.shared_bytes = known.shared_bytes.max(shape.shared_bytes),
            None => kernel.shapes.push(shape),
        }
        self.modules[number].kernels.insert(launch.kernel.clone(), kernel);
    }

    /// For a copy between these addresses.
    pub fn add_copy(&mut self, memory: &Memory, ends: [u64; 2]) {
        if let [Some(from), Some(to)] = ends.map(|address| memory.find(address)) {
            let [from, to] = [from, to].map(|buffer| self.allocation(memory.name(buffer)));
            self.join(from, to);
        }
    }

    fn allocation(&mut self, name: &str) -> usize {
        *self.allocations.entry(name.to_owned()).or_insert_with(|| self.buffers.new_set())
    }

    fn join(&mut self, first: usize, second: usize) {
        let sets = [first, second].map(|it| self.buffers.find_mut(it));
        if self.buffers.union(first, second) {
            let were_bound = sets.map(|it| self.bound.remove(&it));
            self.bound.extend(were_bound.contains(&true).then(|| self.buffers.find(first)));
            self.version += u64::from(were_bound == [true; 2]);
        }
    }

    /// Each module, by its number.
    pub fn code(&self) -> Vec<Code> {
        let all = Vec::from_iter(self.modules.iter().map(|used| {
            let launches = used.kernels.iter().filter_map(|(name, kernel)| {
                let buffers =
                    kernel.arguments.iter().map(|it| it.map(|it| self.buffers.find(it) as u64));
                Some(Binding::new(used.module.function(name)?, buffers.collect()))
            });
            Launched { module: Arc::clone(&used.module), launches: launches.collect() }
        }));
        let code = |(number, used): (usize, &Used)| {
            let mut others = all.clone();
            let Launched { module, launches } = others.remove(number);
            Code {
                name: format!("module {}", number + 1),
                module,
                launches,
                surroundings: Surroundings::Program(others),
                shapes: used
                    .kernels
                    .iter()
                    .map(|(name, it)| (name.clone(), it.shapes.clone()))
                    .collect(),
                original: used.original.clone(),
            }
        };
        self.modules.iter().enumerate().map(code).collect()
    }
}
