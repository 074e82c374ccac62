//! Thread recombination: threads that take the same arm of a branch have it run in the same warps.
//!
//! `planner` drives the rest. `tree` finds a branch's arms, `site` the places for an exchange and
//! what each would save, and `route` whether it is exact there. `payload` decides what is sent, and
//! `exchange` writes the code, with `key`, `slots`, `transfer` and `assembler`. `strips` makes arms
//! of the rounds of a loop.

mod assembler;
mod decline;
mod effects;
mod exchange;
mod graph;
mod kernel;
mod key;
mod limits;
mod payload;
mod plan;
mod planner;
mod profile;
mod route;
mod site;
mod slots;
mod strips;
mod transfer;
mod tree;
mod values;

pub use decline::Decline;
pub use limits::{Limits, Shape};
pub use plan::{Arm, Branch, Layout, Model, Plan, Settings, Strips};
pub use planner::Recombiner;
pub use profile::{Counts, Profile};
