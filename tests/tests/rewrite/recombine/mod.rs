//! Thread recombination: every plan computes what the original does, whatever the input.

mod compiled;
mod declined;
mod generated;
mod loops;

use warpsim_isa::{FuncId, Module, print};
use warpsim_rewrite::recombine::{Branch, Counts, Plan, Profile, Recombiner, Shape};
use warpsim_sim::VectorPath;
use warpsim_sim::stats::LaunchStats;
use warpsim_tests::{Case, config, functional};

use crate::parsed;

/// A case with its module, which unlike the text remembers what was recombined.
struct Subject {
    case: Case,
    module: Module,
}

impl Subject {
    fn new(case: Case) -> Self {
        Self { module: case.module(), case }
    }

    /// With `is_forced`, also the plans that would not pay.
    fn branches(&self, is_forced: bool) -> Vec<Branch> {
        let printed = Case { ptx: print(&self.module), ..self.case.clone() };
        let stats = printed.simulate(&config("gtx480", &[]), functional(VectorPath::best())).stats;
        let shape = Shape::new(self.case.block, 16, self.case.shared_bytes);
        branches(&self.module, &printed.ptx, shape, &stats, is_forced)
    }

    fn plans(&self) -> Vec<Plan> {
        self.branches(true).into_iter().flat_map(|branch| branch.plans).flatten().collect()
    }

    fn with(&self, plan: &Plan) -> Self {
        let module = plan.apply(&self.module);
        Self {
            case: Case { ptx: print(&module), block: plan.shape.block, ..self.case.clone() },
            module,
        }
    }
}

/// `stats` are of a launch of `printed`, which is the text of `module`.
fn branches(
    module: &Module,
    printed: &str,
    shape: Shape,
    stats: &LaunchStats,
    is_forced: bool,
) -> Vec<Branch> {
    let kernel: FuncId = module.function(&stats.kernel).unwrap();
    let of_line = |line| {
        let stats = stats.lines.iter().find(|it| it.line == line);
        stats
            .map_or(Counts::default(), |it| Counts::new(it.issues, it.lanes, it.divergent_branches))
    };
    let profile = Profile::new(&parsed(printed), kernel, stats.counters.blocks, of_line);
    let mut recombiner = Recombiner::new(module, kernel, shape, &profile);
    recombiner.settings.is_forced = is_forced;
    recombiner.branches()
}
