//! The PTX of a subject, as analyses and rewriters see it.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpsim_isa::Module;
use warpsim_isa::safety::{Binding, Safety};
use warpsim_rewrite::Herder;
use warpsim_rewrite::neural::Surroundings;
use warpsim_rewrite::recombine::Shape;
use warpsim_sim::Config;
use warpsim_workloads::{KernelStats, Outcome};

/// A module, and how it is launched. A workload has one, and a program one for each source file.
#[derive(Clone)]
pub struct Code {
    /// What messages call it.
    pub name: String,
    /// Its PTX.
    pub module: Arc<Module>,
    /// Which buffers its launches pass.
    pub launches: Vec<Binding>,
    /// What else is known of those buffers.
    pub surroundings: Surroundings,
    /// Each kernel that is launched, with what its launches ask for.
    pub shapes: BTreeMap<String, Vec<Shape>>,
    /// The digest of the program's own module that it stands for. A workload has none.
    pub original: String,
}

/// Another form of a [`Code`].
pub struct Rewrite<'a> {
    /// Its text.
    pub ptx: &'a str,
    /// What results are to say of it. One that approximates has such a sentence, and an exact one has none.
    pub note: Option<&'a str>,
    /// It is given each kernel with its registers, if those are known, and says what the new one needs.
    pub needs: &'a dyn Fn(&str, Option<u32>) -> Needs,
}

/// How a rewritten kernel is to be launched.
#[derive(Clone, Copy)]
pub struct Needs {
    /// A thread's registers. `None` has them estimated.
    pub registers: Option<u32>,
    /// Its block, if it was made for one block of the original.
    pub block: Option<[u32; 3]>,
}

impl Code {
    /// The verdicts that a run goes by.
    pub fn safety(&self) -> Safety {
        match &self.surroundings {
            Surroundings::Buffers(_) => Safety::of_launches(&self.module, &self.launches),
            Surroundings::Program(others) => Safety::among(&self.module, &self.launches, others),
        }
    }

    /// Its rewriter for branch herding.
    pub fn herder(&self, config: &Config) -> Herder<'_> {
        self.surroundings.herder(&self.module, &self.launches, config.approx.loop_cap)
    }

    /// Those kernels of a run that are its own, each with its name in the PTX.
    pub fn kernels<'a>(
        &self,
        outcome: &'a Outcome,
    ) -> impl Iterator<Item = (&'a str, &'a KernelStats)> {
        // A second kernel of one name is `name#2` in a result.
        let named =
            outcome.kernels.iter().map(|it| (it.kernel.split('#').next().unwrap_or_default(), it));
        named.filter(|(name, _)| self.shapes.contains_key(*name))
    }

    /// The cycles of those kernels.
    pub fn cycles(&self, outcome: &Outcome) -> u64 {
        self.kernels(outcome).map(|(_, it)| it.counters.cycles).sum()
    }
}
