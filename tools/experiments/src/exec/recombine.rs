//! Recombines a kernel at a launch. The candidates are tried on copies of device memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::methods::recombination::search::{Program, Rejection, RunMode, Search, Timing};
use crate::workers::Workers;
use warpsim_isa::parse_lenient;
use warpsim_rewrite::recombine::{Settings, Shape};
use warpsim_sim::{
    Config, Error, FaultKind, Gpu, HostThreads, Launch, LoadedModule, Memory, Options,
};
use warpsim_workloads::Outcome;

use super::log::{Log, lock};
use crate::program_run::Recombined;

/// A kernel for one shape of block. It shares the variables of the original.
pub struct Rewritten {
    pub module: LoadedModule,
    shape: Shape,
}

impl Rewritten {
    /// What stands for a launch of the original.
    pub fn launch(&self, original: &Launch) -> Launch {
        reshaped(original, self.shape)
    }
}

fn reshaped(original: &Launch, shape: Shape) -> Launch {
    let mut launch = original.clone().registers(shape.registers);
    launch.block = shape.block;
    launch
}

/// A faster kernel, if there is one.
pub fn search(
    gpu: &mut Gpu,
    module: &LoadedModule,
    launch: &Launch,
    workers: &Workers,
    log: &Mutex<Log>,
) -> Option<Rewritten> {
    let (config, options) = (gpu.config().exact(), gpu.options().clone());
    let evaluator =
        Evaluator { config: &config, options: &options, memory: gpu.memory(), module, launch };
    let (kernel, block) = (launch.kernel.clone(), launch.block);
    let result = evaluator.search(workers).and_then(|(cycles_before, cycles, found)| {
        let rewritten = found.map(|(ptx, shape)| {
            let parsed = parse_lenient(&ptx).map_err(|error| error.message)?;
            let module =
                module.reload(gpu.memory_mut(), parsed).map_err(|error| error.to_string())?;
            Ok::<_, String>(Rewritten { module, shape })
        });
        let rewritten = rewritten.transpose()?;
        let entry =
            Recombined { kernel, block, rewritten: rewritten.is_some(), cycles_before, cycles };
        lock(log).program.recombined.push(entry);
        Ok(rewritten)
    });
    result.unwrap_or_else(|why| {
        lock(log).warn(format!("`{}` is not recombined: {why}", launch.kernel));
        None
    })
}

/// A launch, and the memory that it starts from.
struct Evaluator<'a> {
    config: &'a Config,
    options: &'a Options,
    memory: &'a Memory,
    module: &'a LoadedModule,
    launch: &'a Launch,
}

/// What a launch leaves in each buffer and variable.
type Contents = Vec<Vec<u8>>;

/// The cycles before and after, and the new PTX with its shape.
type Finding = (u64, u64, Option<(String, Shape)>);

impl Evaluator<'_> {
    fn search(&self, workers: &Workers) -> Result<Finding, String> {
        let (module, launch) = (self.module.module(), self.launch);
        let shape = Shape::new(launch.block, launch.registers.unwrap_or(0), launch.shared_bytes);
        let (baseline, expected) = match self.run(module.text(), shape, false, u64::MAX) {
            Ok(run) => run,
            Err(Rejection::Failed(why)) => return Err(why),
            Err(_) => return Err("it passes the limit on cycles".to_owned()),
        };
        let evaluator = |ptx: &str, program: &Program, mode| {
            let (functional, cycles) = match mode {
                RunMode::Functional => (true, baseline.cycles.saturating_mul(2)),
                RunMode::Timed(cycles) => (false, cycles),
            };
            let (timing, contents) =
                self.run(ptx, program.shapes[&launch.kernel], functional, cycles)?;
            if functional || contents == expected { Ok(timing) } else { Err(Rejection::Differs) }
        };
        let shapes = BTreeMap::from([(launch.kernel.clone(), shape)]);
        let search = Search {
            config: self.config,
            settings: Settings::default(),
            workers,
            evaluator: &evaluator,
        };
        let found = search.run(Program { module: module.clone(), shapes }, baseline.cycles);
        let found = found.map_err(|failure| failure.message().to_owned())?;
        let shape = found.program.shapes[&launch.kernel];
        Ok((baseline.cycles, found.cycles, found.ptx.map(|ptx| (ptx, shape))))
    }

    fn run(
        &self,
        ptx: &str,
        shape: Shape,
        functional: bool,
        cycles: u64,
    ) -> Result<(Timing, Contents), Rejection> {
        let failed = |why: &dyn std::fmt::Display| Rejection::Failed(why.to_string());
        let mut options = self.options.clone();
        // The candidates run side by side.
        options.threads = HostThreads::Exactly(1);
        options.functional = functional;
        options.max_cycles = Some(cycles.min(options.max_cycles.unwrap_or(cycles)));
        let mut gpu = Gpu::with_options(self.config.clone(), options).map_err(|it| failed(&it))?;
        *gpu.memory_mut() = self.memory.clone();
        let parsed = parse_lenient(ptx).map_err(|error| failed(&error.message))?;
        let module =
            self.module.reload(gpu.memory_mut(), parsed).map_err(|error| failed(&error))?;
        let mut outcome = Outcome::default();
        outcome.record(gpu.launch(&module, &reshaped(self.launch, shape)).map_err(|error| {
            match &error {
                Error::Fault(fault) if fault.kind == FaultKind::CycleLimit => Rejection::Slower,
                _ => failed(&error),
            }
        })?);
        let all = self.memory.buffers().chain(self.module.variables().map(|(_, buffer)| buffer));
        let contents = all.map(|buffer| gpu.memory().bytes(buffer).to_vec()).collect();
        Ok((Timing { cycles: outcome.total.cycles, kernels: outcome.kernels }, contents))
    }
}
