//! The library's front door: a GPU that holds memory and runs kernels.

use crate::approx::{self, Approximation};
use crate::chip::Chip;
use crate::config::{Config, InvalidField};
use crate::divergence::Divergence;
use crate::energy;
use crate::error::{Error, Warning};
use crate::exec::{
    Buffer, Decoding, Executor, Invocation, Kernel, LoadedModule, Memory, Messages, Time,
    VectorPath,
};
use crate::functional;
use crate::host_threads::HostThreads;
use crate::job::{Job, Progress};
use crate::launch::Launch;
use crate::occupancy::Occupancy;
use crate::stats::timeline::{Selection, Timeline};
use crate::stats::{LaunchStats, Series, Tally};
use crate::trace::{AnySource, Decoded, Listener, Recording};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use warpsim_isa::Module;

/// How to simulate, as opposed to what machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Compute outputs and instruction counts only, with no timing.
    pub functional: bool,
    /// Fail once all launches together take more cycles than this. A functional run fails once it
    /// has issued more than the machine could in that time.
    pub max_cycles: Option<u64>,
    /// The host's vector instructions. Every path gives the same results.
    pub vector_path: VectorPath,
    /// Tick every part in every cycle, rather than let it sleep until its next event. The results
    /// are the same: this is there to test that a part wakes when it should.
    pub tick_idle: bool,
    /// Seeds the random choices of the termination unit.
    pub seed: u64,
    /// The host threads of a timed launch.
    pub threads: HostThreads,
    /// A load at most 64 KiB outside a buffer, a variable, or shared or local memory reads zeros
    /// and leaves a [`Warning`], rather than end the launch. Hardware lets such reads pass.
    pub lenient_reads: bool,
    /// The warps and cycles to record for [`Gpu::timeline`].
    pub timeline: Option<Selection>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            functional: false,
            max_cycles: None,
            vector_path: VectorPath::best(),
            tick_idle: false,
            seed: 0,
            threads: HostThreads::Exactly(1),
            lenient_reads: false,
            timeline: None,
        }
    }
}

/// A simulated GPU. Its memory and the contents of its caches last from launch to launch.
pub struct Gpu {
    config: Config,
    options: Options,
    memory: Memory,
    messages: Messages,
    divergence: Box<dyn Fn() -> Box<dyn Divergence> + Send + Sync>,
    /// Whether `set_divergence` has replaced the config's.
    own_mechanism: bool,
    controllers: approx::Lasting,
    /// Built by the first timed launch, and dropped by one that fails midway.
    chip: Option<Chip>,
    /// What the launches so far have used of `max_cycles`.
    cycles: u64,
    launches: u64,
    listener: Option<Arc<dyn Listener>>,
}

/// Where the instructions of a launch come from.
#[derive(Clone, Copy)]
enum Work<'a> {
    Kernel(&'a LoadedModule, &'a Kernel),
    Recording(&'a dyn Recording),
}

impl Gpu {
    /// A GPU with empty memory and cold caches, which times what it runs.
    pub fn new(config: Config) -> Result<Self, InvalidField> {
        Self::with_options(config, Options::default())
    }

    /// As [`Gpu::new`], with a choice of how to simulate.
    pub fn with_options(config: Config, options: Options) -> Result<Self, InvalidField> {
        config.validate()?;
        let chosen = config.divergence.clone();
        let divergence = Box::new(move || chosen.build());
        Ok(Self {
            config,
            options,
            memory: Memory::default(),
            messages: Messages::default(),
            divergence,
            own_mechanism: false,
            controllers: approx::Lasting::default(),
            chip: None,
            cycles: 0,
            listener: None,
            launches: 0,
        })
    }

    /// Replaces the config's divergence mechanism. `make` is called once for each block that an SM
    /// can hold.
    pub fn set_divergence<D: Divergence + 'static>(
        &mut self,
        make: impl Fn() -> D + Send + Sync + 'static,
    ) {
        self.divergence = Box::new(move || Box::new(make()));
        self.own_mechanism = true;
    }

    /// The machine.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// How it is simulated.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Turns [`Options::lenient_reads`] on.
    pub fn allow_lenient_reads(&mut self) {
        self.options.lenient_reads = true;
    }

    /// Its work over time. `None` before the first timed launch; a launch that fails resets it.
    pub fn series(&self) -> Option<Series> {
        self.chip.as_ref().map(Chip::series)
    }

    /// What [`Options::timeline`] chose of the launches so far. `None` as for [`Gpu::series`].
    pub fn timeline(&self) -> Option<&Timeline> {
        self.chip.as_ref().map(|chip| &chip.timeline)
    }

    /// Device memory.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Device memory. What the host does to it takes no time and leaves the caches as they are.
    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// Places a module's variables in device memory, so that its kernels can be launched.
    pub fn load(&mut self, module: Module) -> Result<LoadedModule, Error> {
        self.load_with(module, &[], true)
    }

    /// As [`Gpu::load`], but the variables named in `placed` live in those buffers. They get their
    /// initialisers only if `initialise` is set.
    pub fn load_with(
        &mut self,
        module: Module,
        placed: &[(&str, Buffer)],
        initialise: bool,
    ) -> Result<LoadedModule, Error> {
        LoadedModule::with_buffers(module, &mut self.memory, placed, initialise)
    }

    /// What device `printf` has printed since the last call, in launches that failed too. Within a
    /// launch it is in the order of the blocks, and within a block in the order of execution.
    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.messages.printed)
    }

    /// The warnings since the last call. A module gives one at most for each PTX line.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.messages.warnings)
    }

    /// Finds what the simulator would refuse in a kernel, without running it. That includes a call
    /// of a function that the module lacks, which a launch refuses only when a thread makes it.
    pub fn check_kernel(&self, module: &LoadedModule, kernel: &str) -> Result<(), Error> {
        let kernel = self.decode(module, kernel)?;
        kernel.check_calls()?;
        Approximation::new(&self.config.approx, module, &kernel).map(drop)
    }

    /// Refuses a functional run of a config that cannot approximate without timing.
    pub fn check_mode(&self) -> Result<(), Error> {
        if self.options.functional {
            approx::check_functional(&self.config, self.own_mechanism)?;
        }
        Ok(())
    }

    pub(crate) fn decode(&self, module: &LoadedModule, kernel: &str) -> Result<Arc<Kernel>, Error> {
        self.check_mode()?;
        let decoding =
            if self.config.approx.acts() { Decoding::Approximate } else { Decoding::Exact };
        module.kernel(kernel, self.options.vector_path, decoding)
    }

    /// Finds what the simulator would refuse in a launch, without running it.
    pub fn check_launch(&self, module: &LoadedModule, launch: &Launch) -> Result<(), Error> {
        let kernel = self.decode(module, &launch.kernel)?;
        Approximation::new(&self.config.approx, module, &kernel)?;
        Invocation::new(&kernel, launch)?;
        Occupancy::new(&self.config, kernel.program(), launch).map(drop)
    }

    /// Runs a kernel to its end.
    pub fn launch(&mut self, module: &LoadedModule, launch: &Launch) -> Result<LaunchStats, Error> {
        self.launch_with_progress(module, launch, &mut |_| {})
    }

    /// Runs a kernel functionally and exactly, whatever the options and the config say, so as to
    /// get quickly to the launches that matter. The caches stay as they are.
    pub fn launch_untimed(
        &mut self,
        module: &LoadedModule,
        launch: &Launch,
    ) -> Result<LaunchStats, Error> {
        let usual = (self.options.functional, self.config.approx.clone());
        let approx = &mut self.config.approx;
        approx.branch_herding.enabled = false;
        approx.data_herding.enabled = false;
        approx.termination.enabled = false;
        self.options.functional = true;
        let result = self.launch(module, launch);
        (self.options.functional, self.config.approx) = usual;
        result
    }

    /// As [`Gpu::launch`], calling `progress` about once a millisecond.
    pub fn launch_with_progress(
        &mut self,
        module: &LoadedModule,
        launch: &Launch,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<LaunchStats, Error> {
        let kernel = self.decode(module, &launch.kernel)?;
        let work = Work::Kernel(module, &kernel);
        let Some(listener) = self.listener.clone() else {
            return self.simulate(work, launch, progress);
        };
        self.check_launch(module, launch)?;
        listener.start_launch(&module.module, kernel.program(), launch);
        let result = self.simulate(work, launch, &mut |it| {
            listener.pause();
            progress(it);
        });
        listener.end_launch(result.is_ok());
        result
    }

    fn simulate(
        &mut self,
        work: Work<'_>,
        launch: &Launch,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<LaunchStats, Error> {
        let (approx, sm_count) = (&self.config.approx, self.config.sm.count);
        let (mut invocation, mut approximation, mut recording) = (None, None, None);
        let (module, program) = match work {
            Work::Kernel(module, kernel) => {
                invocation = Some(Invocation::new(kernel, launch)?);
                approximation = Approximation::new(approx, module, kernel)?;
                (module.module(), kernel.program())
            }
            Work::Recording(it) => {
                recording = Some(it);
                (it.module(), it.program())
            }
        };
        let occupancy = Occupancy::new(&self.config, program, launch)?;
        if let Some(approximation) = &mut approximation {
            approximation.start(&mut self.controllers, sm_count, self.options.seed);
        }
        let approximation = approximation.as_ref();
        if let Some((invocation, approximation)) = invocation.as_mut().zip(approximation) {
            invocation.clamped = &approximation.clamped;
        }
        self.launches += 1;
        if let Some(invocation) = &mut invocation {
            // A functional run counts instructions from 0; the chip counts the cycles of all launches.
            let width = u64::from(sm_count * self.config.sm.schedulers);
            let before = if self.options.functional { self.cycles * width } else { 0 };
            invocation.time = Time { launch: self.launches, before, mhz: self.config.clock_mhz };
            invocation.lenient_reads = self.options.lenient_reads;
            invocation.open_journals(&mut self.memory, sm_count as usize)?;
        }
        let source = |sm: u32, block_slots| match work {
            Work::Recording(it) => AnySource::Replayed(it.feed(sm as usize)),
            Work::Kernel(..) => {
                let invocation = invocation.as_ref().expect("a kernel has one");
                let tap = self.listener.as_ref().map(|it| it.tap(sm as usize));
                AnySource::Executed(Executor::new(invocation, sm, sm_count, block_slots), tap)
            }
        };
        let own = &*self.divergence;
        let divergence = |sm| recording.and_then(|it| it.mechanism(sm)).unwrap_or_else(own);
        let job = Job {
            config: &self.config,
            options: &self.options,
            module,
            program,
            launch,
            occupancy,
            divergence: &divergence,
            approximation,
            cycles_before: self.cycles,
        };
        let explain = |error| approx.explain(error);
        let mut tally = Tally::new(program);
        let cycles = if self.options.functional {
            let source = source(0, job.resident_blocks());
            functional::run(&job, source, &mut self.memory, &mut tally, progress)
        } else {
            let mut chip =
                self.chip.take().unwrap_or_else(|| Chip::new(&self.config, self.options.threads));
            let source = |sm| source(sm, occupancy.blocks);
            let result = chip.run(&job, source, &mut self.memory, &mut tally, progress);
            self.chip = result.is_ok().then_some(chip);
            result.map(|()| tally.counters.cycles)
        };
        let closed = match (work, &invocation) {
            (Work::Kernel(module, _), Some(invocation)) => {
                invocation.close_journals(&mut self.memory, module, &mut self.messages)
            }
            _ => Ok(()),
        };
        self.cycles += cycles.and_then(|cycles| closed.map(|()| cycles)).map_err(explain)?;
        tally.counters.blocks = job.blocks();
        tally.counters.clamped_lanes =
            invocation.as_ref().map_or(0, |it| it.clamped_lanes.load(Ordering::Relaxed));
        if let Some(counts) = recording.and_then(Recording::counts) {
            tally.recount(counts);
        }
        let (mut counters, mut lines) = tally.finish(program);
        lines.iter_mut().for_each(|line| line.find_source(module));
        if counters.is_timed() {
            energy::account(&self.config, &mut counters);
        }
        Ok(LaunchStats {
            kernel: launch.kernel.clone(),
            blocks_per_sm: occupancy.blocks as u32,
            registers: occupancy.registers,
            table_bits: (self.divergence)().table_bits(occupancy.warps) * occupancy.blocks as u64,
            counters,
            lines,
            termination: approximation.and_then(|it| it.finish(&mut self.controllers)),
        })
    }
}

/// For the traces crate; not a stable interface.
#[doc(hidden)]
impl Gpu {
    /// Tells `listener` of every launch from now on.
    pub fn set_listener(&mut self, listener: Arc<dyn Listener>) {
        self.listener = Some(listener);
    }

    /// Decodes the kernel of a launch, and checks all of the launch but its arguments.
    pub fn decode_launch(&self, module: &LoadedModule, launch: &Launch) -> Result<Decoded, Error> {
        let kernel = self.decode(module, &launch.kernel)?;
        Invocation::check_shape(&kernel, launch)?;
        Ok(Decoded(kernel))
    }

    /// Fails if a block of the launch cannot fit an SM.
    pub fn check_fit(&self, recording: &dyn Recording, launch: &Launch) -> Result<(), Error> {
        Occupancy::new(&self.config, recording.program(), launch).map(drop)
    }

    /// Times a launch, whose shape must be valid, on a GPU that does not approximate.
    pub fn replay(
        &mut self,
        recording: &dyn Recording,
        launch: &Launch,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<LaunchStats, Error> {
        self.simulate(Work::Recording(recording), launch, progress)
    }
}
