//! Observers to [add to a GPU](warpsim_sim::Gpu::add_observer).

mod breakdown;
mod requests;

pub use breakdown::{Breakdown, ChannelFigures, SmFigures};
pub use requests::RequestLog;
