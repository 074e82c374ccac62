//! Kernel launches, and what becomes of their failures.

use warpsim_sim::stats::Counters;
use warpsim_sim::{Arg, Error, Fault, FaultKind, Launch};

use super::context::Context;
use super::kernels::{Kernel, cannot_run};
use crate::abi::status::Status;
use crate::abi::wire::Address;
use crate::driver::Event;
use crate::objects::limits::{MAX_BLOCK, MAX_GRID, max_block_threads};
use crate::process::Process;
use crate::refusal::{Answer, Refusal, ensure};

/// Output past this is printed without waiting for the host.
const MAX_HELD_OUTPUT: usize = 1 << 20;

impl<P: Process> Context<P> {
    /// `arguments` gives the bytes of each argument. It is told their sizes, which only the PTX has.
    pub fn launch(
        &mut self,
        kernel: Address,
        grid: [u32; 3],
        block: [u32; 3],
        shared: u64,
        arguments: impl FnOnce(&mut P, Vec<usize>) -> Answer<Vec<Vec<u8>>>,
    ) -> Answer {
        let answer = self.kernel(kernel).and_then(|kernel| {
            let mut launch = self.shape(&kernel, grid, block, shared)?;
            launch.copied = std::mem::take(&mut self.state.copied);
            let args = arguments(&mut self.process, kernel.parameter_sizes())?;
            self.run(&kernel, &launch.args(args.into_iter().map(Arg::Bytes)))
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
