//! What the user asked of `exec`.

use warpsim_experiments::Workers;
use warpsim_experiments::files::folder::WorkloadFolder;

use super::selection::Selection;

/// What the user asked for.
pub struct Plan {
    /// Without it, all launches count.
    pub timed: Option<Selection>,
    pub capture: Option<(Selection, WorkloadFolder)>,
    /// For recombination, if that is wanted.
    pub workers: Option<Workers>,
}
