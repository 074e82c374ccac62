//! A cycle-level GPU simulator that runs PTX.
//!
//! Make a [`Gpu`] from a [`Config`], load a module, fill its [`Memory`], and start a [`Launch`]:
//!
//! ```
//! use warpsim_sim::{Arg, Config, Gpu, Launch};
//!
//! let ptx = "
//!     .version 7.8
//!     .target sm_70
//!     .address_size 64
//!     .entry squares(.param .u64 out) {
//!         .reg .b32 %r<2>;
//!         .reg .b64 %rd;
//!         ld.param.u64 %rd, [out];
//!         mov.u32 %r0, %tid.x;
//!         mul.lo.u32 %r1, %r0, %r0;
//!         mad.wide.u32 %rd, %r0, 4, %rd;
//!         st.global.u32 [%rd], %r1;
//!         ret;
//!     }";
//! let mut config = Config::preset("gtx480")?;
//! config.set("sm.scheduler=Lrr")?;
//! let mut gpu = Gpu::new(config)?;
//! let module = gpu.load(warpsim_isa::parse(ptx)?)?;
//! let out = gpu.memory_mut().allocate("out", 64 * 4)?;
//!
//! let launch = Launch::new("squares", [1, 1, 1], [64, 1, 1]).args([Arg::Buffer(out)]);
//! let counters = gpu.launch(&module, &launch)?.counters;
//! assert_eq!(gpu.memory().read::<u32>(out)[9], 81);
//! assert_eq!(counters.warp_instructions, 2 * 6);
//! println!("{} cycles", counters.cycles);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | describe a machine | [`config`] |
//! | run without timing, limit the cycles, or choose the seed | [`Options`] |
//! | read the results | [`stats::Counters`], and the rest of [`stats`] |
//! | write a divergence mechanism | [`divergence`], and [`Gpu::set_divergence`] |
//! | trade exact results for speed | [`approx`] |
//! | run a workload file or a built-in workload | the crate `warpsim-workloads` |
//!
//! The library prints nothing and has no global state. The same input and seed give the same result
//! on any host.

pub mod approx;
mod barriers;
mod chip;
pub mod config;
mod containers;
mod crew;
mod cycle;
pub mod divergence;
mod energy;
mod error;
mod exec;
mod functional;
mod gpu;
mod host;
mod host_threads;
mod job;
mod lanes;
mod launch;
mod log;
mod memory;
mod occupancy;
mod program;
// Shared with warpsim's own crates; not a stable interface.
#[doc(hidden)]
pub mod ron_file;
mod round;
mod sm;
mod source;
pub mod stats;
mod stuck;
#[cfg(test)]
mod testing;
pub mod texture;
// For the traces crate; not a stable interface.
#[doc(hidden)]
pub mod trace;
mod waiters;
mod watchdog;

pub use config::{Config, ConfigError};
pub use error::{Error, Fault, FaultKind, Warning};
pub use exec::{Buffer, Element, LoadedModule, Memory, VectorPath};
pub use gpu::{Gpu, Options, Resources};
pub use host_threads::HostThreads;
pub use job::Progress;
pub use launch::{Arg, Launch};
pub use ron_file::FileError;
