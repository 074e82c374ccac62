//! Kernel launches, and what becomes of their failures.

use warpsim_isa::Parameter;
use warpsim_sim::stats::Counters;
use warpsim_sim::{Arg, Error, Fault, FaultKind, Launch};

use super::kernels::{Kernel, cannot_run};
use super::properties::{MAX_BLOCK, MAX_GRID, max_block_threads};
use super::refusal::{Answer, Refusal, ensure, unsupported};
use super::{Context, Process};
use crate::abi::status::Status;
use crate::abi::wire::{Address, Dim3};
use crate::driver::Event;
use crate::record::Record;

/// Output past this is printed without waiting for the host.
const MAX_HELD_OUTPUT: usize = 1 << 20;
const ATTRIBUTE_BYTES: u64 = 72;
const MAX_ATTRIBUTES: u32 = 64;

impl<P: Process> Context<P> {
    pub(super) fn launch(
        &mut self,
        kernel: Address,
        grid: Dim3,
        block: Dim3,
        args: Address,
        shared: u64,
    ) -> Answer {
        let answer = self.kernel(kernel).and_then(|kernel| {
            let launch = self.shape(&kernel, grid.0, block.0, shared)?;
            let args = self.arguments(&kernel, args)?;
            self.run(&kernel, &launch.args(args))
        });
        if let Err(Refusal::Lacking(status, _)) = answer {
            self.state.unseen_refusal = Some(status);
        }
        answer?;
        if std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1") {
            self.wait()?;
        }
        Ok(())
    }

    pub(super) fn launch_extended(
        &mut self,
        config: Address,
        kernel: Address,
        args: Address,
    ) -> Answer {
        let config = self.fetch(config, 52)?;
        let config = Record(&config);
        let [shared, stream, attributes] = config.u64s(24);
        self.check_stream(stream)?;
        ensure(config.u32(48) <= MAX_ATTRIBUTES, Status::InvalidValue, "too many attributes")?;
        for index in 0..u64::from(config.u32(48)) {
            let attribute = self.fetch(attributes.wrapping_add(index * ATTRIBUTE_BYTES), 20)?;
            match Record(&attribute).u32s::<5>(0) {
                [2, _, is_on, ..] if is_on != 0 => return Err(unsupported("cooperative launches")),
                [4, _, x, y, z] if x.max(y).max(z) > 1 => {
                    return Err(unsupported("thread block clusters"));
                }
                [7 | 12, ..] => return Err(unsupported("events that a launch records")),
                // The rest are hints, or let work overlap.
                _ => {}
            }
        }
        self.launch(kernel, Dim3(config.u32s(0)), Dim3(config.u32s(12)), args, shared)
    }

    /// The launch without its arguments, if a card would take it.
    fn shape(
        &mut self,
        kernel: &Kernel,
        grid: [u32; 3],
        block: [u32; 3],
        shared: u64,
    ) -> Answer<Launch> {
        let (name, threads) = (&kernel.name, block.into_iter().fold(1, u32::saturating_mul));
        let within = |shape: [u32; 3], limit: [u32; 3]| {
            (0..3).all(|it| (1..=limit[it]).contains(&shape[it]))
        };
        let most = max_block_threads(self.gpu.config());
        let why = format_args!("`{name}` cannot have the grid {grid:?}; the limit is {MAX_GRID:?}");
        ensure(within(grid, MAX_GRID), Status::InvalidConfiguration, why)?;
        let why =
            format_args!("`{name}` cannot have the block {block:?}; the limit is {most} threads");
        ensure(within(block, MAX_BLOCK) && threads <= most, Status::InvalidConfiguration, why)?;
        let required = kernel.function().bounds.required_threads.unwrap_or(block);
        let why = format_args!("the launch bounds of `{name}` do not allow the block {block:?}");
        ensure(threads <= kernel.max_threads() && block == required, Status::InvalidValue, why)?;
        self.check_dynamic_shared(kernel, shared)?;
        let (compiled, registers) = (kernel.registers(), self.registers_for(kernel, threads));
        let why = format_args!("`{name}` has {compiled} registers for each of {threads} threads");
        ensure(kernel.fits_a_card(threads), Status::LaunchOutOfResources, why)?;

        let launch =
            Launch::new(name, grid, block).registers(registers).shared_bytes(shared as u32);
        let blocks = self.gpu.blocks_per_sm(&kernel.module.loaded, &launch);
        blocks.map_err(|it| Refusal::Lacking(Status::LaunchOutOfResources, it.to_string()))?;
        if registers < compiled {
            let kernel = name.clone();
            self.tell_once(Event::FewerRegisters { kernel, wanted: compiled, given: registers });
        }
        Ok(launch)
    }

    /// `args` points at a pointer to each, and only the PTX knows their sizes.
    fn arguments(&mut self, kernel: &Kernel, args: Address) -> Answer<Vec<Arg>> {
        let module = kernel.module.loaded.module();
        let values = kernel.function().params.iter().filter_map(|parameter| match *parameter {
            Parameter::Var(id) => Some(vec![0; module[id].bytes as usize]),
            Parameter::Reg(_) => None,
        });
        let mut values: Vec<Vec<u8>> = values.collect();
        if !values.is_empty() {
            let pointers = self.fetch(args, 8 * values.len())?;
            let pointers = pointers.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
            let mut parts: Vec<_> =
                pointers.zip(values.iter_mut().map(Vec::as_mut_slice)).collect();
            let why = "the pointer to an argument is null";
            ensure(parts.iter().all(|&(address, _)| address != 0), Status::InvalidValue, why)?;
            self.process.read(&mut parts)?;
        }
        Ok(values.into_iter().map(Arg::Bytes).collect())
    }

    fn run(&mut self, kernel: &Kernel, launch: &Launch) -> Answer {
        let (module, snapshot) = (&kernel.module, self.copy_registered_in()?);
        self.state.has_used_printf |= kernel.resources.prints;
        let result = self.driver.launch(&mut self.gpu, module.id, &module.loaded, launch);
        for warning in self.gpu.take_warnings() {
            self.driver.tell(Event::Warning(warning.to_string()));
        }
        self.copy_registered_out(snapshot)?;
        self.state.output.extend(self.gpu.take_printed());
        if self.state.output.len() > MAX_HELD_OUTPUT {
            self.print_output()?;
        }
        match result {
            Ok(stats) => {
                self.seconds += self.duration(&stats.counters);
                self.untimed_launches += u64::from(!stats.counters.is_timed());
            }
            Err(Error::Fault(fault)) => self.fail(*fault)?,
            Err(error) => return Err(cannot_run(module, &kernel.name, &error)),
        }
        Ok(())
    }

    /// In seconds. A launch that was not timed is taken to have issued at the peak rate.
    fn duration(&self, counters: &Counters) -> f64 {
        let config = self.gpu.config();
        let width = u64::from(config.sm.count * config.sm.schedulers);
        let cycles = counters.cycles.max(counters.warp_instructions.div_ceil(width));
        cycles as f64 / (f64::from(config.clock_mhz) * 1e6)
    }

    /// The launch itself succeeds, as on a card, where it returns before the kernel runs.
    fn fail(&mut self, fault: Fault) -> Answer {
        self.state.fault = Some(match fault.kind {
            FaultKind::Deadlock | FaultKind::CycleLimit => {
                self.driver.tell(Event::Stopped(fault.message));
                self.print_output()?;
                return Err(Refusal::Stop);
            }
            FaultKind::BadAddress | FaultKind::StackOverflow => Status::IllegalAddress,
            FaultKind::Misaligned => Status::MisalignedAddress,
            FaultKind::Assertion => Status::Assert,
            FaultKind::BadJump => Status::InvalidPc,
            FaultKind::BadOperand => Status::IllegalInstruction,
            _ => Status::LaunchFailure,
        });
        self.driver.tell(Event::Error(fault.message));
        Ok(())
    }
}
