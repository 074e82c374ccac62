//! Experiments on the warpsim GPU simulator, with typed results.
//!
//! | to | use |
//! | --- | --- |
//! | load a workload, a CUDA program or a trace as a [`Subject`] | [`files::inputs::subject`] |
//! | run one | [`run::run`], [`run::replay`] |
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
//! use warpsim_experiments::files::inputs::subject;
//!
//! let workloads = vec![("particles".to_owned(), subject("particles".as_ref())?)];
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
pub mod diagnosis;
#[cfg(target_os = "linux")]
pub mod exec;
mod failure;
pub mod files;
pub mod methods;
pub mod observers;
#[cfg(target_os = "linux")]
pub mod program;
mod program_run;
mod progress;
pub mod ratios;
pub mod run;
pub mod selection;
pub mod study;
pub mod subject;
pub mod sweep;
pub mod text;
mod workers;

pub use failure::Failure;
pub use program_run::{ProgramRun, Recombined};
pub use progress::{Progress, Stage};
pub use subject::{Shared, Subject};
pub use workers::{Workers, within_cores};
