//! The module that is rewritten, and what is known of its launches.

use std::collections::BTreeSet;

use warpsim_isa::Module;
use warpsim_isa::safety::Binding;

/// What the rewriter must know of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct BufferFacts {
    pub bytes: u64,
    /// Whether it holds the same in every run, so that a network may learn it by heart.
    pub is_table: bool,
}

/// Finds, samples and replaces the regions of one module.
pub struct Neuralizer<'a> {
    pub module: &'a Module,
    pub launches: Vec<Binding>,
    /// By the numbers in `launches`.
    pub buffers: Vec<BufferFacts>,
    /// The PTX lines that ran in a profile.
    pub ran: BTreeSet<u32>,
    /// The rounds after which a loop that a network might keep from ending is left.
    pub loop_cap: u32,
}
