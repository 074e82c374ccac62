//! Rewrites PTX so that it diverges less.
//!
//! Each rewriter takes a [`warpsim_isa::Module`] and gives a new one, which [`warpsim_isa::print()`]
//! turns into ordinary PTX.
//!
//! | Rewrite | Start with | Outputs |
//! | --- | --- | --- |
//! | branch herding: a warp votes on a branch | [`Herder::new`], then [`Herder::rewrite`] | approximate |
//! | thread recombination: the threads of an arm share warps | [`recombine::Recombiner::branches`], then [`recombine::Plan::apply`] | exact |
//!
//! This crate simulates nothing. The commands `warpsim herd` and `warpsim recombine` time its rewrites
//! to choose among them. [`added_registers`] estimates what a rewrite adds to a launch's registers.

mod emit;
mod herd;
#[doc(hidden)] // For warpsim's own crates.
pub mod neural;
mod patch;
pub mod recombine;
#[doc(hidden)] // For warpsim's own crates.
pub mod regions;
mod registers;

pub use herd::{Bound, Herder, Refusal, Rule};
pub use registers::added_registers;
