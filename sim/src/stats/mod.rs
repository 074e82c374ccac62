//! What a run measured.

mod counters;
mod lines;
mod series;
mod tally;
pub mod timeline;

pub use counters::{Counter, Counters, Value};
pub use lines::{LineStats, SourcePlace, Stall};
pub(crate) use series::Intervals;
pub use series::Series;
pub(crate) use tally::Tally;

/// The statistics of one kernel launch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LaunchStats {
    /// The kernel's name.
    pub kernel: String,
    /// Blocks that one SM can hold at a time.
    pub blocks_per_sm: u32,
    /// The registers of a thread, as given or estimated.
    pub registers: u32,
    /// The bits of the tables that the divergence mechanism adds to an SM, for those blocks.
    pub table_bits: u64,
    /// The launch as a whole.
    pub counters: Counters,
    /// Each PTX line that issued or stalled, in order.
    pub lines: Vec<LineStats>,
    /// What the termination unit did, if it acted.
    pub termination: Option<crate::approx::TerminationStats>,
}
