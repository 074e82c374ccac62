//! Warp schedulers.

pub mod gto;
pub mod lrr;
pub mod two_level;
