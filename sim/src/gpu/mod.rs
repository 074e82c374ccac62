//! The library's front door: a GPU that holds memory and runs kernels.

mod any_source;
mod launching;
mod options;
mod resources;

pub use options::Options;
pub use resources::Resources;

use crate::approx::{self, Approximation};
use crate::chip::Chip;
use crate::config::{Config, InvalidField};
use crate::divergence::Divergence;
use crate::error::{Error, Warning};
use crate::exec::{Buffer, Decoding, Invocation, Kernel, LoadedModule, Memory, Messages};
use crate::job::Progress;
use crate::launch::Launch;
use crate::occupancy::Occupancy;
use crate::stats::timeline::Timeline;
use crate::stats::{LaunchStats, Series};
use crate::trace::{Decoded, Listener, Recording};
use std::sync::Arc;
use warpsim_isa::Module;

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
    /// Built by the first timed launch, and again after one that fails midway.
    chip: Option<Chip>,
    stopped_launch: Option<LaunchStats>,
    /// What the launches so far have used of `max_cycles`.
    cycles: u64,
    launches: u64,
    listener: Option<Arc<dyn Listener>>,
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
            stopped_launch: None,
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
    // For the workloads crate; not a stable interface.
    #[doc(hidden)]
    pub fn allow_lenient_reads(&mut self) {
        self.options.lenient_reads = true;
    }

    /// Its work over time. `None` before the first timed launch. It starts anew with the launch
    /// after one that failed.
    pub fn series(&self) -> Option<Series> {
        self.chip.as_ref().map(Chip::series)
    }

    /// What [`Options::timeline`] chose of the launches so far. `None` as for [`Gpu::series`].
    pub fn timeline(&self) -> Option<&Timeline> {
        self.chip.as_ref().map(|chip| &chip.timeline)
    }

    /// The counts so far of the launch that has just failed midway.
    pub fn take_stopped_launch(&mut self) -> Option<LaunchStats> {
        self.stopped_launch.take()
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
    // For the CUDA runtime; not a stable interface.
    #[doc(hidden)]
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
    // For `warpsim exec`; not a stable interface.
    #[doc(hidden)]
    pub fn check_mode(&self) -> Result<(), Error> {
        if self.options.functional {
            approx::check_functional(&self.config, self.own_mechanism)?;
        }
        Ok(())
    }

    fn decode(&self, module: &LoadedModule, kernel: &str) -> Result<Arc<Kernel>, Error> {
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
    // For `warpsim exec`; not a stable interface.
    #[doc(hidden)]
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
        self.stopped_launch = None;
        let kernel = self.decode(module, &launch.kernel)?;
        let Some(listener) = self.listener.clone() else {
            return self.run_kernel(module, &kernel, launch, progress);
        };
        self.check_launch(module, launch)?;
        listener.start_launch(&module.module, kernel.program(), launch);
        let result = self.run_kernel(module, &kernel, launch, &mut |it| {
            listener.pause();
            progress(it);
        });
        listener.end_launch(result.is_ok());
        result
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
        self.run_recording(recording, launch, progress)
    }
}
