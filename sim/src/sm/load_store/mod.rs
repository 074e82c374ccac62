//! The load/store unit: it sends one request a cycle to the constant cache, L1D or L2, or makes one
//! pass over shared memory, and writes back what returns.

mod coalescer;
mod entry;
mod hooks;
mod l1d;
mod requests;
mod shared;
mod texture;
mod unit;

pub use entry::{Ending, Issued};
pub use requests::{AccessOp, LaneThreads, LocalLayout, goes_past_l1d};
pub use unit::LoadStore;
