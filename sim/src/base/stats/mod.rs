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
pub use tally::{Counts, OpCounts};
pub(crate) use tally::{LaunchCounts, Tally};
