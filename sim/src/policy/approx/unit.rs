//! What an approximating unit is shown, and what it may change.

use crate::base::lanes::{LaneMask, WARP_SIZE};
use crate::base::program::{Pc, Program};
use crate::policy::divergence::Divergence;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use warpsim_isa::safety::{Site, Technique};

/// A unit that trades exact results for speed. The simulator finds the sites that are safe for its
/// technique, and enforces their safeguards. Each SM gets a value for each launch.
pub trait ApproxUnit: Send {
    /// [`Technique::BranchHerding`] for a unit that steers, or [`Technique::DataHerding`] for one that redirects.
    fn technique(&self) -> Technique;

    /// Where it acts.
    fn sites(&self) -> Sites {
        Sites::All
    }

    /// Whether all lanes take a branch that would diverge. `None` leaves each its own way.
    fn steer(&mut self, branch: &DivergentBranch) -> Option<bool> {
        let _ = branch;
        None
    }

    /// Moves lanes of a load to other addresses.
    fn redirect(&mut self, load: &mut ScatteredLoad<'_>) {
        let _ = load;
    }

    /// For a unit that stands between the SMs and their mechanisms. It is called on one more value, which
    /// lasts as long as the GPU.
    #[doc(hidden)]
    fn intercept(&mut self, launch: &Intercepted<'_>) -> Option<Box<dyn Interceptor>> {
        let _ = launch;
        None
    }
}

/// Where a unit acts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Sites {
    /// Wherever it may.
    All,
    /// At these PTX lines. One that is no site, or an unsafe one, is refused.
    Only(Vec<u32>),
    /// As `Only`, with the lines for the launches of each kernel, by its name in the PTX. Lines alone would be
    /// ambiguous in a program of several modules. A kernel that is never launched is passed over.
    ByKernel(BTreeMap<String, Vec<u32>>),
}

impl Sites {
    /// Whether it has this line for the launches of `kernel`.
    pub fn has(&self, kernel: &str, line: u32) -> bool {
        match self {
            Self::All => true,
            Self::Only(lines) => lines.contains(&line),
            Self::ByKernel(kernels) => {
                kernels.get(kernel).is_some_and(|lines| lines.contains(&line))
            }
        }
    }
}

/// A branch whose lanes want to go both ways. A test can start from the default.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct DivergentBranch {
    /// The branch.
    pub pc: Pc,
    /// How many lanes are active.
    pub active: u32,
    /// How many of them want to take it.
    pub taken: u32,
    /// Whether taking it leaves a loop.
    pub leaves_loop: bool,
}

/// A load from device memory whose lanes may have different addresses.
pub struct ScatteredLoad<'a> {
    pub(crate) pc: Pc,
    pub(crate) lanes: LaneMask,
    pub(crate) bytes: u64,
    pub(crate) addresses: &'a mut [u64; WARP_SIZE],
    pub(crate) moved: LaneMask,
    /// Gives the buffer or variable that holds an address, and the one that it gave last.
    pub(crate) allocation: &'a dyn Fn(u64) -> Range<u64>,
    pub(crate) known: Range<u64>,
}

impl ScatteredLoad<'_> {
    /// The load.
    pub fn pc(&self) -> Pc {
        self.pc
    }

    /// The lanes that load.
    pub fn lanes(&self) -> LaneMask {
        self.lanes
    }

    /// The address of one of those.
    pub fn address(&self, lane: usize) -> u64 {
        self.addresses[lane]
    }

    /// Whether a lane may load from `address`: that must be aligned, and within the lane's own buffer.
    pub fn allows(&mut self, lane: usize, address: u64) -> bool {
        if !self.known.contains(&self.addresses[lane]) {
            self.known = (self.allocation)(self.addresses[lane]);
        }
        let is_within =
            self.known.start <= address && address.saturating_add(self.bytes) <= self.known.end;
        self.lanes >> lane & 1 != 0 && is_within && address.is_multiple_of(self.bytes)
    }

    /// Makes a lane load from `address`, if that is [allowed](Self::allows).
    pub fn move_lane(&mut self, lane: usize, address: u64) {
        if self.allows(lane, address) {
            self.addresses[lane] = address;
            self.moved |= 1 << lane;
        }
    }
}

/// A launch, for [`ApproxUnit::intercept`].
pub struct Intercepted<'a> {
    pub(crate) program: &'a Program,
    /// The pcs of the kernel and of each function that it calls, and of their `trap`s.
    pub(crate) functions: Vec<Range<Pc>>,
    pub(crate) is_trap: &'a dyn Fn(Pc) -> bool,
    pub(crate) sites: &'a [(Pc, Site)],
    pub(crate) sms: usize,
}

/// A unit's part in one launch.
pub trait Interceptor: Send {
    /// Puts the unit of an SM around the mechanism of a block.
    fn around(&self, sm: usize, mechanism: Box<dyn Divergence>) -> Box<dyn Divergence>;

    /// Ends the launch, and gives the unit's record of it.
    fn finish(&self) -> Box<dyn Any>;
}
