//! What a program can ask about a kernel.

use std::rc::Rc;

use warpsim_isa::{Function, Space};
use warpsim_sim::{Error, Launch, Resources};

use super::modules::Module;
use super::properties::max_block_threads;
use super::refusal::{Answer, Refusal, ensure, invalid};
use super::{Context, Process};
use crate::abi::status::Status;
use crate::abi::wire::Address;

const MAX_DYNAMIC_SHARED: u32 = 8;
const PREFERRED_CARVEOUT: u32 = 9;
const ATTRIBUTES_BYTES: usize = 144;
/// What a block may use on every card that nvcc compiles for.
const CARD_REGISTERS: u32 = 65_536;

/// A kernel that has been decoded.
pub(super) struct Kernel {
    pub module: Rc<Module>,
    pub name: String,
    pub resources: Resources,
}

impl Kernel {
    pub fn function(&self) -> &Function {
        let module = self.module.loaded.module();
        &module[module.function(&self.name).expect("it was decoded")]
    }

    /// Of a thread: what `ptxas` gave it, or else an estimate.
    pub fn registers(&self) -> u32 {
        let compiled = self.module.registers.get(&self.name);
        compiled.copied().unwrap_or(self.resources.estimated_registers)
    }

    /// What `__launch_bounds__` allows.
    pub fn max_threads(&self) -> u32 {
        let bounds = self.function().bounds;
        let bound = bounds.max_threads.or(bounds.required_threads);
        bound.map_or(u32::MAX, |shape| shape.into_iter().fold(1, u32::saturating_mul))
    }

    /// Whether the card that it was compiled for has the registers for a block of this size.
    pub fn fits_a_card(&self, threads: u32) -> bool {
        threads.next_multiple_of(32).saturating_mul(self.registers()) <= CARD_REGISTERS
    }
}

/// The simulator cannot run the kernel `name`.
pub(super) fn cannot_run(module: &Module, name: &str, error: &Error) -> Refusal {
    let text = match *error {
        Error::Unsupported { line, .. } => {
            format!(": {}", module.loaded.module().line_text(line).trim())
        }
        _ => String::new(),
    };
    Refusal::Lacking(Status::NotSupported, format!("{error}\n  in kernel `{name}`{text}"))
}

impl<P: Process> Context<P> {
    pub(super) fn kernel(&mut self, kernel: Address) -> Answer<Kernel> {
        let (module, name) = self.kernel_name(kernel)?;
        let name = self.process.read_text(name)?;
        let resources = self.gpu.resources(&module.loaded, &name);
        let resources = resources.map_err(|error| cannot_run(&module, &name, &error))?;
        Ok(Kernel { module, name, resources })
    }

    /// A kernel's handle is its host function, and is checked when it is used.
    pub(super) fn get_kernel(&mut self, out: Address, kernel: Address) -> Answer {
        self.give_u64(out, kernel)
    }

    pub(super) fn get_kernel_name(&mut self, out: Address, kernel: Address) -> Answer {
        let (_, name) = self.kernel_name(kernel)?;
        self.give_u64(out, name)
    }

    /// The registers with which a block of `threads` runs. The kernel was compiled for a card whose
    /// SM may be larger than ours; compiled for ours, it would have been given fewer.
    pub(super) fn registers_for(&self, kernel: &Kernel, threads: u32) -> u32 {
        let sm = &self.gpu.config().sm;
        let most = sm.registers / threads.next_multiple_of(32);
        kernel.registers().min(most - most % sm.register_granule).max(1)
    }

    /// The dynamic shared memory that a block can have.
    pub(super) fn shared_left(&self, kernel: &Kernel) -> u32 {
        self.gpu.config().shared_memory.bytes.saturating_sub(kernel.resources.shared_bytes)
    }

    pub(super) fn get_kernel_attributes(&mut self, out: Address, kernel: Address) -> Answer {
        let kernel = self.kernel(kernel)?;
        let config = self.gpu.config();
        let variables = kernel.module.loaded.module().variables.iter();
        let constants = variables.filter(|it| it.space == Space::Const).map(|it| it.bytes).sum();
        let Resources { shared_bytes, local_bytes, .. } = kernel.resources;
        let registers = kernel.registers().max(1).next_multiple_of(config.sm.register_granule);
        let by_registers = (config.sm.registers / registers / 32).max(1) * 32;
        let threads = max_block_threads(config).min(kernel.max_threads()).min(by_registers);
        let (target, shared_left) = (kernel.module.target, self.shared_left(&kernel));

        let sizes = [shared_bytes.into(), constants, local_bytes.into()].map(u64::to_le_bytes);
        let numbers = [threads, kernel.registers(), target, target, 0, shared_left, -1_i32 as u32];
        let mut bytes =
            [sizes.as_flattened(), numbers.map(u32::to_le_bytes).as_flattened()].concat();
        bytes.resize(ATTRIBUTES_BYTES, 0);
        self.give(out, bytes)
    }

    /// A kernel can always have all of the shared memory, so these are only checked.
    pub(super) fn set_kernel_attribute(&mut self, kernel: Address, which: u32, to: i32) -> Answer {
        let kernel = self.kernel(kernel)?;
        let range = match which {
            MAX_DYNAMIC_SHARED => 0..=self.shared_left(&kernel) as i32,
            PREFERRED_CARVEOUT => -1..=100,
            _ => return Err(invalid(format!("attribute {which} cannot be set on this device"))),
        };
        let why = format_args!("{to} is not from {} to {}", range.start(), range.end());
        ensure(range.contains(&to), Status::InvalidValue, why)
    }

    pub(super) fn set_kernel_preference(&mut self, kernel: Address, preference: u32) -> Answer {
        self.kernel_name(kernel)?;
        self.set_preference(preference)
    }

    fn blocks_per_sm(&self, kernel: &Kernel, threads: i32, shared: u64) -> Answer<u32> {
        ensure(threads > 0, Status::InvalidValue, "a block needs a thread")?;
        let threads = threads as u32;
        if threads > max_block_threads(self.gpu.config()).min(kernel.max_threads())
            || !kernel.fits_a_card(threads)
        {
            return Ok(0);
        }
        let launch = Launch::new(&kernel.name, [1; 3], [threads, 1, 1])
            .registers(self.registers_for(kernel, threads))
            .shared_bytes(shared.try_into().unwrap_or(u32::MAX));
        Ok(self.gpu.blocks_per_sm(&kernel.module.loaded, &launch).unwrap_or(0))
    }

    pub(super) fn get_occupancy(
        &mut self,
        out: Address,
        kernel: Address,
        threads: i32,
        shared: u64,
    ) -> Answer {
        let kernel = self.kernel(kernel)?;
        self.give_u32(out, self.blocks_per_sm(&kernel, threads, shared)?)
    }

    pub(super) fn get_available_shared(
        &mut self,
        out: Address,
        kernel: Address,
        blocks: i32,
        threads: i32,
    ) -> Answer {
        let kernel = self.kernel(kernel)?;
        let most = self.blocks_per_sm(&kernel, threads, 0)?;
        let why = format_args!("an SM holds at most {most} such blocks");
        ensure((1..=most as i32).contains(&blocks), Status::InvalidValue, why)?;
        let each = self.gpu.config().shared_memory.bytes / blocks as u32;
        self.give_u64(out, each.saturating_sub(kernel.resources.shared_bytes).into())
    }
}
