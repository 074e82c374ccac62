//! Divergence mechanisms: who runs next when the threads of a warp part ways.
//!
//! A mechanism is a [`Divergence`], and looks after one block. The block has issue *slots*, each
//! with an instruction buffer and a scoreboard, and the mechanism decides which [`Threads`] run in
//! each. The SM runs them straight on by itself, and comes back with an [`Event`] only where control
//! flow is at stake. Pending writes, register banks and memory requests follow the threads.
//!
//! [`HomeWarps`], [`SimtStack`], [`FormingWarp`] and [`ControlFlow`] are what the built-in
//! mechanisms are made of. [`crate::Gpu::set_divergence`] puts a mechanism of your own in their place.

mod control_flow;
mod dual_path;
mod dwf;
mod home_warps;
mod interface;
mod its;
mod membership;
mod pdom;
mod pwr;
mod stack;
mod tbc;
mod threads;

use crate::config::DivergenceConfig;
pub use crate::cycle::Cycle;
pub use crate::lanes::{LaneMask, WARP_SIZE};
pub use crate::program::{Flow, Pc, Poll};
pub use control_flow::{ControlFlow, Path, Region};
pub use dwf::DwfConfig;
pub use home_warps::HomeWarps;
pub(crate) use interface::{Assignment, Step};
pub use interface::{Block, Divergence, Event, NOWHERE};
pub use its::ItsConfig;
pub(crate) use membership::Membership;
pub use pwr::PwrConfig;
use serde::{Deserialize, Serialize};
pub use stack::{SimtStack, StackEntry, ThreadSet};
pub use threads::{FormingWarp, LanePermutation, Threads, WarpMask};

/// The divergence mechanisms that a config can choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mechanism {
    /// A stack for each warp, which reconverges at the immediate post-dominator.
    Pdom,
    /// Partial warp regrouping.
    Pwr,
    /// Dynamic warp formation.
    Dwf,
    /// Thread block compaction.
    Tbc,
    /// Dual-path execution.
    DualPath,
    /// Independent thread scheduling.
    Its,
}

impl DivergenceConfig {
    /// The mechanism for one block slot.
    pub(crate) fn build(&self) -> Box<dyn Divergence> {
        match self.mechanism {
            Mechanism::Pdom => Box::new(pdom::Pdom::default()),
            Mechanism::Pwr => Box::new(pwr::Pwr::new(&self.pwr)),
            Mechanism::Dwf => Box::new(dwf::Dwf::new(&self.dwf)),
            Mechanism::Tbc => Box::new(tbc::Tbc::default()),
            Mechanism::DualPath => Box::new(dual_path::DualPath::default()),
            Mechanism::Its => Box::new(its::Its::new(&self.its)),
        }
    }
}
