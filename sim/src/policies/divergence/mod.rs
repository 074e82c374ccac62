//! Divergence mechanisms.

pub mod dual_path;
pub mod dwf;
pub mod its;
pub mod pdom;
pub mod pwr;
pub mod tbc;
