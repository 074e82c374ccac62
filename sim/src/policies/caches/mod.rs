//! Replacement, bypassing and prefetching.

pub mod fifo;
pub mod lru;
pub mod next_line;
pub mod scattered;
pub mod srrip;
