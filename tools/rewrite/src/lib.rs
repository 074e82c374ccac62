//! Rewrites PTX so that it diverges less. [`warpsim_isa::print`] gives a result as text.

mod emit;
mod herd;
#[doc(hidden)] // For warpsim's own crates.
pub mod neural;
mod patch;
pub mod recombine;
#[doc(hidden)] // For warpsim's own crates.
pub mod regions;
mod registers;

pub use herd::{Herder, Refusal, Rule};
pub use registers::added_registers;
