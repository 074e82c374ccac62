//! Independent models that the simulator is tested against, and the programs that it is tested on.
//!
//! The models follow the PTX ISA and share only the parser with the simulator. The [`checker`] of the timing
//! sees only the config and the events.

mod case;
pub mod checker;
mod checks;
pub mod forms;
pub mod fuzz;
pub mod generator;
pub mod interpreter;
mod random;
pub mod scalar;
pub mod statements;

pub use case::{Case, HEADER, PROLOGUE, Simulated, config, functional};
pub use checks::{CRAMPED, assert_counters_add_up, seeds};
pub use random::Random;
