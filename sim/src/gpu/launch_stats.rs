//! What a launch measured.

use crate::base::stats::{Counters, LineStats};
use crate::policies::approx::termination::TerminationStats;

/// The statistics of one kernel launch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LaunchStats {
    /// Its number on its GPU, from 1.
    pub number: u64,
    /// The stream that it was queued on.
    pub stream: usize,
    /// The cycle of the GPU in which it started; 0 in a functional run.
    pub start_cycle: u64,
    /// The kernel's name.
    pub kernel: String,
    /// Blocks that one SM can hold at a time.
    pub blocks_per_sm: u32,
    /// The registers of a thread, as given or estimated.
    pub registers: u32,
    /// The bits of the tables that the divergence mechanism adds to an SM, for those blocks.
    pub table_bits: u64,
    /// The launch as a whole. Where launches overlap, the counters of instructions and stalls are their
    /// own, and those of caches, networks, DRAM and policies go to the launch that ends next.
    pub counters: Counters,
    /// Each PTX line that issued or stalled, in order.
    pub lines: Vec<LineStats>,
    /// What the termination unit did, if it acted.
    pub termination: Option<TerminationStats>,
}
