//! Thread recombination of a workload, from its first run to the rewritten one.

pub mod search;

use std::collections::BTreeMap;

use warpsim_rewrite::recombine::{Settings, Shape};
use warpsim_sim::{Config, Options};
use warpsim_workloads::Measurement;

use super::common::require_exact;
use crate::failure::Failure;
use crate::subject::{Code, Needs, Rewrite, Shared, Stop, Subject};
use crate::workers::Workers;
use search::{Found, Program, Rejection, RunMode, Search, Timing, Verdict};

/// All that was found.
pub struct Recombination {
    /// The run of the unchanged workload.
    pub baseline: Measurement,
    /// The rewritten workload, unless nothing helps.
    pub workload: Option<Shared>,
    /// Its cycles, or else the baseline's.
    pub cycles: u64,
    /// What became of each branch that ran.
    pub verdicts: Vec<Verdict>,
    /// The kernels that were left alone because their launches have different blocks.
    pub mixed: Vec<String>,
}

/// Recombines the threads of each kernel of `code` at the branches where that is faster. `config` must not
/// approximate.
pub fn recombine(
    workload: &dyn Subject,
    code: &Code,
    config: &Config,
    options: &Options,
    workers: &Workers,
    settings: Settings,
) -> Result<Recombination, Failure> {
    require_exact("the config", config, "recombine")?;
    let baseline = workload.baseline(config, options)?;
    let (shapes, mixed) = shapes(code, &baseline);
    let original = Program { module: (*code.module).clone(), shapes };
    let evaluator = |ptx: &str, program: &Program, mode| {
        let mut options = options.clone();
        (options.functional, options.max_cycles) = match mode {
            RunMode::Functional => (true, Some(baseline.outcome.total.cycles.saturating_mul(2))),
            RunMode::Timed(cycles) => {
                (false, Some(cycles.min(options.max_cycles.unwrap_or(cycles))))
            }
        };
        match rewritten(workload, code, ptx, program).and_then(|it| it.measure(config, &options)) {
            Ok(run) if options.functional || run.outputs == baseline.outputs => {
                let kernels = code.kernels(&run.outcome).map(|(_, stats)| stats.clone()).collect();
                Ok(Timing { cycles: run.outcome.total.cycles, kernels })
            }
            Ok(_) => Err(Rejection::Differs),
            Err(Stop::TooSlow(_)) => Err(Rejection::Slower),
            Err(stop) => Err(Rejection::Failed(Failure::from(stop).to_string())),
        }
    };
    let search = Search { config, settings, workers, evaluator: &evaluator };
    let Found { program, ptx, cycles, verdicts } =
        search.run(original, baseline.outcome.total.cycles)?;
    let workload = ptx.map(|ptx| rewritten(workload, code, &ptx, &program)).transpose()?;
    Ok(Recombination { baseline, workload, cycles, verdicts, mixed })
}

/// `workload` with `ptx`, and with the launches of the kernels that `program` has changed.
fn rewritten(
    workload: &dyn Subject,
    code: &Code,
    ptx: &str,
    program: &Program,
) -> Result<Shared, Stop> {
    let needs = &|kernel: &str, registers| match program
        .shapes
        .get(kernel)
        .filter(|_| program.is_rewritten(kernel))
    {
        Some(shape) => Needs { registers: Some(shape.registers), block: Some(shape.block) },
        None => Needs { registers, block: None },
    };
    workload.rewritten(code, &Rewrite { ptx, note: None, needs })
}

/// The most that any launch of each kernel asks for, and the kernels that have no one block.
fn shapes(code: &Code, baseline: &Measurement) -> (BTreeMap<String, Shape>, Vec<String>) {
    let (mut shapes, mut mixed) = (BTreeMap::new(), Vec::new());
    for (kernel, all) in &code.shapes {
        if all.iter().any(|it| it.block != all[0].block) {
            mixed.push(kernel.clone());
            continue;
        }
        // A launch that gives no count has had one estimated.
        let estimated = baseline
            .outcome
            .launches
            .iter()
            .filter(|it| it.kernel == *kernel)
            .map(|it| it.registers);
        let registers = all.iter().map(|it| it.registers).chain(estimated).fold(0, u32::max);
        let shared_bytes = all.iter().map(|it| it.shared_bytes).fold(0, u32::max);
        shapes.insert(kernel.clone(), Shape::new(all[0].block, registers, shared_bytes));
    }
    (shapes, mixed)
}
