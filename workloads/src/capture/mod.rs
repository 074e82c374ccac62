//! Makes a workload of one launch and the memory that it can reach.

mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

use warpsim_isa::{Parameter, Type, Variable};
use warpsim_sim::ron_file::RonFile;
use warpsim_sim::{Arg, Buffer, Config, Gpu, Launch, LoadedModule, Memory, Options};

use crate::folder::{Folder, MAIN_FILE};
use crate::format::{Argument, BufferSpec, FORMAT, Init, Step, Symbol, Workload};
use crate::loaded::Loaded;
use crate::measure::exact_config;
use crate::npy;
use crate::number::DType;
use crate::ptx::PtxFile;
use crate::texture::TextureSpec;

const PTX_FILE: &str = "kernel.ptx";

impl Loaded {
    /// A workload that makes `launch`, whose arguments are all [`Arg::Bytes`], as `gpu` would now.
    /// Its outputs are the buffers that the launch changes. It is run before it is returned, and is
    /// refused unless it gives them as the launch does.
    // For `warpsim exec`; not a stable interface.
    #[doc(hidden)]
    pub fn capture(gpu: &Gpu, module: &LoadedModule, launch: &Launch) -> Result<Self, String> {
        let config = exact_config(gpu.config());
        let mut options = gpu.options().clone();
        options.functional = true;
        let mut rehearsal = new_gpu(&config, &options)?;
        *rehearsal.memory_mut() = gpu.memory().clone();
        // Loaded anew, since a module warns of each line only once.
        let copy = module.reload(&mut rehearsal, module.module().clone()).map_err(text)?;
        rehearsal.launch(&copy, launch).map_err(|error| format!("it fails: {error}"))?;
        let lenient_reads = !rehearsal.take_warnings().is_empty();

        let capture = Capture::new(gpu.memory(), rehearsal.memory(), module, launch);
        let loaded = capture.workload(lenient_reads)?;
        options.lenient_reads = false;
        let mut replay = new_gpu(&config, &options)?;
        let cause = "it may use the device heap, or the address of a variable";
        let outcome = loaded.prepare(&mut replay).map_err(text)?.run();
        let outcome = outcome.map_err(|error| format!("it fails when alone; {cause}\n{error}"))?;
        let expected = capture.buffers.values().filter(|&&buffer| capture.changes(buffer));
        for (output, &buffer) in outcome.outputs.iter().zip(expected) {
            if replay.memory().bytes(output.buffer) != capture.after.bytes(buffer) {
                return Err(format!("it gives another `{}` when alone; {cause}", output.name));
            }
        }
        Ok(loaded)
    }
}

fn new_gpu(config: &Config, options: &Options) -> Result<Gpu, String> {
    Gpu::with_options(config.clone(), options.clone()).map_err(text)
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

struct Capture<'a> {
    before: &'a Memory,
    after: &'a Memory,
    module: &'a LoadedModule,
    launch: &'a Launch,
    parameters: Vec<(&'a Variable, &'a [u8])>,
    /// By address: all that anything which looks like a pointer leads to.
    buffers: BTreeMap<u64, Buffer>,
    /// Some pointer is not a whole argument, so the buffers have to stay where they are. Changing
    /// what only looks like a pointer would damage the data.
    keeps_addresses: bool,
}

impl<'a> Capture<'a> {
    fn new(
        before: &'a Memory,
        after: &'a Memory,
        module: &'a LoadedModule,
        launch: &'a Launch,
    ) -> Self {
        let ptx = module.module();
        let declared = ptx.function(&launch.kernel).map_or(&[][..], |id| &ptx[id].params);
        let parameters = declared.iter().zip(&launch.args).filter_map(|pair| match pair {
            (&Parameter::Var(id), Arg::Bytes(bytes)) => Some((&ptx[id], &bytes[..])),
            _ => None,
        });
        let (parameters, buffers) = (parameters.collect(), BTreeMap::new());
        let mut capture =
            Self { before, after, module, launch, parameters, buffers, keeps_addresses: false };
        capture.follow_pointers();
        capture
    }

    fn follow_pointers(&mut self) {
        let is_variable = |buffer| self.module.variables().any(|(_, it)| it == buffer);
        let all = self.before.buffers().filter(|&buffer| !is_variable(buffer));
        let all: BTreeMap<u64, Buffer> = all.map(|buffer| (buffer.address(), buffer)).collect();
        // Each with whether it is an argument that can stand for a buffer.
        let arguments = self.parameters.iter().map(|&(it, bytes)| (bytes, it.ty.bytes() == 8));
        let variables = self.module.variables().map(|(_, it)| (self.before.bytes(it), false));
        let mut pending: Vec<_> = arguments.chain(variables).collect();
        // A handle looks like any small number, so every texture comes along.
        for (_, buffer) in self.textures() {
            if self.buffers.insert(buffer.address(), buffer).is_none() {
                pending.push((self.before.bytes(buffer), false));
            }
        }
        while let Some((bytes, is_argument)) = pending.pop() {
            for word in bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)) {
                // A pointer may be just past the end.
                let Some((&start, &buffer)) = all.range(..=word).next_back() else { continue };
                if word - start <= buffer.len() as u64 {
                    self.keeps_addresses |= !is_argument || bytes.len() != 8 || word != start;
                    if self.buffers.insert(start, buffer).is_none() {
                        pending.push((self.before.bytes(buffer), false));
                    }
                }
            }
        }
    }

    /// Each texture that still has its texels, and their buffer.
    fn textures(&self) -> Vec<(TextureSpec, Buffer)> {
        let textures = self.before.textures().filter_map(|(handle, texture)| {
            let buffer = self.before.find(texture.address)?;
            let (name, over) = (format!("texture_{handle}"), self.before.name(buffer));
            Some((TextureSpec::of(&name, over, buffer, handle, texture), buffer))
        });
        textures.collect()
    }

    fn changes(&self, buffer: Buffer) -> bool {
        self.before.bytes(buffer) != self.after.bytes(buffer)
    }

    fn workload(&self, lenient_reads: bool) -> Result<Loaded, String> {
        let mut files = BTreeMap::new();
        let mut store = |name: &str, dtype: DType, bytes: &[u8]| {
            let dtype = if bytes.len().is_multiple_of(dtype.bytes()) { dtype } else { DType::U8 };
            let mut init = Init::Zeros;
            if bytes.iter().any(|&byte| byte != 0) {
                let mut file = Vec::new();
                npy::write(&mut file, dtype, bytes).map_err(text)?;
                files.insert(format!("{name}.npy"), file);
                init = Init::File(format!("{name}.npy"));
            }
            Ok::<_, String>((dtype, (bytes.len() / dtype.bytes()) as u64, init))
        };
        let types = types::infer(self);
        let (mut buffers, mut symbols) = (Vec::new(), Vec::new());
        for (&address, &buffer) in &self.buffers {
            let name = self.before.name(buffer).to_owned();
            let (dtype, len, init) = store(&name, types.of(address), self.before.bytes(buffer))?;
            let (output, address) = (self.changes(buffer), self.keeps_addresses.then_some(address));
            let (image, metric) = (None, None);
            buffers.push(BufferSpec { name, dtype, len, init, output, image, metric, address });
        }
        for (variable, buffer) in self.module.variables() {
            let bytes = self.before.bytes(buffer);
            if variable.owner.is_none() && !is_as_declared(variable, bytes) {
                let file = format!("symbol_{}", symbols.len() + 1);
                let (dtype, len, init) = store(&file, types.of(buffer.address()), bytes)?;
                symbols.push(Symbol { name: variable.name.clone(), dtype, len, init });
            }
        }
        let Launch { ref kernel, grid, block, registers, shared_bytes, .. } = *self.launch;
        let args = self.parameters.iter().map(|&(it, bytes)| self.argument(it, bytes)).collect();
        let kernel = kernel.clone();
        let steps = vec![Step::Launch { kernel, grid, block, registers, shared_bytes, args }];
        let ptx = PTX_FILE.to_owned();
        let textures = self.textures().into_iter().map(|(texture, _)| texture).collect();
        let (format, notes) = (FORMAT, Vec::new());
        let workload =
            Workload { format, notes, ptx, lenient_reads, buffers, symbols, textures, steps };

        let ptx = PtxFile::parse(PTX_FILE.to_owned(), self.module.module().text()).map_err(text)?;
        let file = RonFile::new(MAIN_FILE.to_owned(), workload.to_ron());
        Loaded::new(workload, Folder::Memory(Arc::new(files)), ptx, file).map_err(text)
    }

    fn argument(&self, parameter: &Variable, bytes: &[u8]) -> Argument {
        let mut word = [0; 8];
        word.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        let word = u64::from_le_bytes(word);
        let (single, double) = (f32::from_bits(word as u32), f64::from_bits(word));
        match (parameter.ty, bytes.len()) {
            (Type::F32, 4) if single.is_finite() => Argument::F32(single),
            (Type::F64, 8) if double.is_finite() => Argument::F64(double),
            (ty, size) if ty.is_float() || ty.bytes() as usize != size => {
                Argument::Bytes(bytes.to_vec())
            }
            (_, 1) => Argument::U8(word as u8),
            (_, 2) => Argument::I16(word as i16),
            (_, 4) => Argument::I32(word as i32),
            _ => match self.buffers.get(&word) {
                Some(&buffer) => Argument::Buffer(self.before.name(buffer).to_owned()),
                None => Argument::I64(word as i64),
            },
        }
    }
}

/// Whether a variable still holds its initialiser. The addresses in one are the loader's to fill.
fn is_as_declared(variable: &Variable, bytes: &[u8]) -> bool {
    let mut declared = variable.init.clone();
    declared.resize(bytes.len(), 0);
    let of_variables = variable.address_inits.iter().map(|it| (it.at, it.bytes));
    for (at, count) in
        of_variables.chain(variable.function_inits.iter().map(|it| (it.at, it.bytes)))
    {
        let part = at as usize..at as usize + usize::from(count);
        declared[part.clone()].copy_from_slice(&bytes[part]);
    }
    declared == bytes
}
