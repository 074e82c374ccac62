//! Divergence mechanisms: who runs next when the threads of a warp part ways.
//!
//! A mechanism is a [`Divergence`], and looks after one block. The block has issue *slots*, each
//! with an instruction buffer and a scoreboard, and the mechanism decides which [`Threads`] run in
//! each. The SM runs them straight on by itself, and comes back with an [`Event`] only where control
//! flow is at stake. Pending writes, register banks and memory requests follow the threads.
//!
//! [`HomeWarps`], [`SimtStack`], [`FormingWarp`] and [`ControlFlow`] are what the built-in
//! mechanisms are made of.

mod control_flow;
mod forming_warp;
mod home_warps;
mod interface;
mod membership;
mod stack;

pub use crate::base::cycle::Cycle;
pub use crate::base::lanes::{LaneMask, WARP_SIZE};
pub use crate::base::program::{Flow, NOWHERE, Pc, Poll};
pub use crate::base::threads::{LanePermutation, Threads, WarpMask};
pub use control_flow::{ControlFlow, Path, Region};
pub use forming_warp::FormingWarp;
pub use home_warps::HomeWarps;
pub(crate) use interface::{Assignment, Step};
pub use interface::{Block, Divergence, Event};
pub(crate) use membership::Membership;
pub use stack::{SimtStack, StackEntry, ThreadSet};
