//! What a study is given.

use warpsim_sim::{Config, Options};

use crate::subject::Shared;
use crate::workers::Workers;

/// Every method on every workload, measured against one baseline.
pub struct Study<'a> {
    /// Each with its name. A trace, which has no values, gets the divergence mechanisms alone.
    pub workloads: &'a [(String, Shared)],
    /// The baseline. It must be exact, with a post-dominator stack.
    pub config: &'a Config,
    /// How each run is simulated.
    pub options: &'a Options,
    /// The threads that share the runs.
    pub workers: &'a Workers,
    /// The most quality that a method may lose.
    pub limit: f64,
    /// The timed runs that tuning or herding may take on a workload. Without it they follow from its size.
    pub budget: Option<usize>,
}
