//! Puts neural networks in place of regions.
//!
//! A [`Span`] is one or more regions with the straight code between them. Each of its [`Cut`]s is
//! a choice of the values that a network takes and gives. A [`Recorder`] makes a module
//! that samples those, and [`Neuralizer::inject`] one in which a trained model computes them.

mod arithmetic;
mod body;
mod cleanup;
mod cuda;
mod cut;
mod inject;
mod lead;
mod looped;
mod neuralizer;
mod numbers;
mod operands;
mod ptx;
mod purity;
mod record;
mod span;
mod steps;
mod variables;

use std::collections::BTreeSet;

use warpsim_isa::{Cfg, FuncId, Module};

use crate::regions::Regions;
use crate::registers::{most_live, reachable};
pub use cuda::cuda;
pub use cut::Cut;
pub use inject::Replacement;
pub use neuralizer::{BufferFacts, Neuralizer, Surroundings};
pub use numbers::Value;
pub use purity::Obstacle;
use purity::Purity;
pub use record::Recorder;
pub use span::Span;

impl Neuralizer<'_> {
    /// The spans of the code that ran, those with an obstacle too. Branches diverged at these PTX lines.
    /// With `every_arm`, each side of a branch is one too.
    pub fn spans(&self, divergent: &BTreeSet<u32>, every_arm: bool) -> Vec<Span> {
        let mut spans = Vec::new();
        for (id, function) in (0..).map(FuncId).zip(&self.module.functions) {
            if function.body.iter().any(|it| self.ran.contains(&it.line)) {
                let cfg = Cfg::new(function);
                let regions = Regions::new(function, &cfg);
                spans.extend(span::find(&Purity::new(self, id), &regions, divergent, every_arm));
            }
        }
        spans
    }

    /// The registers that a thread of `kernel` needs in `after`, if it had `count`. An assembler
    /// needs a few beyond those that are live, and it is taken to need as many as it did.
    pub fn registers(&self, after: &Module, kernel: FuncId, count: u32) -> u32 {
        const FEWEST_SPARE: u32 = 2;
        let calls = |module| reachable(module, kernel).into_iter();
        if calls(after).all(|id| after[id].body == self.module[id].body) {
            return count;
        }
        let live = |module| calls(module).map(|id| most_live(&module[id])).sum::<u32>();
        live(after) + count.saturating_sub(live(self.module)).max(FEWEST_SPARE)
    }

    /// The ways to replace a span, of which there is at least one.
    pub fn cuts(&self, span: &Span) -> Result<Vec<Cut>, Obstacle> {
        span.obstacle.map_or(Ok(()), Err)?;
        let function = &self.module[span.function];
        let cfg = Cfg::new(function);
        let regions = Regions::new(function, &cfg);
        let (mut cuts, mut obstacle) = (Vec::new(), None);
        for cut in cut::all(&Purity::new(self, span.function), &regions, span) {
            match cut.check_values().and_then(|()| self.check_safety(&cut)) {
                Ok(()) => cuts.push(cut),
                Err(found) => obstacle = obstacle.or(Some(found)),
            }
        }
        obstacle.filter(|_| cuts.is_empty()).map_or(Ok(cuts), Err)
    }
}
