//! Divergence mechanisms.

mod compaction_predictor;
pub mod dual_path;
pub mod dwf;
pub mod ideal;
pub mod its;
pub mod pdom;
pub mod pwr;
pub mod tbc;
