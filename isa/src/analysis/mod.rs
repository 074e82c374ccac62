//! Control-flow and data-flow analyses of one function.

mod cfg;
mod liveness;
mod post_dominators;

pub use cfg::{Block, BlockId, Cfg};
pub use liveness::{Liveness, RegisterSet};
pub use post_dominators::PostDominators;
