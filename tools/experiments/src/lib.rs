//! Experiments on the warpsim GPU simulator, with typed results.
//!
//! | to | use |
//! | --- | --- |
//! | run one workload or trace | [`run::run`], [`run::replay`] |
//! | compare machines | [`comparison::Comparison`] |
//! | sweep a design space, here or on Slurm | [`sweep::Sweep`] |
//! | tune the approximating units | [`methods::tuning::Tuner`] |
//! | rewrite the PTX | [`methods::herding`], [`methods::recombination`], [`methods::neural`] |
//! | try all methods on many workloads | [`study::Study`] |
//!
//! Nothing here prints, or sets a signal handler. Experiments of many runs take [`Workers`], which
//! hold the host's threads and tell a [`Progress`] how far the work has come. Results do not depend
//! on the number of threads. Every error is a [`Failure`].
//!
//! ```
//! use warpsim_experiments::Workers;
//! use warpsim_experiments::comparison::{Comparison, Machine};
//! use warpsim_sim::{Config, Options};
//! use warpsim_workloads::Loaded;
//!
//! let workloads = vec![("particles".to_owned(), Loaded::load("particles")?)];
//! let mut machines = Vec::new();
//! for name in ["gtx480", "gtx480-pwr"] {
//!     machines.push(Machine { name: name.to_owned(), config: Config::preset(name)? });
//! }
//! let workers = Workers::new(None)?;
//! let comparison = Comparison::new(workloads, machines, &workers)?;
//! let results = comparison.run(&Options::default(), &workers)?;
//! assert!(results.means[1].speedup > 1.0);
//! # Ok::<(), warpsim_experiments::Failure>(())
//! ```

pub mod comparison;
mod failure;
pub mod files;
pub mod methods;
pub mod observers;
mod progress;
pub mod ratios;
pub mod run;
pub mod study;
pub mod sweep;
pub mod text;
mod workers;

pub use failure::Failure;
pub use progress::{Progress, Stage};
pub use workers::{Workers, within_cores};
