//! Traces for warpsim: it records and replays its own, and replays the SASS traces of Accel-Sim.
//!
//! A trace holds each thread's path and addresses, which is all that timing needs. A [`Recorder`]
//! writes the launches of a GPU. [`Trace::open`] reads either kind, and [`Trace::replay`] times it.
//!
//! ```
//! use warpsim_sim::{Config, Gpu, Launch};
//! use warpsim_traces::{Recorder, Trace};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("idle.trace");
//! let ptx = ".version 7.8\n.target sm_70\n.address_size 64\n.entry idle() { ret; }";
//! let mut gpu = Gpu::new(Config::preset("gtx480")?)?;
//! let recorder = Recorder::attach(&mut gpu, std::fs::File::create(&path)?)?;
//! let module = gpu.load(warpsim_isa::parse(ptx)?)?;
//! let live = gpu.launch(&module, &Launch::new("idle", [100, 1, 1], [64, 1, 1]))?;
//! recorder.finish()?;
//!
//! let (mut gpu, mut launches) = (Gpu::new(Config::preset("gtx480")?)?, Vec::new());
//! Trace::open(&path)?.replay(&mut gpu, &mut |launch| launches.push(launch))?;
//! assert_eq!(launches, [live]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod addresses;
mod bytes;
mod contents;
mod error;
mod event;
mod native;
mod sass;
mod trace;

pub use contents::{Contents, Format};
pub use error::TraceError;
pub use native::Recorder;
pub use trace::{Progress, Trace};

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}
