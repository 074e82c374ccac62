//! Independent models that the simulator is tested against, and the programs that it is tested on.
//!
//! The models follow the PTX ISA and share only the parser with the simulator.

mod case;
pub mod forms;
pub mod generator;
pub mod interpreter;
mod random;
pub mod scalar;

pub use case::{Case, HEADER, Simulated, config, functional};
pub use random::Random;
