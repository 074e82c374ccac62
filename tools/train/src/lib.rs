//! Trains tiny perceptrons to stand in for a function of which only samples are known.
//!
//! The same samples and seed give the same bits on any host: sums have a fixed order, products are
//! fused on every path, and no function comes from the host's maths library.
//!
//! ```
//! use warpsim_train::{Activation, Column, Kind, Objective, Problem, Schedule};
//!
//! let xs = (0..2000).map(|i| f64::from(i) / 1000.0);
//! let input = Column::new(Kind::Real, xs.clone().collect());
//! let output = Column::new(Kind::Real, xs.map(|x| 1.0 + x * x).collect());
//! let problem = Problem::new(&[input], &[output], Objective::Absolute, 0)?;
//! let mut network = problem.network(&[4], Activation::Relu2, 0);
//! problem.fit(&mut network, Schedule::fresh(2000), 0);
//! assert!(problem.loss(&network) < 0.01);
//! assert!((problem.model(&network).evaluate(&[1.5])[0] - 3.25).abs() < 0.05);
//! # Ok::<(), warpsim_train::BadSamples>(())
//! ```

mod adam;
mod batch;
mod coding;
mod model;
mod network;
mod objective;
mod problem;
mod prune;
mod random;
mod row;
#[cfg(test)]
mod tests;

pub use adam::Schedule;
pub use coding::{Column, Kind};
pub use model::{Input, Model, Output};
pub use network::{Activation, Network, Neuron};
pub use objective::Objective;
pub use problem::{BadSamples, Problem};
