//! Thread recombination of a workload, from its first run to the rewritten one.

pub mod search;

use std::collections::BTreeMap;

use warpsim_rewrite::recombine::{Settings, Shape};
use warpsim_sim::{Config, FaultKind, FileError, Options};
use warpsim_workloads::{Loaded, Measurement, RunError, Step};

use super::common::require_exact;
use crate::failure::Failure;
use crate::workers::Workers;
use search::{Found, Program, Rejection, RunMode, Search, Timing, Verdict};

/// All that was found.
pub struct Recombination {
    /// The run of the unchanged workload.
    pub baseline: Measurement,
    /// The rewritten workload, unless nothing helps.
    pub workload: Option<Loaded>,
    /// Its cycles, or else the baseline's.
    pub cycles: u64,
    /// What became of each branch that ran.
    pub verdicts: Vec<Verdict>,
    /// The kernels that were left alone because their launches have different blocks.
    pub mixed: Vec<String>,
}

/// Recombines the threads of each kernel at the branches where that is faster. `config` must not
/// approximate.
pub fn recombine(
    workload: &Loaded,
    config: &Config,
    options: &Options,
    workers: &Workers,
    settings: Settings,
) -> Result<Recombination, Failure> {
    require_exact("the config", config, "recombine")?;
    let baseline = workload.measure(config, options)?;
    let (shapes, mixed) = shapes(workload, &baseline);
    let original = Program { module: workload.ptx().module().clone(), shapes };
    let evaluator = |ptx: &str, program: &Program, mode| {
        let mut options = options.clone();
        (options.functional, options.max_cycles) = match mode {
            RunMode::Functional => (true, Some(baseline.outcome.total.cycles.saturating_mul(2))),
            RunMode::Timed(cycles) => {
                (false, Some(cycles.min(options.max_cycles.unwrap_or(cycles))))
            }
        };
        let rewritten = rewritten(workload, ptx, program).map_err(RunError::from);
        match rewritten.and_then(|it| it.measure(config, &options)) {
            Ok(run) if options.functional || run.outputs == baseline.outputs => {
                Ok(Timing { cycles: run.outcome.total.cycles, kernels: run.outcome.kernels })
            }
            Ok(_) => Err(Rejection::Differs),
            Err(RunError::Fault { fault, .. }) if fault.kind == FaultKind::CycleLimit => {
                Err(Rejection::Slower)
            }
            Err(error) => Err(Rejection::Failed(error.to_string())),
        }
    };
    let search = Search { config, settings, workers, evaluator: &evaluator };
    let Found { program, ptx, cycles, verdicts } =
        search.run(original, baseline.outcome.total.cycles)?;
    let workload = ptx.map(|ptx| rewritten(workload, &ptx, &program)).transpose()?;
    Ok(Recombination { baseline, workload, cycles, verdicts, mixed })
}

/// `workload` with `ptx`, and with the launches of the kernels that `program` has changed.
fn rewritten(workload: &Loaded, ptx: &str, program: &Program) -> Result<Loaded, FileError> {
    workload.with_launches(ptx, |kernel, block, registers| {
        if let Some(shape) = program.shapes.get(kernel).filter(|_| program.is_rewritten(kernel)) {
            (*block, *registers) = (shape.block, Some(shape.registers));
        }
    })
}

/// The most that any launch of each kernel asks for, and the kernels that have no one block.
fn shapes(workload: &Loaded, baseline: &Measurement) -> (BTreeMap<String, Shape>, Vec<String>) {
    let (mut shapes, mut mixed) = (BTreeMap::new(), Vec::new());
    let mut pending: Vec<_> = workload.workload().steps.iter().collect();
    while let Some(step) = pending.pop() {
        match step {
            Step::Launch { kernel, block, registers, shared_bytes, .. } => {
                let shape = shapes.entry(kernel.clone()).or_insert(Shape::new(*block, 0, 0));
                shape.registers = shape.registers.max(registers.unwrap_or(0));
                shape.shared_bytes = shape.shared_bytes.max(*shared_bytes);
                if shape.block != *block && !mixed.contains(kernel) {
                    mixed.push(kernel.clone());
                }
            }
            Step::Repeat { steps, .. } | Step::RepeatUntilClear { steps, .. } => {
                pending.extend(steps)
            }
            _ => {}
        }
    }
    // A launch that gives no count has had one estimated.
    for launch in &baseline.outcome.launches {
        if let Some(shape) = shapes.get_mut(&launch.kernel) {
            shape.registers = shape.registers.max(launch.registers);
        }
    }
    shapes.retain(|kernel, _| !mixed.contains(kernel));
    (shapes, mixed)
}
