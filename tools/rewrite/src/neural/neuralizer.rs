//! The module that is rewritten, and what is known of its launches.

use std::collections::BTreeSet;

use warpsim_isa::Module;
use warpsim_isa::safety::{Binding, Launched};

use crate::herd::Herder;

/// What the rewriter must know of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct BufferFacts {
    pub bytes: u64,
    /// Whether it holds the same in every run, so that a network may learn it by heart.
    pub is_table: bool,
}

/// What is known of the memory that the launches work on.
#[derive(Clone, Debug)]
pub enum Surroundings {
    /// The buffers, by the numbers in the launches.
    Buffers(Vec<BufferFacts>),
    /// The other modules of a program, whose buffers may have any size and contents.
    Program(Vec<Launched>),
}

impl Surroundings {
    pub fn herder<'a>(&self, module: &'a Module, launches: &[Binding], cap: u32) -> Herder<'a> {
        match self {
            Self::Buffers(all) => Herder::new(module, launches, |it| all[it as usize].bytes, cap),
            Self::Program(others) => Herder::in_program(module, launches, others, cap),
        }
    }

    pub(super) fn is_table(&self, buffer: u64) -> bool {
        matches!(self, Self::Buffers(all) if all[buffer as usize].is_table)
    }
}

/// Finds, samples and replaces the regions of one module.
pub struct Neuralizer<'a> {
    pub module: &'a Module,
    pub launches: Vec<Binding>,
    pub surroundings: Surroundings,
    /// The PTX lines that ran in a profile.
    pub ran: BTreeSet<u32>,
    /// The rounds after which a loop that a network might keep from ending is left.
    pub loop_cap: u32,
}
